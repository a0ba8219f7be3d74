"""How the pipeline runs: strips, sliding rows, and blocks of sums that fill the vector registers."""

from typing import Any

import halide as hl

from snugnet.bayer.architecture import Kind
from snugnet.bayer.pipeline import CACHE_BYTES, Convolution, Pipeline, channel, member, pair, value, x, y

strip, block, lane, group, within = (hl.Var(name) for name in ("strip", "block", "lane", "group", "within"))
ROUND_UP, GUARD = hl.TailStrategy.RoundUp, hl.TailStrategy.GuardWithIf


def schedule(pipeline: Pipeline, target: Any) -> None:
    lanes = target.natural_vector_size(hl.Int(32))
    width = 2 * lanes  # cells in a block
    radius = pipeline.architecture.radius
    bytes_per_cell = 4 * 2 * sum(layer.channels for layer in pipeline.architecture.layers if layer.kind is not Kind.GATE)
    strip_cells = min(max(CACHE_BYTES // bytes_per_cell // 64 * 64, 256), 1024)
    stored_cells = strip_cells + width * (radius + 2)  # every layer may round its row up to a block
    rgb, walk = pipeline.rgb, pipeline.walk
    write = rgb.update().split(value, strip, value, 6 * (strip_cells - 2 * radius - 1), GUARD)
    write.reorder(value, walk.x, walk.y, strip).vectorize(value, 4 * lanes, GUARD).never_partition([walk.x, walk.y, strip])

    def slide(stage: Any, rows: int) -> None:
        stage.store_at(rgb, strip).hoist_storage_root().compute_at(rgb, walk.y).fold_storage(y, rows)

    def rows_behind(count: int) -> int:
        return 1 << count.bit_length()

    slide(pipeline.padded, rows_behind(radius))
    pipeline.padded.bound(pair, 0, 2).bound_storage(x, 2 * stored_cells).vectorize(x, width, ROUND_UP)
    slide(pipeline.cells, rows_behind(radius + 1))
    pipeline.cells.bound(member, 0, 2).bound(pair, 0, 2).bound_storage(x, stored_cells)
    pipeline.cells.split(x, block, lane, lanes, ROUND_UP).reorder(member, lane, block, pair).vectorize(member).vectorize(lane)

    rows = pipeline.rows
    slide(rows, 1)
    rows.bound(pair, 0, 2).align_bounds(value, 6).split(value, x, value, 6, ROUND_UP).split(x, block, lane, width, ROUND_UP)
    rows.reorder(value, lane, pair, block).unroll(value).unroll(pair).vectorize(lane)

    consumer = rows
    for convolution in reversed(pipeline.convolutions):
        result, layer = convolution.result, convolution.layer
        outputs = _outputs_at_once(layer.channels, target)
        if layer.kind in (Kind.GATE, Kind.TAIL):  # only read where they are made, so never stored as rows
            result.compute_at(consumer, block).bound(channel, 0, layer.channels)
            result.split(channel, group, within, outputs).reorder(x, within, group).vectorize(x, width, ROUND_UP).unroll(within)
            for extra in convolution.extras:
                extra.compute_at(consumer, block).vectorize(x, width, ROUND_UP)
        else:
            slide(result, rows_behind(pipeline.architecture.depth + 3 if layer.gate and consumer is not rows else 2))
            result.bound(member, 0, 2).bound(pair, 0, layer.channels // 2).bound_storage(x, stored_cells)
            result.split(x, block, lane, width, ROUND_UP).split(pair, group, within, outputs // 2)
            result.reorder(member, lane, within, group, block).unroll(member).vectorize(lane).unroll(within)
            consumer = result
        _schedule_sums(convolution, lanes)


def _outputs_at_once(channels: int, target: Any) -> int:
    """Two vectors of sums for each output channel, with registers to spare for the operands."""
    has_32_registers = target.arch == hl.TargetArch.ARM or target.natural_vector_size(hl.Int(32)) > 8
    return next(count for count in ((8, 6, 4, 2) if has_32_registers else (4, 6, 2)) if channels % count == 0)


def _schedule_sums(convolution: Convolution, lanes: int) -> None:
    sums = convolution.sums
    sums.compute_at(convolution.result, group).store_in(hl.MemoryType.Register)
    sums.split(x, block, lane, lanes, ROUND_UP).vectorize(lane).unroll(block).unroll(channel)
    for index, window in enumerate(convolution.windows):
        update = sums.update(index).split(x, block, lane, lanes, ROUND_UP)
        update.reorder(window.x, lane, block, channel, window.y, window.z, window.w)
        update.atomic().vectorize(window.x).vectorize(lane).unroll(block).unroll(channel).unroll(window.y)
