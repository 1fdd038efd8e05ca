"""A table with a row for each tag and time, as historians export it."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from livesysid.client.files.layout import name_key
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.signals import Records, Signals, check_count, kinds_of_cells, signal_name, time_columns
from livesysid.client.files.table import Rows, Table

# Names by `name_key`, with the surest first.
_TAG_NAMES = (
    *("tag", "tagname", "tagpath", "tagid", "field", "entityid", "varname", "variable", "signal", "point", "pointname"),
    *("itemid", "item", "nodeid", "topic", "metric", "attribute", "parameter", "channel", "sensor", "sensorid", "name"),
)
_VALUE_NAMES = ("value", "varvalue", "floatvalue", "numericvalue", "val", "reading", "wert", "state")
_QUALITY_NAMES = (
    *("opcquality", "quality", "qualitycode", "dataquality", "dataintegrity", "qualität", "validity", "isgood", "good"),
    *("statuscode", "status"),
)
TAGS = 100_000
"""Different tags in one file."""


def _column(table: Table, given: str | None, names: Sequence[str]) -> int | None:
    if given is not None:
        return table.layout.find(given)
    keys = list(map(name_key, table.layout.names))
    return next((keys.index(name) for name in names if name in keys), None)


def find_tags(table: Table, wanted: Sequence[str], options: FileOptions) -> tuple[int, int] | None:
    """The columns of the tags and of their values, if the wanted signals are tags."""
    layout, asked = table.layout, bool(options.tag_column or options.value_column)
    if not asked and any(name.isdecimal() or layout.named(name) for name in wanted):
        return None
    keys = set(map(name_key, wanted))
    rows = table.head.chunk.rows(layout.start, layout.start + 100)
    holding = [i for row in rows for i, cell in enumerate(row[: len(layout.names)]) if name_key(cell) in keys]
    tag = holding[0] if holding and not options.tag_column else _column(table, options.tag_column, _TAG_NAMES)
    value = _column(table, options.value_column, _VALUE_NAMES)
    if tag is not None and value is not None:
        return tag, value
    if asked or holding:
        raise FileError("each row seems to be one tag's reading; pass --tag-column and --value-column")
    return None


class Tagged(Signals):
    tagged = True

    def __init__(
        self,
        table: Table,
        columns: tuple[int, int],
        inputs: Sequence[str] | None,
        outputs: Sequence[str],
        options: FileOptions,
        on_progress: Callable[[float], None],
    ) -> None:
        self._tag, self._value = columns
        table.allow_text()
        stamps = [table.layout.find(wanted) for wanted in options.time] or time_columns(table)
        if not options.time and len(stamps) != 1:
            raise FileError("each row is one tag's reading, so it needs its time; pass --time")
        quality = None if options.quality_column == "none" else _column(table, options.quality_column, _QUALITY_NAMES)
        super().__init__(table, stamps, quality, options)
        # InfluxDB names a series by its measurement too.
        self._group = [i for i, name in enumerate(table.layout.names) if name == "_measurement" and i != self._tag]
        table.choose([self._value], [self._tag, *stamps, *self._group, *([] if quality is None else [quality])])
        self._seen: dict[str, None] = {}
        self._wanted = list(outputs)
        if inputs is None:
            check_count(inputs := self.offered(on_progress), "tags")
        self._wanted[:0] = inputs
        if len(set(map(name_key, self._wanted))) < len(self._wanted):
            raise FileError("a tag is chosen twice")
        names = list(map(signal_name, self._wanted))
        self.inputs, self.outputs = names[: -len(outputs)], names[-len(outputs) :]
        self._numbers = [table.numbers(name, options.missing) for name in names]
        self._found: dict[int, str] = {}

    def _tags(self, rows: Rows) -> pl.Series:
        tags = rows.column(self._tag)
        tags = rows.column(*self._group) + "\n" + tags if self._group else tags
        self._seen |= dict.fromkeys(tags.unique(maintain_order=True))
        if len(self._seen) > TAGS:
            raise FileError(f"column {self._tag + 1} holds more than {TAGS:,} tags; pass the right --tag-column")
        return tags

    def _signal(self, tag: str) -> int:
        """The signal that the tag is for, or -1."""
        spellings = {name_key(tag.rpartition("\n")[2]), name_key(tag.replace("\n", "."))}
        return next((k for k, name in enumerate(self._wanted) if name_key(name) in spellings), -1)

    def _names(self) -> dict[str, str]:
        """What to call each tag that was seen."""
        fields = Counter(tag.rpartition("\n")[2] for tag in self._seen)
        return {t: t.replace("\n", ".") if fields[field := t.rpartition("\n")[2]] > 1 else field for t in self._seen}

    def offered(self, on_progress: Callable[[float], None]) -> list[str]:
        """Every other tag with numbers. Some may come only at the end of the file."""
        numeric: Counter[str] = Counter()
        for rows in self._table.rows():
            tags = self._tags(rows)
            is_number, is_text = kinds_of_cells(self._good(rows.column(self._value), rows), self._options)
            numeric.update(dict(tags.filter(is_number).value_counts().iter_rows()))
            numeric.subtract(dict(tags.filter(is_text).value_counts().iter_rows()))
            on_progress(rows.chunk.progress / 2)
        others = {tag: name for tag, name in self._names().items() if name and self._signal(tag) < 0}
        self.passed_over = [name for tag, name in others.items() if numeric[tag] <= 0]
        return list({name_key(name): name for tag, name in others.items() if numeric[tag] > 0}.values())

    def read(self, rows: Rows) -> Records:
        tags = self._tags(rows)
        chosen = {tag: signal for tag in tags.unique(maintain_order=True) if (signal := self._signal(tag)) >= 0}
        for tag, signal in chosen.items():
            if (first := self._found.setdefault(signal, tag)) != tag and name_key(first) != name_key(tag):
                both = [each.replace("\n", ".") for each in (first, tag)]
                raise FileError(f"{self._wanted[signal]!r} could be {both[0]!r} or {both[1]!r}; choose one of them")
        if not chosen:
            return self._records(rows[:0], 1)
        signals = tags.replace_strict(chosen, default=-1, return_dtype=pl.Int64).to_numpy()
        rows, signals = rows[signals >= 0], signals[signals >= 0]
        records, cells = self._records(rows, 1), self._good(rows.column(self._value), rows)
        records["signal"] = signals
        for signal in set(chosen.values()):
            own = np.flatnonzero(signals == signal)
            records["values"][own, 0] = self._numbers[signal].read(cells.gather(own), rows.lines[own])
        assert self.time is not None
        records["t"] = self.time.read(rows.column(*self._stamps), rows.lines, signals)
        return records

    def finish(self) -> None:
        if absent := [name for signal, name in enumerate(self._wanted) if signal not in self._found]:
            tags = ", ".join(map(repr, list(self._names().values())[:50])) + " and more" * (len(self._seen) > 50)
            column = self._table.layout.title(self._tag)
            raise FileError(f"there is no column or tag {absent[0]!r}; the tags in column {column!r} are {tags}")
