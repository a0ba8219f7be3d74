"""A demosaicer as an ONNX graph."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from snugnet.bayer.architecture import COLOUR_OF_SAMPLE, GATE_FLOOR, MOSAIC, OUTPUTS, Kind, Layer
from snugnet.bayer.curves import ROOT_OF_TOE, TOE
from snugnet.bayer.model import Model
from snugnet.bayer.paper import INPUT, PaperArchitecture

OPSET, IR_VERSION = 13, 7  # old enough for the runtimes of edge devices


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node. An input that is not a name becomes a constant."""
        names = []
        for given in inputs:
            if not isinstance(given, str):
                array = np.asarray(given)
                array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
                self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
            names.append(given if isinstance(given, str) else self.constants[-1].name)
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output


def _layer(op: _Graph, layer: Layer, model: Model, made: dict[str, str]) -> str:
    first, *others = (made[source] for source in layer.sources)
    x = op("Conv", op("Concat", first, *others, axis=1) if others else first, model.weights[layer.name], pads=[1] * 4)
    if layer.kind in (Kind.DETAIL, Kind.HIDDEN):
        return op("Abs" if layer.kind is Kind.DETAIL else "Relu", x)
    if layer.kind is Kind.GATE:
        return op("Div", x, op("Add", op("ReduceMean", op("Abs", x), axes=[1]), GATE_FLOOR))
    x = op("Mul", x, made[layer.gate]) if layer.gate else x
    return op("Add", x, made[layer.previous]) if layer.previous else x


def _edge(op: _Graph, model: Model, cells: str) -> str:
    made = {MOSAIC: cells}
    for layer in model.edge.layers:
        made[layer.name] = _layer(op, layer, model, made)
    return op("Add", made["tail"], op("Gather", cells, [base for _, _, base in OUTPUTS], axis=1))


def _paper(op: _Graph, architecture: PaperArchitecture, weights: dict[str, Any], cells: str) -> str:
    spread = np.zeros((4, 3, 4, 1, 1))  # each sample to its own position and colour
    spread[range(4), COLOUR_OF_SAMPLE, range(4)] = 1
    x = op("DepthToSpace", op("Conv", cells, spread.reshape(12, 4, 1, 1)), blocksize=2)
    made = {INPUT: x}
    for layer in architecture.layers:
        tables = weights[layer.name], weights[f"{layer.name}.bias"]
        x = op("Conv", x, *tables, pads=[layer.size // 2] * 4, group=layer.groups)
        x = op(layer.activation, x) if layer.activation else x
        made[layer.name] = x = op("Add", x, made[layer.skip]) if layer.skip else x
    missing = [3 * position + colour for position, colour, _ in OUTPUTS]
    return op("Gather", op("SpaceToDepth", x, blocksize=2), missing, axis=1)


def to_onnx(model: Model, *, linear: bool, mirror: bool = True) -> bytes:
    """`mosaic` (N x 1 x H x W, RGGB, even sides, white-balanced, 0 to 1) in, `rgb` (N x 3 x H x W) out.

    Without `mirror` the input brings its own margin of twice the radius, and the output is smaller by that.
    """
    op, margin = _Graph(), 2 * model.architecture.radius
    x = op("Pad", "mosaic", [0, 0, margin, margin] * 2, mode="reflect") if mirror else "mosaic"
    if linear:
        x = op("Div", x, op("Add", op("Sqrt", op("Add", op("Abs", x), TOE)), ROOT_OF_TOE))
    cells = op("SpaceToDepth", x, blocksize=2)
    if isinstance(model.architecture, PaperArchitecture):
        missing = _paper(op, model.architecture, model.weights, cells)
    else:
        missing = _edge(op, model, cells)
    held = [*enumerate(COLOUR_OF_SAMPLE), *((position, colour) for position, colour, _ in OUTPUTS)]
    values = op("Gather", op("Concat", cells, missing, axis=1), [held.index(key) for key in sorted(held)], axis=1)
    x = op("DepthToSpace", values, blocksize=2)
    if linear:
        x = op("Mul", x, op("Add", op("Abs", x), 2 * ROOT_OF_TOE))
    op("Slice", x, [margin] * 2, [-margin] * 2, [2, 3], output="rgb")
    sides = ["height", "width"]
    mosaic = helper.make_tensor_value_info("mosaic", TensorProto.FLOAT, ["batch", 1, *sides])
    rgb = helper.make_tensor_value_info("rgb", TensorProto.FLOAT, ["batch", 3, *(sides if mirror else (None, None))])
    graph = helper.make_graph(op.nodes, "demosaic", [mosaic], [rgb], op.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return bytes(
        helper.make_model(
            graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="snugnet"
        ).SerializeToString()
    )
