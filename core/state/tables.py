"""All that a model holds, in two parts: what it has learned, and what follows the stream.

Freezing, restoring and pinning concern the first part alone.
"""

from typing import NamedTuple

from livesysid.core.jit import Floats, Table

MEMORY = 3000
"""Samples kept to learn from again when a scale changes."""
RECENT = 1600
"""Samples kept for late measurements and diagnostics. It covers the longest delay plus the largest lag."""
HORIZON = 20
"""Steps in a trial forecast."""
LANES = 2
STEP, FORECAST = range(2)
"""An output's two blends."""


class Scale:
    """Networks see (value − centre) / span."""

    centre: float
    span: float
    """0 until the signal has moved."""
    step: float
    """A typical change from one sample to the next, in spans."""
    low: float
    """With `high`, the range that has been learned from, in the user's units."""
    high: float
    values: int
    fixed: bool
    looped: bool
    """A controller sets this input from the same sample's output, so its lag 1 is read in place of its lag 0."""


class Standing:
    """What a network has learned beside its parameters."""

    trained: int
    noise: float
    """The running mean of its squared error."""
    low_noise: float
    """The recent low of that."""
    troubled: int
    """The evidence of a changed plant that has built up while it was far above that low."""


class Blend:
    items: int
    count: float
    level: float
    """The recent squared error, in spans."""


class Progress:
    """Counts of remembered samples."""

    remembered: int
    review_at: int
    relearned_at: int
    grown_at: int
    """When a signal last outgrew its scale."""
    replayed_until: int
    """Relearning is paid for by later samples, up to this count."""


class Mark:
    """Where a logged sample stands in the stream."""

    offset: int
    """−1 for a sample that fills a gap in time."""
    tick: int
    after_break: bool


class Learned(NamedTuple):
    theta: Floats
    factor: Floats
    """U of each covariance P = U D Uᵀ: the part above the diagonal, column by column."""
    variance: Floats
    """D."""
    standings: Table
    blends: Table
    """By output, for `STEP` and `FORECAST`."""
    weights: Floats
    """The same, and then by member."""
    grams: Floats
    """The same, and then by member again: discounted sums of the products of the members' errors."""
    scales: Table
    progress: Table
    memory: Floats
    """A ring of the samples that were learned from, as they came."""
    memory_marks: Table


class Clock:
    next_offset: int
    tick: int
    """Sample periods so far, those in gaps included."""
    time: float
    timed: bool
    """Whether the latest sample came with a time."""
    learning: bool
    unbroken: int
    """Samples since the latest break."""
    clean: int
    """Samples since the latest break or wild input. A network learns only if its lags reach no further."""
    calm: int
    """Sample periods since any signal last made a move."""
    tested_at: int
    """The value of `calm` at the latest test for `answering`."""
    answering: bool
    """Whether, calm as they are, the outputs answer the inputs."""
    resting: bool
    trial_age: int
    """Samples since trial forecasts last began afresh. While it is negative there are none."""


class Signal:
    seen: int
    last: float
    """The latest value that was believed."""
    unmeasured: int
    """Samples since then."""
    wild: int
    """Wild values in a row."""
    stuck: bool
    """The latest value only repeats a wild one, which is no evidence of a change."""
    wild_value: float
    """The first of them."""
    jump: float
    """By how much it missed its prediction."""
    counted: int
    """Values behind `mean` and `variance`, which are x̄ and s² of `dafm`. It stops at the window."""
    mean: float
    variance: float
    calm_values: int
    """Values since any signal last made a move."""
    calm_mean: float
    calm_variance: float
    calm_roughness: float
    """The mean squared change from one value to the next."""
    calm_error: float
    """The mean squared error of its predictions."""
    calm_trend: float
    """A quicker mean than `calm_mean`."""


class Record:
    """A network's evidence of stability."""

    updates: int
    dropped: int
    projections: int
    gain: float
    largest_gain: float
    rate: float
    tracing: int
    """Samples until the network's traces are all zero."""


class Score:
    """An output's squared errors, beside those of repeating the last value."""

    measured: int
    updates: int
    steps: int
    step_error: float
    step_baseline: float
    forecasts: int
    forecast_error: float
    forecast_baseline: float
    recent_forecast_error: float
    recent_forecast_baseline: float


class Spread:
    """The squared error of past forecasts at one horizon."""

    count: int
    weight: float
    variance: float


class Live(NamedTuple):
    clock: Table
    signals: Table
    records: Table
    scores: Table
    spreads: Table
    windows: Floats
    """By member, tick and column: rings of scaled values, with the member's own estimates where none was measured."""
    traces: Floats
    """∂estimate/∂θ for the estimates in the windows."""
    trial_theta: Floats
    trial_windows: Floats
    trial_origins: Floats
    """The outputs' last values when a trial began. Each of these arrays goes by lane first."""
    trial_errors: Floats
    """By lane, output, step and member."""
    recent: Floats
    """A ring of the latest samples, as they came."""
    recent_used: Floats
    """The same with held inputs and predicted outputs in place of what was missing or wild."""
    recent_predicted: Floats
    recent_marks: Table
