"""The whole of demosaicing as one Halide pipeline: borders, curve, every layer, and back to the input's type.

Coordinates are those of an RGGB mosaic; another pattern is one whose buffers start at (1, 0), (0, 1)
or (1, 1). Activations are int16 with channels stored in pairs, which is what the processors'
dot-product instructions take.

Each layer makes two rows at a time from four, by Winograd's F(2, 3), which needs two thirds of the
multiplications. `y` counts those steps. A layer with lag L holds rows 2y - L and 2y - L + 1 in step
y, so it needs nothing from a later step, and a strip of the picture can slide through all layers
without leaving the cache.
"""

from dataclasses import dataclass
from typing import Any

import halide as hl

from snugnet.bayer.architecture import COLOUR_OF_SAMPLE, MOSAIC, OUTPUTS, Architecture, Kind, Layer
from snugnet.bayer.curves import ROOT_OF_TOE, TOE
from snugnet.bayer.fixed_point import ONE, SHIFT

TYPES = {"uint8": hl.UInt(8), "uint16": hl.UInt(16), "float32": hl.Float(32)}
BLACK, INTO_NETWORK, OUT_OF_NETWORK, CEILING = 0, 1, 4, 7  # places in `levels`; the middle two are R, G, B

x, y, row, line, term, channel, pair, member, value = map(
    hl.Var, ["x", "y", "row", "line", "term", "channel", "pair", "member", "value"]
)


@dataclass
class Convolution:
    layer: Layer
    transforms: list[Any]  # one for each source
    windows: list[Any]
    sums: Any
    result: Any
    share: Any = None  # of a gate


