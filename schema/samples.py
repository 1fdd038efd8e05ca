"""Samples on their way in and out. Signals go by name, in columns."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetPydanticSchema

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Number, Offset


def _listed(column: Any) -> Any:
    return column if isinstance(column, list) else [column]


_Values = Annotated[list[Number | None], Field(max_length=limits.BATCH, fail_fast=True)]
# One error for a bad time, in place of one for each side of the union.
_ONE_ERROR = {"custom_error_type": "time", "custom_error_message": "Input should be finite seconds or ISO 8601 text"}
_Time = Annotated[Number | str, GetPydanticSchema(lambda source, handler: {**handler(source), **_ONE_ERROR})]
_Times = Annotated[list[_Time], Field(max_length=limits.BATCH, fail_fast=True)]

Column = Annotated[_Values, BeforeValidator(_listed, json_schema_input_type=_Values | Number | None)]
"""A lone number is a column of one, and null is a value that was not measured."""
Times = Annotated[_Times, BeforeValidator(_listed, json_schema_input_type=_Times | Number | str)]
Columns = dict[str, list[float | None]]


class History(Message):
    u: dict[str, Column] = Field(default_factory=dict)
    y: dict[str, Column]


class Batch(History):
    offset: Offset | None = None
    """The index of the first sample. With it, a retry is never learned twice."""
    t: Times | None = None
    """Seconds, or ISO 8601. It needs the session's `sample_time`."""
    restart: Flag = False
    """Declares a break before the first sample. No lag reaches across it."""


class Acknowledgement(Message):
    next_offset: int
    predicted: Columns
    """Each sample's prediction, made before learning from it."""


class Advised(Acknowledgement):
    warning: str | None = None
    """It is there only if the times do not keep the sample time."""


class Measurement(Message):
    """Outputs that were null when their sample was posted."""

    offset: Offset
    y: dict[str, Column]


class Measured(Message):
    next_offset: int
    learned: int
    """How many of the values caused an update."""


class SamplePage(Message):
    start: int
    next_offset: int
    t: list[float | str | None] | None = None
    u: Columns
    y: Columns
    predicted: Columns
    restarts: list[int]
    """Offsets on this page that follow a declared break."""
