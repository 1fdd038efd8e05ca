"""What a model has learned and how far to trust it, in the user's units."""

from typing import Literal

from livesysid.schema.base import Message


class Membership(Message):
    """The Gaussian exp(−((x − centre) / width)²)."""

    input: str
    """A regressor in its signal's units, or a block's output, which has none."""
    centre: float
    width: float


class Term(Message):
    """The coefficient times the product of the factors. With no factors it is a constant."""

    factors: list[str]
    coefficient: float


class Rule(Message):
    output: str
    member: str
    weight: float
    """The member's share of the one-step prediction."""
    block: str
    number: int
    premise: list[Membership]
    concludes: str
    """The output's name in a member's last block, and otherwise the block's name."""
    consequent: list[Term]
    text: str
    """The rule as an IF–THEN sentence."""


class Rules(Message):
    next_offset: int
    rules: list[Rule]


class Errors(Message):
    """Root mean square errors, null until there is something to score."""

    model: float | None
    last_value: float | None
    """The error of repeating the last measured value, on the same samples."""


class Accuracy(Message):
    recent: Errors
    overall: Errors


class Stability(Message):
    updates: int
    """Measured outputs that were learned."""
    skipped: int
    """Measured outputs that were not: in warm-up, frozen, at rest or in a spike."""
    dropped: int
    """Updates thrown away because they would have made the state non-finite."""
    projections: int
    """Updates in which the projection held a parameter inside its box."""
    step_gain: float
    """The share of the error that the latest update removed, to first order. Below 1 it cannot overshoot."""
    largest_step_gain: float
    learning_rate: float
    """The latest step's length over the length of e·g."""
    parameters: int
    parameter_norm: float


class Member(Stability):
    name: str
    learner: str
    weight: float
    """Its share of the one-step prediction."""
    forecast_weight: float


class OutputDiagnostics(Message):
    one_step: Accuracy
    forecast: Accuracy
    """Over the first `forecast_horizon` steps of the session's own past forecasts."""
    verdict: Literal["too_early", "no_fit", "no_gain", "useful"]
    """`no_fit`: no better than the mean. `no_gain`: no better than the last value, at one step or in forecasts."""
    autocorrelation: list[float]
    """Of the recent one-step residuals, at lags 1, 2 and so on. Empty until there are enough."""
    input_correlation: dict[str, list[float]]
    """Between the recent residuals and each input, prewhitened, at lags 0, 1 and so on."""
    correlation_bound: float | None
    """White residuals keep 99% of their correlations within this bound."""
    drift: bool
    """The recent errors are well above their usual level: the plant has changed."""
    members: list[Member]


class Diagnostics(Stability):
    """Counts are summed over the outputs. Gains and rates are the largest of any network."""

    next_offset: int
    learning: bool
    warming_up: bool
    resting: bool
    """The plant is at rest, so its samples are not learned."""
    drift: bool
    out_of_range: list[str]
    """Signals whose latest value is far outside what was learned: a spike, a stuck sensor or the start of a change."""
    stuck: list[str]
    """Signals that only repeat one value, as a frozen sensor or an error code does. They count as missing."""
    under_feedback: list[str]
    """Inputs that a controller sets from an output. The model does not read them at lag 0."""
    poor_excitation: bool
    """Some input has lately moved too little, or too simply, for its effect to be learned."""
    poorly_excited: list[str]
    """Those inputs."""
    forecast_horizon: int
    outputs: dict[str, OutputDiagnostics]


class Pole(Message):
    real: float
    imag: float


class Linearization(Message):
    """x(k+1) = x_next + A (x − x0) + B (u − u0), and y(k) = y0 + C (x − x0) + D (u − u0)."""

    next_offset: int
    inputs: list[str]
    outputs: list[str]
    states: list[str]
    dt: float
    """The sample time, or 1 if the session has none."""
    A: list[list[float]]
    B: list[list[float]]
    C: list[list[float]]
    D: list[list[float]]
    x0: list[float]
    x_next: list[float]
    u0: list[float]
    y0: list[float]
    poles: list[Pole]
    """The largest first."""
    stable: bool
    gain: dict[str, dict[str, float | None]]
    """Steady-state gains by output and input. Null for an integrator."""
