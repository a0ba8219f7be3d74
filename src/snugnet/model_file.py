"""The model file: safetensors, with a format version and the network's description in its metadata."""

import contextlib
import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from snugnet.errors import SnugnetError

FORMAT = 1


def encode(family: str, about: Mapping[str, Any], tensors: Mapping[str, Any]) -> bytes:
    arrays = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()}
    checksums = {name: zlib.crc32(array.data) for name, array in arrays.items()}
    about = {"format": FORMAT, "family": family, **about, "crc32": checksums}
    return safetensors.numpy.save(arrays, {"snugnet": json.dumps(about)})


@contextlib.contextmanager
def opened(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """The description and the open file. Whatever the block finds amiss in them is reported as damage."""
    if not path.is_file():
        raise SnugnetError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {})["snugnet"])
            if about["format"] > FORMAT:
                raise SnugnetError(f"{path} has format {about['format']}, which needs a later snugnet.")
            yield about, file
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise SnugnetError(f"{path} is not a snugnet model, or is damaged ({error!r}).") from error


def tensors(about: Mapping[str, Any], file: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    arrays = {name: file.get_tensor(name) for name in shapes}
    for name, array in arrays.items():
        if array.shape != shapes[name] or array.dtype != np.float32 or not np.isfinite(array).all():
            raise ValueError(f"{name} has the wrong shape or type, or values that are not finite")
        if "crc32" in about and zlib.crc32(array) != about["crc32"][name]:
            raise ValueError(f"{name} does not match its checksum")
    return arrays


def is_classifier(model: str) -> bool:
    """Of a shipped model's name or a file."""
    if not (path := Path(model).expanduser()).is_file():
        return False
    with opened(path) as (about, _):
        return bool(about["family"] == "resnet")
