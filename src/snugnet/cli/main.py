"""The `snugnet` command."""

import gc
import logging
import signal
import sys

import typer

from snugnet.cli import (
    demosaic,
    evaluate,
    export,
    report,
    search_classify,
    search_command,
    search_demosaic,
    train,
    tune,
)
from snugnet.cli.terminal import LogToTerminal, messages
from snugnet.errors import SnugnetError


def _group(about: str) -> typer.Typer:
    return typer.Typer(
        help=about, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )


app = _group("Find the smallest, fastest vision network that meets a quality requirement.")
search = _group("Search for a network.")
search.command("demosaic")(search_demosaic.run)
search.command("classify")(search_classify.run)
search.command("command")(search_command.run)
app.add_typer(search, name="search")
app.command("tune")(tune.run)
app.command("train")(train.run)
app.command("report")(report.run)
app.command("export")(export.run)
app.command("evaluate")(evaluate.run)
app.command("demosaic")(demosaic.run)


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    logger = logging.getLogger("snugnet")
    logger.setLevel(logging.INFO)
    logger.handlers = [LogToTerminal()]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C, and stop child processes
    try:
        app(prog_name="snugnet")
    except (SnugnetError, OSError, MemoryError) as error:
        for note in getattr(error, "__notes__", ()):  # the traceback of the user's own program
            messages.print(note)
        messages.print(f"Error: {str(error) or 'out of memory.'}", style="red")
        sys.exit(1)
