"""The committee's own state: its blends, its trials and its scores."""

from typing import Annotated, NamedTuple, Self

import numpy as np

from livesysid.core.jit import Floats, Table, table
from livesysid.core.member import LANES, Seat
from livesysid.core.state.fields import LARGEST_SQUARE, LEARNED, LIVE, Field, Life, Rescale, Square

HORIZON = 20
"""Steps in a short trial forecast."""
EDGES = np.array([0, 2, 7, HORIZON, 50, 100, 200, 500, 1200, 3000])
"""Of the bands of horizons. Those from `HORIZON` on are judged by long trials."""
BANDS = len(EDGES) - 1
FAR = LANES - 1
"""The lane of the long trials."""
STEP, FORECAST = range(2)
"""An output's two blends."""
Signed = Annotated[float, Field(low=-LARGEST_SQUARE, high=LARGEST_SQUARE)]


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


class Errors:
    """Sums over the part of a trial that lies in one band, with a the anchor's error and b that of the others' blend."""

    anchor: Square
    """Σ a²."""
    shared: Signed
    """Σ a (a − b)."""
    apart: Square
    """Σ (a − b)²."""


class Tried(Errors):
    values: int
    blend: Square
    """The squared error of the whole forecast."""


class Contest(Errors):
    """Discounted sums of the trials' `Errors`, and of the products from which their scatter follows."""

    trials: int
    count: Square
    level: Square
    shared_shared: Square
    shared_apart: Signed
    apart_apart: Square


class Anchoring:
    presumed: Annotated[bool, Field(start=True)]
    """The anchor has seen all that the others have. It has not if it joined a model that was already running."""
    step_share: Annotated[float, Field(start=0.5, low=0, high=1)]
    """Its part in the one-step prediction."""
    count: int
    shared: Signed
    apart: Square
    """As in `Errors`, and discounted."""


class FarTrial:
    age: int
    length: int


def _no_narrower(mine: Table, other: Table) -> None:
    """A band must not be narrower than the adopted model's own was."""
    mine["variance"] = np.maximum(mine["variance"], other["variance"])
    mine[~other["count"].any(axis=1)] = 0


# Errors on samples that the parameters have already seen would flatter them, so refining leaves these as they are.
_BLENDING = LEARNED._replace(rescale=Rescale.START_OVER)
_BANDS = Life(restore=_no_narrower, rescale=Rescale.START_OVER, late=True)
_FAR_BANDS = Life(restore=_no_narrower)


class Committee(NamedTuple):
    blends: Annotated[Table, Field(_BLENDING, lambda plan: (plan.outputs, 2), Blend)]
    """By output, for `STEP` and `FORECAST`."""
    weights: Annotated[
        Floats, Field(_BLENDING, lambda plan: (plan.outputs, 2, plan.blended), start=lambda p: 1 / p.blended, low=0)
    ]
    """The same, and then by member."""
    grams: Annotated[Floats, Field(_BLENDING, lambda plan: (plan.outputs, 2, plan.blended, plan.blended))]
    """The same, and then by member again: discounted sums of the products of the members' errors."""
    scores: Annotated[Table, Field(LIVE, lambda plan: (plan.outputs,), Score)]
    spreads: Annotated[Table, Field(_BANDS, lambda plan: (plan.outputs, HORIZON), Spread)]
    trial_origins: Annotated[Floats, Field(LIVE, lambda plan: (LANES, plan.outputs))]
    """The outputs' last values when a trial began."""
    trial_errors: Annotated[Floats, Field(LIVE, lambda plan: (FAR, plan.outputs, HORIZON, plan.blended))]

    anchorings: Annotated[Table, Field(LEARNED, lambda plan: (plan.outputs,), Anchoring)]
    contests: Annotated[Table, Field(LEARNED, lambda plan: (plan.outputs, BANDS), Contest)]
    shares: Annotated[Floats, Field(LEARNED, lambda plan: (plan.outputs, BANDS), low=0, high=1)]
    """The anchor's part in a forecast, by output and band."""
    tried: Annotated[Table, Field(LIVE, lambda plan: (LANES, plan.outputs), Tried)]
    far_trial: Annotated[Table, Field(LIVE, of=FarTrial)]
    far_weights: Annotated[Floats, Field(LIVE, lambda plan: (plan.outputs, plan.blended), low=0, high=2)]
    """As they were when it began, so that it need run no member that had none."""
    far_spreads: Annotated[Table, Field(_FAR_BANDS, lambda plan: (plan.outputs, BANDS), Spread)]


def consistency(committee: Committee) -> dict[str, Table]:
    return {"weights": np.isclose(committee.weights.sum(axis=2), 1)}


def member_weights(committee: Committee, blend: int, anchored: bool) -> Floats:
    """By output and member, the anchor included. Its part in a forecast is given for the furthest horizon."""
    if not anchored:
        return committee.weights[:, blend]
    share = (committee.anchorings["step_share"] if blend == STEP else committee.shares[:, -1])[:, None]
    return np.hstack([(1 - share) * committee.weights[:, blend], share])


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
