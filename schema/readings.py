"""Readings: each signal with its own times."""

from typing import Annotated, Self

from pydantic import Field, Strict, model_validator

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message
from livesysid.schema.samples import Column, Columns, Times

LATENESS = 30.0
"""The default, in seconds. A collector that sends every 10 s can fail twice within it."""

Lateness = Annotated[float, Strict(), Field(ge=0, le=limits.LAB_AGE)]


class Series(Message):
    t: Times
    """Seconds, or ISO 8601, in any order."""
    value: Column
    """Null is a reading of bad quality."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if len(self.t) != len(self.value):
            raise ValueError(f"t has {len(self.t)} values and value has {len(self.value)}; each reading needs both")
        return self


class ReadingBatch(Message):
    readings: dict[str, Series] = Field(default_factory=dict, max_length=limits.INPUTS + limits.OUTPUTS)
    """By signal. Any of the session's signals may be left out."""
    flush: Flag = False
    """Learns every open period now, without waiting for `lateness`."""
    restart: Flag = False
    """Declares a break before these readings, after which time may start afresh."""


class Receipt(Message):
    """Each reading is counted in one of `accepted`, `repeated` and `late`."""

    next_offset: int
    accepted: int
    repeated: int
    """Those that the session had already."""
    late: int
    """Inputs for periods that were closed, and lab results that are too old or lie within a break."""
    lab_results: int = 0
    """Those of the accepted that gave, corrected or withdrew an output in a closed period."""
    ahead: int = 0
    """Readings that the session holds back, because they lie so far ahead that their clock may be wrong."""
    gaps: int = 0
    breaks: int = 0
    t: list[float] = Field(default_factory=list)
    """The time, in seconds, of each sample that this request closed."""
    predicted: Columns = Field(default_factory=dict)
    """Each such sample's prediction, made before learning from it."""


class IntakeReport(Message):
    newest: float | str | None
    """The latest time that is believed."""
    waiting: int
    """Readings in open periods."""
    ahead: int
    accepted: int
    late: int
    skipped: int
    """Fields of line protocol that were no signal's, or that held text. The last three count from the beginning."""
