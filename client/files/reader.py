"""A file's chosen columns, as blocks of samples."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, compress
from operator import itemgetter
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from livesysid.client.files.layout import find_layout, is_blank, is_summary, is_word
from livesysid.client.files.numbers import NumberColumn, is_number, plain
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.rows import Chunk, Row, Source, open_rows
from livesysid.client.files.times import TimeColumn
from livesysid.schema import limits

_ALL_EMPTY = "every chosen column is empty"
_NOT_A_DIGIT = re.compile(r"\n(?!-?\d|\Z)")


@dataclass
class Block:
    """Consecutive samples, with NaN for a value that was not measured."""

    u: NDArray[np.float64]
    y: NDArray[np.float64]
    t: NDArray[np.float64] | NDArray[np.datetime64] | None
    lines: NDArray[np.int64]
    progress: float
    """The share of the file that has been read."""


@dataclass
class LeftOut:
    count: int = 0
    lines: list[int] = field(default_factory=list)
    """The first few."""


@contextmanager
def read_samples(
    path: str | PathLike[str], inputs: Sequence[str], outputs: Sequence[str], options: FileOptions | None = None
) -> Iterator["Reader"]:
    """Opens a text table or a workbook. Columns go by name, or by number from 1."""
    options = options or FileOptions()
    with open_rows(Path(path), options) as source:
        yield Reader(source, inputs, outputs, options)


class Reader:
    """Iterates once over the blocks. The counts are complete when it has finished."""

    def __init__(self, source: Source, inputs: Sequence[str], outputs: Sequence[str], options: FileOptions) -> None:
        head = next(source.chunks, None)
        if head is None:
            raise FileError("the file is empty")
        self._source, self._head = source, head
        self._layout = layout = find_layout(head, [*inputs, *outputs, *options.time], options, source.separator)
        self._signals = [layout.find(wanted) for wanted in (*inputs, *outputs)]
        self._stamps = [layout.find(wanted) for wanted in options.time]
        names = [self._name(wanted, i) for wanted, i in zip((*inputs, *outputs), self._signals, strict=True)]
        if twice := [i for i, times in Counter(self._signals).items() if times > 1]:
            raise FileError(f"column {twice[0] + 1} is chosen twice")
        names = [f"{n} ({i + 1})" if names.count(n) > 1 else n for n, i in zip(names, self._signals, strict=True)]

        def numbers(name: str, missing: Sequence[str]) -> NumberColumn:
            usual = source.separator in (",", " ", None)
            return NumberColumn(
                name, missing=missing, mark=options.decimal, file_mark=layout.mark, point_is_usual=usual
            )

        self._numbers = [numbers(name, options.missing) for name in names]
        time_name = " ".join(layout.names[i] or f"column{i + 1}" for i in self._stamps)
        self._time = TimeColumn(numbers(time_name, ()), options) if self._stamps else None
        self._previous = np.full((1, len(names) + 1), -np.inf)
        self.inputs, self.outputs = names[: len(inputs)], names[len(inputs) :]
        self.left_out: dict[str, LeftOut] = {}
        """Rows that are not samples, by reason."""
        self.unmeasured: Counter[str] = Counter()
        """Empty cells and missing-value markers, by signal."""

    def _name(self, wanted: str, column: int) -> str:
        if wanted.isdecimal():
            wanted = self._layout.names[column] or f"column{column + 1}"
        return "".join(filter(str.isprintable, wanted.strip()))[: limits.NAME_LENGTH - 10]

    def __iter__(self) -> Iterator[Block]:
        found = False
        for chunk in chain([self._below_header()], self._source.chunks):
            if block := self._read(chunk):
                found = True
                yield block
        if not found:
            raise FileError("no row has a value in the chosen columns")

    def _leave_out(self, line: int, reason: str) -> None:
        entry = self.left_out.setdefault(reason, LeftOut())
        entry.count += 1
        if len(entry.lines) < 5:
            entry.lines.append(line)

    def _below_header(self) -> Chunk:
        layout, (rows, lines, progress) = self._layout, self._head
        keep = [k >= layout.body for k in range(len(rows))]
        for k, row in enumerate(rows[: layout.start]):
            if is_blank(row) or (layout.has_header and k == layout.body - 1):
                keep[k] = False
            elif k < layout.body:
                self._leave_out(lines[k], "above the table")
            elif not any(is_number(row[i]) for i in self._signals if i < len(row)) or (
                is_word(row[0]) and not layout.labelled and 0 not in self._signals
            ):
                empty = is_blank([row[i] for i in self._signals if i < len(row)])
                self._leave_out(lines[k], _ALL_EMPTY if empty else "units or notes under the header")
                keep[k] = False
        return Chunk(list(compress(rows, keep)), list(compress(lines, keep)), progress)

    def _read(self, chunk: Chunk) -> Block | None:
        rows, lines = self._sample_rows(chunk)
        if not rows:
            return None
        columns = [list(map(itemgetter(i), rows)) for i in self._signals]
        values = np.column_stack([n.read(cells, lines) for n, cells in zip(self._numbers, columns, strict=True)])
        keep = np.ones(len(rows), bool)
        for k in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
            if not any(cells[k].strip() for cells in columns):
                self._leave_out(lines[k], _ALL_EMPTY)
                keep[k] = False
        if not keep.any():
            return None
        values, at = values[keep], np.array(lines)[keep]
        t = None
        if self._time is not None:
            kept = list(compress(rows, keep.tolist()))
            cells = list(map(itemgetter(*self._stamps), kept))
            if len(self._stamps) > 1:
                cells = list(map(" ".join, cells))
            seconds = self._time.read(cells, at.tolist())
            new = self._check_order(self._time, seconds, values, cells, at)
            values, at, seconds = values[new], at[new], seconds[new]
            t = np.round(seconds * 1e6).astype("datetime64[us]") if self._time.dated else seconds
        names = self.inputs + self.outputs
        self.unmeasured += Counter(dict(zip(names, np.isnan(values).sum(axis=0).tolist(), strict=True)))
        split = len(self.inputs)
        return Block(values[:, :split], values[:, split:], t, at, chunk.progress) if len(at) else None

    def _sample_rows(self, chunk: Chunk) -> tuple[list[Row], list[int]]:
        """The rows that are samples, each with a cell for every chosen column."""
        rows, lines, progress = chunk
        layout = self._layout
        needed = max(self._signals + self._stamps) + 1
        widths = np.fromiter(map(len, rows), int, len(rows))
        odd = (widths < max(needed, layout.least)) | (widths > len(layout.names))
        firsts = "\n".join(["", *[row[0] if row else "" for row in rows], ""])
        if _NOT_A_DIGIT.search(firsts):
            odd |= [not (row and row[0].lstrip("-")[:1].isdigit()) for row in rows]
        if not odd.any():
            return rows, lines
        keep = [True] * len(rows)
        for k in np.flatnonzero(odd).tolist():
            if reason := self._why_not_a_sample(rows[k], lines[k], is_last=progress == 1 and k == len(rows) - 1):
                self._leave_out(lines[k], reason)
                keep[k] = False
            else:
                rows[k] += [""] * (needed - len(rows[k]))
        return list(compress(rows, keep)), list(compress(lines, keep))

    def _why_not_a_sample(self, row: Row, line: int, *, is_last: bool) -> str | None:
        layout, width = self._layout, len(self._layout.names)
        if is_blank(row):
            return "empty"
        if tuple(row) in layout.top:
            return "repeats the header"
        if row[0] in layout.labels:
            names = {i: plain(row[i]) for i in self._signals if i < len(row)}
            if plain(row[0]) == plain(layout.names[0]) and any(plain(layout.names[i]) != n for i, n in names.items()):
                raise FileError(f"line {line} starts a table with other columns; move it to a file of its own")
            return "repeats the header"
        label = row[0].strip() or row[len(row) > 1].strip()
        if not label.lstrip("-")[:1].isdigit():
            if re.match(r"(#|%|//)(\s|$)", label) and (len(row) != width or self._source.separator == " "):
                return "a comment"
            if is_summary(row) and not (layout.labelled and is_summary(self._head.rows[layout.start])):
                return "a total or other summary"
            filled = [cell for cell in row if cell.strip()]
            if len(filled) != width and is_word(label) and not any(map(is_number, filled)):
                return "only text"
        if not is_blank(row[width:]):
            cure = "pass --row-names if the first column has no name, " if layout.has_header else ""
            raise FileError(
                f"line {line} has {len(row)} fields, up to {row[-1].strip()[:60]!r}, and the table has {width} "
                f"columns; {cure}pass --separator if it is not {self._source.separator!r}, or correct the line"
            )
        if len(row) < layout.least:
            if self._source.separator == " " and not is_last and not is_word(row[0]):
                raise FileError(
                    f"line {line} has {len(row)} of {width} fields, and spaces do not show which are missing; "
                    "write NaN for those, or pass --separator"
                )
            return "has fewer fields than the other rows"
        return None

    def _check_order(
        self,
        time: TimeColumn,
        seconds: NDArray[np.float64],
        values: NDArray[np.float64],
        cells: list[str],
        lines: NDArray[np.int64],
    ) -> NDArray[np.bool_]:
        """Which rows are new. Time must advance, except in a row that the logger wrote twice."""
        table = np.vstack([self._previous, np.column_stack([seconds, values])])
        self._previous = table[-1:]
        new = seconds > table[:-1, 0]
        for k in np.flatnonzero(~new).tolist():
            if not np.array_equal(table[k], table[k + 1], equal_nan=True):
                cure = "pass --time-zone if the clocks changed, " if time.dated else ""
                raise FileError(
                    f"line {lines[k]}, column {time.name!r}: {cells[k].strip()!r} is not later than the row before; "
                    f"{cure}sort the rows, or leave out --time to take them as evenly spaced"
                )
            self._leave_out(int(lines[k]), "repeats the row before, time included")
        return new
