"""A static curve, as one block of Gaussian rules with linear consequents, evenly spaced over a signal's range.

A curve is x plus a weighted sum of bends. Each bend's rules conclude with the tangents of a Legendre polynomial, so the
first is close to a parabola, the second to an S, and so on.
"""

import math

import numpy as np
from numpy.polynomial import Legendre

from livesysid.core.jit import Floats, entry, kernel

BENDS = 8
RULES = 17
REACH = 1.2
"""The outermost centres, where the range is −1 to 1."""
WIDTH = 0.18
CENTRES = np.linspace(-REACH, REACH, RULES)
_HEIGHTS = np.exp(-((CENTRES / WIDTH) ** 2))
END, STEEPEST = 0.1, 2.0
"""Past its range a curve goes straight on, at its mean slope over this last stretch, and no more steeply than this."""


def _tangents(degree: int) -> Floats:
    """Past the range, the tangent at its end goes on."""
    polynomial, at = Legendre.basis(degree), np.clip(CENTRES, -1, 1)
    slopes = polynomial.deriv()(at)
    return np.stack([polynomial(at) - slopes * at, slopes]) / (degree - 1)


CONSEQUENTS = np.stack([_tangents(2 + n) for n in range(BENDS)], axis=-1)
"""Times the bends' weights, it gives each rule's constant and then each rule's slope."""


@kernel
def _within(consequents: Floats, x: float) -> float:
    """x + Σ φ_i (a_i + b_i x). With even centres, neighbouring rules fire in a ratio that takes one exponential."""
    ratio = math.exp(4 * REACH / (RULES - 1) * x / WIDTH**2)
    total = conclusion = 0.0
    for i in range(RULES - 1, -1, -1):
        total = total * ratio + _HEIGHTS[i]
        conclusion = conclusion * ratio + _HEIGHTS[i] * (consequents[0, i] + consequents[1, i] * x)
    return float(x + conclusion / total)


@kernel
def curved(consequents: Floats, x: float) -> float:
    if -1 <= x <= 1:
        return _within(consequents, x)
    end = math.copysign(1.0, x)
    value = _within(consequents, end)
    slope = (value - _within(consequents, end * (1 - END))) / (end * END)
    return value + min(max(slope, -STEEPEST), STEEPEST) * (x - end)


@entry
def _curve_all(consequents: Floats, x: Floats, values: Floats) -> None:
    for i in range(len(x)):
        values[i] = curved(consequents, x[i])


def curve(bends: Floats, x: Floats) -> Floats:
    if not bends.any():
        return x
    values = np.empty(len(x))
    _curve_all(CONSEQUENTS @ bends, np.ascontiguousarray(x), values)
    return values


def slope(bends: Floats, x: Floats) -> Floats:
    return (curve(bends, x + 1e-4) - curve(bends, x - 1e-4)) / 2e-4
