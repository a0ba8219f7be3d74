"""A model's weights as 16-bit Winograd terms, scaled so that no input can overflow.

Activations are integers within ±LIMIT, so a term, which adds four of them, fits in 16 bits. A convolution
with integer filter g is at most LIMIT * sum(|g|), which `WEIGHT_BUDGET` keeps within 32 bits. Partial sums
may wrap around, but the total is exact. So a result does not depend on where its tile, strip or band begins.
"""

import functools
from dataclasses import dataclass

import numpy as np

from snugnet.bayer.architecture import GATE_FLOOR, MOSAIC, SAMPLES_OF_COLOUR, Kind, Layer
from snugnet.bayer.kernel import winograd
from snugnet.bayer.kernel.plan import convolutions
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array

LIMIT = 2**13 - 1  # an activation's range on extreme input; beyond that it saturates
ONE = 25 * 255  # white in the mosaic: 8-bit samples stay exact, and 28% is left above it
SHIFT = 13  # bits from a sum down to an activation
WEIGHT_BUDGET = 2**18 - 2**14  # for a filter's magnitudes; the rest is left for rounding
LARGEST_TERM = 32_000  # likewise, of 2**15
SMALLEST_RANGE = 1e-4  # a channel that never fires still needs a unit
# The groups of a cell's samples over which a filter sums to zero, so that flat areas give exactly nothing.
# The first of a group takes up the rounding error.
ZERO_SUMS = {Kind.DETAIL: ([1, 0, 2, 3],), Kind.STATE: SAMPLES_OF_COLOUR, Kind.TAIL: SAMPLES_OF_COLOUR}


@dataclass(frozen=True)
class FixedPoint:
    """The kernel's two tables, each in the order of `plan.convolutions`."""

    weights: Array  # int16, by term along x, term along y, input pair, output, and member of the pair
    factors: Array  # float32, by output: a gate's floor, or what turns the output's sum into its value


def _terms(filters: Array) -> Array:
    """From outputs x inputs x 3 x 3 to 4 (along x) x 4 (along y) x outputs x inputs."""
    along_y = np.array(winograd.filter_terms(*np.moveaxis(filters, 2, 0)))
    return np.array(winograd.filter_terms(*np.moveaxis(along_y, 3, 0)))


def _zero_sum(layer: Layer, filters: Array) -> Array:
    """Training leaves them so already. For other weights, it keeps the correction in `_rounded` small."""
    for samples in ZERO_SUMS.get(layer.kind, ()):
        filters[:, samples[0], 1, 1] -= filters[:, samples].sum((1, 2, 3))
    return filters


def _rounded(layer: Layer, terms: Array) -> Array:
    """Integer terms that are exactly those of one filter, which sums to zero where the layer needs it to."""
    terms = terms.round()
    for samples in ZERO_SUMS.get(layer.kind, ()):  # term (1, 1) is a quarter of the filter's sum
        terms[1, 1, :, samples[0]] -= terms[1, 1][:, samples].sum(1)
    terms[:, 2] = terms[:, 0] + terms[:, 3] - terms[:, 1]
    terms[2] = terms[0] + terms[3] - terms[1]
    return terms


def _units(model: Model, layer: Layer) -> Array:
    """How many integer steps make 1.0 in each channel. All states share theirs, so that they add as they are."""
    sharing = [other for other in model.edge.layers if other.kind is Kind.STATE] if layer.gate else [layer]
    ranges = np.max([model.ranges[other.name] for other in sharing], 0)
    return LIMIT / np.maximum(ranges, SMALLEST_RANGE, dtype=float)


@functools.lru_cache(maxsize=16)
def quantise(model: Model) -> FixedPoint:
    units = {MOSAIC: np.full(4, float(ONE))}
    terms, factors = {}, {}
    for layer in model.edge.layers:
        input_units = np.concatenate([units[source] for source in layer.sources])
        filters = _zero_sum(layer, model.weights[layer.name] / input_units[:, None, None])
        exact = _terms(filters)
        load = np.abs(filters).sum((1, 2, 3)) / WEIGHT_BUDGET, np.abs(exact).max((0, 1, 3)) / LARGEST_TERM
        scale = 1 / (np.maximum(*load) + 1e-30)  # the steps in a sum that make 1.0: as many as are safe
        units[layer.name] = _units(model, layer)
        match layer.kind:
            case Kind.DETAIL | Kind.HIDDEN:
                scale = np.minimum(scale, units[layer.name] * 2**SHIFT)
                units[layer.name] = scale / 2**SHIFT
                factors[layer.name] = np.zeros(layer.channels)  # unused: a shift does it
            case Kind.GATE:  # its channels are added up, so they share a scale
                scale = np.full(layer.channels, scale.min())
                factors[layer.name] = GATE_FLOOR * scale * layer.channels
            case Kind.STATE:  # the kernel divides gates by their sum, not their mean
                factors[layer.name] = units[layer.name] / scale * layer.channels
            case Kind.TAIL:  # to the mosaic's steps
                factors[layer.name] = ONE / scale
        terms[layer.name] = _rounded(layer, exact * scale[:, None])

    groups = [[layer.name for layer in convolution.layers] for convolution in convolutions(model.edge)]
    joined = (np.concatenate([terms[name] for name in group], 2) for group in groups)
    paired = (each.reshape(*each.shape[:3], -1, 2).swapaxes(2, 3) for each in joined)
    return FixedPoint(
        np.concatenate([each.ravel() for each in paired]).astype(np.int16),
        np.concatenate([factors[name] for group in groups for name in group]).astype(np.float32),
    )
