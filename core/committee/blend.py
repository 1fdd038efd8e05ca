"""The convex blend of an output's members: the weights that would have had the least recent error.

Unlike weights from each member's own loss, these also gain from members whose errors cancel.
"""

import math
from typing import NamedTuple

from livesysid.core.block import dot
from livesysid.core.committee.state import Blend
from livesysid.core.jit import Floats, kernel

TINY = 1e-24
"""Added to squared errors, which can be exactly 0."""
TIE = 1e-5
"""Closer than this is a tie, which the first member wins. Otherwise rounding, and so the units, would decide."""
DISCOUNT = 0.99
"""Of the members' errors, for each sample or each trial."""
LEVEL_DISCOUNT = 0.9
RIDGE = 0.1
"""Spreads the weight over members that are nearly alike."""
LEEWAY = 5.0
"""How many standard deviations a member's forecast may lie from the weighted median."""


class Blending(NamedTuple):
    moves: int
    """Moves of weight after each new error."""
    caution: float
    ridge: float
    """Trials are few, so forecasts need more of it."""


STEP_BLENDING = Blending(moves=2, caution=0.2, ridge=RIDGE)
FORECAST_BLENDING = Blending(moves=10, caution=0.1, ridge=4 * RIDGE)


@kernel
def fading(discount: float, count: int) -> float:
    """What the first `count` errors are discounted by. Those of the cold start fade faster than later ones do."""
    return min(discount, (count / (count + 1)) ** 4)


@kernel
def confidence(how: Blending, unsureness: float) -> float:
    """What a member's weight is multiplied by. `unsureness` is gᵀPg / R, which is large where it has seen little."""
    return 1 / (1 + how.caution * unsureness) if unsureness < 1e100 else 1e-100


@kernel
def move_weight(gram: Floats, weights: Floats, pull: Floats) -> bool:
    """Lowers wᵀGw by the best move of weight away from the member that adds most to it. `pull` is Gw."""
    source = -1
    for i in range(len(weights)):
        if weights[i] > 0 and (source < 0 or pull[i] > pull[source] + TIE * abs(pull[source])):
            source = i
    target, amount, best = -1, 0.0, 0.0
    for i in range(len(weights)):
        slope, curvature = pull[source] - pull[i], gram[source, source] + gram[i, i] - 2 * gram[source, i]
        if slope > TIE * abs(pull[source]) and curvature > 0:
            move = min(weights[source], slope / curvature)
            gain = move * (2 * slope - move * curvature)
            if gain > best * (1 + TIE):
                target, amount, best = i, move, gain
    if target < 0:
        return False
    weights[source] -= amount
    weights[target] += amount
    for i in range(len(weights)):
        pull[i] += amount * (gram[target, i] - gram[source, i])
    return True


@kernel
def weigh(how: Blending, blend: Blend, gram: Floats, weights: Floats, errors: Floats, pull: Floats) -> None:
    """Takes in the members' errors, which go by step and member, and improves the weights."""
    blended = TINY
    for step in errors:
        blended += dot(weights, step) ** 2
    discount = fading(DISCOUNT, blend.items)
    blend.items += 1
    blend.count = min(LEVEL_DISCOUNT, discount) * blend.count + 1
    blend.level += (blended - blend.level) / blend.count
    if len(weights) == 1:
        return
    share = 1 / math.sqrt(blend.level)  # So that one rough stretch does not rule for long.
    for i in range(len(weights)):
        row = gram[i]
        for j in range(len(row)):
            row[j] *= discount
        for step in errors:
            factor = share * step[i]
            for j in range(len(row)):
                row[j] += factor * step[j]
            row[i] += how.ridge * factor * step[i]
        row[i] += share * TINY
        pull[i] = dot(row, weights)
    for _ in range(how.moves):
        if not move_weight(gram, weights, pull):
            break


@kernel
def restrain(weights: Floats, forecasts: Floats, leeway: float, shares: Floats) -> float:
    """The blend, with each forecast held near the weighted median, so that one member running away does no harm.

    `shares` gets the derivatives by the forecasts.
    """
    median, least = 0, math.inf
    for i in range(len(weights)):
        distance = 0.0
        for j in range(len(weights) if weights[i] else 0):
            distance += weights[j] * abs(forecasts[j] - forecasts[i])
        if weights[i] and distance < least * (1 - TIE):
            median, least = i, distance
    blended, held = forecasts[median], 0.0
    for i in range(len(weights)):
        away = forecasts[i] - forecasts[median]
        near = min(max(away, -leeway), leeway)
        blended += weights[i] * near
        shares[i] = weights[i] if near == away else 0.0
        held += weights[i] - shares[i]
    shares[median] += held
    return float(blended)
