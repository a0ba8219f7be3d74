"""Naming the cause when a script that starts processes has no `if __name__ == "__main__":` guard.

A process that `multiprocessing` starts imports the script, and so would begin the whole search again. The search
that started it sees only a lost connection or a dead worker. So the new process leaves a mark and exits quietly,
and the search reports the cause.
"""

import contextlib
import multiprocessing
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from snugnet.errors import SnugnetError

MARK_VARIABLE = "SNUGNET_UNGUARDED_MARK"
PATIENCE_SECONDS = 30  # a pool that restarts its workers for ever never lets the search look
MESSAGE = (
    "The script starts processes (a ProcessPoolExecutor, or a DataLoader with workers), and each of them runs "
    'the script again. Put the search under the guard if __name__ == "__main__":'
)


def stop_if_imported_again() -> None:
    """Call it before a search does anything."""
    if not getattr(multiprocessing.current_process(), "_inheriting", False):  # what multiprocessing itself checks
        return
    with contextlib.suppress(KeyError, OSError):
        mark = Path(os.environ[MARK_VARIABLE])
        mark.open("a").close()
        if time.time() - mark.stat().st_mtime < PATIENCE_SECONDS:
            raise SystemExit(1)
    raise SnugnetError(MESSAGE)


@contextlib.contextmanager
def watching() -> Iterator[Callable[[], None]]:
    """Gives a check that raises once a process has left its mark. Any other error in the block is checked too."""
    is_first = MARK_VARIABLE not in os.environ  # searches within a search share one mark
    mark = Path(os.environ.setdefault(MARK_VARIABLE, os.path.join(tempfile.gettempdir(), f"snugnet-{uuid.uuid4()}")))

    def check() -> None:
        if mark.exists():
            raise SnugnetError(MESSAGE) from None

    try:
        yield check
    except Exception:
        check()
        raise
    finally:
        if is_first:
            os.environ.pop(MARK_VARIABLE, None)
            mark.unlink(missing_ok=True)
