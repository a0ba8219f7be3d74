"""The whole kernel as an LLVM module: a function for each stage, and the loops over strips and steps."""

import functools
from collections.abc import Iterable
from typing import Any

from llvmlite import ir

from snugnet.bayer.architecture import Architecture
from snugnet.bayer.kernel import ends, layers
from snugnet.bayer.kernel.code import F32, I8, I32, Code, Value
from snugnet.bayer.kernel.convolution import Convolver
from snugnet.bayer.kernel.highlights import redo_highlights
from snugnet.bayer.kernel.interface import Variant
from snugnet.bayer.kernel.job import Job
from snugnet.bayer.kernel.lines import Lines
from snugnet.bayer.kernel.plan import CELL, STEP, Convolution, Plan
from snugnet.bayer.kernel.step import Step
from snugnet.bayer.kernel.targets import Target


class Program:
    def __init__(self, architecture: Architecture, target: Target, variants: Iterable[Variant]) -> None:
        self.module: Any = ir.Module()
        self._architecture, self._target, self._plan = architecture, target, Plan(architecture)
        *self._hidden, self._tail = self._plan.convolutions
        for convolution in self._hidden:
            self._layers(convolution)
        for variant in variants:
            self._ends(variant)
            self._strips(variant)
            self._entry(variant)

    def _layers(self, convolution: Convolution) -> None:
        with Code(self.module, convolution.layers[0].name, [I8, I32, F32], 2) as code:
            workspace, weights, factors = code.pointers
            step = Step(code, self._plan, self._target, workspace, *code.integers)
            convolver = Convolver(step, convolution, weights)
            activations = [
                layers.activation(step, self._architecture, layer, convolution.lag, factors)
                for layer in convolution.layers
            ]
            for tile in step.blocks(convolution.lag):
                convolver.convolve(tile)
                for layer, finish in zip(convolution.layers, activations, strict=True):
                    finish(functools.partial(convolver.sums, layer), tile)

    def _ends(self, variant: Variant) -> None:
        for end in ("read", "write"):
            with Code(self.module, f"{variant.name}_{end}", [I8, I8], 4) as code:
                job, (row, cells, top, left) = Job(code.pointers[0], variant), code.integers
                step = Step(code, self._plan, self._target, code.pointers[1], row, cells)
                if end == "read":
                    ends.read(step, job, Lines(step, job, top, left, 0))
                    continue
                (tail,), convolver = self._tail.layers, Convolver(step, self._tail, job.weights)
                lines = Lines(step, job, top, left, self._tail.lag)
                finish = ends.writer(step, job, lines, job.factors + self._plan.first_factor(tail))
                for tile in step.blocks(self._tail.lag):
                    convolver.convolve(tile)
                    finish(functools.partial(convolver.sums, tail), tile)

    def _strips(self, variant: Variant) -> None:
        with Code(self.module, f"{variant.name}_strips", [I8, I8], 0) as code:
            job, workspace, radius = Job(code.pointers[0], variant), code.pointers[1], self._plan.radius
            left, right = _cells(job.left, job.right, job.phase_x)
            top, bottom = _cells(job.top, job.bottom, job.phase_y)
            for column in code.loop(left, right, self._plan.strip_cells):
                cells = (right - column).min(self._plan.strip_cells)
                for row in code.loop(0, bottom - top + 2 * radius, STEP):
                    where = job.address, workspace, row, cells, top - radius, column - radius
                    code.run(f"{variant.name}_read", *where)
                    # A stage's first 2 * lag rows lack the rows above them, and nothing needs them.
                    for convolution in self._hidden:
                        with code.when(row + STEP > 2 * convolution.lag):
                            code.run(convolution.layers[0].name, workspace, job.weights, job.factors, row, cells)
                    with code.when(row + STEP > 2 * radius):
                        code.run(f"{variant.name}_write", *where)

    def _entry(self, variant: Variant) -> None:
        with Code(self.module, variant.name, [I8, I8], 0, public=True) as code:
            job, workspace, strips = Job(code.pointers[0], variant), code.pointers[1], f"{variant.name}_strips"
            code.run(strips, job.address, workspace)
            if job.element == F32:  # integers far above white saturate in the network, as they did in the sensor
                redo_highlights(code, job, self._plan, workspace, strips)


def _cells(start: Value, stop: Value, phase: Value) -> tuple[Value, Value]:
    """The range of cells that covers a range of pixels."""
    return (start + phase) // CELL, (stop + phase + CELL - 1) // CELL
