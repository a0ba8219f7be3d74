"""The whole of demosaicing as one Halide pipeline: borders, curve, every layer, and back to the input's type.

Coordinates are those of an RGGB mosaic; another pattern is one whose buffers start at (1, 0), (0, 1)
or (1, 1). Activations are int16 with channels stored in pairs, which is what the processors'
dot-product instructions take. A strip of the picture slides through all layers a row at a time,
so nothing but the input and the output leaves the cache.
"""

from dataclasses import dataclass, field
from typing import Any

import halide as hl

from snugnet.bayer.architecture import COLOUR_OF_SAMPLE, MOSAIC, OUTPUTS, Architecture, Kind, Layer
from snugnet.bayer.curves import ROOT_OF_TOE, TOE
from snugnet.bayer.fixed_point import ONE, SHIFT

TYPES = {"uint8": hl.UInt(8), "uint16": hl.UInt(16), "float32": hl.Float(32)}
BLACK, INTO_NETWORK, OUT_OF_NETWORK, CEILING = 0, 1, 4, 7  # places in `levels`; the middle two are R, G, B
CACHE_BYTES = 256 * 1024  # what a strip's rows may take

x, y, channel, pair, member, value = (hl.Var(name) for name in ("x", "y", "channel", "pair", "member", "value"))


@dataclass
class Convolution:
    layer: Layer
    sums: Any
    windows: list[Any]
    result: Any
    extras: list[Any] = field(default_factory=list)


