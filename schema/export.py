"""The process model as plain numbers, from which every export is made. docs/export.md has the equations."""

from typing import Literal

from livesysid.schema.base import Message
from livesysid.schema.process import Grade

Format = Literal["fmu", "c", "json"]


class RuleCurve(Message):
    """x + Σ φᵢ(x) (constantsᵢ + slopesᵢ x) from −1 to 1, with Gaussian φᵢ that sum to 1, and straight lines beyond."""

    centres: list[float]
    width: float
    constants: list[float]
    slopes: list[float]
    end_slopes: tuple[float, float]


class ExportedMode(Message):
    """state ← pole × state + (1 − pole) × drive. Each is a complex number, as its real and imaginary parts."""

    pole: tuple[float, float]
    residue: tuple[float, float]
    state: tuple[float, float]


class ExportedBranch(Message):
    input: int
    """A place in `inputs`."""
    centre: float
    span: float
    reach: float
    """The scaled input is limited to this size."""
    curve: RuleCurve | None
    balance: float
    delay: int
    fraction: float
    """The dead time is `delay` less this, in samples."""
    direct: float
    slope: float
    integral: float
    modes: list[ExportedMode]


class Disturbance(Message):
    level: float
    ramp: float
    drive: float
    load: float
    drive_kept: float
    load_kept: float


class ExportedInput(Message):
    name: str
    value: float
    """The latest."""
    past: list[float]
    """As many as its longest dead time needs, the newest first."""


class ExportedOutput(Message):
    name: str
    centre: float
    span: float
    curve: RuleCurve | None
    curve_centre: float
    curve_span: float
    disturbance: Disturbance
    branches: list[ExportedBranch]
    grades: list[Grade]
    """By input."""


class ExportedModel(Message):
    next_offset: int
    """The sample that the state stands before."""
    sample_time: float | None
    inputs: list[ExportedInput]
    outputs: list[ExportedOutput]
