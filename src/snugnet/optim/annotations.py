"""Letting functions travel to workers when their annotations name what is imported only under `TYPE_CHECKING`.

Python evaluates annotations only when they are read, but cloudpickle, which loky and Dask use, reads them.
"""

import annotationlib
import contextlib
import dataclasses
import os
import types
from collections.abc import Iterator
from typing import Any

import cloudpickle


@contextlib.contextmanager
def as_text(sent: object) -> Iterator[None]:
    """While the block runs, such annotations are strings, in everything that pickling `sent` would reach."""
    with contextlib.ExitStack() as undo:

        class Finder(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, found: Any) -> Any:
                if isinstance(found, types.FunctionType) and not _has_readable_annotations(found):
                    undo.callback(setattr, found, "__annotate__", found.__annotate__)
                    found.__annotations__ = annotationlib.get_annotations(found, format=annotationlib.Format.STRING)
                elif isinstance(found, dataclasses.Field) and "ForwardRef(" in repr(found.type):
                    undo.callback(setattr, found, "type", found.type)  # it holds its whole module
                    found.type = annotationlib.type_repr(found.type)
                return super().reducer_override(found)

        # What cloudpickle cannot send is for the executor to report: its own pickler may manage.
        with open(os.devnull, "wb") as nowhere, contextlib.suppress(Exception):
            Finder(nowhere).dump(sent)
        yield


def _has_readable_annotations(function: types.FunctionType) -> bool:
    try:
        annotationlib.get_annotations(function)
    except NameError, AttributeError:  # a name, or a submodule, that was never imported
        return False
    return True
