"""Winograd's minimal filtering algorithm F(2, 3), after Lavin and Gray (2016), "Fast Algorithms for CNNs".

Two outputs of a filter (p, q, r) over four inputs (a, b, c, d) take four products, not six:

    m0 = p (a - c)    m1 = (p + q + r) / 2 (b + c)    m2 = (p - q + r) / 2 (c - b)    m3 = r (d - b)
    first = (m1 + m2) + m0                            second = (m1 - m2) + m3

Applied along both axes, it makes a tile of 2 x 2 outputs from 16 products, not 36. The functions use
operators only, so they serve NumPy arrays and the kernel's vectors alike.
"""

from typing import Any

TILE = 2  # outputs along one axis
TERMS = 4  # inputs, and products, along one axis
INNER_TERMS, OUTER_TERMS = (1, 2), (0, 3)


def filter_terms(p: Any, q: Any, r: Any) -> list[Any]:
    return [p, (p + q + r) / 2, (p - q + r) / 2, r]


def input_terms(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a - c, b + c, c - b, d - b]


def butterfly(m1: Any, m2: Any) -> list[Any]:
    """The inner products' share of the two outputs. Each output then lacks one outer product."""
    return [m1 + m2, m1 - m2]


def outputs(m0: Any, m1: Any, m2: Any, m3: Any) -> list[Any]:
    first, second = butterfly(m1, m2)
    return [first + m0, second + m3]
