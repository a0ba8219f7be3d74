"""The edge network, as a list of layers that PyTorch, the kernel and ONNX each interpret.

It works on 2 x 2 cells: 4 samples in (R, G, G, B), the 8 missing ones out. A stage looks at the
local detail, turns it into gates, and uses them to weigh linear filters: it learns the choice of
direction that classical methods make by rule. Every layer is a 3 x 3 convolution without bias.
"""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from snugnet.errors import SnugnetError

MOSAIC = "mosaic"
COLOUR_OF_SAMPLE = (0, 1, 1, 2)
SAMPLES_OF_COLOUR = ([0], [1, 2], [3])
# Each output: its position in the cell, its colour, and the sample to which it is a difference.
OUTPUTS = ((1, 0, 0), (2, 0, 0), (3, 0, 0), (0, 1, 1), (3, 1, 2), (0, 2, 3), (1, 2, 3), (2, 2, 3))
GATE_FLOOR = 1e-3
# A thread's memory holds a strip of the picture: this many bytes for each channel of each of its columns.
BYTES_PER_CHANNEL = 16
SMALL_MEMORY = 256 * 1024  # bytes, which a small network fills with a wider strip


class Kind(Enum):
    DETAIL = auto()  # |x|. Its filters sum to zero, so it ignores an offset.
    HIDDEN = auto()  # max(x, 0)
    GATE = auto()  # x / (mean |x| over the channels + GATE_FLOOR), which ignores contrast
    STATE = auto()  # gate * x, added to the state before. Its filters give zero for any flat colour.
    TAIL = auto()  # x. Likewise, so flat colour is exact.


@dataclass(frozen=True)
class Layer:
    name: str
    kind: Kind
    channels: int
    sources: dict[str, int]  # the layers that it convolves, and their channels
    gate: str | None = None
    previous: str | None = None

    @property
    def weight_shape(self) -> tuple[int, int, int, int]:
        return self.channels, sum(self.sources.values()), 3, 3


@dataclass(frozen=True)
class Architecture:
    stages: int
    width: int  # channels of detail
    gates: int  # channels of gates, and of the state
    depth: int  # hidden layers between a stage's detail and its gates

    def __post_init__(self) -> None:
        allowed = {"stages": range(1, 9), "width": range(4, 129, 2), "gates": range(4, 129, 2), "depth": range(5)}
        for name, values in allowed.items():
            if type(getattr(self, name)) is not int or getattr(self, name) not in values:
                raise SnugnetError(f"{self}: {name} must be one of {values[0]}, {values[1]} ... {values[-1]}.")

    @cached_property
    def layers(self) -> list[Layer]:
        layers, state = [], None
        sources = {MOSAIC: 4}
        for stage in range(self.stages):
            layers.append(Layer(f"detail{stage}", Kind.DETAIL, self.width, sources))
            for index in range(self.depth):
                layers.append(Layer(f"hidden{stage}_{index}", Kind.HIDDEN, self.width, {layers[-1].name: self.width}))
            layers.append(Layer(f"gate{stage}", Kind.GATE, self.gates, {layers[-1].name: self.width}))
            layers.append(Layer(f"state{stage}", Kind.STATE, self.gates, sources, layers[-1].name, state))
            state = layers[-1].name
            sources = {MOSAIC: 4, state: self.gates}
        return [*layers, Layer("tail", Kind.TAIL, len(OUTPUTS), sources)]

    def gated_by(self, gate: Layer) -> Layer:
        return next(layer for layer in self.layers if layer.gate == gate.name)

    @property
    def shapes(self) -> dict[str, dict[str, tuple[int, ...]]]:
        """What a model file holds."""
        return {
            "weights": {layer.name: layer.weight_shape for layer in self.layers},
            "ranges": {layer.name: (layer.channels,) for layer in self.layers},
        }

    @property
    def channels(self) -> int:
        return sum(layer.channels for layer in self.layers)

    @property
    def memory(self) -> int:
        """The most bytes that one thread works in, on any processor. The kernel fits its strips to it.

        It is a budget of 256 to 1,024 columns of cells, in steps of 64. Stored runs hold it as a cost, so a change
        to the formula needs a migration.
        """
        per_column = BYTES_PER_CHANNEL * self.channels
        return per_column * min(max(SMALL_MEMORY // per_column // 64 * 64, 256), 1024)

    @property
    def params(self) -> int:
        return sum(9 * layer.channels * sum(layer.sources.values()) for layer in self.layers)

    @property
    def macs_per_pixel(self) -> float:
        """Each weight is used once a cell, and each gate multiplies once."""
        return (self.params + self.stages * self.gates) / 4

    @property
    def radius(self) -> int:
        """How many cells away a sample can still affect the result."""
        return self.stages * (self.depth + 2) + 1