class Pipeline:
    """The algorithm. `mosaic` is W x H and `rgb` is 3W x H. `FixedPoint`'s tables are arguments or constants."""

    def __init__(self, architecture: Architecture, dtype: str, linear: bool, weights: Any, factors: Any) -> None:
        self.architecture, self._type, self._linear = architecture, TYPES[dtype], linear
        self.mosaic = hl.ImageParam(self._type, 2, "mosaic")
        self.weights, self.factors = weights, factors
        self.levels = hl.ImageParam(hl.Float(32), 1, "levels")
        self.levels.dim(0).set_min(0)
        self.padded = self._pad()
        self.cells = self._pack()
        self._made, self._lags = {MOSAIC: self.cells}, {MOSAIC: 0}
        self.steps_kept = {MOSAIC: 1}  # how many of each layer's steps are still needed
        self._weights_used = self._factors_used = 0
        self.convolutions: list[Convolution] = []
        for layer in architecture.layers:
            self.convolutions.append(self._convolve(layer))
        self.words, self.lines = self._unpack()
        self.rgb, self.walk = self._write()

    def _pad(self) -> Any:
        """The four lines of pixels of a step, mirrored about the outermost samples to continue the pattern."""

        def mirrored(position: Any, axis: int) -> Any:
            first, span = self.mosaic.dim(axis).min(), self.mosaic.dim(axis).extent() - 1
            return hl.clamp(first + span - hl.i32(hl.abs((position - first) % (2 * span) - span)), first, first + span)

        first, last = self.mosaic.dim(0).min(), self.mosaic.dim(0).max()
        column = hl.select((x < first) | (x > last), mirrored(x, 0), hl.likely(x))
        padded = hl.Func("padded")
        padded[x, line, y] = self.mosaic[hl.unsafe_promise_clamped(column, first, last), mirrored(4 * y + line, 1)]
        return padded

    def _pack(self) -> Any:
        """Balanced, compressed and quantised. A line of a Bayer mosaic already is a pair of channels."""
        scale = hl.select(member == 0, self.levels[INTO_NETWORK + pair], self.levels[INTO_NETWORK + pair + 1])
        level = (hl.f32(self.padded[2 * x + member, 2 * row + pair, y]) - self.levels[BLACK]) * scale
        if self._linear:
            root = hl.sqrt(hl.abs(level) + hl.f32(TOE)) - hl.f32(ROOT_OF_TOE)
            sign = hl.reinterpret(hl.Int(32), level) & -(2**31)
            level = hl.reinterpret(hl.Float(32), hl.reinterpret(hl.Int(32), root) ^ sign)
        cells = hl.Func("cells")
        cells[member, x, pair, row, y] = hl.i16_sat(hl.i32(level * ONE))
        return cells

    def _row_of(self, name: str, offset: int) -> tuple[int, Any]:
        """Where a layer holds row 2y + offset."""
        steps_back, which = divmod(offset + self._lags[name], 2)
        self.steps_kept[name] = max(self.steps_kept.get(name, 1), 1 - steps_back)
        return which, y + steps_back

    def _transform(self, source: str, layer: Layer) -> Any:
        rows = (self._row_of(source, index - 1 - self._lags[layer.name]) for index in range(4))
        a, b, c, d = (self._made[source][member, x, pair, *where] for where in rows)
        terms = [hl.saturating_sub(a, c), hl.saturating_add(b, c), hl.saturating_sub(c, b), hl.saturating_sub(b, d)]
        transform = hl.Func(f"{layer.name}_from_{source}")
        transform[member, x, pair, term, y] = hl.mux(term, terms)
        return transform

    def _convolve(self, layer: Layer) -> Convolution:
        lag = self._lags[layer.gate] if layer.gate else 1 + max(self._lags[source] for source in layer.sources)
        self._lags[layer.name] = lag
        sums, result = hl.Func(f"{layer.name}_sums"), hl.Func(layer.name)
        convolution = Convolution(layer, [], [], sums, result)
        sums[x, channel, term, y] = 0
        for source, channels in layer.sources.items():
            transform, window = self._transform(source, layer), hl.RDom([(0, 2), (0, 3), (0, channels // 2)])
            index = self._weights_used + 3 * channels * (4 * channel + term) + 6 * window.z + 2 * window.y + window.x
            operand = transform[window.x, x + window.y - 1, window.z, term, y]
            sums[x, channel, term, y] += hl.i32(operand) * hl.i32(self.weights[index])
            self._weights_used += 12 * channels * layer.channels
            convolution.transforms.append(transform)
            convolution.windows.append(window)
        self._activate(convolution)
        self._factors_used += layer.channels
        self._made[layer.name] = result
        return convolution

    def _activate(self, convolution: Convolution) -> None:
        layer, result = convolution.layer, convolution.result
        output = channel if layer.kind in (Kind.GATE, Kind.TAIL) else 2 * pair + member
        a, b, c, d = (convolution.sums[x, output, index, y] for index in range(4))
        total = hl.select(row == 0, a + b + c, b - c - d)
        factor = self.factors[self._factors_used + output]
        if layer.kind is Kind.DETAIL:
            result[member, x, pair, row, y] = hl.i16_sat(hl.i32(hl.abs(total)) >> SHIFT)
        elif layer.kind is Kind.HIDDEN:
            result[member, x, pair, row, y] = hl.max(hl.i16_sat(total >> SHIFT), 0)
        elif layer.kind is Kind.GATE:
            result[x, channel, row, y] = hl.f32(total)
            magnitudes = (hl.abs(result[x, index, row, y]) for index in range(layer.channels))
            convolution.share = hl.Func(f"{layer.name}_share")
            convolution.share[x, row, y] = 1 / sum(magnitudes, self.factors[self._factors_used])
        elif layer.kind is Kind.STATE:
            gate = self.convolutions[-1]
            gated = hl.f32(total) * factor * (gate.result[x, output, row, y] * gate.share[x, row, y])
            state = hl.i16_sat(hl.i32(gated))
            if layer.previous:
                rows = (self._row_of(layer.previous, index - self._lags[layer.name]) for index in range(2))
                before = [self._made[layer.previous][member, x, pair, *where] for where in rows]
                state = hl.saturating_add(state, hl.mux(row, before))
            result[member, x, pair, row, y] = state
        else:
            result[x, channel, row, y] = hl.f32(total) * factor

    def _unpack(self) -> tuple[Any, Any]:
        """Lines of RGB. Neighbouring values travel as one word, which takes far fewer shuffles."""
        made = [colour for index in range(2) for colour in self._cell(value // 3, index)]
        paired = [self._word(*made[index : index + 2]) for index in range(0, len(made), 2)]
        words, lines = hl.Func("words"), hl.Func("lines")
        words[value, line, y] = hl.mux(3 * line + value % 3, paired)
        lines[value, line, y] = hl.extract_bits(self._type, words[value // 2, line, y], self._type.bits() * (value % 2))
        return words, lines

    def _word(self, first: Any, second: Any) -> Any:
        if self._type.is_float():
            return hl.concat_bits([first, second])
        return hl.cast(hl.UInt(2 * self._type.bits()), hl.u32(first) | (hl.u32(second) << self._type.bits()))

    def _cell(self, cell: Any, tail_row: int) -> list[Any]:
        """A cell's 12 values. A missing one is a measured one plus a difference, so flat colour is exact."""
        which, step = self._row_of(MOSAIC, tail_row - self._lags["tail"])
        samples, starts = [], []
        for index in range(2):
            samples += _halves([self.padded[2 * cell + side, 2 * which + index, step] for side in range(2)])
            starts += _halves([self.cells[side, cell, index, which, step] for side in range(2)])
        colours = {(position, colour): samples[position] for position, colour in enumerate(COLOUR_OF_SAMPLE)}
        for index, (position, colour, base) in enumerate(OUTPUTS):
            difference = self._made["tail"][cell, index, tail_row, y]
            measured, scale = hl.f32(samples[base]), self.levels[OUT_OF_NETWORK + colour]
            origin = measured if self._type.is_float() else measured + 0.5  # so that truncating rounds
            if self._linear:
                start = hl.f32(starts[base]) * (1 / ONE)
                made = (origin - _expand(start, scale)) + _expand(start + difference, scale)
            else:
                made = origin + difference * scale
            if self._type.is_float():
                made = hl.select(difference == 0, measured, made)
            else:
                made = hl.max(hl.i32(hl.min(made, hl.max(measured, self.levels[CEILING]))), 0)
            colours[position, colour] = made
        return [colours[key] for key in sorted(colours)]

    def _write(self) -> tuple[Any, Any]:
        """Walks the steps, of which the first and last may be partly outside the output."""
        rgb = hl.Func("rgb")
        rgb[value, y] = hl.undef(self._type)
        top, bottom = rgb.output_buffer().dim(1).min(), rgb.output_buffer().dim(1).max()
        lag = 2 * self._lags["tail"]
        walk = hl.RDom([(0, 4), ((top + lag) // 4, (bottom + lag) // 4 - (top + lag) // 4 + 1)])
        target = hl.clamp(4 * walk.y + walk.x - lag, top, bottom)
        rgb[value, target] = self.lines[value, (target + lag) % 4, walk.y]
        return rgb, walk


def _expand(compressed: Any, scale: Any) -> Any:
    return compressed * (hl.abs(compressed) * scale + hl.f32(2 * ROOT_OF_TOE) * scale)


def _halves(neighbours: list[Any]) -> list[Any]:
    """Two neighbouring values again, loaded as one word and parted by shifts instead of shuffles."""
    kind = hl.Expr(neighbours[0]).type()
    if kind.is_float():
        return neighbours
    word = hl.concat_bits(neighbours)
    return [hl.cast(kind, word), hl.cast(kind, word >> kind.bits())]
