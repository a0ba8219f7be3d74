"""What each kind of layer makes of its convolution's sums. `architecture.Kind` has the formulas."""

from collections.abc import Callable

from snugnet.bayer.architecture import Architecture, Kind, Layer
from snugnet.bayer.kernel.code import F32, I16, I32, Index, Pointer, Value, Variable
from snugnet.bayer.kernel.fixed_point import LIMIT, SHIFT
from snugnet.bayer.kernel.plan import STEP, ungated
from snugnet.bayer.kernel.step import Step
from snugnet.bayer.kernel.winograd import TILE

UNROLLED_GATES = 8  # these fit in registers

type Sums = Callable[[Index, Index], list[Value]]  # by channel and row: the even columns, and the odd ones
type Activation = Callable[[Sums, Value], None]  # finishes the block that begins at a tile


def activation(step: Step, architecture: Architecture, layer: Layer, lag: int, factors: Pointer) -> Activation:
    """For any layer but the tail, which `ends` finishes."""
    match layer.kind:
        case Kind.DETAIL:  # -LIMIT first, since the magnitude of -2**15 does not fit
            return _rectifier(step, layer, lag, lambda pairs: abs(pairs.max(-LIMIT)))
        case Kind.HIDDEN:
            return _rectifier(step, layer, lag, lambda pairs: pairs.max(0))
        case Kind.STATE:
            return _wait_for_gate(step, layer, lag)
        case _:
            return _gate(step, layer, architecture.gated_by(layer), lag, factors)


def _rectifier(step: Step, layer: Layer, lag: int, rectify: Callable[[Value], Value]) -> Activation:
    result = step.window(layer.name, lag)

    def finish(sums: Sums, tile: Value) -> None:
        for pair in step.code.loop(0, layer.channels // 2):
            for row in range(STEP):
                for column, members in enumerate(zip(sums(2 * pair, row), sums(2 * pair + 1, row), strict=True)):
                    pairs = step.instructions.pack(*(total >> SHIFT for total in members))
                    result.at(pair, row, tile, column).store(rectify(pairs).min(LIMIT))

    return finish


def _wait_for_gate(step: Step, state: Layer, lag: int) -> Activation:
    waiting = step.window(ungated(state), lag)

    def finish(sums: Sums, tile: Value) -> None:
        for channel in step.code.loop(0, state.channels):
            for row in range(STEP):
                for column, total in enumerate(sums(channel, row)):
                    waiting.at(channel, row, tile, column).store(total)

    return finish


def _gate(step: Step, gate: Layer, state: Layer, lag: int, factors: Pointer) -> Activation:
    """state = previous + ungated * gate / (sum |gate| + floor)."""
    code, lanes = step.code, step.lanes
    waiting, result = step.window(ungated(state), lag), step.window(state.name, lag)
    previous = step.window(state.previous, lag) if state.previous else None
    floor, scales = (factors + step.plan.first_factor(layer) for layer in (gate, state))
    gates = code.stack(F32, TILE * lanes * gate.channels)

    def gate_at(channel: Index, column: int) -> Pointer:
        return gates + (channel * TILE + column) * lanes

    def reciprocals(sums: Sums, row: Index) -> list[Value]:
        """Also keeps the row's gates, as floats."""
        totals = [Variable(floor.load().broadcast(lanes)) for _ in range(TILE)]
        for channel in code.each(gate.channels, unroll_up_to=UNROLLED_GATES):
            for column, total in enumerate(sums(channel, row)):
                gate_at(channel, column).store(value := total.to_float())
                totals[column].value += abs(value)
        return [1 / total.value for total in totals]

    def gated(pair: Index, row: Index, tile: Value, column: int, share: Value) -> Value:
        members = []
        for channel in (2 * pair, 2 * pair + 1):
            filtered = waiting.load(I32, channel, row, tile, column).to_float() * (scales + channel).load()
            members.append((filtered * gate_at(channel, column).load(lanes) * share).rounded())
        pairs = step.instructions.pack(*members)
        if previous:
            pairs = pairs.saturating_add(previous.load(I16, pair, row, tile, column))
        return pairs.clip(-LIMIT, LIMIT)

    def finish(sums: Sums, tile: Value) -> None:
        for row in code.loop(0, STEP):
            shares = reciprocals(sums, row)
            for pair in code.each(gate.channels // 2, unroll_up_to=UNROLLED_GATES // 2):
                made = [gated(pair, row, tile, column, share) for column, share in enumerate(shares)]
                for column, pairs in enumerate(made):  # only now, since it overwrites the previous state
                    result.at(pair, row, tile, column).store(pairs)

    return finish
