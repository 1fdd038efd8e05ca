"""The convex blend of an output's members, weighted by their recent errors."""

from livesysid.core.jit import Floats, Table, kernel
from livesysid.core.state import Standing

TRAINED = 8
"""Updates before a network's predictions are used."""
TINY = 1e-24
"""Added to losses, which can be exactly 0."""
STEP_MEMORY = 0.99
STEP_CAP = 20.0
FORECAST_MEMORY = 0.9
FORECAST_CAP = 20.0
LEAST_WEIGHT = 0.02
"""A member with less than this share of the leader's weight is left out of forecasts."""


@kernel
def is_trained(standing: Standing) -> bool:
    return standing.trained >= TRAINED


@kernel
def weigh_step(standings: Table, estimates: Floats, measured: float) -> None:
    """weight ∝ (least loss / own loss)⁶. Each error is capped, so that one bad sample is soon forgiven."""
    if len(standings) == 1:
        standings[0].loss += (1 - STEP_MEMORY) * ((estimates[0] - measured) ** 2 - standings[0].loss)
        return
    least = standings[0].loss
    for standing in standings:
        least = min(least, standing.loss)
    best = (estimates[0] - measured) ** 2
    for i in range(len(standings)):
        best = min(best, (estimates[i] - measured) ** 2)
    cap = STEP_CAP * max(least, best) + TINY
    least = 1e300
    for i in range(len(standings)):
        standing = standings[i]
        standing.loss += (1 - STEP_MEMORY) * (min((estimates[i] - measured) ** 2, cap) + TINY - standing.loss)
        least = min(least, standing.loss)
    total = 0.0
    for standing in standings:
        standing.weight = (least / standing.loss) ** 6 + TINY
        total += standing.weight
    for standing in standings:
        standing.weight /= total


@kernel
def weigh_trial(standings: Table, records: Table) -> None:
    """The same for forecasts, from the errors of the trial that has just ended."""
    least = best = 1e300
    for i in range(len(standings)):
        least = min(least, standings[i].forecast_loss)
        best = min(best, records[i].trial_error)
    cap = FORECAST_CAP * max(least, best) + TINY
    least = 1e300
    for i in range(len(standings)):
        standing = standings[i]
        standing.forecast_loss += (1 - FORECAST_MEMORY) * (
            min(records[i].trial_error, cap) + TINY - standing.forecast_loss
        )
        least = min(least, standing.forecast_loss)
    total = 0.0
    for standing in standings:
        weight = (least / standing.forecast_loss) ** 3
        standing.forecast_weight = weight if weight >= LEAST_WEIGHT else 0.0
        total += standing.forecast_weight
    for standing in standings:
        standing.forecast_weight /= total
