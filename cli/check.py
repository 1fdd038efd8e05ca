"""`livesysid check`: the session's model, and saved ones, on a file that they have not learned."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from livesysid.cli.plots import Line, print_plot, write_plots
from livesysid.cli.terminal import counted, fail, print_table
from livesysid.client import Session
from livesysid.client.files import FileError, FileOptions, read_samples
from livesysid.schema import limits
from livesysid.schema.check import Check, Score

LIVE = "present model"


def _record(session: Session, file: Path, reading: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    options, blocks, rows = FileOptions(sample_time=session.info.sample_time, **reading), [], 0
    with read_samples(file, session.inputs, session.outputs, options) as reader:
        if reader.empty:
            raise FileError(f"column {reader.empty[0]!r} has no values")
        step, period = reader.usual_step, options.sample_time
        if step and period and not reader.resampled and np.rint(step / period) > 1:
            click.echo(f"Warning: the rows are {step:g} s apart, and the session's samples {period:g} s.", err=True)
        for block in reader:
            blocks.append(block)
            if (rows := rows + len(block.y)) > limits.BATCH:
                raise FileError(f"a check takes at most {limits.BATCH:,} samples; check a part of the file")
    times = [block.seconds for block in blocks if block.seconds is not None and session.info.sample_time]
    return np.vstack([b.u for b in blocks]), np.vstack([b.y for b in blocks]), np.hstack(times) if times else None


def check_file(
    session: Session,
    file: Path,
    reading: Mapping[str, Any],
    horizon: int | None,
    lead_in: int | None,
    snapshots: Sequence[int],
) -> dict[str, Check]:
    """All models take one lead-in, so that they are scored on the same samples."""
    try:
        record = _record(session, file, reading)
    except FileError as error:
        raise fail(f"{file.name}: {error}") from error
    live = session.check(*record, horizon=horizon, lead_in=lead_in)
    saved = {
        f"snapshot {n}": session.check(*record, horizon=horizon, lead_in=live.lead_in, snapshot=n) for n in snapshots
    }
    return {LIVE: live} | saved


def _row(output: str, name: str, score: Score | None) -> list[str]:
    fit = "-" if score is None or score.fit is None else f"{score.fit:.1f}%"
    return [output, name, fit, f"{score.rms_error:.4g}" if score else "-"]


def print_checks(checks: Mapping[str, Check], *, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({name: check.model_dump(mode="json") for name, check in checks.items()}))
        return
    live, rows = checks[LIVE], [["output", "simulated by", "fit", "RMS error"]]
    for output, result in live.outputs.items():
        click.echo(f"{output}: measured (.) and simulated by the {LIVE} (*)")
        print_plot({".": (result.plot.row, result.plot.measured), "*": (result.plot.row, result.plot.model)})
        rows += [_row(output, name, check.outputs[output].model) for name, check in checks.items()]
        rows.append(_row(output, "last value", result.last_value))
    click.echo()
    print_table(rows, "<<>>")
    afresh = f", afresh after each {live.horizon:,}" if live.horizon else ""
    click.echo(f"Simulated from the inputs alone, after a lead-in of {counted(live.lead_in, 'sample')}{afresh}.")
    if live.extrapolating:
        click.echo("Warning: the file leaves the range that the model has learned from.", err=True)


def plot_checks(checks: Mapping[str, Check], file: Path) -> None:
    panels: dict[str, dict[str, Line]] = {}
    for output, result in checks[LIVE].outputs.items():
        rows = result.plot.row
        panels[output] = {"measured": (rows, result.plot.measured), "last value": (rows, result.plot.last_value)}
        panels[output] |= {name: (rows, check.outputs[output].plot.model) for name, check in checks.items()}
    write_plots(file, panels, "sample")
