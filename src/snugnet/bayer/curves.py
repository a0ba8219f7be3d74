"""Tone curves. They use operators only, so that they serve NumPy and PyTorch alike."""

from typing import Any

TOE = 0.0005
ROOT_OF_TOE = TOE**0.5


def compress(light: Any) -> Any:
    """Linear light as a network sees it: a square root with a straight toe, odd so that noise keeps its mean.

    It serves a network as well as the sRGB curve does, and is far cheaper to apply and to undo.
    """
    return light / ((abs(light) + TOE) ** 0.5 + ROOT_OF_TOE)


def expand(compressed: Any) -> Any:
    return compressed * (abs(compressed) + 2 * ROOT_OF_TOE)


def srgb_to_linear(encoded: Any) -> Any:
    """IEC 61966-2-1, with the straight toe continued below zero."""
    toe, shoulder = encoded.clip(None, 0.04045), encoded.clip(0.04045, None)
    return toe / 12.92 + ((shoulder + 0.055) / 1.055) ** 2.4 - (0.09545 / 1.055) ** 2.4


def linear_to_srgb(light: Any) -> Any:
    toe, shoulder = light.clip(None, 0.0031308), light.clip(0.0031308, None)
    return toe * 12.92 + 1.055 * (shoulder ** (1 / 2.4) - 0.0031308 ** (1 / 2.4))
