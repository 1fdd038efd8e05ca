"""Running the members on their own predictions."""

import math

from livesysid.core.committee import dispatch
from livesysid.core.committee.anchor import share_at
from livesysid.core.committee.blend import FORECAST_BLENDING, confidence, restrain
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.state import FORECAST, HORIZON, Committee, Tally
from livesysid.core.conditioning.scale import scaled, unscaled
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, entry, kernel
from livesysid.core.member import Step

CAUTIOUS_EVERY = 2
"""Asking a member how sure it is costs several steps' work. Past `HORIZON` it is asked more rarely still."""


@kernel
def _trust_all(tally: Tally) -> None:
    for output in range(tally.confidence.shape[0]):
        for member in range(tally.confidence.shape[1]):
            tally.confidence[output, member] = 1.0


@kernel
def blend_run(committee: Committee, tally: Tally, given: Floats, output: int, cautious: bool, last: float) -> float:
    """One step's scaled forecast by the members with the `given` weights, which is `last` if none is ready.

    It leaves their forecasts in `tally.answers`. One that is not ready gets the blend's.
    """
    forecasts, weights, sure = tally.answers, tally.pull[: len(given)], tally.confidence[output]
    if len(weights) == 1 and tally.seats[0, output].ready:
        forecasts[0], tally.shares[output, 0] = tally.seats[0, output].estimate, 1.0
        return float(forecasts[0])
    total, ready = 0.0, 0
    for member in range(len(weights)):
        seat = tally.seats[member, output]
        if cautious:
            sure[member] = min(sure[member], confidence(FORECAST_BLENDING, seat.unsureness))
        forecasts[member] = seat.estimate if seat.ready else 0.0
        weights[member] = given[member] * sure[member] if seat.ready else 0.0
        total, ready = total + weights[member], ready + seat.ready
    if not ready:
        for member in range(len(weights)):
            forecasts[member] = last
        return last
    for member in range(len(weights)):
        weights[member] = weights[member] / total if total else tally.seats[member, output].ready / ready
    deviation = math.sqrt(committee.blends[output, FORECAST].level / HORIZON)
    blended = restrain(weights, forecasts, deviation, tally.shares[output])
    for member in range(len(weights) if ready < len(weights) else 0):
        if not tally.seats[member, output].ready:
            forecasts[member] = blended
    return blended


@kernel
def anchored(committee: Committee, tally: Tally, output: int, step: int, others: float) -> float:
    """The others' blend with the anchor's share put in."""
    seat = tally.seats[len(tally.seats) - 1, output]
    if len(tally.seats) == committee.weights.shape[2] or not seat.ready:
        return others
    return others + share_at(committee.shares[output], step) / (1 + seat.unsureness) * (seat.estimate - others)


@entry
def free_run(
    stream: Stream, committee: Committee, roster: Roster, tally: Tally, measured: Floats, u: Floats, y: Floats
) -> None:
    """Fills y from u, both by candidate, step and signal, in the roster's first lane.

    `measured` holds the first step's outputs, with NaN for those not known, or is empty.
    """
    tick, inputs, wanted = stream.clock[0].tick, u.shape[2], 0
    for member in range(committee.weights.shape[2]):
        wanted += tally.seats[member, 0].wanted
    for candidate in range(len(u)):
        _trust_all(tally)
        for k in range(u.shape[1]):
            ahead = k - (len(measured) > 0)
            cautious = wanted > 1 and ahead >= 0 and ahead % (CAUTIOUS_EVERY if ahead < HORIZON else HORIZON) == 0
            step = Step(0, tick + k, u[candidate, k], measured[: 0 if k else len(measured)], cautious)
            if k == 0:
                dispatch.fork(roster, stream, step, tally.seats)
            dispatch.run(roster, stream, step, tally.seats)
            for output in range(y.shape[2]):
                scale, last = stream.scales[inputs + output], stream.signals[inputs + output].last
                weights = committee.weights[output, FORECAST]
                others = blend_run(committee, tally, weights, output, cautious, scaled(scale, last))
                y[candidate, k, output] = unscaled(scale, anchored(committee, tally, output, max(ahead, 0), others))
