"""Moving lines of pixels between the caller's arrays and vectors: borders, interleaving and prefetching.

Cells are those of an RGGB mosaic. Another pattern is one whose first pixel lies inside a cell.
"""

from snugnet.bayer.kernel.code import F32, I8, I32, I64, Index, Pointer, Value
from snugnet.bayer.kernel.job import Job
from snugnet.bayer.kernel.plan import CACHE_LINE, CELL, SAMPLES, STEP, WORD
from snugnet.bayer.kernel.step import Step
from snugnet.bayer.kernel.winograd import TILE

SPAN = TILE * CELL  # pixels along a tile's side
LINES = STEP * CELL  # of pixels, in a step


class Lines:
    """A step's lines, as a stage of some lag sees them. A vector holds the same pixel of each of a block's tiles."""

    def __init__(self, step: Step, job: Job, top: Value, left: Value, lag: int) -> None:
        """The strip's input begins at the cell (top, left)."""
        self._step, self._job, self._samples = step, job, step.window(SAMPLES, lag)
        self._x, self._y = (left + lag) * CELL - job.phase_x, (top + step.row - lag) * CELL - job.phase_y
        self._width, self._block = step.width(lag) * CELL, SPAN * step.lanes

    def _in_ring(self, row: Index, line: Index) -> Pointer:
        samples = self._samples.row(row).view(self._job.element)
        return samples + (line * self._step.plan.columns + self._samples.skew) * CELL

    def copy_in(self) -> None:
        """From the mosaic into the ring of samples."""
        code, job = self._step.code, self._job
        start, stop = (0 - self._x).max(0), self._width.min(job.width - self._x)  # the part inside the mosaic
        for line in code.loop(0, LINES):
            source = job.mosaic + _mirrored(self._y + line, job.height) * job.mosaic_stride
            samples = self._in_ring(line // CELL, line % CELL)
            (samples + start).copy_from(source + self._x + start, stop - start)
            for border in ((0, start), (stop, self._width)):
                for x in code.loop(*border):
                    (samples + x).store((source + _mirrored(self._x + x, job.width)).load())

    def load(self, row: Index, line: int, tile: Value) -> list[Value]:
        """A vector for each of a tile's columns of pixels: floats, or else 32-bit integers."""
        size, lanes = self._job.itemsize, self._step.lanes
        count = size * SPAN // WORD
        loaded = (self._in_ring(row, line) + tile * SPAN).view(I32).load(count * lanes)
        words = [loaded.shuffled(range(index, count * lanes, count)) for index in range(count)]
        if self._job.element == F32:
            return [word.view(F32) for word in words]
        bits = 8 * size
        mask = 2**bits - 1
        return [(word >> shift) & mask for word in words for shift in range(0, 32, bits)]

    def store(self, row: Index, line: int, tile: Value, values: list[Value]) -> None:
        """A vector for each of R, G and B of each column. At the edges it goes by way of the staging area."""
        code, job = self._step.code, self._job
        staging = (self._step.workspace + self._step.plan.staging).view(job.element)
        x, y = self._x + tile * SPAN, self._y + row * CELL + line
        start, stop = x.max(job.left), (x + self._block).min(job.right).min(self._x + self._width)
        is_wanted, count = (y >= job.top) & (y < job.bottom), stop - start
        pixels = _interleaved_samples(values, job.itemsize)
        code.either(is_wanted & (count >= self._block), job.pixel(x, y), staging).store(pixels)
        with code.when(is_wanted & (count < self._block)):
            job.pixel(start, y).copy_from(staging + 3 * (start - x), 3 * count)

    def prefetch_mosaic(self, row: Index, line: int, tile: Value) -> None:
        """For the next step. The processor does not foresee a strip's short runs of memory."""
        x, y = self._x + tile * SPAN, self._y + row * CELL + line + LINES
        _prefetch(self._job.mosaic + y * self._job.mosaic_stride + x, self._block * self._job.itemsize)

    def prefetch_rgb(self, row: Index, line: int, tile: Value) -> None:
        x, y = self._x + tile * SPAN, self._y + row * CELL + line + LINES
        _prefetch(self._job.pixel(x, y), 3 * self._block * self._job.itemsize)


def _mirrored(position: Value, size: Value) -> Value:
    """Reflected about the outermost samples, which continues the pattern."""
    last = size - 1
    return last - abs(abs(position) % (2 * last) - last)


def _prefetch(start: Pointer, size: int) -> None:
    for offset in range(0, size, CACHE_LINE):
        (start.view(I8) + offset).prefetch()


def _interleaved_samples(values: list[Value], itemsize: int) -> Value:
    """Neighbours are first joined into ever wider words, which saves most of the shuffles."""
    words = [value.view(I32) for value in values]
    bits = 8 * itemsize
    while bits < 32:
        words = [low | (high << bits) for low, high in zip(words[::2], words[1::2], strict=True)]
        bits *= 2
    run = 1  # how many elements of one tile lie together in each vector
    while len(words) > 3:
        words = [_interleaved(words[index : index + 2], run) for index in range(0, len(words), 2)]
        run *= 2
    if run > 1:
        words, run = [word.view(I64) for word in words], run // 2
    return _interleaved(words, run)


def _interleaved(parts: list[Value], run: int) -> Value:
    """`run` elements of each of two or three vectors in turn."""
    size = parts[0].count
    order = [part * size + start + i for start in range(0, size, run) for part in range(len(parts)) for i in range(run)]
    if len(parts) == 2:
        return parts[0].shuffled(order, parts[1])
    return parts[0].shuffled(range(2 * size), parts[1]).shuffled(order, parts[2].shuffled([*range(size)] * 2))
