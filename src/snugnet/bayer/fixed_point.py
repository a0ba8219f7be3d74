"""A model's weights as 16-bit integers, scaled so that no input can overflow a 32-bit sum."""

import functools
from dataclasses import dataclass

import numpy as np

from snugnet.bayer.architecture import GATE_FLOOR, MOSAIC, SAMPLES_OF_COLOUR, Kind, Layer
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array

ONE = 2**14  # white in the mosaic, which leaves a bit for values above it
HEADROOM = 1.5  # over the ranges measured on extreme input; beyond that, activations saturate
SHIFT = 12  # from a sum down to an activation
# With |activation| <= 2^15, a sum fits if the weights' magnitudes add up to less than 2^16.
WEIGHT_BUDGET = 2**16 - 2**12


@dataclass(frozen=True)
class FixedPoint:
    """Weights in the order in which the kernel reads them, and `factors` that turn sums into floats."""

    weights: Array  # int16: layer, source, output, input pair, row, column, member of the pair
    factors: Array  # float32, by layer and output: see `quantise`


def _rounded(layer: Layer, weights: Array) -> Array:
    """Integers whose filters still sum to exactly zero, where the layer needs that for flat colour."""
    whole = np.round(weights)
    for samples in SAMPLES_OF_COLOUR if layer.kind in (Kind.STATE, Kind.TAIL) else ():
        whole[:, samples[0], 1, 1] -= whole[:, samples].sum((1, 2, 3))
    if layer.kind is Kind.DETAIL:
        whole[:, 1, 1, 1] -= whole[:, :4].sum((1, 2, 3))
    return np.asarray(whole)


@functools.lru_cache(maxsize=16)
def quantise(model: Model) -> FixedPoint:
    """Each layer has one factor for each output. A gate's is its floor; the others scale its sum."""
    units = {MOSAIC: np.full(4, float(ONE))}  # how many integer steps make 1.0, by layer and channel
    all_weights, factors = [], []
    for layer in model.architecture.layers:
        per_step = model.weights[layer.name] / np.concatenate([units[s] for s in layer.sources])[:, None, None]
        magnitudes = np.abs(per_step).reshape(layer.channels, -1) + 1e-30
        finest = np.minimum(WEIGHT_BUDGET / magnitudes.sum(1), 32000 / magnitudes.max(1))
        units[layer.name] = 2**15 / HEADROOM / np.maximum(model.ranges[layer.name], 1e-4).astype(float)
        if layer.kind is Kind.GATE:  # its channels are added up, so they share a scale
            scale = np.full(layer.channels, finest.min())
            factors.append(GATE_FLOOR * scale * layer.channels)
        elif layer.kind is Kind.STATE:
            scale = finest
            if layer.previous:  # one unit for every stage's state, so that they add as they are
                units[layer.name] = units[layer.previous]
            else:
                states = (model.ranges[other.name] for other in model.architecture.layers if other.gate)
                units[layer.name] = 2**15 / HEADROOM / np.max([np.maximum(r, 1e-4) for r in states], 0)
            factors.append(units[layer.name] / scale * layer.channels)
        elif layer.kind is Kind.TAIL:
            scale = finest
            factors.append(1 / scale)
        else:
            scale = np.minimum(finest, units[layer.name] * 2**SHIFT)
            units[layer.name] = scale / 2**SHIFT
            factors.append(1 / scale)
        whole = _rounded(layer, per_step * scale[:, None, None, None])
        for part in np.split(whole, np.cumsum(list(layer.sources.values()))[:-1], axis=1):
            all_weights.append(part.reshape(layer.channels, -1, 2, 3, 3).transpose(0, 1, 3, 4, 2).ravel())
    return FixedPoint(np.concatenate(all_weights).astype(np.int16), np.concatenate(factors).astype(np.float32))
