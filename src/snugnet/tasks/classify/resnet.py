"""The ResNet builder, with the parameter names of torchvision and timm."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from snugnet.tasks.classify.shape import Block, Layer, Shape

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, which pretrained weights expect


def _pair(layer: Layer) -> tuple[nn.Conv2d, nn.BatchNorm2d]:
    convolution = nn.Conv2d(layer.inputs, layer.outputs, layer.size, layer.stride, layer.size // 2, bias=False)
    return convolution, nn.BatchNorm2d(layer.outputs)


class Residual(nn.Module):
    def __init__(self, block: Block) -> None:
        super().__init__()
        self.depth = len(block.layers)
        for number, layer in enumerate(block.layers, 1):
            convolution, norm = _pair(layer)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", norm)
        nn.init.constant_(norm.weight, 0.2)  # a block starts near the identity, which trains faster
        self.downsample = nn.Sequential(*_pair(block.shortcut)) if block.shortcut else nn.Identity()

    def forward(self, entry: Tensor) -> Tensor:
        x, shortcut = entry, self.downsample(entry)
        for number in range(1, self.depth + 1):
            x = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(x))
            x = x.relu_() if number < self.depth else x.add_(shortcut).relu_()
        return x


class ResNet(nn.Module):
    """RGB from 0 to 1 in, N x 3 x `resolution` x `resolution`. Out comes a logit for each of `classes`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, shape: Shape, classes: tuple[str, ...] = ()) -> None:
        super().__init__()
        self.shape, self.classes, self.resolution = shape, classes, shape.resolution
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(DEVIATION).view(3, 1, 1), persistent=False)
        self.conv1, self.bn1 = _pair(shape.stem_layer)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(*map(Residual, blocks)) for blocks in shape.stages()
        )
        self.fc = nn.Linear(shape.features, shape.classes)

    @property
    def stages(self) -> list[nn.Sequential]:
        return [self.layer1, self.layer2, self.layer3, self.layer4]

    def features(self, pictures: Tensor) -> Tensor:
        x = self.bn1(self.conv1((pictures - self.mean) / self.deviation)).relu_()
        if self.shape.stem == "imagenet":
            x = functional.max_pool2d(x, 3, 2, 1)
        for stage in self.stages:
            x = stage(x)
        return x

    def head(self, features: Tensor) -> Tensor:
        return self.fc(features.mean((2, 3)))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))
