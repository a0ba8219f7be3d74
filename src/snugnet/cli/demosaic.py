"""snugnet demosaic"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from snugnet.cli.terminal import messages, parse_size, progress, results
from snugnet.errors import SnugnetError


def run(
    files: Annotated[list[Path], Argument(help="Camera files, mosaics, sensor dumps, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="PATH", help="A file, or a folder.")],
    form: Annotated[
        str | None,
        Option(
            "--format", metavar="NAME", help="Developed: tiff, png, jpeg. Undeveloped: linear-tiff, dng, npy, fits."
        ),
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="fast, default, best or a model file.")] = "default",
    pattern: Annotated[str | None, Option(metavar="RGGB", help="The top-left 2 x 2 cell, row by row.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="Of a headerless dump.")] = None,
    bits: Annotated[int | None, Option(min=8, max=16, help="Bits in a sample.")] = None,
    packed: Annotated[bool, Option("--packed", help="The dump is MIPI RAW10 or RAW12.")] = False,
    stride: Annotated[int | None, Option(min=1, help="Bytes from one row of the dump to the next.")] = None,
    big_endian: Annotated[bool, Option("--big-endian", help="The dump's high bytes come first.")] = False,
    black: Annotated[str | None, Option(metavar="LEVEL", help="One level, or four for the cell: 64,66,65,64.")] = None,
    white: Annotated[float | None, Option(metavar="LEVEL")] = None,
    gains: Annotated[str | None, Option(metavar="R,G,B", help="The white balance.")] = None,
    linear: Annotated[
        bool | None, Option("--linear/--gamma", help="By default only 8-bit data is gamma-encoded.")
    ] = None,
    compress: Annotated[bool, Option("--compress", help="Deflate TIFF files.")] = False,
    threads: Annotated[int | None, Option(min=1)] = None,
    force: Annotated[bool, Option("--force", help="Replace existing outputs.")] = False,
) -> None:
    """Demosaic and develop camera files."""
    from snugnet.bayer.levels import check_gains
    from snugnet.bayer.model import load_model
    from snugnet.bayer.patterns import check_pattern
    from snugnet.raw.batch import Converter, choose_format, plan
    from snugnet.raw.frame import Options

    options = Options(
        pattern=check_pattern(pattern) if pattern else None,
        black=_numbers("--black", black) if black else None,
        white=white,
        gains=check_gains(_numbers("--gains", gains)) if gains else None,
        linear=linear,
        bits=bits,
        size=parse_size(size) if size else None,
        stride=stride,
        packed=packed,
        big_endian=big_endian,
    )
    chosen, is_file = choose_format(output, form)
    jobs = plan(files, output, chosen, is_file, options)
    seen, failed = set(), set()
    with progress() as bar:
        counter = bar.add_task("Demosaicing", total=len(jobs))
        for outcome in Converter(jobs, chosen, options, load_model(model), threads, compress, force).run():
            seen.add(outcome.source)
            bar.update(counter, completed=len(seen))
            if outcome.error:
                failed.add(outcome.source)
                messages.print(f"Error: {outcome.error}", style="red")
            else:
                (messages if messages.is_terminal and results.is_terminal else results).print(outcome.written)
    if failed:
        if len(jobs) > 1:
            messages.print(f"{len(failed)} of {len(jobs)} files failed.")
        raise typer.Exit(1)


def _numbers(option: str, text: str) -> list[float]:
    try:
        return [float(number) for number in text.replace(",", " ").split()]
    except ValueError:
        raise SnugnetError(f"{option} takes numbers with commas between them, not {text!r}.") from None
