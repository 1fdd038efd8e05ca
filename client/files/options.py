"""How to read a file, and the error that says why one cannot be read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


class FileError(ValueError):
    """The file is unreadable or ambiguous. The message names the line, the value and the cure."""


class NoDataError(FileError):
    """The file holds too little so far."""


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """Each field is the `livesysid push` option of that name. None leaves it to the file."""

    time: Sequence[str] = ()
    """The time column, or a date column and a clock column."""
    sample_time: float | None = None
    missing: Sequence[str] = ()
    tag_column: str | None = None
    value_column: str | None = None
    quality_column: str | None = None
    """With `none`, no quality is read."""
    good: Sequence[str] = ()
    follow: bool = False
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None
    row_names: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_format: str | None = None
    time_unit: Literal["ns", "us", "ms", "s", "min", "h", "d", "excel"] | None = None
    time_zone: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise FileError(f"--separator must be one character, or tab, or space, and not {self.separator!r}")
        if self.sample_time is not None and not 0 < self.sample_time < float("inf"):
            raise FileError(f"--sample-time must be a positive number of seconds, and not {self.sample_time:g}")
