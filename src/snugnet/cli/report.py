"""snugnet report"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from snugnet.cli.terminal import results


def run(run: Annotated[Path, Argument(help="The folder of a search, finished or not.")]) -> None:
    """Write RUN/report.html and RUN/trials.csv."""
    from snugnet.report.page import write_report

    results.print(write_report(run))
