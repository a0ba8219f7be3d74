"""Writes that either finish or leave nothing behind."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def cache_folder() -> Path:
    return Path(os.environ.get("SNUGNET_CACHE") or platformdirs.user_cache_dir("snugnet"))


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, in a stable order, less hidden files and folders."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in found if not any(part.startswith(".") for part in p.relative_to(folder).parts))
