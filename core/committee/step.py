"""One output's prediction of one sample, from what the members have answered."""

import math

from livesysid.core.committee.blend import RIDGE, STEP_BLENDING, TINY, confidence, weigh
from livesysid.core.committee.state import STEP, Anchoring, Committee, Score, Tally
from livesysid.core.conditioning.scale import scaled, unscaled
from livesysid.core.conditioning.state import Scale
from livesysid.core.jit import kernel

STEP_DISCOUNT = 0.997
STEP_LEEWAY = 3.0
"""In deviations of the other members' blend."""
LEAST_WEIGHT = 1e-15
"""Added to each weight, so that members without any can answer while those that have it are not ready."""


@kernel
def score_step(score: Score, value: float, predicted: float, last: float) -> None:
    score.steps += 1
    score.step_error += (predicted - value) ** 2
    score.step_baseline += (last - value) ** 2


@kernel
def _reshare(anchoring: Anchoring, anchor: float, others: float) -> None:
    """The anchor's share that would have had the least recent error."""
    discount = min(STEP_DISCOUNT, (anchoring.count / (anchoring.count + 1)) ** 3)
    anchoring.count += 1
    anchoring.shared = discount * anchoring.shared + anchor * (anchor - others) + RIDGE * anchor**2
    anchoring.apart = discount * anchoring.apart + (anchor - others) ** 2 + RIDGE * (anchor**2 + others**2)
    anchoring.step_share = 1 - min(max((anchoring.shared + TINY) / (anchoring.apart + TINY), 0.0), 1.0)


@kernel
def blend_step(committee: Committee, tally: Tally, scale: Scale, output: int, value: float) -> float:
    """The prediction in the user's units, or NaN while no member is ready. The weights then learn from the value."""
    weights, anchor = committee.weights[output, STEP], tally.seats[len(tally.seats) - 1, output]
    errors, anchored = tally.answers[: len(weights)], len(tally.seats) > len(weights) and anchor.ready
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
        return unscaled(scale, anchor.estimate) if anchored and scale.span > 0 else math.nan
    blended /= total
    if updated:
        # A member that could not predict shares the blend's error, and so keeps its weight.
        y = scaled(scale, value)
        for member in range(len(weights)):
            seat = tally.seats[member, output]
            errors[member] = (seat.estimate if seat.ready else blended) - y
        blend, gram = committee.blends[output, STEP], committee.grams[output, STEP]
        weigh(STEP_BLENDING, blend, gram, weights, errors[None], tally.pull)
    if anchored:
        anchoring, others = committee.anchorings[output], blended
        # As in a forecast, the side with less weight is held near the other.
        share, leeway = anchoring.step_share, STEP_LEEWAY * math.sqrt(committee.blends[output, STEP].level)
        apart = min(max(anchor.estimate - others, -leeway), leeway)
        blended = others + share * apart if share < 0.5 or anchor.strained else anchor.estimate - (1 - share) * apart
        if anchor.updated:
            _reshare(anchoring, anchor.estimate - scaled(scale, value), others - scaled(scale, value))
    return unscaled(scale, blended)
