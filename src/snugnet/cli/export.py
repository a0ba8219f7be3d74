"""snugnet export"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from snugnet.cli.terminal import check_output, results
from snugnet.errors import SnugnetError
from snugnet.files import write_atomically


def run(
    model: Annotated[str, Argument(help="fast, default, best or a model file.")],
    to: Annotated[Literal["onnx", "c"], Option()],
    output: Annotated[Path, Option("--output", "-o", metavar="PATH", help="A file for ONNX, a folder for C.")],
    target: Annotated[
        Literal["arm64", "x86-64", "x86-64-avx512"] | None, Option(help="For C. [default: this machine]")
    ] = None,
    linear: Annotated[bool, Option("--linear", help="For ONNX: take linear light, not gamma-encoded values.")] = False,
    force: Annotated[bool, Option("--force", help="Replace existing files.")] = False,
) -> None:
    """Hand a demosaicing model over to a device."""
    from snugnet.bayer import export
    from snugnet.bayer.model import load_model

    if (to == "onnx" and target) or (to == "c" and linear):
        raise SnugnetError("--target is for C, and --linear is for ONNX: the C library takes both kinds of data.")
    loaded = load_model(model)
    paths = [output] if to == "onnx" else [output / name for name in export.C_FILES]
    for path in paths:
        check_output(path, force)
    contents = [export.checked_onnx(loaded, linear=linear)] if to == "onnx" else export.c_library(loaded, target)
    for path, content in zip(paths, contents, strict=True):
        write_atomically(path, content)
        results.print(path)
