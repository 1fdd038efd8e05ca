"""A table with a column for each signal."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from livesysid.client.files.numbers import plain, spelled_numbers
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.signals import (
    Records,
    Signals,
    check_count,
    is_named_time,
    kinds_of_cells,
    signal_name,
    time_columns,
)
from livesysid.client.files.table import ALL_EMPTY, Rows, Table
from livesysid.client.files.times import TimeColumn
from livesysid.readings.series import Mask, alike


class Wide(Signals):
    tagged = False

    def __init__(
        self, table: Table, inputs: Sequence[str] | None, outputs: Sequence[str], options: FileOptions
    ) -> None:
        layout = table.layout
        columns = [layout.find(wanted) for wanted in (*(inputs or ()), *outputs)]
        quality = None if options.quality_column in (None, "none") else layout.find(options.quality_column)
        super().__init__(table, [layout.find(wanted) for wanted in options.time], quality, options)
        if twice := [i for i, times in Counter(columns).items() if times > 1]:
            raise FileError(f"column {twice[0] + 1} is chosen twice")
        others = self._stamps + ([] if quality is None else [quality])
        table.choose(columns, others)
        if inputs is None:
            offered = self._offered(columns + others)
            inputs, columns = [str(i + 1) for i in offered], offered + columns
            table.choose(columns, others)
        given = zip((*inputs, *outputs), columns, strict=True)
        names = [signal_name(layout.title(i) if wanted.isdecimal() else wanted) for wanted, i in given]
        names = [f"{n} ({i + 1})" if names.count(n) > 1 else n for n, i in zip(names, columns, strict=True)]
        self.inputs, self.outputs = names[: len(inputs)], names[len(inputs) :]
        self._columns = {i: table.numbers(name, options.missing) for i, name in zip(columns, names, strict=True)}
        self._previous = self._records(table.head[:0], len(names))
        if not self._stamps:
            self._check_direction()

    def _offered(self, taken: list[int]) -> list[int]:
        """The other numeric columns, except those that only count rows or time."""
        offered = []
        for i, name in enumerate(self._table.layout.names):
            if i not in taken:
                cells = self._table.head.column(i)
                numeric, text = kinds_of_cells(cells, self._options)
                if numeric.sum() > text.sum() and not _counts(name, cells.filter(numeric).head(2_000)):
                    offered.append(i)
                elif name or numeric.any() or text.any():
                    self.passed_over.append(self._table.layout.title(i))
        check_count(offered, "columns")
        return offered

    def _check_direction(self) -> None:
        """Rows with the newest first would teach the plant backwards."""
        rows = self._table.head[:50]
        for i in [i for i in time_columns(self._table) if i not in self._columns][:2]:
            cells, name = rows.column(i), self._table.layout.title(i)
            stamps = cells.filter(cells.str.contains(r"\d"))
            for order in ("dmy", "mdy") if len(stamps) > 2 else ():
                guess = replace(self._options, date_order=order, time_unit="s", time_zone=None)
                steps = np.zeros(1)
                with suppress(FileError):
                    steps = np.diff(TimeColumn(self._table.numbers(name), guess).read(stamps, rows.lines))
                if (steps < 0).any() and not (steps > 0).any():
                    raise FileError(f"by column {name!r}, the newest row is first; pass it as --time")

    def read(self, rows: Rows) -> Records:
        columns = [rows.column(i) for i in self._columns]
        filled = np.logical_or.reduce([(cells != "").to_numpy() for cells in columns])
        if not filled.all():
            self._table.leave_out(ALL_EMPTY, rows.lines[~filled])
            rows, columns = rows[filled], [cells.filter(filled) for cells in columns]
        records = self._records(rows, len(columns))
        if not len(rows):
            return records
        for k, numbers in enumerate(self._columns.values()):
            records["values"][:, k] = numbers.read(self._good(columns[k], rows), rows.lines)
        if self.time is None:
            records["t"] = rows.lines
            return records
        stamps = rows.column(*self._stamps)
        records["t"] = self.time.read(stamps, rows.lines)
        new = self._check_order(self.time, records, stamps)
        return records if new.all() else records[new]

    def _check_order(self, time: TimeColumn, records: Records, stamps: pl.Series) -> Mask:
        """Which rows are new. Time must keep its direction, except in a row that the logger wrote twice."""
        before = self._previous["t"] if len(self._previous) else -np.inf * (time.direction or 1)
        new: Mask = np.diff(records["t"], prepend=before) * (time.direction or 1) > 0
        if not new.all():
            rows, table = np.flatnonzero(~new), np.concatenate([self._previous, records])
            above = table[rows + len(self._previous) - 1]
            repeats = (above["t"] == records["t"][rows]) & alike(above["values"], records["values"][rows]).all(axis=1)
            if not repeats.all():
                row = int(rows[repeats.argmin()])
                cure = "pass --time-zone if the clocks changed, " if time.spelling else ""
                raise FileError(
                    f"line {records['line'][row]}, column {time.name!r}: {stamps[row]!r} is not "
                    f"{'earlier' if time.direction < 0 else 'later'} than the row before; {cure}sort the rows"
                    + ("" if time.direction < 0 else ", or leave out --time to take them as evenly spaced")
                )
            self._table.leave_out("repeats the row before, time included", records["line"][rows])
        self._previous = records[-1:].copy()
        return new


def _counts(name: str, cells: pl.Series) -> bool:
    """Whether a numeric column is a row number or a clock."""
    values = spelled_numbers(cells, ".")[0].fill_null(spelled_numbers(cells, ",")[0]).drop_nulls().to_numpy()
    steps = np.diff(values)
    if len(steps) < 2:
        return is_named_time(name) or plain(name) in ("", "#")
    if is_named_time(name):
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(steps[0] and np.allclose(steps, steps[0], rtol=1e-3, atol=0))
