"""A file that is sent to the service to be read, as `livesysid push` reads one."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Name, Positive
from livesysid.schema.samples import Batch

FILE_BYTES = 40 * 2**20
"""In Base64 it still fits a body."""
SECONDS = 60
MEMORY = 2 * 2**30
"""What reading one file may take. The memory is bounded on Linux."""
OFFERED = 2_000
"""Columns or tags that are listed."""
REFUSED, TOO_LARGE = 3, 4
"""Exit statuses of the program that reads a file."""

_Names = Annotated[list[Name], Field(max_length=limits.INPUTS)]


class ReadingOptions(Message):
    """Each field is the `livesysid push` option of that name."""

    time: Annotated[list[Name], Field(max_length=2)] = Field(default_factory=list)
    sample_time: Positive | None = None
    missing: _Names = Field(default_factory=list)
    tag_column: Name | None = None
    value_column: Name | None = None
    quality_column: Name | None = None
    good: _Names = Field(default_factory=list)
    decimal: Literal[".", ","] | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: Name | None = None
    sheet: Name | None = None
    header: Annotated[int, Strict(), Field(ge=0, le=2**31)] | None = None
    row_names: Flag = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: Name | None = None
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d", "excel"] | None = None
    time_zone: Name | None = None


class Upload(Message):
    name: Annotated[str, Field(max_length=1_000)]
    """The file's name, whose ending tells its format."""
    content: Base64Bytes
    options: ReadingOptions = ReadingOptions()


class ChosenUpload(Upload):
    inputs: _Names | None = None
    """By default, all the other numeric columns or tags."""
    outputs: Annotated[list[Name], Field(min_length=1, max_length=limits.OUTPUTS)]


class FileColumn(Message):
    name: str
    key: str
    """What chooses it: its name or, if another has that too, its number."""
    numeric: bool
    examples: list[str]


class FileColumns(Message):
    columns: list[FileColumn]
    tags: list[str] | None
    """The tags with numbers, if each row is one tag's reading. The signals are then chosen among these."""
    time: list[str]
    """The keys of the column, or of the date and the clock, that seem to hold the time."""


class FileSamples(Message):
    inputs: list[str]
    outputs: list[str]
    sample_time: float | None
    batches: list[Batch]
    """To be posted in turn to a new session."""
    notes: list[str]
    """What was left out or decided."""
