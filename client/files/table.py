"""A file's table: its columns, and which of its rows hold data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from livesysid.client.files.chunks import Chunk, Row, Source
from livesysid.client.files.layout import Layout, find_layout, is_blank, is_summary, is_word
from livesysid.client.files.numbers import NumberColumn, is_number, plain
from livesysid.client.files.options import FileError, FileOptions, NoDataError
from livesysid.readings.series import Mask, Whole

ALL_EMPTY = "every chosen column is empty"
_DATA = r"^['(+-]?[$€£.,]?\d|^[A-Za-z]{3,9}\.? \d.*\d:\d\d"
"""How a number or a time begins."""


@dataclass
class LeftOut:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first few."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a chunk."""

    chunk: Chunk
    kept: Whole

    def __len__(self) -> int:
        return len(self.kept)

    def __getitem__(self, which: Mask | slice) -> "Rows":
        return Rows(self.chunk, self.kept[which])

    @cached_property
    def lines(self) -> Whole:
        return self.chunk.lines[self.kept]

    def column(self, *indices: int) -> pl.Series:
        """Several columns are joined with spaces, as a date and a clock."""
        cells = self.chunk.column(indices[0])
        for index in indices[1:]:
            cells = cells + " " + self.chunk.column(index)
        return cells if len(self.kept) == len(cells) else cells.gather(self.kept)


