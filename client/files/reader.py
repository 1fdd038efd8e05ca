"""A file's chosen signals, as blocks of samples."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from livesysid.client.files.formats import open_source
from livesysid.client.files.options import FileError, FileOptions, NoDataError
from livesysid.client.files.pace import RowPace, SignalPace
from livesysid.client.files.signals import Records, Signals
from livesysid.client.files.spool import Spool, in_order
from livesysid.client.files.table import Table
from livesysid.client.files.tagged import Tagged, find_tags
from livesysid.client.files.wide import Wide
from livesysid.readings import Grid, LabResults, ReadingError, Readings, Sampler, Spelling, microseconds, spelled
from livesysid.readings.series import SECOND, Floats, Whole, alike
from livesysid.schema.readings import LATENESS

IN_MEMORY = 2**24
"""Bytes of records, beyond which they go to a temporary file."""
READINGS = 40_000
"""In one call of the sampler, which bounds the block that it makes."""
REPLACED = "a later row has another value for its tag and time"


@dataclass
class Block:
    """Consecutive samples, with NaN for a value that was not measured."""

    u: Floats
    y: Floats
    seconds: Floats | None
    spelling: Spelling
    lines: Whole | None
    """Each sample's line, unless it was made from several."""
    progress: float
    """The share of the samples that has been given out."""
    labs: LabResults | None = None
    """In a file that is followed, outputs that came after their samples."""

    @property
    def t(self) -> Floats | NDArray[np.datetime64] | None:
        """Seconds, or dates. NumPy's dates have no zone, so an instant is in UTC."""
        if self.seconds is None or self.spelling == Spelling.SECONDS:
            return self.seconds
        return np.rint(self.seconds * SECOND).astype("datetime64[us]")

    @property
    def stamps(self) -> NDArray[Any] | None:
        """The times for `learn`, spelled so that they keep their meaning."""
        return None if self.seconds is None else spelled(self.seconds, self.spelling)


