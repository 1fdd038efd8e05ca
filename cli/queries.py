"""`livesysid predict`."""

import json
from collections.abc import Sequence

import click

from livesysid.cli.terminal import assignment, fail, print_table
from livesysid.client import Session
from livesysid.client.columns import to_lists
from livesysid.schema import limits


def _future_inputs(
    session: Session, given: Sequence[str], horizon: int | None
) -> tuple[dict[str, list[float | None]], int]:
    plan: dict[str, list[float | None]] = {}
    for text in given:
        name, values = assignment(text, "-u")
        if not name and len(session.inputs) == 1:
            name = session.inputs[0]
        if name not in session.inputs or name in plan or not values:
            raise fail(f"-u {text}: give NAME=NUMBERS once for any of the inputs {session.inputs}")
        plan[name] = list(values)
    longest = max(map(len, plan.values()), default=0)
    horizon = horizon or longest or 10
    if not longest <= horizon <= limits.HORIZON:
        raise fail(f"--horizon must be from {max(1, longest)} to {limits.HORIZON:,}")
    # A null holds the value before it.
    return {name: (plan.get(name, []) + [None] * horizon)[:horizon] for name in session.inputs}, horizon


def predict(
    session: Session, given: Sequence[str], horizon: int | None, level: float, snapshot: int | None, *, as_json: bool
) -> None:
    u, steps = _future_inputs(session, given, horizon)
    forecast = session.predict(u or None, horizon=None if u else steps, level=level, snapshot=snapshot)
    bands = {"y": forecast.y, "lower": forecast.lower, "upper": forecast.upper}
    if as_json:
        click.echo(json.dumps(vars(forecast) | {field: to_lists(band) for field, band in bands.items()}))
        return
    columns = [band[name] for name in session.outputs for band in bands.values()]
    rows = [["sample", *(title for name in session.outputs for title in (name, "lower", "upper"))]]
    rows += [[str(forecast.next_offset + k), *(f"{column[k]:.6g}" for column in columns)] for k in range(steps)]
    print_table(rows, ">" * len(rows[0]))
    if forecast.warming_up:
        click.echo("Warning: the model is still warming up.", err=True)
    if forecast.extrapolating:
        click.echo("Warning: this forecast leaves the range that the model has learned from.", err=True)
