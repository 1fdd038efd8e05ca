"""`livesysid push`: a file into a session, exactly once."""

import gc
import json
import sys
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click
import numpy as np

from livesysid.cli.fit import print_fit
from livesysid.cli.terminal import assignment, counted, fail
from livesysid.client import Client, ConflictError, NotFoundError, ServiceError, Session
from livesysid.client.files import Block, FileError, FileOptions, Reader, read_samples
from livesysid.client.files.numbers import plain
from livesysid.schema import limits

USUAL_MARKERS = (-99999, -9999.9, -9999, -999.99, -999.9, -999.25, -999, -200, -99.9, -99, -88.8, 888.8, 999.9, 9999)
"""What loggers write when a sensor fails."""


@dataclass(frozen=True)
class NewSession:
    """Options that apply if the session has to be created."""

    sample_time: float | None
    model: str | None
    lags: Sequence[str]


def push(
    client: Client,
    session_id: str,
    file: Path,
    inputs: Sequence[str],
    outputs: Sequence[str],
    options: FileOptions,
    new: NewSession,
    offset: int | None,
) -> None:
    # Rows are millions of small lists with no cycles, and looking for cycles among them takes a third of the time.
    gc.set_threshold(200_000)
    try:
        with read_samples(file, inputs, outputs, options) as reader, closing(_ahead(iter(reader))) as blocks:
            head = next(blocks)
            _check_values(reader, head)
            try:
                session = client.session(session_id)
                if new.model or new.lags or new.sample_time not in (None, session.info.sample_time):
                    click.echo(f"Note: {session.id} exists, and keeps its model, lags and sample time.", err=True)
            except NotFoundError:
                session = _create(client, session_id, reader, head, new, offset)
            sender = Sender(session, reader, inputs, outputs, offset)
            try:
                sender.send(chain([head], blocks), file)
            finally:
                blocks.close()
                sender.report()
    except FileError as error:
        raise fail(f"{file.name}: {error}") from error
    print_fit(session)


