"""A model's weights as 16-bit integers, scaled so that no input can overflow a 32-bit sum."""

import functools
from dataclasses import dataclass

import numpy as np

from snugnet.bayer.architecture import GATE_FLOOR, MOSAIC, SAMPLES_OF_COLOUR, Kind, Layer
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array

ONE = 2**13  # white in the mosaic. One bit is left for values above it, and one for adding two rows.
FULL_RANGE = 2**14  # for an activation's range on extreme input. Far beyond that, it saturates.
SHIFT = 12  # from a sum down to an activation
# With |activation| <= 2^15, a sum fits if the weights' magnitudes add up to less than 2^16.
WEIGHT_BUDGET = 2**16 - 2**12


@dataclass(frozen=True)
class FixedPoint:
    """Weights in the order in which the kernel reads them, and `factors` that turn sums into floats."""

    weights: Array  # int16: layer, source, output, Winograd term, input pair, column, member of the pair
    factors: Array  # float32, by layer and output: see `quantise`


def _winograd(weights: Array) -> Array:
    """Three rows of each filter become four terms."""
    top, middle, bottom = np.moveaxis(weights, 2, 0)
    return np.stack([top, (top + middle + bottom) / 2, (top - middle + bottom) / 2, bottom], 2)


def _balanced(layer: Layer, terms: Array) -> Array:
    """Terms that are exactly those of one filter, and of one that sums to zero where the layer needs it."""
    zero_sums = {Kind.STATE: SAMPLES_OF_COLOUR, Kind.TAIL: SAMPLES_OF_COLOUR, Kind.DETAIL: ([1, 0, 2, 3],)}
    for samples in zero_sums.get(layer.kind, ()):  # only the second term sees a flat picture
        terms[:, samples[0], 1, 1] -= terms[:, samples, 1].sum((1, 2))
    terms[:, :, 2] = terms[:, :, 0] + terms[:, :, 3] - terms[:, :, 1]
    return terms


@functools.lru_cache(maxsize=16)
def quantise(model: Model) -> FixedPoint:
    """Each layer has one factor for each output. A gate's is its floor; the others scale its sum."""
    units = {MOSAIC: np.full(4, float(ONE))}  # how many integer steps make 1.0, by layer and channel
    all_weights, factors = [], []
    for layer in model.edge.layers:
        per_step = model.weights[layer.name] / np.concatenate([units[s] for s in layer.sources])[:, None, None]
        terms = _balanced(layer, _winograd(per_step))
        by_term = np.abs(terms).sum((1, 3)) + 1e-30
        in_one_sum = np.maximum(by_term[:, :3].sum(1), by_term[:, 1:].sum(1))
        finest = np.minimum(WEIGHT_BUDGET / in_one_sum, 32000 / (np.abs(terms).max((1, 2, 3)) + 1e-30))
        units[layer.name] = FULL_RANGE / np.maximum(model.ranges[layer.name], 1e-4).astype(float)
        if layer.kind is Kind.GATE:  # its channels are added up, so they share a scale
            scale = np.full(layer.channels, finest.min())
            factors.append(GATE_FLOOR * scale * layer.channels)
        elif layer.kind is Kind.STATE:
            scale = finest
            if layer.previous:  # one unit for every stage's state, so that they add as they are
                units[layer.name] = units[layer.previous]
            else:
                states = (model.ranges[other.name] for other in model.edge.layers if other.gate)
                units[layer.name] = FULL_RANGE / np.max([np.maximum(r, 1e-4) for r in states], 0)
            factors.append(units[layer.name] / scale * layer.channels)
        elif layer.kind is Kind.TAIL:
            scale = finest
            factors.append(1 / scale)
        else:
            scale = np.minimum(finest, units[layer.name] * 2**SHIFT)
            units[layer.name] = scale / 2**SHIFT
            factors.append(1 / scale)
        whole = _balanced(layer, np.round(terms * scale[:, None, None, None]))
        for part in np.split(whole, np.cumsum(list(layer.sources.values()))[:-1], axis=1):
            all_weights.append(part.reshape(layer.channels, -1, 2, 4, 3).transpose(0, 3, 1, 4, 2).ravel())
    return FixedPoint(np.concatenate(all_weights).astype(np.int16), np.concatenate(factors).astype(np.float32))
