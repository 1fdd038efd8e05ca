"""One output's prediction of one sample, from what the members have answered."""

import math

from livesysid.core.committee.blend import STEP_BLENDING, confidence, weigh
from livesysid.core.committee.state import STEP, Committee, Score, Tally
from livesysid.core.conditioning.scale import scaled, unscaled
from livesysid.core.conditioning.state import Scale
from livesysid.core.jit import kernel

LEAST_WEIGHT = 1e-15
"""Added to each weight, so that members without any can answer while those that have it are not ready."""


@kernel
def score_step(score: Score, value: float, predicted: float, last: float) -> None:
    score.steps += 1
    score.step_error += (predicted - value) ** 2
    score.step_baseline += (last - value) ** 2


@kernel
def blend_step(committee: Committee, tally: Tally, scale: Scale, output: int, value: float) -> float:
    """The prediction in the user's units, or NaN while no member is ready. The weights then learn from the value."""
    weights, errors = committee.weights[output, STEP], tally.answers
    blended = total = 0.0
    updated = False
    for member in range(len(weights)):
        seat = tally.seats[member, output]
        updated |= seat.updated
        if seat.ready:
            weight = (weights[member] + LEAST_WEIGHT) * confidence(STEP_BLENDING, seat.unsureness)
            blended += weight * seat.estimate
            total += weight
    committee.scores[output].updates += updated
    if total == 0 or scale.span == 0:
        return math.nan
    blended /= total
    if updated:
        # A member that could not predict shares the blend's error, and so keeps its weight.
        y = scaled(scale, value)
        for member in range(len(weights)):
            seat = tally.seats[member, output]
            errors[member] = (seat.estimate if seat.ready else blended) - y
        blend, gram = committee.blends[output, STEP], committee.grams[output, STEP]
        weigh(STEP_BLENDING, blend, gram, weights, errors[None], tally.pull)
    return unscaled(scale, blended)
