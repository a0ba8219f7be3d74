"""What the user sees. Results go to standard output, and everything else to standard error."""

import contextlib
import logging
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from snugnet.errors import SnugnetError

LINES_WITHOUT_TERMINAL = 10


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


@contextlib.contextmanager
def training_progress(title: str, steps: int) -> Iterator[Callable[[int], None]]:
    """Gives what to call after each step. Without a terminal it prints a line now and then."""
    first: list[tuple[int, float]] = []

    def show(step: int) -> None:
        bar.update(counter, completed=step)
        if not first:
            first.append((step, time.monotonic()))
        elif not messages.is_terminal and step % max(steps // LINES_WITHOUT_TERMINAL, 1) == 0:
            pace = (time.monotonic() - first[0][1]) / (step - first[0][0])
            messages.print(f"{title}: step {step} of {steps}, about {pace * (steps - step) / 60:.1f} min left")

    try:
        with progress() as bar:
            counter = bar.add_task(title, total=steps)
            yield show
    except KeyboardInterrupt:
        messages.print("Stopped. Run the same command again to resume from the last checkpoint.")
        raise typer.Exit(130) from None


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
