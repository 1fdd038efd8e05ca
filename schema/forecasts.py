"""Asking a model about the future."""

from typing import Annotated

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Message, Number, Offset
from livesysid.schema.samples import Column, History


class Origin(Message):
    """Which model answers, and where it starts."""

    measured: dict[str, Column] | None = None
    """The outputs of sample `next_offset`, for a controller that reads y(k) before it chooses u(k)."""
    history: History | None = None
    """Samples to start from, in place of the session's own recent ones."""
    snapshot: Offset | None = None
    """A saved snapshot's id, to pin the model."""


class ForecastRequest(Origin):
    u: dict[str, Column] | None = None
    """Future inputs. The first is for sample `next_offset`, and a null holds the value before it."""
    candidates: (
        Annotated[list[dict[str, Column]], Field(min_length=1, max_length=limits.CANDIDATES, fail_fast=True)] | None
    ) = None
    """Many input sequences of one length, in place of `u`."""
    horizon: Annotated[int, Strict(), Field(ge=1, le=limits.HORIZON)] | None = None
    """The number of steps, for a session with no inputs."""
    level: Annotated[float, Strict(), Field(gt=0, lt=1)] = 0.95
    """The share of outcomes that the band should hold."""


class Path(Message):
    y: dict[str, list[float]]
    lower: dict[str, list[float]]
    upper: dict[str, list[float]]
    extrapolating: bool
    """An input or the forecast leaves the range that the model has learned from."""


class Forecast(Path):
    next_offset: int
    warming_up: bool
    """The model has too few samples, or too few since a break, to be trusted."""


class CandidateForecasts(Message):
    next_offset: int
    warming_up: bool
    candidates: list[Path]


class LinearizeRequest(Origin):
    u: dict[str, Number] | None = None
    """The inputs at the point. By default, the latest ones."""
    y: dict[str, Number] | None = None
    """With it, the point is a steady one: every lag holds these outputs and the inputs `u`."""
