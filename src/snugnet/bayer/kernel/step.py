"""One function of the kernel, which takes a step's rows through one stage, and its view of the workspace."""

from collections.abc import Iterator
from dataclasses import dataclass

from snugnet.bayer.kernel.code import I32, I64, Code, Index, Pointer, Type, Value
from snugnet.bayer.kernel.instructions import instructions_for
from snugnet.bayer.kernel.plan import STEP, Plan
from snugnet.bayer.kernel.targets import Target
from snugnet.bayer.kernel.winograd import TILE


@dataclass(frozen=True)
class Window:
    """A tensor as a stage of some lag sees it: row 0 and column 0 are those of the stage's own results."""

    step: Step
    rows: Pointer  # to where each row begins in the workspace
    skew: int  # the tensor's column that lies under column 0

    def row(self, row: Index) -> Pointer:
        return self.step.workspace + (self.rows + row).load()

    def at(self, plane: Index, row: Index, tile: Index, column: int) -> Pointer:
        """The words of every second cell, from `column` in this tile on."""
        whole, parity = divmod(column + self.skew, TILE)
        columns = self.step.plan.columns
        return self.row(row) + (plane * columns + tile) + (parity * columns // TILE + whole)

    def load(self, element: Type, plane: Index, row: Index, tile: Index, column: int) -> Value:
        return self.at(plane, row, tile, column).load(self.step.lanes).view(element)


class Step:
    def __init__(self, code: Code, plan: Plan, target: Target, workspace: Pointer, row: Value, cells: Value) -> None:
        """`row` counts from the top of the strip's input. `cells` is the width of the strip's results."""
        self.code, self.plan, self.target, self.lanes = code, plan, target, target.lanes
        self.instructions = instructions_for(target)
        self.workspace, self.row, self.cells = workspace.view(I32), row, cells

    def window(self, name: str, lag: int, reach: int = 0) -> Window:
        """The step's rows, and `reach` more on each side. Open it before the loop over blocks, since it divides."""
        tensor, count = self.plan.tensors[name], STEP + 2 * reach
        ring, skew, rows = tensor.ring, lag - tensor.lag, self.code.stack(I64, count)
        for index in range(count):
            slot = (self.row + (index - reach - skew - tensor.height) % ring.rows) % ring.rows
            (rows + index).store(slot * (ring.planes * self.plan.columns) + ring.start)
        return Window(self, rows + reach, skew)

    def width(self, lag: int) -> Value:
        """The cells of a row that later stages need."""
        return self.cells + 2 * (self.plan.radius - lag)

    def blocks(self, lag: int) -> Iterator[Value]:
        """The first tile of each block."""
        return self.code.loop(0, (self.width(lag) + TILE - 1) // TILE, self.lanes)
