"""`livesysid push`: a file into a session, exactly once."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from time import sleep

import click
import numpy as np

from livesysid.cli.fit import print_fit
from livesysid.cli.process import print_process
from livesysid.cli.sender import Sender
from livesysid.cli.terminal import assignment, fail, progress
from livesysid.client import Client, NotFoundError, Session
from livesysid.client.files import FileError, FileOptions, NoDataError, Reader, read_samples

POLL = 0.5
"""Seconds between looks at a file that is followed."""


@dataclass(frozen=True)
class NewSession:
    """Options that apply if the session has to be created."""

    model: str | None
    lags: Sequence[str]


def push(
    client: Client,
    session_id: str,
    file: Path,
    inputs: Sequence[str] | None,
    outputs: Sequence[str],
    options: FileOptions,
    new: NewSession,
    offset: int | None,
) -> None:
    """With None for `inputs`, they are the session's, or for a new one all that the file offers."""
    session = None
    with suppress(NotFoundError):
        session = client.session(session_id)
    if session is not None:
        if new.model or new.lags or options.sample_time not in (None, session.info.sample_time):
            click.echo(f"Note: {session.id} exists, and keeps its model, lags and sample time.", err=True)
        options = replace(options, sample_time=session.info.sample_time)
        inputs = session.inputs if inputs is None else inputs
    try:
        with ExitStack() as stack:
            reader = _read(stack, file, inputs, outputs, options)
            if reader.empty and not options.follow:
                raise FileError(f"column {reader.empty[0]!r} has no values")
            session = session or _create(client, session_id, reader, new, offset)
            _describe(reader)
            sender = Sender(session, file, reader, (inputs or (), outputs), offset)
            try:
                with progress("Pushing") as advance:
                    sender.send(iter(reader), advance)
                sender.check_match()
                if options.follow:
                    _follow(file, reader, sender)
            except BaseException:
                sender.report_interruption()
                raise
    except FileError as error:
        raise fail(f"{file.name}: {error}") from error
    sender.report_progress()
    sender.report_rows()
    print_fit(session)
    if session.inputs and session.info.model.kind in ("auto", "process"):
        click.echo()
        print_process(session.process())


def _read(
    stack: ExitStack, file: Path, inputs: Sequence[str] | None, outputs: Sequence[str], options: FileOptions
) -> Reader:
    """A file that is followed may have only just been started."""
    with progress("Reading") as advance:
        for attempt in count():
            try:
                return stack.enter_context(read_samples(file, inputs, outputs, options, advance))
            except NoDataError as error:
                if not options.follow:
                    raise
                if attempt == 0:
                    click.echo(f"Waiting for {file.name}: {error}.")
                sleep(POLL)
    raise AssertionError("count() never ends")


def _follow(file: Path, reader: Reader, sender: Sender) -> None:
    sender.report_progress()
    click.echo(f"Following {file.name}. Press Ctrl+C to stop.")
    with suppress(KeyboardInterrupt):
        while True:
            sleep(POLL)
            sender.send(reader.more())


def _describe(reader: Reader) -> None:
    """Says what was decided that the user might not expect."""
    if reader.passed_over:
        click.echo(f"Not taken as inputs: {', '.join(map(repr, reader.passed_over))}")
    if reader.newest_first:
        click.echo("The newest row is first, so the file is read from its end.")
    if reader.resampled:
        click.echo(f"The readings have their own times, and are averaged over periods of {reader.sample_time:g} s.")
    elif reader.usual_step and reader.sample_time and np.rint(reader.usual_step / reader.sample_time) > 1:
        click.echo(
            f"Warning: the rows are {reader.usual_step:g} s apart and the session's sample time is "
            f"{reader.sample_time:g} s, so the steps count as gaps or breaks. If that is a slip, push to a new session "
            "with the right --sample-time or --time-unit.",
            err=True,
        )


def _create(client: Client, session_id: str, reader: Reader, new: NewSession, offset: int | None) -> Session:
    if offset:
        raise fail(f"there is no session {session_id!r}, and a new one starts at offset 0; leave out --offset")
    sample_time = reader.sample_time
    if sample_time is None and reader.timed:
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