class Pipeline:
    """The algorithm. `mosaic` is W x H and `rgb` is 3W x H."""

    def __init__(self, architecture: Architecture, dtype: str, linear: bool) -> None:
        self.architecture, self._type, self._linear = architecture, TYPES[dtype], linear
        self.mosaic = hl.ImageParam(self._type, 2, "mosaic")
        self.weights = hl.ImageParam(hl.Int(16), 1, "weights")
        self.factors = hl.ImageParam(hl.Float(32), 1, "factors")
        self.levels = hl.ImageParam(hl.Float(32), 1, "levels")
        self.arguments = [self.mosaic, self.weights, self.factors, self.levels]
        for table in self.arguments[1:]:
            table.dim(0).set_min(0)
        self.padded = self._pad()
        self.cells = self._pack()
        self._made = {MOSAIC: self.cells}
        self._weights_used = self._factors_used = 0
        self.convolutions = [self._convolve(layer) for layer in architecture.layers]
        self.rows = self._unpack()
        self.rgb, self.walk = self._write()

    def _pad(self) -> Any:
        """Mirrored about the outermost samples, which continues the pattern."""

        def mirrored(position: Any, axis: int) -> Any:
            first, span = self.mosaic.dim(axis).min(), self.mosaic.dim(axis).extent() - 1
            return hl.clamp(first + span - hl.i32(hl.abs((position - first) % (2 * span) - span)), first, first + span)

        first, last = self.mosaic.dim(0).min(), self.mosaic.dim(0).max()
        column = hl.select((x < first) | (x > last), mirrored(x, 0), hl.likely(x))
        column = hl.unsafe_promise_clamped(column, first, last)
        padded = hl.Func("padded")
        padded[x, pair, y] = self.mosaic[column, mirrored(2 * y + pair, 1)]
        return padded

    def _pack(self) -> Any:
        """Balanced, compressed and quantised. A row of a Bayer mosaic already is a pair of channels."""
        level = (hl.f32(self.padded[2 * x + member, pair, y]) - self.levels[BLACK]) * hl.select(
            member == 0, self.levels[INTO_NETWORK + pair], self.levels[INTO_NETWORK + pair + 1]
        )
        if self._linear:
            root = hl.sqrt(hl.abs(level) + hl.f32(TOE)) - hl.f32(ROOT_OF_TOE)
            sign = hl.reinterpret(hl.Int(32), level) & -(2**31)
            level = hl.reinterpret(hl.Float(32), hl.reinterpret(hl.Int(32), root) ^ sign)
        cells = hl.Func("cells")
        cells[member, x, pair, y] = hl.i16_sat(hl.i32(hl.round(level * ONE)))
        return cells

    def _convolve(self, layer: Layer) -> Convolution:
        sums, result, windows = hl.Func(f"{layer.name}_sums"), hl.Func(layer.name), []
        sums[x, channel, y] = 0
        for source, channels in layer.sources.items():
            window = hl.RDom([(0, 2), (0, 3), (0, 3), (0, channels // 2)])
            index = self._weights_used + 9 * channels * channel + 18 * window.w + 6 * window.z + 2 * window.y + window.x
            activation = self._made[source][window.x, x + window.y - 1, window.w, y + window.z - 1]
            sums[x, channel, y] += hl.i32(activation) * hl.i32(self.weights[index])
            self._weights_used += 9 * channels * layer.channels
            windows.append(window)
        convolution, paired = Convolution(layer, sums, windows, result), 2 * pair + member
        if layer.kind is Kind.DETAIL:
            result[member, x, pair, y] = hl.i16_sat(hl.i32(hl.abs(sums[x, paired, y])) >> SHIFT)
        elif layer.kind is Kind.HIDDEN:
            result[member, x, pair, y] = hl.max(hl.i16_sat(sums[x, paired, y] >> SHIFT), 0)
        elif layer.kind is Kind.GATE:
            result[x, channel, y] = hl.f32(sums[x, channel, y])
            self._share = hl.Func(f"{layer.name}_share")
            magnitudes = (hl.abs(result[x, index, y]) for index in range(layer.channels))
            self._share[x, y] = 1 / sum(magnitudes, self.factors[self._factors_used])
            convolution.extras.append(self._share)
        elif layer.gate:
            gate = self._made[layer.gate][x, paired, y] * self._share[x, y]
            gated = hl.f32(sums[x, paired, y]) * self.factors[self._factors_used + paired] * gate
            state = hl.i16_sat(hl.i32(hl.round(gated)))
            if layer.previous:
                state = hl.saturating_add(state, self._made[layer.previous][member, x, pair, y])
            result[member, x, pair, y] = state
        else:
            result[x, channel, y] = hl.f32(sums[x, channel, y]) * self.factors[self._factors_used + channel]
        self._factors_used += layer.channels
        self._made[layer.name] = result
        return convolution

    def _unpack(self) -> Any:
        """Each missing value is a measured one plus a difference, so flat colour stays exact at any depth."""
        cell = value // 6
        samples = [self.padded[2 * cell + position % 2, position // 2, y] for position in range(4)]
        colours = {(position, colour): samples[position] for position, colour in enumerate(COLOUR_OF_SAMPLE)}
        for index, (position, colour, base) in enumerate(OUTPUTS):
            difference = self._made["tail"][cell, index, y]
            if self._linear:  # expand(start + difference) - expand(start), in a form that is 0 for 0
                start = hl.f32(self.cells[base % 2, cell, base // 2, y]) * (1 / ONE)
                end = start + difference
                difference = difference * (hl.abs(end) + hl.f32(2 * ROOT_OF_TOE)) + start * (hl.abs(end) - hl.abs(start))
            measured = hl.f32(samples[base])
            made = measured + difference * self.levels[OUT_OF_NETWORK + colour]
            if not self._type.is_float():
                made = hl.min(made, hl.max(measured, self.levels[CEILING]))
                made = hl.saturating_cast(self._type, hl.i32(hl.round(made)))
            colours[position, colour] = made
        rows = hl.Func("rows")
        rows[value, pair, y] = hl.mux(6 * pair + value % 6, [colours[key] for key in sorted(colours)])
        return rows

    def _write(self) -> tuple[Any, Any]:
        """Walks rows of cells, so that every layer advances by one row; the first and last may be half used."""
        rgb = hl.Func("rgb")
        rgb[value, y] = hl.undef(self._type)
        top, bottom = rgb.output_buffer().dim(1).min(), rgb.output_buffer().dim(1).max()
        walk = hl.RDom([(0, 2), (top // 2, bottom // 2 - top // 2 + 1)])
        row = hl.clamp(2 * walk.y + walk.x, top, bottom)
        rgb[value, row] = self.rows[value, row % 2, walk.y]
        return rgb, walk
