"""What the kernel's two ends compute: from samples to the network's input, and from its output to RGB.

Both work in the mosaic's fixed-point steps, of which `ONE` make white. `curves` has the curve for linear light.
"""

from snugnet.bayer.architecture import COLOUR_OF_SAMPLE, MOSAIC, OUTPUTS
from snugnet.bayer.curves import ROOT_OF_TOE, TOE
from snugnet.bayer.kernel.code import F32, I32, Index, Pointer, Value
from snugnet.bayer.kernel.fixed_point import LIMIT, ONE
from snugnet.bayer.kernel.job import Job
from snugnet.bayer.kernel.layers import Activation, Sums
from snugnet.bayer.kernel.lines import Lines
from snugnet.bayer.kernel.plan import CELL, STEP
from snugnet.bayer.kernel.step import Step
from snugnet.bayer.kernel.winograd import TILE


def read(step: Step, job: Job, lines: Lines) -> None:
    """Fill a step's rows of the network's input. A line of a cell already is a pair of channels."""
    cells, scales = step.window(MOSAIC, 0), [job.scale(colour) for colour in COLOUR_OF_SAMPLE]

    def compressed(sample: Value, scale: Value) -> Value:
        signal = _as_float(sample) - job.black
        if not job.linear:
            return (signal * scale * ONE).clip(-LIMIT, LIMIT).rounded()
        root = ((abs(signal) * scale + TOE).sqrt() - ROOT_OF_TOE) * ONE  # `compress` without its division
        return root.min(LIMIT).with_sign_of(signal).rounded()

    lines.copy_in()
    for tile in step.blocks(0):
        for row in step.code.loop(0, STEP):
            for line in range(CELL):
                lines.prefetch_mosaic(row, line, tile)
                samples = lines.load(row, line, tile)
                for column in range(TILE):
                    members = map(compressed, _part(samples, column, CELL), _part(scales, line, CELL), strict=True)
                    cells.at(line, row, tile, column).store(step.instructions.pack(*members))


def writer(step: Step, job: Job, lines: Lines, factors: Pointer) -> Activation:
    """Finishes the tail, whose outputs are differences to measured samples."""
    cells = step.window(MOSAIC, step.plan.radius)
    per_step = [1 / job.scale(colour) * (1 / ONE) for colour in range(3)]

    def slope(steps: Value, colour: int) -> Value:
        """steps * slope(steps) is `expand` in the mosaic's units."""
        if not job.linear:
            return steps.like(per_step[colour])
        return abs(steps).multiply_add(per_step[colour] * (1 / ONE), per_step[colour] * (2 * ROOT_OF_TOE))

    def restored(estimate: Value, start: Value, sample: Value, colour: int) -> Value:
        """sample + expand(estimate) - expand(start). Where the network changes nothing, that is the sample itself."""
        measured, before = _as_float(sample), start * slope(start, colour)
        if job.element == F32:
            return measured + (estimate * slope(estimate, colour) - before)
        value = estimate.multiply_add(slope(estimate, colour), measured - before)  # rounding hides this order's error
        return value.clip(0, measured.max(job.ceiling)).rounded()

    def cell(samples: list[Value], differences: list[Value], row: Index, tile: Value, column: int) -> list[Value]:
        """Its 12 values, pixel by pixel."""
        pairs = [cells.load(I32, line, row, tile, column) for line in range(CELL)]
        starts = [member.to_float() for pair in pairs for member in (pair << 16 >> 16, pair >> 16)]
        colours = {(position, colour): samples[position] for position, colour in enumerate(COLOUR_OF_SAMPLE)}
        for output, (position, colour, base) in enumerate(OUTPUTS):
            estimate = differences[output].to_float().multiply_add((factors + output).load(), starts[base])
            colours[position, colour] = restored(estimate, starts[base], samples[base], colour)
        return [colours[key] for key in sorted(colours)]

    def finish(sums: Sums, tile: Value) -> None:
        for row in step.code.loop(0, STEP):
            samples = [lines.load(row, line, tile) for line in range(CELL)]
            differences = [sums(output, row) for output in range(len(OUTPUTS))]
            made = []
            for column in range(TILE):
                own = [sample for line in samples for sample in _part(line, column, CELL)]
                made.append(cell(own, [each[column] for each in differences], row, tile, column))
            for line in range(CELL):
                lines.prefetch_rgb(row, line, tile)
                lines.store(row, line, tile, [value for each in made for value in _part(each, line, 3 * CELL)])

    return finish


def _as_float(samples: Value) -> Value:
    return samples if samples.element == F32 else samples.to_float()


def _part(values: list[Value], index: int, size: int) -> list[Value]:
    return values[index * size : (index + 1) * size]
