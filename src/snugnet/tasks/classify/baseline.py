"""The trained network that a search shrinks. It is made once, and kept in the run folder."""

import hashlib
import json
import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path

from snugnet import model_file
from snugnet.errors import SnugnetError
from snugnet.files import write_atomically
from snugnet.tasks.classify import recipe, weights
from snugnet.tasks.classify.data import Dataset
from snugnet.tasks.classify.shape import Shape, batch_size
from snugnet.tasks.classify.task import BASELINE_FILE

logger = logging.getLogger("snugnet")
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
EPOCHS_IF_PRETRAINED, EPOCHS_FROM_SCRATCH, MIN_STEPS = 3, 30, 100
KNOWS_THE_CLASSES = 50  # weights that score less than this were made for other classes


def prepare(
    run: Path, data: Dataset, shape: Shape, source: str | None, steps: int | None, seed: int, progress: Progress
) -> bytes:
    """Its model file. Weights that already know the classes are kept as they are, unless `steps` is given."""
    path, given = run / BASELINE_FILE, None
    origin = {"weights": source, "baseline steps": steps, "pictures": data.fingerprint(), "shape": asdict(shape)}
    if source and Path(source).expanduser().exists():
        given = weights.find_weights(source)
        origin["weights"] = f"a file with checksum {hashlib.sha256(given.read_bytes()).hexdigest()[:12]}"
    origin = json.loads(json.dumps(origin))
    if path.exists():
        with model_file.opened(path) as (about, _):
            for name in (name for name in origin if about["origin"].get(name) != origin[name]):
                change = f"its {name} was {about['origin'].get(name)}, and is now {origin[name]}"
                raise SnugnetError(f"{run} holds a different search: {change}. Choose another run folder.")
        return path.read_bytes()
    network = recipe.untrained(shape, data.classes, seed)
    has_head = bool(source) and weights.load_weights(network, given or weights.find_weights(str(source)))
    if steps is None and not (has_head and recipe.accuracy(network, data.validation) >= KNOWS_THE_CLASSES):
        epochs = EPOCHS_IF_PRETRAINED if source else EPOCHS_FROM_SCRATCH
        steps = max(math.ceil(epochs * len(data.train) / batch_size(shape.resolution)), MIN_STEPS)
    checkpoint = (
        run / f"checkpoint-baseline-{hashlib.sha256(repr((origin, seed)).encode()).hexdigest()[:8]}.safetensors"
    )
    if steps:
        lessons = recipe.Lessons(data.train, shape.resolution)
        with progress("Training the baseline", steps) as on_step:
            rates = {"learning_rate": 1e-4 if source else 3e-3, "l2": 0.05}
            recipe.train(network, lessons, steps, seed, checkpoint=checkpoint, on_step=on_step, teacher=None, **rates)
    content = weights.encode(network, origin=origin)
    write_atomically(path, content)
    checkpoint.unlink(missing_ok=True)
    return content
