"""Trying a model on a record that it has not learned."""

from typing import Annotated

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Message, Offset
from livesysid.schema.samples import History, Times

Samples = Annotated[int, Strict(), Field(ge=1, le=limits.BATCH)]


class CheckRequest(History):
    t: Times | None = None
    """With times, gaps count as they do in learning."""
    horizon: Samples | None = None
    """The simulation starts afresh from the measurements after this many samples. By default, never."""
    lead_in: Samples | None = None
    """Samples that set the model's state and are not scored. By default a settling time, or a quarter of the record."""
    snapshot: Offset | None = None
    """A saved snapshot's id."""


class Score(Message):
    rms_error: float
    fit: float | None
    """100 × (1 − RMS error / the output's deviation). 100 is exact, and 0 is the mean's. Null for a constant output."""


class Trace(Message):
    """Up to 2,000 of the measured samples, evenly spread. The last two are null in a lead-in."""

    row: list[int]
    measured: list[float]
    model: list[float | None]
    last_value: list[float | None]


class OutputCheck(Message):
    scored: int
    """The measurements that were compared."""
    model: Score | None
    last_value: Score | None
    """Of holding the last measurement before each simulation. Both are null if none was compared."""
    plot: Trace


class Check(Message):
    next_offset: int
    lead_in: int
    horizon: int | None
    extrapolating: bool
    """The record leaves the range that the model has learned from."""
    outputs: dict[str, OutputCheck]
