"""The committee's own state: its blends, its trials and its scores."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from livesysid.core.jit import Floats, Table, table
from livesysid.core.member import LANES, Seat
from livesysid.core.state.fields import LEARNED, LIVE, Field, Life, Rescale, Square

HORIZON = 20
"""Steps in a trial forecast."""
STEP, FORECAST = range(2)
"""An output's two blends."""


class Blend:
    items: int
    count: Square
    level: Square
    """The recent squared error, in spans."""


class Score:
    """An output's squared errors, beside those of repeating the last value."""

    measured: int
    updates: Annotated[int, Field(Life(late=True))]
    steps: int
    step_error: Square
    step_baseline: Square
    forecasts: int
    forecast_error: Square
    forecast_baseline: Square
    recent_forecast_error: Square
    recent_forecast_baseline: Square


class Spread:
    """The squared error of past forecasts at one horizon."""

    count: int
    weight: Square
    variance: Square


def _no_narrower(mine: Table, other: Table) -> None:
    """A band must not be narrower than the adopted model's own was."""
    mine["variance"] = np.maximum(mine["variance"], other["variance"])
    mine[~other["count"].any(axis=1)] = 0


# Errors on samples that the parameters have already seen would flatter them, so refining leaves these as they are.
_BLENDING = LEARNED._replace(rescale=Rescale.START_OVER)
_BANDS = Life(restore=_no_narrower, rescale=Rescale.START_OVER, late=True)


class Committee(NamedTuple):
    blends: Annotated[Table, Field(_BLENDING, lambda plan: (plan.outputs, 2), Blend)]
    """By output, for `STEP` and `FORECAST`."""
    weights: Annotated[
        Floats, Field(_BLENDING, lambda plan: (plan.outputs, 2, plan.members), start=lambda p: 1 / p.members, low=0)
    ]
    """The same, and then by member."""
    grams: Annotated[Floats, Field(_BLENDING, lambda plan: (plan.outputs, 2, plan.members, plan.members))]
    """The same, and then by member again: discounted sums of the products of the members' errors."""
    scores: Annotated[Table, Field(LIVE, lambda plan: (plan.outputs,), Score)]
    spreads: Annotated[Table, Field(_BANDS, lambda plan: (plan.outputs, HORIZON), Spread)]
    trial_origins: Annotated[Floats, Field(LIVE, lambda plan: (LANES, plan.outputs))]
    """The outputs' last values when a trial began."""
    trial_errors: Annotated[Floats, Field(LIVE, lambda plan: (LANES, plan.outputs, HORIZON, plan.members))]


def consistency(committee: Committee) -> dict[str, Table]:
    return {"weights": np.isclose(committee.weights.sum(axis=2), 1)}


class Tally(NamedTuple):
    """The committee's scratch space."""

    seats: Table
    """By member and output."""
    confidence: Floats
    """By output and member: the least so far in a free run."""
    shares: Floats
    """The same: each member's part in the run's latest step."""
    answers: Floats
    """By member, for one output: their estimates in a free run, and their errors in the stream."""
    pull: Floats
    """By member, for the blend."""

    @classmethod
    def new(cls, members: int, outputs: int) -> Self:
        seats = table(Seat, members, outputs)
        seats["wanted"] = True
        return cls(
            seats, np.ones((outputs, members)), np.zeros((outputs, members)), np.zeros(members), np.zeros(members)
        )
