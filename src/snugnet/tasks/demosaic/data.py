"""Training patches and held-out crops, from a folder of pictures or from generated scenes."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from snugnet.bayer.patterns import Array
from snugnet.bayer.scenes import scene
from snugnet.errors import SnugnetError
from snugnet.machine import in_parallel
from snugnet.raw.pictures import find_pictures, read_picture

TILE = 80
MAX_TILES = 24_000  # 460 MB, however large the folder
HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 24
CROP = 256
READ_AT_ONCE = 8
GENERATED_SHARE = 0.12  # beside photographs, which hold too little fine repeating detail


@dataclass(frozen=True)
class Pictures:
    tiles: Array  # N x 3 x TILE x TILE
    cumulative_odds: Array
    held_out: list[Array]

    def random_patches(self, rng: np.random.Generator, count: int, side: int) -> Array:
        """8-bit patches from anywhere, as they are."""
        tiles, (tops, lefts) = rng.integers(len(self.tiles), size=count), rng.integers(TILE - side + 1, size=(2, count))
        return np.asarray(sliding_window_view(self.tiles, (side, side), (2, 3))[tiles, :, tops, lefts])

    def patches(self, rng: np.random.Generator, count: int, side: int) -> Array:
        """8-bit patches, drawn in proportion to their detail, then flipped and turned."""
        chosen = np.searchsorted(self.cumulative_odds, rng.random(count) * self.cumulative_odds[-1])
        patches = []
        for tile, (top, left), (flips, swap) in zip(
            chosen, rng.integers(TILE - side + 1, size=(count, 2)), rng.integers(8, size=(count, 2)), strict=True
        ):
            patch = self.tiles[tile, :, top : top + side, left : left + side]
            patch = patch[:, :: 1 if flips & 1 else -1, :: 1 if flips & 2 else -1]
            patch = patch.transpose(0, 2, 1) if flips & 4 else patch
            patches.append(patch[rng.permutation(3)] if swap == 0 else patch[::-1] if swap < 3 else patch)
        return np.stack(patches)


def _decoded(paths: list[Path]) -> Iterator[Array | None]:
    """On several cores, but never many in memory."""
    for start in range(0, len(paths), READ_AT_ONCE):
        yield from in_parallel(functools.partial(read_picture, smallest=TILE), paths[start : start + READ_AT_ONCE])


def _tiles(picture: Array, most: int, rng: np.random.Generator) -> Array:
    windows = sliding_window_view(picture, (TILE, TILE), (0, 1))
    # Tiles overlap, since patches seldom reach a tile's edge.
    tops, lefts = (np.linspace(0, extent - 1, extent // 56 + 1).astype(int) for extent in windows.shape[:2])
    kept = rng.permutation(len(tops) * len(lefts))[:most]
    return np.asarray(windows[tops[kept // len(lefts)], lefts[kept % len(lefts)]])


def _detail(tiles: Array) -> Array:
    x = tiles[..., 8:-8, 8:-8].astype(np.int16)
    laplacian = 4 * x[..., 1:-1, 1:-1] - x[..., :-2, 1:-1] - x[..., 2:, 1:-1] - x[..., 1:-1, :-2] - x[..., 1:-1, 2:]
    return np.asarray(np.abs(laplacian).mean((1, 2, 3)) + 1)


def _centre(picture: Array) -> Array:
    top, left = (max(extent - CROP, 0) // 2 for extent in picture.shape[:2])
    return picture[top : top + CROP, left : left + CROP].copy()


@functools.lru_cache(maxsize=1)
def load_pictures(folder: Path | None, scenes: int) -> Pictures:
    """The same split every time. `scenes` generated ones join the training pictures."""
    rng = np.random.default_rng(0)
    generated = in_parallel(lambda seed: _tiles(scene(seed), MAX_TILES, np.random.default_rng(seed)), range(scenes))
    photographed: list[Array] = []
    held_out = [] if folder else [scene(10**6 + seed, 192) for seed in range(8)]
    if folder:
        paths = find_pictures(folder)
        paths = [paths[i] for i in rng.permutation(len(paths))[:MAX_TILES]]
        wanted = int(np.clip(round(HELD_OUT_SHARE * len(paths)), 1, MAX_HELD_OUT))
        for picture in _decoded(paths):
            if picture is not None and len(held_out) < wanted:
                held_out.append(_centre(picture))
            elif picture is not None:
                photographed.append(_tiles(picture, MAX_TILES // len(paths) * 2, rng))
        if not photographed:
            raise SnugnetError(f"{folder} needs two usable pictures or more: some are held out for validation.")
    odds = []
    for group, share in ((generated, GENERATED_SHARE), (photographed, 1 - GENERATED_SHARE)):
        if group:
            detail = np.concatenate(in_parallel(_detail, group))
            odds.append(share * detail / detail.sum())
    return Pictures(np.concatenate(generated + photographed), np.concatenate(odds).cumsum(), held_out)
