"""Sending a file's samples exactly once, and saying what became of its rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np
from numpy.typing import NDArray

from livesysid.cli.overlap import Lab, Overlap, send_labs
from livesysid.cli.terminal import counted, fail
from livesysid.client import ConflictError, ServiceError, Session
from livesysid.client.files import Block, FileError, Reader
from livesysid.client.files.numbers import plain
from livesysid.readings.series import Floats, Whole
from livesysid.schema import limits

USUAL_MARKERS = (-99999, -9999.9, -9999, -999.99, -999.9, -999.25, -999, -200, -99.9, -99, -88.8, 888.8, 999.9, 9999)
"""What loggers write when a sensor fails."""
PIECE = 20_000
"""Samples between two steps of the progress bar."""

Item = TypeVar("Item")


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Makes each item while the service works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _order(kind: str, theirs: list[str], ours: list[str], chosen: Sequence[str], session: Session) -> list[int]:
    """For each of the session's signals, the chosen column that feeds it."""
    for key in (str, plain):
        keys = list(map(key, ours))
        if sorted(keys) == sorted(map(key, theirs)) and len(set(keys)) == len(keys):
            return [keys.index(key(name)) for name in theirs]
    # A name that the session has in another place shows that the order is a slip.
    moved = any(a != b and a in session.inputs + session.outputs for a, b in zip(ours, theirs, strict=False))
    if len(ours) == len(theirs) and all(map(str.isdecimal, chosen)) and not moved:
        click.echo(f"Taking {ours} as the session's {kind} {theirs}")
        return list(range(len(ours)))
    raise fail(
        f"session {session.id!r} has the {kind} {theirs}, not {ours}; choose the same ones, give the columns by "
        "number in the session's order, or use another --session"
    )


