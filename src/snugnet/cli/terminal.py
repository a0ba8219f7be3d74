"""What the user sees. Results go to standard output, and everything else to standard error."""

import logging
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from snugnet.errors import SnugnetError


def _console(*, stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True, width=width)


results, messages = _console(stderr=False), _console(stderr=True)


class LogToTerminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


def progress() -> Progress:
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(
        *columns, console=messages, transient=True, disable=not messages.is_terminal, speed_estimate_period=3600
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    results.print(table)


def print_next(*words: object) -> None:
    messages.print(f"Next: snugnet {shlex.join(map(str, words))}", style="bold")


def parse_size(size: str) -> tuple[int, int]:
    """Width and height."""
    if not (match := re.fullmatch(r"\s*([1-9]\d*)\s*[xX×*,]\s*([1-9]\d*)\s*", size)):
        raise SnugnetError(f"A size is width x height, such as 1920x1080, not {size!r}.")
    return int(match[1]), int(match[2])


def check_output(path: Path, force: bool) -> None:
    if path.is_dir():
        raise SnugnetError(f"{path} is a folder. Give a file name.")
    if path.exists() and not force:
        raise SnugnetError(f"{path} exists. Give --force to replace it.")
