"""How the pipeline runs: strips, sliding rows, and blocks of sums that fill the vector registers."""

from typing import Any

import halide as hl

from snugnet.bayer.architecture import MOSAIC, Kind
from snugnet.bayer.pipeline import Convolution, Pipeline, channel, line, member, pair, row, term, value, x, y

strip, block, lane, group, within = map(hl.Var, ["strip", "block", "lane", "group", "within"])
ROUND_UP, GUARD = hl.TailStrategy.RoundUp, hl.TailStrategy.GuardWithIf


def with_options(target: Any) -> Any:
    """Without LargeBuffers, a frame of over 2 GB would abort the process."""
    return target.with_feature(hl.TargetFeature.NoBoundsQuery).with_feature(hl.TargetFeature.LargeBuffers)


def schedule(pipeline: Pipeline, target: Any) -> None:
    architecture, rgb, walk = pipeline.architecture, pipeline.rgb, pipeline.walk
    lanes = target.natural_vector_size(hl.Int(32))
    width = 2 * lanes  # cells in a block
    strip_cells = architecture.strip_cells
    stored_cells = strip_cells + 2 * width * (architecture.radius + 2) + lanes  # each stage may round up to a block
    write = rgb.update().split(value, strip, value, 6 * (strip_cells - 2 * architecture.radius - 1), GUARD)
    write.reorder(value, walk.x, walk.y, strip).vectorize(value, 4 * lanes, GUARD)
    write.never_partition([walk.x, walk.y, strip])

    def slide(stage: Any, steps: int) -> Any:
        stage.store_at(rgb, strip).hoist_storage_root().compute_at(rgb, walk.y)
        return stage.fold_storage(y, 1 << (steps - 1).bit_length())

    def slide_pairs(stage: Any, channels: int, steps: int) -> Any:
        return slide(stage, steps).bound(member, 0, 2).bound(pair, 0, channels // 2).bound_storage(x, stored_cells)

    padded = slide(pipeline.padded, pipeline.steps_kept[MOSAIC]).bound(line, 0, 4)
    padded.bound_storage(x, 2 * stored_cells).vectorize(x, width, ROUND_UP)
    cells = slide_pairs(pipeline.cells, 4, pipeline.steps_kept[MOSAIC]).bound(row, 0, 2)
    cells.vectorize(member).vectorize(x, lanes, ROUND_UP)
    lines = slide(pipeline.lines, 1).bound(line, 0, 4).align_bounds(value, 6)
    lines.split(value, block, lane, 6 * width, ROUND_UP).reorder(lane, line, block).vectorize(lane, 2 * lanes).unroll(
        lane
    )
    words = pipeline.words.compute_at(lines, block).bound(line, 0, 4).split(value, x, value, 3, ROUND_UP)
    words.split(x, x, lane, lanes, ROUND_UP).reorder(value, lane, line, x).unroll(value).unroll(line).vectorize(lane)

    consumer = lines
    for convolution in reversed(pipeline.convolutions):
        result, layer = convolution.result.bound(row, 0, 2), convolution.layer
        outputs = _outputs_at_once(layer.channels, target)
        if layer.kind in (Kind.GATE, Kind.TAIL):  # only read where they are made, so never stored as rows
            result.compute_at(consumer, block).bound(channel, 0, layer.channels).split(channel, group, within, outputs)
            result.reorder(x, row, within, group).vectorize(x, width, ROUND_UP).unroll(row)
            if convolution.share is not None:
                convolution.share.compute_at(consumer, block).vectorize(x, width, ROUND_UP)
        else:
            consumer = slide_pairs(result, layer.channels, pipeline.steps_kept[layer.name])
            result.split(x, block, lane, width, ROUND_UP).split(pair, group, within, outputs // 2)
            result.reorder(member, lane, row, within, group, block).unroll(member).vectorize(lane).unroll(row)
        for transform, channels in zip(convolution.transforms, layer.sources.values(), strict=True):
            slide_pairs(transform, channels, 1).bound(term, 0, 4).split(x, block, lane, lanes, ROUND_UP)
            transform.reorder(member, lane, term, block).vectorize(member).vectorize(lane).unroll(term)
        _schedule_sums(convolution, lanes, is_arm=target.arch == hl.TargetArch.ARM)


def _outputs_at_once(channels: int, target: Any) -> int:
    """Two vectors of sums for each output channel, with registers to spare for the operands."""
    has_32_registers = target.arch == hl.TargetArch.ARM or target.natural_vector_size(hl.Int(32)) > 8
    return next(count for count in ((8, 6, 4, 2) if has_32_registers else (4, 2)) if channels % count == 0)


def _schedule_sums(convolution: Convolution, lanes: int, *, is_arm: bool) -> None:
    sums = convolution.sums
    spilled = sums.in_().compute_at(convolution.result, group).vectorize(x, 2 * lanes, ROUND_UP).unroll(channel)
    sums.compute_at(spilled, term).store_in(hl.MemoryType.Register)
    sums.split(x, block, lane, lanes, ROUND_UP).vectorize(lane).unroll(block).unroll(channel)
    for index, window in enumerate(convolution.windows):
        update = sums.update(index)
        if is_arm:  # NEON has no 16-bit dot product: it loads a pair apart, and multiplies and accumulates each
            update.reorder(x, channel, window.x, window.y, window.z).vectorize(x, 2 * lanes, ROUND_UP).unroll(window.x)
        else:
            update.split(x, block, lane, lanes, ROUND_UP).reorder(window.x, lane, block, channel, window.y, window.z)
            update.atomic().vectorize(window.x).vectorize(lane).unroll(block)
        update.unroll(channel).unroll(window.y)