class Sender:
    """Sends the whole file, numbered from its first sample. The service checks and skips those that it has."""

    def __init__(
        self,
        session: Session,
        file: Path,
        reader: Reader,
        chosen: tuple[Sequence[str], Sequence[str]],
        offset: int | None,
    ) -> None:
        self._session, self._file, self._reader = session, file, reader
        self._u = _order("inputs", session.inputs, reader.inputs, chosen[0], session)
        self._y = _order("outputs", session.outputs, reader.outputs, chosen[1], session)
        self._start = self._position = offset or 0
        self._oldest, self._stored = session.info.first_offset, session.next_offset
        self._suspects: Counter[tuple[str, float]] = Counter()
        if self._start > self._stored:
            raise fail(f"--offset {offset} leaves a gap; to add the file at the end, pass --offset {self._stored}")
        if reader.timed and session.info.sample_time is None:
            raise fail(f"session {session.id!r} has no sample time, so it takes no --time")
        if self._start < self._oldest == self._stored:
            raise self._does_not_follow("the session keeps no samples to compare it with")
        self._old = self._labs = self._late = 0
        self._progress, self._newest = 0.0, -np.inf
        self._waiting: list[Lab] = []
        """Lab results of a file that is followed, for times that no sample has passed yet."""
        self._overlap, self._by_time = None, reader.resampled
        if self._by_time and self._start < self._stored:
            self._overlap, self._position = Overlap(session, self._start), self._stored
            if not self._overlap.timed:
                raise self._does_not_follow("those have no times to place its readings by")

    def send(self, blocks: Iterator[Block], advance: Callable[[float], None] = lambda share: None) -> None:
        for block, stamps in _ahead((block, block.stamps) for block in blocks):
            u, y = block.u[:, self._u], block.y[:, self._y]
            # Samples that the session no longer keeps cannot be compared, so the later ones vouch for the file.
            skipped = min(len(y), max(0, self._oldest - self._position))
            self._position += skipped
            if self._overlap and block.seconds is not None:
                skipped = self._overlap.compare(block.seconds, u, y, block.progress == 1)
                if skipped < len(y):
                    self.check_match()
                    self._overlap = None
            for start in range(skipped, len(y), PIECE):
                rows = slice(start, start + PIECE)
                lines = None if block.lines is None else block.lines[rows]
                self._send(u[rows], y[rows], None if stamps is None else stamps[rows], lines)
                advance(self._progress + (block.progress - self._progress) * min(1, rows.stop / len(y)))
            self._progress = block.progress
            self._note_suspects(block)
            if block.labs is not None and block.seconds is not None:
                self._newest = block.seconds.max(initial=self._newest)
                self._waiting += map(Lab, block.labs.t, map(self._y.index, block.labs.output), block.labs.value)
                self._send_labs([lab for lab in self._waiting if lab.t <= self._newest])
                self._waiting = [lab for lab in self._waiting if lab.t > self._newest]

    def check_match(self) -> None:
        """Once the file has passed the stored samples, or has ended for now."""
        if overlap := self._overlap:
            if not overlap.agrees:
                raise self._does_not_follow("its times are not later, and it does not match the newest of them")
            self._old = overlap.old
            self._send_labs(overlap.labs)
            overlap.labs.clear()
        elif self._position <= self._oldest > self._start:
            raise self._does_not_follow("the session no longer keeps the samples to compare it with")

    def _send_labs(self, labs: list[Lab]) -> None:
        taken, late = send_labs(self._session, labs)
        self._labs, self._late = self._labs + taken, self._late + late

    def _send(self, u: Floats, y: Floats, t: NDArray[Any] | None, lines: Whole | None) -> None:
        first = self._position
        try:
            self._session.learn(u, y, t=t, restart=0 < self._start == first, offset=first)
        except ConflictError as error:
            if lines is None:
                raise
            raise self._explain_conflict(first, np.hstack([u, y]), lines) from error
        except ServiceError as error:
            if error.row is None or not error.problem.errors or lines is None:
                raise
            raise FileError(f"line {lines[error.row]}: {error.field}: {error.problem.errors[0].message}") from error
        self._position += len(y)

    def _differing_rows(self, offset: int, values: Floats) -> NDArray[np.intp]:
        samples = self._session.samples(offset, len(values))
        stored = np.column_stack([(samples.u | samples.y)[n] for n in self._session.inputs + self._session.outputs])
        ours = values[: len(stored)]
        return np.flatnonzero(((stored != ours) & ~(np.isnan(stored) & np.isnan(ours))).any(axis=1))

    def _explain_conflict(self, offset: int, values: Floats, lines: Whole) -> click.ClickException:
        """Advice to add the file at the end would double a file that is there already, so that is ruled out first."""
        name, session = self._file.name, self._session
        self._stored = session.refresh().next_offset
        differing = self._differing_rows(offset, values)
        if len(differing) == 0:
            return fail(
                f"{name} has the values that {session.id!r} holds from sample {offset} on, but other times or breaks; "
                "give --time and --offset as they were first given, or use another --session"
            )
        if offset == self._start and (earlier := self._pushed_at(values[:1000])) is not None:
            return fail(f"{name} matches the samples of {session.id!r} from {earlier} on; pass --offset {earlier}")
        row = differing[0]
        if same := offset + row - self._start:
            return self._does_not_follow(f"{counted(same, 'sample')} match, and then line {lines[row]} differs", same)
        return self._does_not_follow(f"line {lines[row]} differs")

    def _does_not_follow(self, why: str, doubled: int = 0) -> click.ClickException:
        again = " and with the matching samples learned twice" if doubled else ""
        return fail(
            f"{self._file.name} does not begin with the stored samples of {self._session.id!r}: {why}. To add all of "
            f"it after them, with a break{again}, pass --offset {self._stored}; or else use another --session"
        )

    def _pushed_at(self, values: Floats) -> int | None:
        """The break, or the beginning, that these values follow in the session."""
        # An unfinished push is no further back than the file is long, and a file has more bytes than samples.
        floor = max(self._oldest, self._stored - self._file.stat().st_size)
        for end in range(self._stored, floor, -limits.BATCH):
            start = max(floor, end - limits.BATCH)
            for offset in reversed([0] * (start == 0) + self._session.samples(start, end - start).restarts):
                if len(self._differing_rows(offset, values)) == 0:
                    return offset
        return None

    def _note_suspects(self, block: Block) -> None:
        """Counts values that loggers use as markers, where they stand far from all the others."""
        for name, column in zip(self._reader.inputs + self._reader.outputs, [*block.u.T, *block.y.T], strict=True):
            marked = np.isin(column, USUAL_MARKERS)
            others = column[~marked & ~np.isnan(column)]
            for value, times in zip(*np.unique(column[marked], return_counts=True), strict=True):
                if len(others) == 0 or max(others.min() - value, value - others.max()) > np.ptp(others) / 4:
                    self._suspects[name, value] += int(times)

    def report_progress(self) -> None:
        new = max(0, self._position - self._stored)
        old = self._old if self._by_time else self._position - self._start - new
        before = f"; {old:,} were stored already" if old else ""
        click.echo(f"Pushed {counted(new, 'sample')} to {self._session.id}{before}.")

    def report_interruption(self) -> None:
        if self._position > self._stored:
            self.report_progress()
            click.echo("Running the command again carries on from there.")

    def report_rows(self) -> None:
        for reason, rows in self._reader.left_out.items():
            lines = ", ".join(map(str, rows.lines)) + (" and more" if rows.count > len(rows.lines) else "")
            click.echo(f"Left out {counted(rows.count, 'row')} ({reason}): line{'s' * (rows.count > 1)} {lines}")
        if self._labs:
            click.echo(
                f"Added {counted(self._labs, 'late result')} to stored samples, which lacked them or had other values."
            )
        if late := self._late + self._reader.late:
            click.echo(f"Left out {counted(late, 'reading')} that came too late for their samples.")
        for name, count in self._reader.unmeasured.items():
            click.echo(f"Not measured: {name} in {counted(count, 'sample')}")
        for (name, value), count in self._suspects.items():
            click.echo(
                f"Warning: {name} is {value:g} in {counted(count, 'sample')}, far from its other values. If that "
                f"means not measured, push to a new session with --missing={value:g}",
                err=True,
            )
