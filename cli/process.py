"""`livesysid process`, and the same table at the end of a push."""

import click

from livesysid.cli.terminal import print_table
from livesysid.schema.process import Estimate, ProcessModel, ProcessPath


def _interval(estimate: Estimate | None, suffix: str = "") -> str:
    if estimate is None:
        return "-"
    return f"{estimate.value:.4g}{suffix} ({estimate.lower:.4g} to {estimate.upper:.4g})"


def _row(path: ProcessPath, unit: str) -> list[str]:
    slope = (" /s" if unit == "s" else " /sample") * path.integrating
    times = (_interval(estimate) for estimate in (path.time_constant, path.dead_time))
    return [path.output, path.input, path.grade, _interval(path.gain, slope), *times]


def print_process(model: ProcessModel) -> None:
    """Inputs with no effect take one line for each output, since a soft sensor may have dozens."""
    unit, acting = model.time_unit, [path for path in model.paths if path.grade != "none"]
    if acting:
        titles = ["output", "input", "grade", "gain (95%)", f"time constant, {unit}", f"dead time, {unit}"]
        print_table([titles, *(_row(path, unit) for path in acting)], "<<<<<<")
    idle: dict[str, list[str]] = {}
    for path in model.paths:
        if path.grade == "none":
            idle.setdefault(path.output, []).append(path.input)
    for output, inputs in idle.items():
        click.echo(f"No effect on {output}: {', '.join(inputs)}.")
    for path in acting:
        if path.grade != "good":
            click.echo(f"{path.input} to {path.output}: {path.reason}")
