"""Floats far above white, which would saturate 16 bits.

The frame is first demosaiced at the scale that suits most of it. Each patch that holds a brighter sample is then
done again, as often as it takes, with the input `DIMMING` times dimmer each time. Only the pixels near such a
sample take the new result, so one outlier costs the rest of the frame no precision.
"""

import ctypes
import functools
import itertools
import math

from snugnet.bayer.curves import expand
from snugnet.bayer.kernel.code import F32, I8, I64, POINTER, Code, Index, Pointer, Value, Variable
from snugnet.bayer.kernel.interface import Arguments
from snugnet.bayer.kernel.job import Job
from snugnet.bayer.kernel.plan import PATCH, Plan

HEADROOM = 1.25  # of white, as the network sees it; a little under fixed_point.LIMIT / ONE
DIMMING = 16  # so that the brightest sample near a pixel keeps at least 9 bits
NEAR = 2  # pixels, to the next sample of the same colour
LANES = 8
HEIGHT, WIDTH = PATCH


def redo_highlights(code: Code, job: Job, plan: Plan, workspace: Pointer, demosaic: str) -> None:
    """`demosaic` names the function that has just filled the job's pixels."""
    headroom = (expand(HEADROOM) if job.linear else HEADROOM) / functools.reduce(Value.max, map(job.scale, range(3)))
    with code.when(job.reach > headroom):
        for top in code.loop(job.top, job.bottom, HEIGHT):
            for left in code.loop(job.left, job.right, WIDTH):
                patch = _Patch(code, job, top, left, (workspace.view(F32) + plan.patch))
                with code.when(patch.holds_above(headroom)):
                    patch.redo(headroom, demosaic, workspace)


class _Patch:
    def __init__(self, code: Code, job: Job, top: Value, left: Value, rgb: Pointer) -> None:
        self._code, self._job, self._top, self._left, self._rgb = code, job, top, left, rgb
        self._bottom, self._right = (top + HEIGHT).min(job.bottom), (left + WIDTH).min(job.right)
        self._peaks = code.stack(F32, HEIGHT * WIDTH)

    def _brightness(self, x: Value, y: Value, count: int = 1) -> Value:
        return abs((self._job.mosaic + (y * self._job.mosaic_stride + x)).load(count) - self._job.black)

    def _around(self) -> tuple[Value, Value, Value, Value]:
        """The top, bottom, left and right of the samples that are near the patch."""
        top, left = ((start - NEAR).max(0) for start in (self._top, self._left))
        return top, (self._bottom + NEAR).min(self._job.height), left, (self._right + NEAR).min(self._job.width)

    def holds_above(self, level: Value) -> Value:
        code, (top, bottom, left, right) = self._code, self._around()
        peaks, vectors_end = Variable(code.constant(F32, 0).broadcast(LANES)), right - (right - left) % LANES
        for y in code.loop(top, bottom):
            for start, stop, count in ((left, vectors_end, LANES), (vectors_end, right, 1)):
                for x in code.loop(start, stop, count):
                    peaks.value = peaks.value.max(self._brightness(x, y, count))
        return peaks.value.reduced("max") > level

    def _find_peaks(self) -> tuple[Value, Value]:
        """Keep the brightest sample near each pixel. Returns the least and the greatest of those."""
        code, (top, bottom, left, right), side = self._code, self._around(), 2 * NEAR
        padded = code.stack(F32, (HEIGHT + side) * (WIDTH + side))

        def at(row: Index, column: Index) -> Pointer:
            return padded + (row * (WIDTH + side) + column)

        for row in code.loop(0, HEIGHT + side):
            y = (self._top + row - NEAR).clip(top, bottom - 1)
            for column in code.loop(0, WIDTH + side):
                at(row, column).store(self._brightness((self._left + column - NEAR).clip(left, right - 1), y))
        least, greatest = (Variable(code.constant(F32, start).broadcast(LANES)) for start in (math.inf, 0))
        for row in code.loop(0, HEIGHT):
            for column in code.loop(0, WIDTH, LANES):
                near = (at(row + y, column + x).load(LANES) for y, x in itertools.product(range(side + 1), repeat=2))
                (self._peaks + (row * WIDTH + column)).store(peaks := functools.reduce(Value.max, near))
                least.value, greatest.value = least.value.min(peaks), greatest.value.max(peaks)
        return least.value.reduced("min"), greatest.value.reduced("max")

    def redo(self, headroom: Value, demosaic: str, workspace: Pointer) -> None:
        code, dimmed = self._code, self._own_job()
        least, greatest = self._find_peaks()
        saturating = Variable(headroom)  # in the last pass
        for _ in code.repeat(lambda: saturating.value < greatest):
            scales = dimmed.field("scales", F32)
            scales.store(scales.load(3) * (1 / DIMMING))
            with code.when(least <= saturating.value * DIMMING):  # or else the next pass would replace all of this one
                code.run(demosaic, dimmed.address, workspace)
                self._keep_above(saturating.value)
            saturating.value *= DIMMING

    def _own_job(self) -> Job:
        """The same job, for this patch alone, and into its own buffer."""
        size = ctypes.sizeof(Arguments)
        address = self._code.stack(I64, size // 8).view(I8)
        address.copy_from(self._job.address, size)
        job, sides = Job(address, self._job.variant), (self._left, self._top, self._right, self._bottom)
        for name, side in zip(("left", "top", "right", "bottom"), sides, strict=True):
            job.field(name, I64).store(side)
        job.field("rgb", POINTER).store(self._rgb)
        job.field("rgb_stride", I64).store(self._code.index(3 * WIDTH))
        return job

    def _keep_above(self, level: Value) -> None:
        for y in self._code.loop(self._top, self._bottom):
            for x in self._code.loop(self._left, self._right):
                pixel = (y - self._top) * WIDTH + x - self._left
                with self._code.when((self._peaks + pixel).load() > level):
                    self._job.pixel(x, y).copy_from(self._rgb + 3 * pixel, 3)
