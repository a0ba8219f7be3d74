"""A call's `Arguments`, as the code that is being built sees them."""

import numpy as np

from snugnet.bayer.kernel.code import F32, I8, I16, I32, I64, POINTER, Pointer, Type, Value
from snugnet.bayer.kernel.interface import Arguments, Variant

ELEMENTS = {"uint8": I8, "uint16": I16, "float32": F32}


class Job:
    def __init__(self, address: Pointer, variant: Variant) -> None:
        self.address, self.variant, self.linear = address.view(I8), variant, variant.linear
        self.element, self.itemsize = ELEMENTS[variant.dtype], np.dtype(variant.dtype).itemsize
        self.weights, self.factors = self._pointer("weights", I32), self._pointer("factors", F32)
        self.mosaic, self.rgb = self._pointer("mosaic", self.element), self._pointer("rgb", self.element)
        self.mosaic_stride, self.rgb_stride = self._load(I64, "mosaic_stride", "rgb_stride")
        self.width, self.height, self.phase_x, self.phase_y = self._load(I64, "width", "height", "phase_x", "phase_y")
        self.left, self.top, self.right, self.bottom = self._load(I64, "left", "top", "right", "bottom")
        self.black, self.ceiling, self.reach = self._load(F32, "black", "ceiling", "reach")

    def field(self, name: str, element: Type) -> Pointer:
        return (self.address + getattr(Arguments, name).offset).view(element)

    def _load(self, element: Type, *names: str) -> list[Value]:
        return [self.field(name, element).load() for name in names]

    def _pointer(self, name: str, element: Type) -> Pointer:
        return Pointer(self.address.code, self.field(name, POINTER).load().ir, element)

    def scale(self, colour: int) -> Value:
        return (self.field("scales", F32) + colour).load()

    def pixel(self, x: Value, y: Value) -> Pointer:
        """Where the result for the mosaic's pixel at (x, y) goes."""
        return self.rgb + ((y - self.top) * self.rgb_stride + (x - self.left) * 3)
