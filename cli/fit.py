"""How well a session predicts, for the end of `push` and `demo`."""

import click

from livesysid.cli.terminal import print_table
from livesysid.client import Session

VERDICTS = {
    "too_early": "too few samples to judge",
    "no_fit": "no better than the mean",
    "no_gain": "no better than the last value",
    "useful": "useful",
}


def print_fit(session: Session) -> None:
    report = session.diagnostics()
    rows = [["RMS error, lately", "one step", "last value", f"{report.forecast_horizon} steps", "last value", ""]]
    for name, output in report.outputs.items():
        step, forecast = output.one_step.recent, output.forecast.recent
        errors = (step.model, step.last_value, forecast.model, forecast.last_value)
        rows.append([name, *("-" if e is None else f"{e:.4g}" for e in errors), VERDICTS[output.verdict]])
    click.echo()
    print_table(rows, "<>>>><")
    if report.poorly_excited:
        click.echo(f"Lately moved too little for its effect to be learned: {', '.join(report.poorly_excited)}")
    click.echo(f"\nPlots and forecasts: {session.page_url}")
