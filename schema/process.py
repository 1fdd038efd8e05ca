"""The process model: each input's effect on each output, in the user's units. Intervals are 95%."""

from typing import Literal

from livesysid.schema.base import Message

Grade = Literal["good", "rough", "none", "unknown"]


class Estimate(Message):
    value: float
    lower: float
    upper: float


class TransferFunction(Message):
    """numerator(s) / denominator(s) × exp(−dead_time × s). Coefficients go from the highest power down."""

    numerator: list[float]
    denominator: list[float]
    dead_time: float


class StepResponse(Message):
    """To a small step in the input, for each unit of it."""

    t: list[float]
    value: list[float]
    lower: list[float]
    upper: list[float]


class Curve(Message):
    """How the gain changes over the input's range, with the other inputs held."""

    input: list[float]
    output: list[float]
    """Where the output settles or, for an integrator, its slope, less that at the operating point."""
    gain: list[float]
    lower: list[float]
    upper: list[float]


class ProcessPath(Message):
    input: str
    output: str
    grade: Grade
    """`good`: fit to tune on. `rough`: the sign is known. `none`: negligible. `unknown`: the data cannot say."""
    reason: str
    integrating: bool = False
    gain: Estimate | None = None
    """For an integrator, its slope."""
    dead_time: Estimate | None = None
    time_constant: Estimate | None = None
    """From the dead time until 63% of the gain is reached. For an integrator, how far its ramp trails the dead time."""
    settling_time: float | None = None
    """Until the response, or an integrator's slope, stays within 2%."""
    transfer_function: TransferFunction | None = None
    step_response: StepResponse | None = None
    curve: Curve | None = None
    """Null on a path that is linear as far as the data shows."""


class ProcessModel(Message):
    next_offset: int
    time_unit: Literal["s", "samples"]
    operating_point: dict[str, float]
    """The inputs at which the figures hold."""
    paths: list[ProcessPath]
    """By output, and then by input."""
