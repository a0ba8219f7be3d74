"""Labelled pictures in three splits. Files are decoded when a batch needs them, so any size of set works."""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from snugnet.bayer.patterns import Array
from snugnet.errors import SnugnetError
from snugnet.machine import in_parallel
from snugnet.raw.pictures import decode, warn_skipped
from snugnet.tasks.classify import cifar
from snugnet.tasks.classify.folders import Classes, find_splits

MAX_HELD_OUT = 10_000
USUAL_RESOLUTION = 224
CACHED_PICTURES = 4096  # 0.8 GB at the usual resolution
FINGERPRINTED_FILES = 32


@functools.lru_cache(maxsize=CACHED_PICTURES)
def _read(path: Path, side: int) -> Array | None:
    """The largest centred square, upright and resized."""
    try:
        picture = ImageOps.exif_transpose(decode(path, at_least=side))
    except SnugnetError as error:
        warn_skipped(path, error)
        return None
    return np.asarray(ImageOps.fit(picture, (side, side), Image.Resampling.BILINEAR))


@dataclass(frozen=True)
class Split:
    items: Array  # paths, or the pictures themselves
    labels: Array
    order: Array  # a fixed random number for each, which does not change as files are added

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Array) -> Split:
        return Split(self.items[chosen], self.labels[chosen], self.order[chosen])

    def sample(self, count: int) -> Split:
        return self[self.order.argsort()[:count]]

    def divide(self, share: float) -> tuple[Split, Split]:
        """The rest, and that share of every class. Each class keeps a picture in the rest."""
        share, taken = min(share, MAX_HELD_OUT / len(self)), np.zeros(len(self), bool)
        by_class = np.lexsort((self.order, self.labels))
        for members in np.split(by_class, np.flatnonzero(np.diff(self.labels[by_class])) + 1):
            taken[members[: min(max(round(share * len(members)), 1), len(members) - 1)]] = True
        return self[~taken], self[taken]

    def batch(self, indices: Array, side: int) -> tuple[Array, Array]:
        """N x H x W x 3 and labels, less the files that cannot be read."""
        if self.items.ndim > 1:
            return self.items[indices], self.labels[indices]
        pictures = in_parallel(functools.partial(_read, side=side), list(self.items[indices]))
        usable = [picture for picture in pictures if picture is not None]
        labels = self.labels[indices][[picture is not None for picture in pictures]]
        return np.array(usable, np.uint8).reshape(-1, side, side, 3), labels


@dataclass(frozen=True)
class Dataset:
    classes: tuple[str, ...]
    train: Split
    validation: Split
    test: Split
    is_validation_cut: bool  # from the training pictures, on which given weights may have been trained

    def __str__(self) -> str:
        train, validation, test = sizes = len(self.train), len(self.validation), len(self.test)
        shares = f"{train:,} to train, {validation:,} to validate and {test:,} to test"
        return f"{sum(sizes):,} pictures in {len(self.classes):,} classes: {shares}"

    @property
    def everything(self) -> Split:
        parts = (vars(split).values() for split in (self.train, self.validation, self.test))
        return Split(*map(np.concatenate, zip(*parts, strict=True)))

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.classes).encode())
        for split in (self.train, self.validation, self.test):
            digest.update(split.labels.tobytes() + split.order.tobytes())
            for path in split.sample(FINGERPRINTED_FILES).items if split.items.ndim == 1 else ():
                digest.update(path.read_bytes())
        return f"{self}, {digest.hexdigest()[:12]}"

    def natural_resolution(self) -> int:
        """The usual one, unless the pictures are smaller."""
        if self.train.items.ndim > 1:
            return cifar.SIDE
        sides = []
        for path in self.train.sample(25).items:
            try:
                sides.append(min(decode(path, at_least=USUAL_RESOLUTION).size))
            except SnugnetError as error:
                warn_skipped(path, error)
        if not sides:
            raise SnugnetError("None of the pictures that were tried could be read.")
        return int(np.clip(np.median(sides) // 8 * 8, 16, USUAL_RESOLUTION))


def _order(names: Iterable[bytes]) -> Array:
    return np.array([int.from_bytes(hashlib.sha256(name).digest()[:7]) for name in names], np.int64)


def _split_of(found: Classes, classes: Sequence[str]) -> Split:
    labels = {name: label for label, name in enumerate(classes)}
    if unknown := sorted(found.keys() - labels.keys()):
        raise SnugnetError(f"{found[unknown[0]][0]} is in the class {unknown[0]!r}, which has no training pictures.")
    rows = [(path, labels[name]) for name, paths in found.items() for path in paths]
    order = _order(f"{label}/{path.name}".encode(errors="replace") for path, label in rows)
    return Split(np.array([path for path, _ in rows], object), np.array([label for _, label in rows]), order)


def _class_folders(folder: Path) -> tuple[tuple[str, ...], dict[str, Split]]:
    found = find_splits(folder)
    classes = tuple(found["train"])
    return classes, {role: _split_of(pictures, classes) for role, pictures in found.items()}


def _cifar(folder: Path) -> tuple[tuple[str, ...], dict[str, Split]]:
    splits = {}
    for role, pattern in (("train", "data_batch_*.bin"), ("test", "test_batch.bin")):
        if paths := sorted(folder.glob(pattern)):
            pictures, labels = cifar.read(paths)
            splits[role] = Split(pictures, labels, _order(picture.tobytes() for picture in pictures))
    return cifar.CLASSES, splits


@functools.lru_cache(maxsize=1)
def _as_found(name: str) -> tuple[tuple[str, ...], dict[str, Split]]:
    folder = cifar.download() if name == "cifar10" else Path(name)
    if not folder.is_dir():
        raise SnugnetError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    binaries = next(
        (path for path in (folder, folder / "cifar-10-batches-bin") if any(path.glob("data_batch_*.bin"))), None
    )
    return _cifar(binaries) if binaries else _class_folders(folder)


@functools.lru_cache(maxsize=1)
def load_dataset(name: str, halves_test: bool = False) -> Dataset:
    """`cifar10`, a folder of its binary files, or class folders. Splits that are missing are cut from the others.

    `halves_test` takes a missing validation split from the test pictures, where there are any.
    """
    classes, found = _as_found(name)
    splits, held_out = dict(found), [role for role in found if role != "train"]
    is_halved = held_out == ["validation"] or (held_out == ["test"] and halves_test)
    if is_halved:
        splits["validation"], splits["test"] = splits[held_out[0]].divide(0.5)
    elif "test" not in splits:
        splits["train"], splits["test"] = splits["train"].divide(0.2)
        splits["train"], splits["validation"] = splits["train"].divide(0.25)
    elif "validation" not in splits:
        share = float(np.clip(2000 / len(splits["train"]), 0.1, 0.2))
        splits["train"], splits["validation"] = splits["train"].divide(share)
    if not all(map(len, splits.values())):
        raise SnugnetError(f"{name} has too few pictures to hold some out for validation and testing.")
    return Dataset(classes, **splits, is_validation_cut=not is_halved and "validation" not in held_out)


def locate(name: str) -> str:
    """The name under which a run keeps its data. A folder called cifar10 goes before the download."""
    path = Path(name).expanduser()
    return name if name == "cifar10" and not path.exists() else str(path.resolve())
