"""Sending a file's samples exactly once, and saying what became of its rows."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray

from livesysid.cli.terminal import counted, fail
from livesysid.client import ConflictError, ServiceError, Session
from livesysid.client.files import Block, FileError, Reader
from livesysid.client.files.numbers import plain
from livesysid.schema import limits

USUAL_MARKERS = (-99999, -9999.9, -9999, -999.99, -999.9, -999.25, -999, -200, -99.9, -99, -88.8, 888.8, 999.9, 9999)
"""What loggers write when a sensor fails."""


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
        if self._start < self._oldest == self._stored:
            raise self._does_not_follow("the session keeps no samples to compare it with")

    def send(self, blocks: Iterator[Block]) -> None:
        with click.progressbar(length=1000, label="Pushing", file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
            for block in blocks:
                self._send(block)
                self._position += len(block.lines)
                self._note_suspects(block)
                bar.update(int(1000 * block.progress) - bar.pos)
        if self._position <= self._oldest:
            raise self._does_not_follow("the session no longer keeps the samples to compare it with")

    def _send(self, block: Block) -> None:
        session = self._session
        if block.t is not None and session.info.sample_time is None:
            raise fail(f"session {session.id!r} has no sample time, so it takes no --time")
        # Samples that the session no longer keeps cannot be compared, so the later ones vouch for the file.
        rows = slice(max(0, self._oldest - self._position), None)
        first, lines = self._position + rows.start, block.lines[rows]
        u, y, t = block.u[rows, self._u], block.y[rows, self._y], None if block.t is None else block.t[rows]
        try:
            session.learn(u, y, t=t, restart=0 < self._start == first, offset=first)
        except ConflictError as error:
            raise self._explain_conflict(first, np.hstack([u, y]), lines) from error
        except ServiceError as error:
            if error.row is None or not error.problem.errors:
                raise
            raise FileError(f"line {lines[error.row]}: {error.field}: {error.problem.errors[0].message}") from error

    def _differing_rows(self, offset: int, values: NDArray[np.float64]) -> NDArray[np.intp]:
        samples = self._session.samples(offset, len(values))
        stored = np.column_stack([(samples.u | samples.y)[n] for n in self._session.inputs + self._session.outputs])
        ours = values[: len(stored)]
        return np.flatnonzero(((stored != ours) & ~(np.isnan(stored) & np.isnan(ours))).any(axis=1))

    def _explain_conflict(
        self, offset: int, values: NDArray[np.float64], lines: NDArray[np.int64]
    ) -> click.ClickException:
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

    def _pushed_at(self, values: NDArray[np.float64]) -> int | None:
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
        old = min(self._position, self._stored) - self._start
        new = self._position - self._start - old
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
        for name, count in self._reader.unmeasured.items():
            click.echo(f"Not measured: {name} in {counted(count, 'sample')}")
        for (name, value), count in self._suspects.items():
            click.echo(
                f"Warning: {name} is {value:g} in {counted(count, 'sample')}, far from its other values. If that "
                f"means not measured, push to a new session with --missing={value:g}",
                err=True,
            )
