"""PID settings and their checks. Values are in the user's units, and times in the process model's unit."""

from typing import Annotated, Literal

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Message, Name, Number, Offset, Positive
from livesysid.schema.process import Estimate, Grade


class Point(Message):
    """Which model answers, and where."""

    u: dict[str, Number] = Field(default_factory=dict)
    """Inputs at the operating point. By default, the latest ones."""
    snapshot: Offset | None = None
    """A saved snapshot's id."""


class Settings(Message):
    """gain × (e + ∫e / integral_time + derivative_time × de/dt), with e = set point − output."""

    gain: Number
    """Negative where a rise in the input lowers the output."""
    integral_time: Positive | None = None
    """Null for no integral action."""
    derivative_time: Annotated[Number, Field(ge=0)] = 0.0
    """The checks filter the derivative with a tenth of this time."""


class TuningRequest(Point):
    input: Name | None = None
    output: Name | None = None
    """Either may be left out if the session has only one."""
    controller: Literal["pi", "pid"] = "pi"
    speed: Annotated[float, Strict(), Field(ge=0.01, le=4)] = 1.0
    """The closed loop's time constant is the effective dead time over this. Lower is calmer and more robust."""
    range: tuple[Number, Number] | None = None
    """The input's values over which the settings must hold. By default, all that it has moved through."""
    present: Settings | None = None
    """The loop's present settings, to be checked in the same way."""


class Margins(Message):
    """All but `stable` are null for an unstable loop."""

    stable: bool
    sensitivity_peak: float | None = None
    """The most that the loop amplifies a disturbance at any frequency. Up to 2 is usual."""
    gain_margin: float | None = None
    """The factor by which the gain may rise. Null if there is no limit, as for the next two."""
    phase_margin: float | None = None
    """In degrees."""
    delay_margin: float | None = None
    """The dead time that may be added."""


class LoopResponse(Message):
    """To a step of one unit, at the operating point. Signals are changes from where they were."""

    t: list[float]
    output: list[float]
    input: list[float]
    integral_error: float
    """Of the error's size, over `t`."""
    peak: float
    """For a set point, the overshoot as a share of the step. For a load, the largest error."""
    settling_time: float
    """Until the output stays within 2% of its largest change from where it ends."""


class Loop(Settings, Margins):
    """Settings, with their margins at the operating point."""

    gain: float
    integral_time: float | None
    derivative_time: float
    worst_case: Margins
    """The least of each margin, over the model's intervals and the input's range."""
    input_noise: float | None = None
    """The deviation that the sensor's noise gives the input."""
    set_point_response: LoopResponse | None = None
    load_response: LoopResponse | None = None
    """The load adds to the input."""


class Tuning(Loop):
    next_offset: int
    time_unit: Literal["s", "samples"]
    input: str
    output: str
    grade: Grade
    rule: Literal["SIMC"] = "SIMC"
    effective_dead_time: float
    """The dead time with what acts like one: small lags, an inverse response and sampling."""
    closed_loop_time: float
    range: tuple[float, float]
    """The input's values that `worst_case` covers."""
    notes: list[str]
    present: Loop | None = None


class PairingRequest(Point):
    inputs: Annotated[list[Name], Field(max_length=limits.INPUTS)] | None = None
    outputs: Annotated[list[Name], Field(max_length=limits.OUTPUTS)] | None = None
    """As many as there are inputs. By default, each list is the session's."""


class Pairing(Message):
    next_offset: int
    inputs: list[str]
    outputs: list[str]
    relative_gains: list[list[Estimate]]
    """By output and input: a path's gain with the other loops open, over its gain with them closed."""
    pairs: dict[str, str] | None
    """Each output's input, for relative gains that are surely positive and nearest to 1. Null if there are none."""