class Table:
    def __init__(self, source: Source, wanted: Sequence[str], options: FileOptions) -> None:
        self._source, self._options = source, options
        self._chunks: Iterator[Chunk] | None = source.chunks()
        if (head := next(self._chunks, None)) is None:
            raise NoDataError("the file is empty")
        self.layout = (
            Layout.declared(source.names) if source.names else find_layout(head, wanted, options, source.separator)
        )
        self.head = Rows(head, np.arange(self.layout.start, len(head)))
        """The first rows, among which may be some that hold no data."""
        self.left_out: dict[str, LeftOut] = {}
        self._values: list[int] = []
        self._chosen: list[int] = []

    def numbers(self, name: str, missing: Sequence[str] = ()) -> NumberColumn:
        mark = "." if self._source.names else self._options.decimal
        usual = self._source.separator in (",", " ", None)
        return NumberColumn(name, missing=missing, mark=mark, file_mark=self.layout.mark, point_is_usual=usual)

    def choose(self, values: list[int], others: list[int]) -> None:
        """Says which columns hold the signals' values, and which others will be read."""
        self._values, self._chosen = values, values + others
        if self._source.names:
            self._source.choose(self._chosen)
            self._chunks = None
            self.head = Rows(head := next(self._source.chunks()), np.arange(len(head)))

    def allow_text(self) -> None:
        """Rows with a time are data from the header on, though their values may be words."""
        layout, chunk = self.layout, self.head.chunk
        rows = chunk.rows(layout.body, layout.start)
        timed = [k for k, row in enumerate(rows) if any(re.match(_DATA, cell.strip()) for cell in row)]
        if timed:
            layout.start = layout.body + timed[0]
            layout.top -= set(map(tuple, rows[timed[0] :]))
            layout.labels &= {row[0] for row in layout.top}
            self.head = Rows(chunk, np.arange(layout.start, len(chunk)))

    def leave_out(self, reason: str, lines: Whole) -> None:
        if len(lines):
            entry = self.left_out.setdefault(reason, LeftOut())
            entry.count += len(lines)
            entry.lines = sorted(entry.lines + lines[:5].tolist())[:5]

    def rows(self) -> Iterator[Rows]:
        """The rows that hold data, from the start of the file."""
        chunks = self._source.chunks() if self._chunks is None else chain([self.head.chunk], self._chunks)
        self._chunks = None
        self.left_out.clear()
        for number, chunk in enumerate(chunks):
            yield self._data(chunk, np.ones(len(chunk), bool) if number else self._below_header(chunk))

    def more(self) -> Iterator[Rows]:
        return (self._data(chunk, np.ones(len(chunk), bool)) for chunk in self._source.more())

    def _below_header(self, chunk: Chunk) -> Mask:
        layout = self.layout
        keep = np.arange(len(chunk)) >= layout.body
        for k, row in enumerate(chunk.rows(0, layout.start)):
            values = [row[i] for i in self._values if i < len(row)]
            if is_blank(row) or (layout.has_header and k == layout.body - 1):
                keep[k] = False
            elif k < layout.body:
                self.leave_out("above the table", chunk.lines[k : k + 1])
            elif not any(map(is_number, values)) or (is_word(row[0]) and not layout.labelled and 0 not in self._values):
                self.leave_out(
                    ALL_EMPTY if is_blank(values) else "units or notes under the header", chunk.lines[k : k + 1]
                )
                keep[k] = False
        return keep

    def _data(self, chunk: Chunk, keep: Mask) -> Rows:
        if self._source.names:
            return Rows(chunk, np.flatnonzero(keep))
        labels = chunk.column(0)
        for index in (1, 2):
            if (labels == "").any():
                labels = labels.zip_with(labels != "", chunk.column(index))
        empty = keep & (chunk.widths <= 3) & (labels == "").to_numpy()
        self.leave_out("empty", chunk.lines[empty])
        keep &= ~empty
        for k in np.flatnonzero(keep & self._odd(chunk, labels)).tolist():
            is_last = chunk.progress == 1 and k == len(chunk) - 1
            if reason := self._why_no_data(chunk.rows(k, k + 1)[0], chunk.lines[k], is_last=is_last):
                self.leave_out(reason, chunk.lines[k : k + 1])
                keep[k] = False
        if chunk.unended and keep[-1] and self._ends_short(Rows(chunk, np.flatnonzero(keep)[-101:])):
            self.leave_out("has no line end, and seems half written", chunk.lines[-1:])
            keep[-1] = False
        return Rows(chunk, np.flatnonzero(keep))

    def _odd(self, chunk: Chunk, labels: pl.Series) -> Mask:
        """The few rows that need a closer look, by their width or their first cell."""
        width = len(self.layout.names)
        odd: Mask = (chunk.widths < self.layout.least) | (chunk.widths > width + 1)
        if (chunk.widths > width).any():
            odd |= (chunk.column(width) != "").to_numpy()
        worded = ~labels.str.contains(_DATA)
        if worded.any():
            above = {cell.strip() for row in self.layout.top for cell in row[:3]}
            counts = labels.filter(worded).alias("label").value_counts().filter(pl.col("count") > 20)
            usual = [x for x in counts["label"] if x and x not in above and x[0] not in "#%/" and not is_summary([x])]
            odd |= (worded & ~labels.is_in(usual if self.layout.labelled else [])).to_numpy()
        return odd

    def _ends_short(self, rows: Rows) -> bool:
        """Whether the last cell is read, and has fewer digits than any above it."""
        last = int(rows.chunk.widths[-1]) - 1
        if last > max(self._chosen) or len(rows) < 10:
            return False
        cells = rows.column(last)
        above, own = cells[:-1].filter(cells[:-1] != ""), cells[-1:]
        if len(above) < len(cells) / 2 or plain(own[0]).isalpha():
            return False
        # Where there are decimals, only they count, since the whole part grows and shrinks.
        tail = r"[.,].*" if above.str.contains("[.,]").any() else r"\d.*"
        lengths = pl.concat([above, own]).str.extract(tail, 0).str.len_chars().fill_null(0).to_numpy()
        return bool(lengths[-1] < lengths[:-1].min())

    def _why_no_data(self, row: Row, line: int, *, is_last: bool) -> str | None:
        layout, width, separator = self.layout, len(self.layout.names), self._source.separator
        if is_blank(row):
            return "empty"
        if tuple(row) in layout.top:
            return "repeats the header"
        cells, names = list(map(plain, row)), list(map(plain, layout.names))
        is_header = all(names[i] and names[i] in cells for i in self._chosen)
        if is_header or row[0] in layout.labels:
            if (is_header or cells[0] == names[0]) and any(cells[i : i + 1] != [names[i]] for i in self._chosen):
                raise FileError(f"line {line} starts a table with other columns; move it to a file of its own")
            return "repeats the header"
        label = row[0].strip() or row[len(row) > 1].strip()
        if not label.lstrip("-")[:1].isdigit():
            if re.match(r"(#|%|//)(\s|$)", label) and (len(row) != width or separator == " "):
                return "a comment"
            if is_summary(row) and not (layout.labelled and is_summary([self.head.column(0)[0]])):
                return "a total or other summary"
            filled = [cell for cell in row if cell.strip()]
            if len(filled) != width and is_word(label) and not any(re.match(_DATA, c) or is_number(c) for c in filled):
                return "only text"
        if not is_blank(row[width:]):
            cure = "pass --row-names if the first column has no name, " if layout.has_header else ""
            raise FileError(
                f"line {line} has {len(row)} fields, up to {row[-1].strip()[:60]!r}, and the table has {width} "
                f"columns; {cure}pass --separator if it is not {separator!r}, or correct the line"
            )
        if len(row) < layout.least:
            if separator == " " and not is_last and not is_word(row[0]):
                raise FileError(
                    f"line {line} has {len(row)} of {width} fields, and spaces do not show which are missing; "
                    "write NaN for those, or pass --separator"
                )
            return "has fewer fields than the other rows"
        return None
