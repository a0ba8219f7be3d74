"""Finding files, and writes that either finish or leave nothing behind."""

import contextlib
import hashlib
import os
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import platformdirs

PathLike = str | os.PathLike[str]
CLUTTER = ("__MACOSX", "__pycache__", "@eaDir")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and move it onto `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # name the file that the user knows
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def cache_folder() -> Path:
    return Path(os.environ.get("SNUGNET_CACHE") or platformdirs.user_cache_dir("snugnet"))


def is_clutter(path: Path) -> bool:
    """Hidden, or made by a program beside the user's own files."""
    return path.name.startswith(".") or path.name in CLUTTER or (path / "run.json").exists()


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, in a stable order, less clutter."""
    found: list[Path] = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not is_clutter(Path(root, name))]
        found += (Path(root, name) for name in names if not name.startswith("."))
    return sorted(path for path in found if path.is_file())


def without_copies(paths: list[Path]) -> list[Path]:
    """The first of each set of identical files. Only files of equal size are read."""
    sizes = [path.stat().st_size for path in paths]
    counts, kept = Counter(sizes), dict[object, Path]()
    for path, size in zip(paths, sizes, strict=True):
        kept.setdefault(hashlib.sha256(path.read_bytes()).digest() if counts[size] > 1 else size, path)
    return list(kept.values())