@contextmanager
def read_samples(
    path: str | PathLike[str],
    inputs: Sequence[str] | None,
    outputs: Sequence[str],
    options: FileOptions | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Iterator["Reader"]:
    """Reads and checks a whole file. Signals go by column name, by number from 1, or by tag.

    With None for `inputs`, they are all the other numeric columns or tags.
    """
    options = options or FileOptions()
    wanted = [*(inputs or ()), *outputs]
    with open_source(Path(path), options) as source, SpooledTemporaryFile(IN_MEMORY) as file:
        named = [options.tag_column, options.value_column]
        table = Table(source, [*wanted, *options.time, *filter(None, named)], options)
        if columns := find_tags(table, wanted, options):
            signals: Signals = Tagged(table, columns, inputs, outputs, options, on_progress)
        else:
            signals = Wide(table, inputs, outputs, options)
        done = 0.5 if columns and inputs is None else 0
        yield Reader(table, signals, Spool(file), options, lambda share: on_progress(done + (1 - done) * share))


class Reader:
    """Iterates once over the blocks, oldest first."""

    def __init__(
        self, table: Table, signals: Signals, spool: Spool, options: FileOptions, on_progress: Callable[[float], None]
    ) -> None:
        self._table, self._signals, self._spool, self._options = table, signals, spool, options
        self.inputs, self.outputs, self.passed_over = signals.inputs, signals.outputs, signals.passed_over
        self.left_out = table.left_out
        """Rows that are not samples, by reason."""
        self.unmeasured: Counter[str] = Counter()
        """Samples without a value, by signal, in the blocks so far."""
        self.late = 0
        """Readings that came after their sample was made."""
        self.timed = signals.time is not None
        self._pace = RowPace(options.sample_time)
        self._measured = np.zeros(len(self.inputs + self.outputs), bool)
        for rows in table.rows():
            spool.add(self._noted(signals.read(rows)))
            on_progress(rows.chunk.progress)
        signals.finish()
        if not spool.count:
            raise NoDataError("no row has a value in the chosen columns")
        self.empty = [name for name, seen in zip(self.inputs + self.outputs, self._measured, strict=True) if not seen]
        """The signals that have no value at all."""
        self.newest_first = not signals.tagged and signals.time is not None and signals.time.direction < 0
        if self.newest_first and options.follow:
            raise FileError("the newest row is first, so the file does not grow at its end; leave out --follow")
        self.usual_step, self.sample_time = self._pace.usual_step, self._pace.period
        """The sample time is the one that was asked for, or else the file's own. None if the file shows none."""
        if options.follow and self.timed and self.sample_time is None:
            raise NoDataError("one row does not show the sample time")
        self._sampler: Sampler | None = None
        self._given: tuple[float, float] | None = None
        if signals.tagged or not self._pace.even:
            own = self._survey()
            self.sample_time = options.sample_time or own
            self._sampler = self._new_sampler()

    @property
    def resampled(self) -> bool:
        """The samples are made from readings, and are not the file's rows."""
        return self._sampler is not None

    def _noted(self, records: Records) -> Records:
        measured = ~np.isnan(records["values"])
        if self._signals.tagged:
            self._measured[records["signal"][measured[:, 0]]] = True
        else:
            self._measured |= measured.any(axis=0)
            if self.timed:
                self._pace.note(records["t"])
        return records

    def _survey(self) -> float | None:
        """The period that suits the readings. It also finds tags that have two values at one time."""
        pace, names = SignalPace(len(self.inputs), len(self.outputs)), self.inputs + self.outputs
        counts, clashes = np.zeros((2, len(names)), int)
        for records in self._spool:
            pace.note(records)
            self._microseconds(records)
            if self._signals.tagged:
                records = records.take(np.argsort(records["signal"], kind="stable"))
                a, b = records[:-1], records[1:]
                clash = (a["signal"] == b["signal"]) & (a["t"] == b["t"]) & ~alike(a["values"], b["values"])[:, 0]
                self._table.leave_out(REPLACED, np.sort(a["line"][clash]))
                counts += np.bincount(records["signal"], minlength=len(names))
                clashes += np.bincount(a["signal"][clash], minlength=len(names))
        # A few are corrections. Many show two series under one name.
        if (mixed := clashes > np.maximum(10, counts / 10)).any():
            raise FileError(
                f"tag {names[mixed.argmax()]!r} often has several values at one time, as on line "
                f"{self.left_out[REPLACED].lines[0]}; export one series for each tag, with its full times, "
                "or pass --time-zone if the clocks changed"
            )
        return pace.period

    def _microseconds(self, records: Records) -> Whole:
        try:
            return microseconds(records["t"])
        except ReadingError as error:
            line = records["line"][error.row]
            raise FileError(f"line {line}: the time lies more than 285 years out; check --time-unit") from None

    def _new_sampler(self) -> Sampler:
        if self.sample_time is None:
            raise NoDataError("no signal has two readings to show the sample time; pass --sample-time")
        # Only the tags of a growing file can come out of order.
        lateness = LATENESS if self._options.follow and self._signals.tagged else 0
        try:
            return Sampler(Grid(len(self.inputs), len(self.outputs), self.sample_time, lateness))
        except ReadingError as error:
            raise FileError(f"the rows are uneven, and the sample time {error.message}") from None

    def __iter__(self) -> Iterator[Block]:
        done = 0
        for records in self._spool:
            done += len(records)
            last = done == self._spool.count and not self._options.follow
            yield from self._blocks(records, done / self._spool.count, trusted=True, flush=last)

    def more(self) -> Iterator[Block]:
        """With `follow`, and after the first blocks: those of the whole lines that were written since."""
        for rows in self._table.more():
            if len(records := self._noted(self._signals.read(rows))):
                if self._sampler is None and self._pace.crowded and self._given:
                    self.sample_time = self._pace.period
                    self._sampler = self._new_sampler().after(*self._given)
                yield from self._blocks(in_order(records), 1, trusted=not self._signals.tagged, flush=False)

    def _blocks(self, records: Records, progress: float, *, trusted: bool, flush: bool) -> Iterator[Block]:
        spelling = self._signals.time.spelling if self._signals.time else Spelling.SECONDS
        if self._sampler is None:
            u, y = np.hsplit(records["values"], [len(self.inputs)])
            self._given = (self._given[0] if self._given else records["t"][0]), records["t"][-1]
            yield self._counted(Block(u, y, records["t"] if self.timed else None, spelling, records["line"], progress))
            return
        step = max(1, READINGS // records["values"].shape[1])
        for start in range(0, len(records), step):
            readings, last = self._readings(records[start : start + step]), start + step >= len(records)
            outcome = self._sampler.add(readings, trusted=trusted, flush=flush and last)
            self._sampler, samples, labs = outcome.sampler, outcome.samples, outcome.labs
            self.late += outcome.late
            if len(samples.t) or len(labs.t):
                yield self._counted(Block(samples.u, samples.y, samples.t, spelling, None, progress, labs))

    def _readings(self, records: Records) -> Readings:
        values, t = records["values"].T, self._microseconds(records)
        if self._signals.tagged:
            return Readings.of(records["signal"], t, values[0])
        # Where rows are uneven, an empty cell is no reading: its signal was only not polled then.
        signals, rows = np.nonzero(~np.isnan(values))
        return Readings.of(signals, t[rows], values[signals, rows])

    def _counted(self, block: Block) -> Block:
        counts = [*np.isnan(block.u).sum(axis=0).tolist(), *np.isnan(block.y).sum(axis=0).tolist()]
        self.unmeasured += Counter(dict(zip(self.inputs + self.outputs, counts, strict=True)))
        return block
