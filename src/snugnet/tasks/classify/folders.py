"""Which pictures of a folder belong to which split and class."""

import logging
import re
from pathlib import Path

from snugnet.errors import SnugnetError
from snugnet.files import is_clutter
from snugnet.raw.pictures import pictures_under

logger = logging.getLogger("snugnet")
ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
Classes = dict[str, list[Path]]


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_clutter(path))


def _unwrapped(folder: Path) -> Path:
    """Archives often unpack into a folder that holds only another."""
    inner = _subfolders(folder)
    return _unwrapped(inner[0]) if len(inner) == 1 and len(_subfolders(inner[0])) > 1 else folder


def _role(folder: Path) -> str | None:
    """Of a name such as Train, seg_test or val2017."""
    return next((ROLES[word] for word in re.findall("[a-z]+", folder.name.lower()) if word in ROLES), None)


def _classes(folder: Path) -> Classes:
    found = {sub.name: pictures_under(sub) for sub in _subfolders(_unwrapped(folder))}
    for name in (name for name in found if not found[name]):
        logger.warning("%s is not a class: it holds no pictures that snugnet reads.", folder / name)
    return {name: paths for name, paths in found.items() if paths}


def find_splits(folder: Path) -> dict[str, Classes]:
    """By role. There is always a "train"."""
    folder = _unwrapped(folder)
    subfolders = _subfolders(folder)
    named = [sub for sub in subfolders if _role(sub)]
    roots = {str(_role(sub)): sub for sub in named}
    # One such name alone among others may be a class, as a train is.
    is_split = "train" in roots and len(roots) > 1 and (named == subfolders or bool(_subfolders(roots["train"])))
    if not is_split:
        roots = {"train": folder}
    elif len(named) > len(roots):
        raise SnugnetError(f"{folder} has several folders for one split: {', '.join(sub.name for sub in named)}.")
    found = {role: _classes(root) for role, root in roots.items()}
    if len(found["train"]) < 2:
        raise SnugnetError(f"{roots['train']} needs a folder of pictures for each class, and two classes or more.")
    used = [root for role, root in roots.items() if found[role]]
    for unused in (sub for sub in subfolders if is_split and sub not in used):
        logger.warning("%s is not used: it is not a split with class folders.", unused)
    return {role: classes for role, classes in found.items() if classes}