def _ahead(blocks: Iterator[Block]) -> Generator[Block, None, None]:
    """Reads each block while the service works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _check_values(reader: Reader, head: Block) -> None:
    """Stops at what is probably a slip, while nothing is stored yet."""
    for name, column in zip(reader.inputs + reader.outputs, chain(head.u.T, head.y.T), strict=True):
        if head.progress == 1 and np.isnan(column).all():
            raise FileError(f"column {name!r} has no values")


def _create(
    client: Client, session_id: str, reader: Reader, head: Block, new: NewSession, offset: int | None
) -> Session:
    if offset:
        raise fail(f"there is no session {session_id!r}, and a new one starts at offset 0; leave out --offset")
    sample_time = new.sample_time
    if sample_time is None and head.t is not None:
        steps = np.diff(head.t)
        if len(steps) == 0:
            raise fail("one sample does not show the sample time; pass --sample-time")
        seconds = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
        sample_time = float(f"{np.quantile(seconds, 0.5, method='lower'):.6g}")
    try:
        model = json.loads(new.model) if new.model and new.model.lstrip().startswith("{") else new.model
    except json.JSONDecodeError as error:
        raise fail(f"--model is not JSON: {error}") from None
    lags = {}
    for text in new.lags:
        name, values = assignment(text, "--lags")
        if not all(value.is_integer() for value in values):
            raise fail(f"--lags {text}: lags are whole numbers of samples")
        lags[name] = [int(value) for value in values]
    session = client.create(
        session_id,
        inputs=reader.inputs,
        outputs=reader.outputs,
        sample_time=sample_time,
        model=model,
        lags=lags,
        exist_ok=True,
    )
    period = f", every {sample_time:g} s" if sample_time else ""
    click.echo(
        f"Created {session.id}: {', '.join(session.inputs) or 'no inputs'} -> {', '.join(session.outputs)}{period}"
    )
    return session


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
        self, session: Session, reader: Reader, inputs: Sequence[str], outputs: Sequence[str], offset: int | None
    ) -> None:
        self._session, self._reader = session, reader
        self._u = _order("inputs", session.inputs, reader.inputs, inputs, session)
        self._y = _order("outputs", session.outputs, reader.outputs, outputs, session)
        self._offset_given = offset is not None
        self._start = self._position = offset or 0
        self._stored = session.next_offset
        self._suspects: dict[tuple[str, float], int] = {}
        self._began = False
        if self._start > self._stored:
            raise fail(
                f"--offset {offset} leaves a gap; to add the file after the last sample, pass --offset {self._stored}"
            )

    def send(self, blocks: Iterator[Block], file: Path) -> None:
        terminal = sys.stderr.isatty()
        with click.progressbar(length=1000, label="Pushing", file=sys.stderr, hidden=not terminal) as bar:
            for block in blocks:
                self._send(block, file)
                bar.update(int(1000 * block.progress) - bar.pos)
        if not self._began:
            raise self._does_not_follow("the session no longer keeps the samples to compare it with", None, file)

    def _send(self, block: Block, file: Path) -> None:
        session, oldest = self._session, self._session.info.first_offset
        if block.t is not None and session.info.sample_time is None:
            raise fail(f"session {session.id!r} has no sample time, so it takes no --time")
        # Samples that the session no longer keeps cannot be compared, so the later ones have to vouch for the file.
        if self._start < oldest == self._stored and not self._offset_given:
            raise self._does_not_follow("the session keeps no samples to compare it with", None, file)
        rows = slice(max(0, oldest - self._position), None)
        if len(block.lines[rows]):
            first = self._position + rows.start
            try:
                session.learn(
                    block.u[rows, self._u],
                    block.y[rows, self._y],
                    t=None if block.t is None else block.t[rows],
                    restart=0 < self._start == first,
                    offset=first,
                )
            except ServiceError as error:
                line = None if error.row is None else block.lines[rows][error.row]
                if isinstance(error, ConflictError):
                    where = "it differs" if line is None else f"line {line} differs"
                    raise self._does_not_follow(f"{where} from what is stored", block, file) from error
                if line is not None and error.problem.errors:
                    raise FileError(f"line {line}: {error.field}: {error.problem.errors[0].message}") from error
                raise
            self._began = True
        self._position += len(block.lines)
        self._note_suspects(block)

    def _does_not_follow(self, why: str, block: Block | None, file: Path) -> click.ClickException:
        session = self._session
        end = session.refresh().next_offset
        problem = (
            f"{file.name} does not {'carry on from' if self._start else 'begin with'} the samples of {session.id!r}"
        )
        if block is not None and not self._began and (earlier := self._pushed_at(block, file)) is not None:
            return fail(f"{problem}, but it matches those from {earlier} on; to carry on, pass --offset {earlier}")
        return fail(
            f"{problem}: {why}. To add all of it after them, with a break, pass --offset {end}; "
            "or else use another --session"
        )

    def _pushed_at(self, head: Block, file: Path) -> int | None:
        """The break at which this file was pushed before. Advice to add it at the end would then double it."""
        session = self._session
        # No file has more samples than bytes.
        floor = max(session.info.first_offset, session.next_offset - file.stat().st_size)
        wanted = np.hstack([head.u[:, self._u], head.y[:, self._y]])
        for end in range(session.next_offset, floor, -limits.BATCH):
            start = max(floor, end - limits.BATCH)
            for offset in reversed(session.samples(start, end - start).restarts):
                stored = session.samples(offset, min(len(wanted), 1000))
                values = np.column_stack(
                    [*(stored.u[n] for n in session.inputs), *(stored.y[n] for n in session.outputs)]
                )
                if offset != self._start and np.array_equal(values, wanted[: len(values)], equal_nan=True):
                    return offset
        return None

    def _note_suspects(self, block: Block) -> None:
        """Counts values that loggers use as markers, where they stand far from all the others."""
        for name, column in zip(self._reader.inputs + self._reader.outputs, chain(block.u.T, block.y.T), strict=True):
            marked = np.isin(column, USUAL_MARKERS)
            if not marked.any():
                continue
            others = column[~marked & ~np.isnan(column)]
            for value, times in zip(*np.unique(column[marked], return_counts=True), strict=True):
                if len(others) == 0 or np.abs(others - value).min() > np.ptp(others) / 2:
                    self._suspects[name, value] = self._suspects.get((name, value), 0) + int(times)

    def report(self) -> None:
        if not self._began:
            return
        total = self._position - self._start
        old = min(total, self._stored - self._start)
        before = f"; {old:,} were stored already" if old else ""
        click.echo(f"Pushed {counted(total - old, 'sample')} to {self._session.id}{before}.")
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
