"""`livesysid sessions` and `livesysid events`."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

import click
from pydantic import BaseModel

from livesysid.cli.terminal import print_table
from livesysid.client import Client, Session
from livesysid.schema.health import State

_UNITS = ("d", 86_400), ("h", 3_600), ("min", 60)


def _ago(moment: datetime | None) -> str:
    if moment is None:
        return "-"
    seconds = max(int((datetime.now(UTC) - moment).total_seconds()), 0)
    unit, length = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("s", 1))
    return f"{seconds // length} {unit} ago"


def _print_json(messages: Iterable[BaseModel]) -> None:
    click.echo(json.dumps([message.model_dump(mode="json") for message in messages]))


def list_sessions(client: Client, state: State | None, search: str | None, *, as_json: bool) -> None:
    sessions = list(client.sessions(state=state, search=search, order="id" if as_json else "health"))
    if as_json:
        _print_json(sessions)
    elif not sessions and (state or search):
        click.echo("No session matches.")
    elif not sessions:
        click.echo("There are no sessions. Make one with `livesysid demo` or `livesysid push`.")
    else:
        rows = [["id", "health", "last data", "model", "samples", "learning", "inputs", "outputs"]]
        for s in sessions:
            health, learning = ", ".join(s.health.reasons) or s.health.state, "yes" if s.learning else "frozen"
            signals = ", ".join(s.inputs), ", ".join(s.outputs)
            rows.append([s.id, health, _ago(s.last_data), s.kind, f"{s.next_offset:,}", learning, *signals])
        print_table(rows, "<<><><<<")
        if findings := [f"{s.id}: {finding.message}" for s in sessions for finding in s.health.findings]:
            click.echo("\n".join(["", *findings]))


def list_events(session: Session, *, as_json: bool) -> None:
    events = list(session.events())
    if as_json:
        _print_json(events)
    elif not events:
        click.echo("Nothing has happened yet.")
    else:
        rows = [[f"{e.time.astimezone():%Y-%m-%d %H:%M:%S %z}", f"{e.offset:,}", e.kind, e.message] for e in events]
        print_table([["noticed", "offset", "event", "what happened"], *rows], "<><<")
