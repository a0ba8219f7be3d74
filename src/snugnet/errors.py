"""The error that bad input raises."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class SnugnetError(Exception):
    """Base of every error that bad input raises. The message names the cause."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = list(known)
    if close := difflib.get_close_matches(str(name), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(names) or 'none'}."


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a missing optional package into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install snugnet's {extra!r} extra (in its source folder: pip install '.[{extra}]')"
        raise SnugnetError(f"This needs {error.name}: {advice}.") from None
