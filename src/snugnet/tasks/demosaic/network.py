"""The edge architecture in PyTorch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from snugnet.bayer.architecture import (
    COLOUR_OF_SAMPLE,
    GATE_FLOOR,
    MOSAIC,
    OUTPUTS,
    Architecture,
    Kind,
    Layer,
)
from snugnet.bayer.model import Model
from snugnet.bayer.patterns import Array

# Which of a cell's 12 values (colour by colour, 4 positions each) are measured, and which are not.
MEASURED = [4 * colour + position for position, colour in enumerate(COLOUR_OF_SAMPLE)]
MISSING = [4 * colour + position for position, colour, _ in OUTPUTS]
BASES = [base for _, _, base in OUTPUTS]
INITIAL_SCALE = {Kind.DETAIL: 1.0, Kind.HIDDEN: 0.3, Kind.GATE: 1.0, Kind.STATE: 0.5, Kind.TAIL: 0.03}


def _malvar() -> Tensor:
    """The linear filters of Malvar, He and Cutler (2004) on cells, as differences to each output's base."""
    green = np.array([[0, 0, -2, 0, 0], [0, 0, 4, 0, 0], [-2, 4, 8, 4, -2], [0, 0, 4, 0, 0], [0, 0, -2, 0, 0]])
    row = np.array([[0, 0, 1, 0, 0], [0, -2, 0, -2, 0], [-2, 8, 10, 8, -2], [0, -2, 0, -2, 0], [0, 0, 1, 0, 0]])
    far = np.array([[0, 0, -3, 0, 0], [0, 4, 0, 4, 0], [-3, 0, 12, 0, -3], [0, 4, 0, 4, 0], [0, 0, -3, 0, 0]])
    filters = np.zeros((len(OUTPUTS), 1, 6, 6), np.float32)
    for index, kernel in enumerate([row, row.T, far, green, green, far, row.T, row]):
        position, _, base = OUTPUTS[index]
        filters[index, 0, position // 2 :, position % 2 :][:5, :5] = kernel / 16
        filters[index, 0, 2 + base // 2, 2 + base % 2] -= 1
    return functional.pixel_unshuffle(torch.from_numpy(filters), 2)


class EdgeNetwork(nn.Module):
    """Cells in, N x 4 x H x W. Out come the missing values of all but the outermost cells."""

    same_colour: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.weights = nn.ParameterDict({layer.name: _initial(layer) for layer in architecture.layers})
        colours = torch.tensor(COLOUR_OF_SAMPLE).repeat_interleave(9)
        same = (colours[:, None] == colours).float()
        self.register_buffer("same_colour", same / same.sum(0), persistent=False)

    def _mosaic_filters(self, layer: Layer) -> Tensor:
        """A layer's weights on the mosaic, made to sum to zero: overall for detail, else for each colour."""
        flat = self.weights[layer.name][:, :4].flatten(1)
        means = flat.mean(1, keepdim=True) if layer.kind is Kind.DETAIL else flat @ self.same_colour
        return (flat - means).view(-1, 4, 3, 3)

    def activations(self, cells: Tensor) -> dict[str, Tensor]:
        layers = self.architecture.layers
        readers = [layer for layer in layers if MOSAIC in layer.sources]
        with torch.autocast(cells.device.type, enabled=False):  # differences of large values need float32
            filtered = functional.conv2d(cells, torch.cat([self._mosaic_filters(layer) for layer in readers]))
        parts = filtered.split([layer.channels for layer in readers], 1)
        from_mosaic = {layer.name: part for layer, part in zip(readers, parts, strict=True)}
        made: dict[str, Tensor] = {}
        for layer in layers:
            x: Any = from_mosaic.get(layer.name)
            for source in layer.sources.keys() - {MOSAIC}:
                weight = self.weights[layer.name][:, -layer.sources[source] :]
                convolved = functional.conv2d(made[source], weight, padding=1)
                x = convolved if x is None else x + convolved
            if layer.kind is Kind.DETAIL:
                x = x.abs()
            elif layer.kind is Kind.HIDDEN:
                x = x.relu()
            elif layer.kind is Kind.GATE:
                x = x * (x.abs().mean(1, keepdim=True) + GATE_FLOOR).reciprocal()
            elif layer.gate:
                x = x * made[layer.gate] + made[layer.previous] if layer.previous else x * made[layer.gate]
            made[layer.name] = x
        return made

    def forward(self, cells: Tensor) -> Tensor:
        differences = self.activations(cells)["tail"]
        if differences.requires_grad:  # a gradient in another layout would be copied at every layer
            differences.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
        return differences + cells[:, BASES, 1:-1, 1:-1]

    @torch.no_grad()
    def demosaic(self, mosaic: Array) -> Array:
        """An 8-bit RGGB mosaic with even sides through the float network: the kernel's reference."""
        radius = self.architecture.radius
        padded = torch.from_numpy(np.pad(mosaic, 2 * radius, "reflect")).to(self.same_colour) / 255
        cells = functional.pixel_unshuffle(padded[None, None], 2).contiguous(memory_format=torch.channels_last)
        rgb = functional.pixel_shuffle(assemble(cells, self(cells)), 2)[0].permute(1, 2, 0)
        margin = 2 * (radius - 1)
        return 255 * rgb[margin:-margin, margin:-margin].cpu().numpy()

    @torch.no_grad()
    def to_model(self) -> Model:
        weights = {name: weight.clone() for name, weight in self.weights.items()}
        for layer in self.architecture.layers:
            if MOSAIC in layer.sources:
                weights[layer.name][:, :4] = self._mosaic_filters(layer)
        made = self.activations(_extreme_cells().to(self.same_colour))
        ranges = {name: x.abs().amax((0, 2, 3)).cpu().numpy() for name, x in made.items()}
        return Model(self.architecture, {n: w.cpu().numpy() for n, w in weights.items()}, ranges)


def assemble(cells: Tensor, missing: Tensor) -> Tensor:
    """All 12 values of each inner cell."""
    return torch.cat([cells[..., 1:-1, 1:-1], missing], 1)[:, np.argsort(MEASURED + MISSING).tolist()]


def _initial(layer: Layer) -> nn.Parameter:
    weight = torch.randn(layer.weight_shape) * INITIAL_SCALE[layer.kind] / (9 * layer.weight_shape[1]) ** 0.5
    if layer.kind is Kind.HIDDEN:
        weight[:, :, 1, 1] += torch.eye(layer.channels)
    if layer.kind is Kind.TAIL:
        weight[:, :4] = _malvar()
    return nn.Parameter(weight)


def _extreme_cells() -> Tensor:
    """Black and white at random, in blocks of several sizes: harsher than any picture."""
    noise = torch.rand(2, 1, 96, 96, generator=torch.Generator().manual_seed(0)).round()
    blocks = [(1, 1), (2, 2), (3, 3), (1, 8), (8, 1), (7, 7)]
    mosaics = [noise.repeat_interleave(tall, 2).repeat_interleave(wide, 3)[..., :96, :96] for tall, wide in blocks]
    return functional.pixel_unshuffle(torch.cat(mosaics), 2)
