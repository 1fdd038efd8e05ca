"""A static curve, as one block of Gaussian rules with linear consequents, evenly spaced over a signal's range.

A curve is x plus a weighted sum of bends. Each bend's rules conclude with the tangents of a Legendre polynomial, so the
first is close to a parabola, the second to an S, and so on. Outside the range the bends level off.
"""

import math

import numpy as np
from numpy.polynomial import Legendre

from livesysid.core.jit import Floats, entry, kernel

BENDS = 6
RULES = 11
REACH = 1.25
"""The outermost centres, where the range is −1 to 1."""
WIDTH = 0.3
CENTRES = np.linspace(-REACH, REACH, RULES)
_HEIGHTS = np.exp(-((CENTRES / WIDTH) ** 2))
LEVELS_OFF = 0.25
"""How far past its range a curve still bends."""


def _tangents(degree: int) -> Floats:
    """Past the range, the tangent at its end goes on."""
    polynomial, at = Legendre.basis(degree), np.clip(CENTRES, -1, 1)
    slopes = polynomial.deriv()(at)
    return np.stack([polynomial(at) - slopes * at, slopes]) / (degree - 1)


CONSEQUENTS = np.stack([_tangents(2 + n) for n in range(BENDS)], axis=-1)
"""Times the bends' weights, it gives each rule's constant and then each rule's slope."""


@kernel
def curved(consequents: Floats, x: float) -> float:
    """x + Σ φ_i (a_i + b_i x). With even centres, neighbouring rules fire in a ratio that takes one exponential."""
    within = min(max(x, -1.0), 1.0)
    within += LEVELS_OFF * math.tanh((x - within) / LEVELS_OFF) if x != within else 0.0
    ratio = math.exp(4 * REACH / (RULES - 1) * within / WIDTH**2)
    total = conclusion = 0.0
    for i in range(RULES - 1, -1, -1):
        total = total * ratio + _HEIGHTS[i]
        conclusion = conclusion * ratio + _HEIGHTS[i] * (consequents[0, i] + consequents[1, i] * within)
    return float(x + conclusion / total)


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
