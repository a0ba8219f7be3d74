"""Generated pictures, rich in what demosaicing gets wrong: sharp edges, fine repeating detail and print."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from snugnet.bayer.patterns import Array

OVERSAMPLING = 3


def scene(seed: int, size: int = 256) -> Array:
    """Overlapping shapes at every scale, drawn large and reduced. Returns 8-bit sRGB."""
    rng = np.random.default_rng([seed, 5])
    side = size * OVERSAMPLING
    saturation = np.exp(rng.uniform(np.log(0.03), np.log(0.6)))
    cast = rng.normal(0, 0.15, 3)

    def colours(count: int) -> list[tuple[int, ...]]:
        """Shades of one surface: mostly it is the brightness that changes within a thing."""
        hue = cast + rng.normal(0, saturation, 3)
        shades = rng.uniform(0.05, 0.95, (count, 1)) * np.exp(hue + rng.normal(0, saturation / 3, (count, 3)))
        return [tuple(shade) for shade in (255 * shades.clip(0, 1)).astype(int).tolist()]

    canvas = Image.new("RGB", (side, side), colours(1)[0])
    draw = ImageDraw.Draw(canvas)
    for _ in range(size * size // 300):
        centre = rng.uniform(0, side, 2)
        radius = OVERSAMPLING * min(5 / rng.random() ** 0.7, 70)
        angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.06)
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        ground, figure = colours(2)
        kind = rng.random()
        if kind < 0.35:
            draw.ellipse([*(centre - radius), *(centre + radius)], fill=ground)
        elif kind < 0.6:
            half = OVERSAMPLING * np.exp(rng.uniform(-1, 1.5))
            _box(draw, centre, axes, (-2 * radius, 2 * radius), (-half, half), figure)
        elif kind < 0.65:
            letters = "".join(map(chr, rng.integers(48, 123, 10)))
            draw.text((centre[0], centre[1]), letters, fill=figure, font_size=OVERSAMPLING * int(rng.integers(6, 16)))
        else:
            _box(draw, centre, axes, (-radius, radius), (-radius, radius), ground)
            for turned in (axes, axes[::-1])[: 1 + (rng.random() < 0.4)]:
                _stripes(draw, rng, centre, turned, radius, figure)
    blurred = canvas.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.3) * OVERSAMPLING))
    picture = np.asarray(blurred.resize((size, size), Image.Resampling.LANCZOS), np.float32)
    grain = 1 + rng.normal(0, rng.uniform(0, 0.02), (size, size, 1))
    return np.asarray((picture * grain).round().clip(0, 255), np.uint8)


def _box(
    draw: ImageDraw.ImageDraw,
    centre: Array,
    axes: Array,
    along: tuple[float, float],
    across: tuple[float, float],
    colour: tuple[int, ...],
) -> None:
    corners = np.array([[along[i], across[j]] for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))])
    draw.polygon((centre + corners @ axes).ravel().tolist(), fill=colour)


def _stripes(
    draw: ImageDraw.ImageDraw,
    rng: np.random.Generator,
    centre: Array,
    axes: Array,
    radius: float,
    colour: tuple[int, ...],
) -> None:
    """Bars down to the sampling limit, whose spacing drifts as a fence's does in perspective."""
    period: float = OVERSAMPLING * np.exp(rng.uniform(np.log(2), np.log(10)))
    duty, drift = rng.uniform(0.2, 0.7), np.exp(rng.normal(0, 0.01))
    position = -radius
    while position < radius:
        _box(draw, centre, axes, (-radius, radius), (position, position + max(duty * period - 1, 0)), colour)
        position += period
        period = max(period * drift, 1.8 * OVERSAMPLING)
