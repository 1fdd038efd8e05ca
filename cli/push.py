"""`livesysid push`: a file into a session, exactly once."""

import gc
import json
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click
import numpy as np

from livesysid.cli.fit import print_fit
from livesysid.cli.sender import Sender
from livesysid.cli.terminal import assignment, fail
from livesysid.client import Client, NotFoundError, Session
from livesysid.client.files import Block, FileError, FileOptions, Reader, read_samples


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
            _check_period(session, head)
            sender = Sender(session, file, reader, (inputs, outputs), offset)
            try:
                sender.send(chain([head], blocks))
            except BaseException:
                sender.report_interruption()
                raise
    except FileError as error:
        raise fail(f"{file.name}: {error}") from error
    sender.report_progress()
    sender.report_rows()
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


def _usual_step(head: Block) -> float | None:
    """The median time between rows, in seconds."""
    if head.t is None or len(steps := np.diff(head.t)) == 0:
        return None
    seconds = steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
    return float(f"{np.quantile(seconds, 0.5, method='lower'):.6g}")


def _check_period(session: Session, head: Block) -> None:
    """The service takes any steps in time, and where every one is a break it learns nothing."""
    step, period = _usual_step(head), session.info.sample_time
    if step and period and round(step / period) != 1:
        effect = "count as gaps or breaks" if step > period else "each count as a whole period"
        click.echo(
            f"Warning: the rows are {step:g} s apart and the session's sample time is {period:g} s, so the steps "
            f"{effect}. If that is a slip, push to a new session with the right --sample-time or --time-unit.",
            err=True,
        )


def _create(
    client: Client, session_id: str, reader: Reader, head: Block, new: NewSession, offset: int | None
) -> Session:
    if offset:
        raise fail(f"there is no session {session_id!r}, and a new one starts at offset 0; leave out --offset")
    sample_time = _usual_step(head) if new.sample_time is None else new.sample_time
    if sample_time is None and head.t is not None:
        raise fail("one sample does not show the sample time; pass --sample-time")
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
