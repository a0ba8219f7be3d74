"""snugnet evaluate"""

import functools
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from snugnet.cli.searching import print_comparison
from snugnet.cli.terminal import check_output, messages, print_table, progress
from snugnet.errors import needs_extra
from snugnet.files import replacing


def run(
    pictures: Annotated[Path, Argument(help="A folder of true pictures, or a classifier's data.")],
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Repeatable. [default: the shipped models]")] = None,
    crops: Annotated[Path | None, Option(metavar="FILE.png", help="Write the last model's worst crops.")] = None,
    everything: Annotated[bool, Option("--all", help="For classifiers: all pictures are test pictures.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    force: Annotated[bool, Option("--force", help="Replace the crops.")] = False,
) -> None:
    """Score demosaicers beside bilinear interpolation, or classifiers on their test pictures."""
    from snugnet.bayer.demosaic import demosaic
    from snugnet.bayer.model import SHIPPED, load_model
    from snugnet.bayer.protocols import Demosaicer, bilinear
    from snugnet.model_file import is_classifier
    from snugnet.raw.pictures import find_pictures
    from snugnet.tasks.demosaic.scoring import score

    if model and is_classifier(model[0]):
        return _classifiers(str(pictures), model, everything, as_json)
    demosaicers: dict[str, Demosaicer] = {"bilinear": bilinear}
    for name in model or SHIPPED:
        if name != "bilinear":
            demosaicers[name] = functools.partial(demosaic, model=load_model(name))
    if crops:
        check_output(crops, force)
    with progress() as bar:
        rows, worst = score(bar.track(find_pictures(pictures), description="Scoring"), demosaicers)
    if as_json:
        print(json.dumps(rows))
    else:
        header = ["protocol", "model", "CPSNR dB", "PSNR R/G/B", "MSE R/G/B", "zipper %", "false colour %"]
        print_table(header, map(_cells, rows))
        messages.print(f"Means over {rows[0]['pictures']} pictures; ± is the standard error.")
    if crops:
        with replacing(crops) as partial:
            worst.sheet(["truth", *(Path(name).name for name in demosaicers)]).save(partial, "PNG")
    return None


def _classifiers(name: str, models: list[str], everything: bool, as_json: bool) -> None:
    with needs_extra("train"):
        from snugnet.tasks.classify.scoring import compare, dataset_for
    paths = {model: Path(model).expanduser() for model in models}
    data = dataset_for(paths.values(), name)
    if not everything:
        messages.print(f"Found {data}. Only the last are scored; give --all if the models have seen none.")
    comparison = compare(paths, data, data.everything if everything else data.test)
    if as_json:
        print(json.dumps(asdict(comparison)))
    else:
        print_comparison(comparison)


def _cells(row: dict[str, Any]) -> list[str]:
    error = "" if row["cpsnr_error"] is None else f" ± {row['cpsnr_error']:.2f}"
    by_channel = ("/".join(f"{row[f'{kind}_{colour}']:.1f}" for colour in "rgb") for kind in ("psnr", "mse"))
    artefacts = (f"{row[name]:.1f}" for name in ("zipper", "false_colour"))
    return [row["protocol"], row["model"], f"{row['cpsnr']:.2f}{error}", *by_channel, *artefacts]
