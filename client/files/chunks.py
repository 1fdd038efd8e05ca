"""Rows of any kind of file, as text in Polars columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Self

import numpy as np
import polars as pl

from livesysid.client.files.options import FileError
from livesysid.readings.series import Whole

CHUNK_CELLS = 500_000
COLUMNS = 20_000

Row = list[str]


class Chunk(ABC):
    def __init__(self, widths: Whole, lines: Whole, progress: float) -> None:
        if widths.max(initial=0) > COLUMNS:
            raise FileError(f"a row has more than {COLUMNS:,} columns; a table has a row for each sample")
        self.widths = widths
        self.lines = lines
        """Where each row starts, from 1."""
        self.progress = progress
        """The share of the file that has been read."""
        self.unended = False
        """The last row has no line end."""

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def column(self, index: int) -> pl.Series:
        """Its cells without the space around them, and empty where a row is too short."""

    @abstractmethod
    def rows(self, start: int, end: int) -> list[Row]: ...


class Cells(Chunk):
    """Rows of any lengths, end to end."""

    def __init__(self, cells: pl.Series, widths: Whole, lines: Whole, progress: float) -> None:
        super().__init__(widths, lines, progress)
        self._cells = pl.concat([cells, pl.Series([""])], rechunk=True)
        self._starts = np.append(0, np.cumsum(widths))

    @classmethod
    def of(cls, rows: Sequence[Row], lines: Whole, progress: float) -> Self:
        cells = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
        return cls(cells, np.fromiter(map(len, rows), np.int64, len(rows)), lines, progress)

    def column(self, index: int) -> pl.Series:
        places = np.where(self.widths > index, self._starts[:-1] + index, self._starts[-1])
        return self._cells.gather(places).str.strip_chars()

    def rows(self, start: int, end: int) -> list[Row]:
        starts = self._starts[start : end + 1].tolist()
        cells = self._cells.slice(starts[0], starts[-1] - starts[0]).to_list()
        return [cells[a - starts[0] : b - starts[0]] for a, b in pairwise(starts)]


class Source(ABC):
    separator: str | None = None
    """None unless the file is text."""
    names: list[str] | None = None
    """The columns' names, if the format declares them. Its numbers then have a decimal point."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """From the start of the file. None is empty."""

    def more(self) -> Iterator[Chunk]:
        """The whole lines that were written since."""
        raise FileError("only a text file can be followed")

    def choose(self, columns: list[int]) -> None:  # noqa: B027
        """Says which columns will be read, for a format in which they may have different lengths."""
