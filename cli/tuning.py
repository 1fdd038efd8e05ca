"""What `livesysid tune` and `livesysid pair` show."""

from pathlib import Path

import click

from livesysid.cli.plots import Line, write_plots
from livesysid.cli.terminal import print_table
from livesysid.schema.tuning import Loop, Pairing, Tuning


def _number(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{float(f'{value:.{digits}g}'):g}"


def _loops(tuning: Tuning) -> dict[str, Loop]:
    return {"advised": tuning} | ({"present": tuning.present} if tuning.present else {})


def _figures(loop: Loop, unit: str) -> dict[str, str]:
    def margin(field: str) -> str:
        here, worst = (_number(getattr(m, field)) if m.stable else "unstable" for m in (loop, loop.worst_case))
        return f"{here} ({worst})" if loop.stable else here

    step, load = loop.set_point_response, loop.load_response
    return {
        "gain": _number(loop.gain, 4),
        f"integral time, {unit}": _number(loop.integral_time, 4),
        f"derivative time, {unit}": _number(loop.derivative_time, 4),
        "sensitivity peak (worst case)": margin("sensitivity_peak"),
        "gain margin": margin("gain_margin"),
        "phase margin, degrees": margin("phase_margin"),
        f"delay margin, {unit}": margin("delay_margin"),
        "set-point step: overshoot": f"{step.peak:.0%}" if step else "-",
        f"  settling time, {unit}": _number(step.settling_time if step else None),
        "unit load: largest error": _number(load.peak if load else None),
        "  integral of the error": _number(load.integral_error if load else None),
        "noise in the input": _number(loop.input_noise),
    }


def print_tuning(tuning: Tuning) -> None:
    loops = _loops(tuning)
    columns = [_figures(loop, tuning.time_unit) for loop in loops.values()]
    click.echo(f"{tuning.input} controls {tuning.output}, by {tuning.rule}, in the ideal form and the signals' units.")
    print_table(
        [["", *loops], *([title, *(c[title] for c in columns)] for title in columns[0])], "<" + ">" * len(loops)
    )
    for note in tuning.notes:
        click.echo(note)


def plot_tuning(tuning: Tuning, file: Path) -> None:
    panels: dict[str, dict[str, Line]] = {}
    for name, loop in _loops(tuning).items():
        for cause, response in ("set point", loop.set_point_response), ("load", loop.load_response):
            for signal, part in [(tuning.output, "output"), (tuning.input, "input")] if response else []:
                assert response is not None
                title = f"{signal}, after a unit step in the {cause}"
                panels.setdefault(title, {})[name] = response.t, getattr(response, part)
    write_plots(file, panels, tuning.time_unit)


def print_pairing(pairing: Pairing) -> None:
    rows = [["relative gain (95%)", *pairing.inputs]]
    for output, gains in zip(pairing.outputs, pairing.relative_gains, strict=True):
        rows.append([output, *(f"{gain.value:.2f} ({gain.lower:.2f} to {gain.upper:.2f})" for gain in gains)])
    print_table(rows, "<" * len(rows[0]))
    pairs = ", and ".join(f"{output} with {input}" for output, input in (pairing.pairs or {}).items())
    click.echo(f"Control {pairs}." if pairs else "No pairing has relative gains that are all surely positive.")
