"""Running the members on their own predictions."""

import math

from livesysid.core.committee import dispatch
from livesysid.core.committee.blend import FORECAST_BLENDING, LEEWAY, confidence, restrain
from livesysid.core.committee.dispatch import Roster
from livesysid.core.committee.horizons import gather, mix
from livesysid.core.committee.state import FORECAST, HORIZON, Committee, Tally
from livesysid.core.conditioning.scale import scaled, unscaled
from livesysid.core.conditioning.state import Scale, Stream
from livesysid.core.jit import Floats, Table, entry, kernel
from livesysid.core.member import Step

CAUTIOUS_EVERY = 2
"""Asking a member how sure it is costs several steps' work. Past `HORIZON` it is asked more rarely still."""


@kernel
def heed(seats: Table, sure: Floats, afresh: bool, cautious: bool) -> None:
    """Keeps the least confidence of a run so far, by output and member."""
    for output in range(len(sure) if afresh or cautious else 0):
        for member in range(sure.shape[1]):
            now = confidence(FORECAST_BLENDING, seats[member, output].unsureness) if cautious else 1.0
            sure[output, member] = now if afresh else min(sure[output, member], now)


@kernel
def blend_run(committee: Committee, tally: Tally, given: Floats, sure: Floats, output: int, last: float) -> float:
    """One step's scaled forecast by the members with the `given` weights, which is `last` if none is ready.

    It leaves their forecasts in `tally.answers`. One that is not ready gets the blend's.
    """
    forecasts, weights = tally.answers, tally.pull[: len(given)]
    if len(weights) == 1 and tally.seats[0, output].ready:
        forecasts[0], tally.shares[output, 0] = tally.seats[0, output].estimate, 1.0
        return float(forecasts[0])
    total, ready = 0.0, 0
    for member in range(len(weights)):
        seat = tally.seats[member, output]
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
    blended = restrain(weights, forecasts, LEEWAY * deviation, tally.shares[output])
    for member in range(len(weights) if ready < len(weights) else 0):
        if not tally.seats[member, output].ready:
            forecasts[member] = blended
    return blended


@kernel
def forecast_step(committee: Committee, tally: Tally, scale: Scale, output: int, step: int, blended: float) -> float:
    """In the user's units, after `blend_run`. With an anchor, it leaves what was blended in `tally.sources`."""
    if len(tally.seats) > committee.weights.shape[2]:
        gather(committee, tally, output, blended)
        blended = mix(committee, tally, committee.shares[output], output, step, scale.span)
    return unscaled(scale, blended)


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
        for k in range(u.shape[1]):
            ahead = k - (len(measured) > 0)
            cautious = wanted > 1 and ahead >= 0 and ahead % (CAUTIOUS_EVERY if ahead < HORIZON else HORIZON) == 0
            step = Step(0, tick + k, u[candidate, k], measured[: 0 if k else len(measured)], cautious)
            if k == 0:
                dispatch.fork(roster, stream, step, tally.seats)
            dispatch.run(roster, stream, step, tally.seats)
            heed(tally.seats, tally.confidence, k == 0, cautious)
            for output in range(y.shape[2]):
                scale, last = stream.scales[inputs + output], stream.signals[inputs + output].last
                weights = committee.weights[output, FORECAST]
                others = blend_run(committee, tally, weights, tally.confidence[output], output, scaled(scale, last))
                y[candidate, k, output] = forecast_step(committee, tally, scale, output, max(ahead, 0), others)
