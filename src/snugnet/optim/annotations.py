"""Letting functions travel to workers when their annotations cannot, such as names under `TYPE_CHECKING`.

Python evaluates annotations only when they are read, but cloudpickle, which loky and Dask use, reads them.
"""

import annotationlib
import contextlib
import dataclasses
import os
import types
from collections.abc import Iterator
from typing import Any, TypeAliasType, get_args, get_origin

import cloudpickle


@contextlib.contextmanager
def as_text(sent: object) -> Iterator[None]:
    """While the block runs, such annotations are strings, in everything that pickling `sent` would reach."""
    with contextlib.ExitStack() as undo:

        class Finder(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, found: Any) -> Any:
                if isinstance(found, types.FunctionType) and not _has_portable_annotations(found):
                    undo.callback(setattr, found, "__annotate__", found.__annotate__)
                    found.__annotations__ = annotationlib.get_annotations(found, format=annotationlib.Format.STRING)
                    undo.callback(setattr, found, "__type_params__", found.__type_params__)
                    found.__type_params__ = ()
                elif isinstance(found, dataclasses.Field) and "ForwardRef(" in repr(found.type):
                    undo.callback(setattr, found, "type", found.type)  # it holds its whole module
                    found.type = annotationlib.type_repr(found.type)
                return super().reducer_override(found)

        # What cloudpickle cannot send is for the executor to report: its own pickler may manage.
        with open(os.devnull, "wb") as nowhere, contextlib.suppress(Exception):
            Finder(nowhere).dump(sent)
        yield


def _has_portable_annotations(function: types.FunctionType) -> bool:
    try:
        annotations = annotationlib.get_annotations(function)
    except Exception:  # an annotation is any expression, and Python has never run it
        return False
    return not function.__type_params__ and not any(map(_mentions_alias, annotations.values()))


def _mentions_alias(annotation: object) -> bool:
    """A `type` statement's alias is pickled by name, and a worker has not run the script that defines it."""
    parts = annotation if isinstance(annotation, list) else [get_origin(annotation), *get_args(annotation)]
    return isinstance(annotation, TypeAliasType) or any(_mentions_alias(part) for part in parts if part is not None)
