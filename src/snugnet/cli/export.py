"""snugnet export"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from snugnet.cli.terminal import check_output, messages, results
from snugnet.errors import SnugnetError, needs_extra
from snugnet.files import write_atomically


def run(
    model: Annotated[str, Argument(help="fast, default, best or a model file.")],
    to: Annotated[Literal["onnx", "c"], Option()],
    output: Annotated[Path, Option("--output", "-o", metavar="PATH", help="A file for ONNX, a folder for C.")],
    target: Annotated[
        Literal["arm64", "x86-64", "x86-64-avx512"] | None, Option(help="For C. [default: this machine]")
    ] = None,
    linear: Annotated[bool, Option("--linear", help="For ONNX: take linear light, not gamma-encoded values.")] = False,
    int8: Annotated[str | None, Option(metavar="DATA", help="For a classifier: quantise, calibrated on DATA.")] = None,
    force: Annotated[bool, Option("--force", help="Replace existing files.")] = False,
) -> None:
    """Hand a model over to a device."""
    from snugnet.bayer import export
    from snugnet.bayer.model import load_model
    from snugnet.model_file import is_classifier

    if is_classifier(model):
        if to == "c" or target or linear:
            raise SnugnetError("A classifier exports as ONNX. C, --target and --linear are for demosaicers.")
        check_output(output, force)
        write_atomically(output, _classifier(model, int8))
        return results.print(output)
    if int8:
        raise SnugnetError("--int8 is for classifiers. An edge demosaicer's C library already works in integers.")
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
    return None


def _classifier(model: str, calibration: str | None) -> bytes:
    with needs_extra("train"):
        from snugnet.tasks.classify import export, scoring
        from snugnet.tasks.classify.weights import load_classifier

        network = load_classifier(model)
        graph = export.to_onnx(network)
    if calibration is None:
        return graph
    data = scoring.dataset_for([Path(model).expanduser()], calibration)
    scoring.check_classes(network, data, model)
    quantised = export.to_int8(graph, data.train, network.resolution)
    before, after = (export.onnx_hits(each, data.validation, network.resolution) for each in (graph, quantised))
    change = f"{before.mean():.2%} in float32 and {after.mean():.2%} in int8: {scoring.paired(before, after)}"
    messages.print(f"Accuracy on {len(before):,} validation pictures is {change}.")
    return quantised
