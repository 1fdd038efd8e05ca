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
SOURCES = 4
ANCHOR, BLEND, MEDIAN, OBSERVER = range(SOURCES)
"""The forecasts that are blended by horizon: the anchor's, the other members' blend, the median of all members, which
no ill-chosen weight can spoil, and that of the linear observer, which has no curvature to run away on."""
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


class Tried:
    """Sums of squared errors over the part of a trial that lies in one band."""

    values: int
    forecast: Square
    anchor: Square
    free: Square
    """That of the blend with `band_weights`."""
    contested: bool
    """Whether the anchor knew of any path, and where it stood, when the trial began."""


class Band:
    trials: int
    count: Square
    level: Square
    """The recent root of a trial's squared error."""
    variance: Square


class Duel:
    """Discounted sums over trials of the blend's lead over the anchor, of the larger error, and of their products."""

    trials: int
    won: bool
    lead: Signed
    whole: Square
    lead_lead: Square
    lead_whole: Signed
    whole_whole: Square


class Anchoring:
    presumed: Annotated[bool, Field(start=True)]
    """The anchor has seen all that the others have. It has not if it joined a model that was already running."""
    step_share: Annotated[float, Field(low=0, high=1)]
    """Its part in the one-step prediction."""
    count: int
    shared: Signed
    apart: Square
    """Discounted sums of a (a − b) and (a − b)², where a is its one-step error and b the others'."""
    revision: int
    """The anchor's, when the duels were last looked at."""
    observer: Annotated[int, Field(start=lambda plan: plan.observer, stored=False)]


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
_BY_SOURCE = Field(LEARNED, lambda plan: (plan.outputs, BANDS, SOURCES), start=np.eye(SOURCES)[BLEND], low=0, high=2)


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
    bands: Annotated[Table, Field(LEARNED, lambda plan: (plan.outputs, BANDS), Band)]
    band_grams: Annotated[Floats, Field(LEARNED, lambda plan: (plan.outputs, BANDS, SOURCES, SOURCES))]
    band_weights: Annotated[Floats, _BY_SOURCE]
    """Those that would have had the least error."""
    duels: Annotated[Table, Field(LEARNED, lambda plan: (plan.outputs, 2), Duel)]
    """Over short horizons, and over long ones."""
    shares: Annotated[Floats, _BY_SOURCE]
    """The weights that forecasts use."""
    products: Annotated[
        Floats,
        Field(LIVE, lambda plan: (LANES, plan.outputs, SOURCES, SOURCES), low=-LARGEST_SQUARE, high=LARGEST_SQUARE),
    ]
    """Of the sources' errors, summed as in `tried`."""
    tried: Annotated[Table, Field(LIVE, lambda plan: (LANES, plan.outputs), Tried)]
    confidence: Annotated[Floats, Field(LIVE, lambda plan: (LANES, plan.outputs, plan.blended), start=1, low=0, high=1)]
    """The least so far in each trial."""
    far_trial: Annotated[Table, Field(LIVE, of=FarTrial)]
    far_weights: Annotated[Floats, Field(LIVE, lambda plan: (plan.outputs, plan.blended), low=0, high=2)]
    """As they were when it began."""
    far_spreads: Annotated[Table, Field(_FAR_BANDS, lambda plan: (plan.outputs, BANDS), Spread)]


def consistency(committee: Committee) -> dict[str, Table]:
    blends = {"weights": committee.weights, "band_weights": committee.band_weights, "shares": committee.shares}
    return {name: np.isclose(weights.sum(axis=2), 1) for name, weights in blends.items()}


def member_weights(committee: Committee, blend: int, anchored: bool) -> Floats:
    """By output and member. A forecast's are those at the furthest horizon, with the median's spread over all."""
    weights = committee.weights[:, blend]
    if not anchored:
        return weights
    if blend == STEP:
        share = committee.anchorings["step_share"][:, None]
        return np.hstack([(1 - share) * weights, share])
    shares = committee.shares[:, -1]
    weights = np.hstack([shares[:, BLEND, None] * weights, shares[:, ANCHOR, None]])
    weights[:, committee.anchorings["observer"][0]] += shares[:, OBSERVER]
    return np.asarray(weights + shares[:, MEDIAN, None] / weights.shape[1])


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
    sources: Floats
    mixing: Floats
    pooled: Floats
    """For the blend by horizon."""

    @classmethod
    def new(cls, members: int, outputs: int) -> Self:
        seats = table(Seat, members, outputs)
        seats["wanted"] = True
        by_member = np.ones((outputs, members)), np.zeros((outputs, members)), np.zeros(members), np.zeros(members)
        by_source = np.zeros((3 + SOURCES, SOURCES))
        return cls(seats, *by_member, by_source[0], by_source[1:3], by_source[3:])
