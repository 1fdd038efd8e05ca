"""What the two shapes of table share: named signals, a time and a quality."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from livesysid.client.files.numbers import MISSING, SPELLED, SWITCHES, plain, tidied
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.quality import Quality
from livesysid.client.files.table import Rows, Table
from livesysid.client.files.times import TimeColumn, looks_like_time
from livesysid.readings.series import Mask
from livesysid.schema import limits

Records = NDArray[np.void]
"""Rows of `t`, `line`, `signal` and `values`. The values are those of `signal` and of the signals after it."""

_TIME_NAME = re.compile(r"(^|[\W_])(date|time|datetime|timestamp|zeit|ts)(us|ms|ns)?($|[\W_])|^t$|^last_changed$")


def is_named_time(name: str) -> bool:
    return bool(_TIME_NAME.search(plain(name)))


def signal_name(text: str) -> str:
    return "".join(filter(str.isprintable, text.strip()))[: limits.NAME_LENGTH - 10]


def kinds_of_cells(cells: pl.Series, options: FileOptions) -> tuple[Mask, Mask]:
    """Which cells are numbers, and which are other text that is no marker."""
    tidy = tidied(cells)
    words = tidy.str.to_lowercase()
    marker = words.is_in([*MISSING, *map(plain, options.missing)])
    numeric = tidy.str.contains(SPELLED["."]) | tidy.str.contains(SPELLED[","]) | words.is_in(list(SWITCHES))
    return (numeric & ~marker).to_numpy(), (~numeric & ~marker).to_numpy()


def time_columns(table: Table) -> list[int]:
    """The columns that seem to hold times, those that are named so first."""
    first = table.head.chunk.rows(table.layout.start, table.layout.start + 1)
    names = table.layout.names
    named = [i for i, name in enumerate(names) if is_named_time(name)]
    return named or [i for row in first for i, cell in enumerate(row[: len(names)]) if looks_like_time(cell.strip())]


class Signals(ABC):
    """Reads the chosen signals from a table's rows."""

    tagged: bool
    """A row is one reading of one signal, and not a sample of all."""
    inputs: list[str]
    outputs: list[str]

    def __init__(self, table: Table, stamps: list[int], quality: int | None, options: FileOptions) -> None:
        self._table, self._options, self._stamps, self._quality_column = table, options, stamps, quality
        name = " ".join(map(table.layout.title, stamps))
        self.time = TimeColumn(table.numbers(name), options) if stamps else None
        self._quality = None if quality is None else Quality(table.layout.title(quality), options)
        self.passed_over: list[str] = []
        """Where the inputs were left to the file, the columns or tags that were not taken."""

    @abstractmethod
    def read(self, rows: Rows) -> Records: ...

    def finish(self) -> None:  # noqa: B027
        """Checks what only the whole file can show."""

    def _records(self, rows: Rows, width: int) -> Records:
        records = np.zeros(len(rows), [("t", "f8"), ("line", "i8"), ("signal", "i8"), ("values", "f8", (width,))])
        records["line"] = rows.lines
        return records

    def _good(self, cells: pl.Series, rows: Rows) -> pl.Series:
        """Whatever stands in a cell of bad quality, it was not measured."""
        if self._quality is None or self._quality_column is None:
            return cells
        return cells.set(pl.Series(self._quality.bad(rows.column(self._quality_column), rows.lines)), "NaN")


def check_count(offered: Sequence[object], kind: str) -> None:
    if len(offered) > limits.INPUTS:
        raise FileError(f"{len(offered)} {kind} could be inputs, and a session takes {limits.INPUTS}; choose with -u")
