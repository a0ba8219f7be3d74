"""A block of a 3 x 3 convolution: transform the inputs, multiply, and transform back. See `winograd`.

The multiplications are 16 small matrix products, one for each term. The micro-kernel takes the four terms along y
together, so that the transform back along y costs only a butterfly on its sums. That along x is done as the
results are read.
"""

import itertools
import math

from snugnet.bayer.architecture import Layer
from snugnet.bayer.kernel import winograd
from snugnet.bayer.kernel.code import I16, I32, Index, Pointer, Value, Variable, vector
from snugnet.bayer.kernel.plan import STACK, STEP, Convolution
from snugnet.bayer.kernel.step import Step
from snugnet.bayer.kernel.winograd import TERMS, TILE

UNROLLED_PAIRS = 6  # a shorter loop costs too much to enter; a longer one, unrolled, is slow to compile


class Convolver:
    def __init__(self, step: Step, convolution: Convolution, weights: Pointer) -> None:
        self._step, self._convolution = step, convolution
        self._weights = weights + convolution.first_weight
        self._sources = {name: step.window(name, convolution.lag, reach=1) for name in convolution.sources}

    def convolve(self, tile: Value) -> None:
        """Compute the block that begins at this tile, for `sums` to read."""
        self._transform_inputs(tile)
        code, outputs = self._step.code, self._convolution.outputs
        at_once = _group_size(outputs, self._step.target.outputs_at_once)
        groups, rest = divmod(outputs, at_once)
        for x_term in code.loop(0, TERMS):
            for group in code.each(groups, unroll_up_to=1):
                self._multiply(x_term, group * at_once, at_once)
            if rest:
                self._multiply(x_term, groups * at_once, rest)

    def sums(self, layer: Layer, channel: Index, row: Index) -> list[Value]:
        """One row of a channel: its even columns, and its odd ones."""
        output = channel + self._convolution.first_output(layer)
        return winograd.outputs(*(self._product(x, output, row).load(self._step.lanes) for x in range(TERMS)))

    def _term(self, x_term: Index, y_term: int, pair: Index, level: int) -> Pointer:
        """`level` is the tile's place in the stack."""
        index = ((x_term * TERMS + y_term) * self._convolution.pairs + pair) * STACK + level
        return self._step.workspace + self._step.plan.terms + index * self._step.lanes

    def _product(self, x_term: Index, output: Index, row: Index) -> Pointer:
        index = (x_term * self._convolution.outputs + output) * STEP + row
        return self._step.workspace + self._step.plan.products + index * self._step.lanes

    def _weight(self, x_term: Index, y_term: int, pair: Index, output: Index) -> Value:
        pairs, outputs = self._convolution.pairs, self._convolution.outputs
        return (self._weights + (((x_term * TERMS + y_term) * pairs + pair) * outputs + output)).load()

    def _transform_inputs(self, tile: Value) -> None:
        first_pair = 0
        for name, channels in self._convolution.sources.items():
            source = self._sources[name]
            for pair in self._step.code.each(channels // 2, unroll_up_to=1):
                along_x: list[list[Value]] = []  # by row; the tiles of a stack share rows
                for level in range(STACK):
                    for row in range(len(along_x), TILE * level + TERMS):
                        inputs = (source.load(I16, pair, row - 1, tile, column - 1) for column in range(TERMS))
                        along_x.append(winograd.input_terms(*inputs))
                    for x_term, column in enumerate(zip(*along_x[-TERMS:], strict=True)):
                        for y_term, term in enumerate(winograd.input_terms(*column)):
                            operand = self._step.instructions.operand(term)
                            self._term(x_term, y_term, first_pair + pair, level).store(operand)
            first_pair += channels // 2

    def _multiply(self, x_term: Index, first: Index, count: int) -> None:
        """The micro-kernel: `count` outputs, whose sums stay in registers throughout."""
        step = self._step
        zero = step.code.constant(vector(I32, step.lanes), 0)
        places = list(itertools.product(range(count), range(STACK)))
        sums = {place: [Variable(zero) for _ in range(TILE)] for place in places}

        def accumulate(y_terms: tuple[int, int]) -> None:
            for pair in step.code.each(self._convolution.pairs, unroll_up_to=UNROLLED_PAIRS):
                for slot, y_term in enumerate(y_terms):
                    operands = [self._term(x_term, y_term, pair, n).load(step.lanes).view(I16) for n in range(STACK)]
                    for output in range(count):
                        weight = self._weight(x_term, y_term, pair, first + output)
                        for level, operand in enumerate(operands):
                            total = sums[output, level][slot]
                            total.value = step.instructions.dot(total.value, operand, weight)

        accumulate(winograd.INNER_TERMS)
        for upper, lower in sums.values():
            upper.value, lower.value = winograd.butterfly(upper.value, lower.value)
        accumulate(winograd.OUTER_TERMS)
        for (output, level), rows in sums.items():
            for row, total in enumerate(rows, TILE * level):
                self._product(x_term, first + output, row).store(total.value)


def _group_size(outputs: int, most: int) -> int:
    """The size of the fewest groups that are nearly equal, since a small one cannot hide its latency."""
    groups = math.ceil(outputs / most)
    return math.ceil(outputs / groups)
