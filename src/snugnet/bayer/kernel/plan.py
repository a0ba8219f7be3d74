"""How the work is tiled: the order of the convolutions, and where everything lies in a thread's workspace.

A picture is cut into vertical strips. The kernel goes down a strip in steps of `STEP` rows of cells, and takes
each step through every layer, so a layer keeps only a ring of the rows that are still needed. That fits in the
cache. Within a step it goes along the rows in blocks: one Winograd tile to a lane, and `STACK` tiles high.

No convolution is padded, so each one's result begins a cell further in than its source. That distance from the
strip's input is a tensor's lag. The cell at (row, column) of the input is at (row + lag, column - lag) in the
tensor, so in one step all tensors write the same rows, from column 0.
"""

import math
from dataclasses import dataclass

from snugnet.bayer.architecture import MOSAIC, Architecture, Kind, Layer
from snugnet.bayer.kernel.winograd import TERMS, TILE

STACK = 2  # so that each weight that is loaded serves two vectors
STEP = STACK * TILE
CELL = 2  # pixels along a cell's side
WORD = 4  # bytes in a lane: a float, a sum, or a pair of 16-bit channels
CACHE_LINE = 64  # bytes
WIDEST_BLOCK = 32  # cells, with AVX-512
CACHE_BYTES = 768 * 1024  # for the rings; a recent processor has 1 MB or more in its second level
NARROWEST_STRIP = 24  # radii, so that the margins on each side stay under a tenth of the work
PATCH = 16, 96  # the rows and columns of pixels that `highlights` redoes at a time
SAMPLES = "samples"  # the ring of the mosaic's own values, before any curve


@dataclass(frozen=True)
class Convolution:
    """Layers that have the same sources, and so share one Winograd transform of them."""

    layers: tuple[Layer, ...]
    lag: int
    first_weight: int  # in the table of weights, in pairs
    first_factor: int

    @property
    def sources(self) -> dict[str, int]:
        return self.layers[0].sources

    @property
    def pairs(self) -> int:
        return sum(self.sources.values()) // 2

    @property
    def outputs(self) -> int:
        return sum(layer.channels for layer in self.layers)

    def first_output(self, layer: Layer) -> int:
        return sum(earlier.channels for earlier in self.layers[: self.layers.index(layer)])


def convolutions(architecture: Architecture) -> list[Convolution]:
    """In the order in which they run."""
    by_sources: dict[tuple[str, ...], list[Layer]] = {}
    for layer in architecture.layers:
        by_sources.setdefault(tuple(layer.sources), []).append(layer)
    ordered: list[Convolution] = []
    weights = factors = 0
    for lag, layers in enumerate(by_sources.values(), 1):  # each one reads the one before
        ordered.append(last := Convolution(tuple(layers), lag, weights, factors))
        weights, factors = weights + TERMS**2 * last.pairs * last.outputs, factors + last.outputs
    return ordered


def ungated(state: Layer) -> str:
    """The ring in which a state's sums wait for their gate."""
    return f"{state.name} ungated"


@dataclass(eq=False)
class Ring:
    """Rows that are reused in turn. A row is `planes` planes, each with its even columns and then its odd ones.

    Tensors of one role, such as every stage's state, share a ring. Each is dead by the time that the next is
    written, but for the few rows that it carries into the following step. So the next lies that many rows higher,
    and overwrites the rest. A stage that reads one and writes the next loads a block before it stores that block.
    """

    planes: int  # words to a cell
    rows: int = STEP
    start: int = 0  # in the workspace


@dataclass
class Tensor:
    ring: Ring
    lag: int
    carried: int = 0  # rows of earlier steps that are still read
    height: int = 0  # how many rows above the ring's first tensor it lies


class Plan:
    """Offsets and sizes are in words."""

    def __init__(self, architecture: Architecture) -> None:
        self.radius = architecture.radius
        self.convolutions = convolutions(architecture)
        self.tensors = _tensors(architecture, self.convolutions)
        rings = dict.fromkeys(tensor.ring for tensor in self.tensors.values())

        # A block's scratch comes first: its Winograd terms, their products, and RGB that is not wanted whole.
        vector = WIDEST_BLOCK // TILE
        self.terms = 0
        self.products = TERMS**2 * STACK * vector * max(each.pairs for each in self.convolutions)
        self.staging = self.products + TERMS * STEP * vector * max(each.outputs for each in self.convolutions)
        self.patch = self.staging + 3 * CELL * WIDEST_BLOCK
        used = self.patch + 3 * math.prod(PATCH)

        overrun = CELL * WIDEST_BLOCK  # a last block may read past its row; what it makes of that is never used
        per_column = sum(ring.planes * ring.rows for ring in rings)
        wanted = max(CACHE_BYTES // WORD // per_column, NARROWEST_STRIP * self.radius)
        allowed = (architecture.memory // WORD - used - overrun) // per_column
        blocks = min(wanted, allowed) // WIDEST_BLOCK
        if blocks % 2 == 0:  # an odd count spreads the planes over the cache's sets
            blocks -= 1
        self.columns = blocks * WIDEST_BLOCK
        for ring in rings:
            ring.start, used = used, used + ring.planes * ring.rows * self.columns
        self.workspace_bytes = WORD * (used + overrun)

    def first_factor(self, layer: Layer) -> int:
        """Where a layer begins in the table of factors."""
        convolution = next(each for each in self.convolutions if layer in each.layers)
        return convolution.first_factor + convolution.first_output(layer)

    @property
    def strip_cells(self) -> int:
        """The columns of a strip that give results. The rest are its margins."""
        return self.columns - 2 * self.radius


def _tensors(architecture: Architecture, ordered: list[Convolution]) -> dict[str, Tensor]:
    """All that is stored between stages, in the order in which it is written."""
    details, states, waiting = Ring(architecture.width // 2), Ring(architecture.gates // 2), Ring(architecture.gates)
    tensors = {SAMPLES: Tensor(Ring(CELL**2), 0), MOSAIC: Tensor(Ring(CELL**2 // 2), 0)}

    def read(name: str, lag: int, reach: int = 0) -> None:
        """By a stage of this lag, which looks `reach` rows further up."""
        tensors[name].carried = max(tensors[name].carried, lag - tensors[name].lag + reach)

    for convolution in ordered:
        lag = convolution.lag
        for source in convolution.sources:
            read(source, lag, reach=1)
        for layer in convolution.layers:
            match layer.kind:
                case Kind.DETAIL | Kind.HIDDEN:
                    tensors[layer.name] = Tensor(details, lag)
                case Kind.STATE:
                    tensors[ungated(layer)] = Tensor(waiting, lag)
                case Kind.GATE:  # never stored: it weighs its state at once
                    state = architecture.gated_by(layer)
                    tensors[state.name] = Tensor(states, lag)
                    for name in filter(None, (ungated(state), state.previous)):
                        read(name, lag)
                case Kind.TAIL:  # never stored: it becomes pixels at once
                    read(SAMPLES, lag)
    for tensor in tensors.values():
        tensor.height = tensor.ring.rows - STEP
        tensor.ring.rows += tensor.carried
    return tensors
