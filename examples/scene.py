"""Write a generated scene as FOLDER/truth/scene.png, and what a sensor would see of it as FOLDER/mosaic.png."""

import sys
from pathlib import Path

from PIL import Image

from snugnet.bayer.patterns import sample
from snugnet.bayer.scenes import scene

folder = Path(sys.argv[1])
(folder / "truth").mkdir(parents=True, exist_ok=True)
truth = scene(seed=2027, size=512)
Image.fromarray(truth).save(folder / "truth" / "scene.png")
Image.fromarray(sample(truth, "RGGB")).save(folder / "mosaic.png")
