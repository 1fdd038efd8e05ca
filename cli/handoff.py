"""The commands `advise`, `tune`, `pair`, `check` and `export`. Each imports its work when it runs."""

from pathlib import Path
from typing import Any, Literal

import click

from livesysid.cli.options import FILE, json_option, session_option, url_option
from livesysid.cli.terminal import assignment, connect, fail

NOT_FOR_CHECKS = {
    "file",
    "session",
    "inputs",
    "outputs",
    "no_inputs",
    "follow",
    "offset",
    "sample_time",
    "model",
    "lags",
}
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FORMATS: dict[str, Literal["fmu", "c", "json"]] = {".fmu": "fmu", ".zip": "c", ".json": "json"}

snapshot_option = click.option("--snapshot", type=int, metavar="N", help="Use this saved snapshot's model.")
point_option = click.option("--at", metavar="NAME=1", multiple=True, help="An input at the operating point.")
input_option = click.option("-u", "--input", metavar="NAME", help="The input, if there are several.")
output_option = click.option("-y", "--output", metavar="NAME", help="The output, if there are several.")
plot_option = click.option("--plot", type=NEW_FILE, metavar="FILE", help="Also write plots to this HTML file.")


def _point(given: tuple[str, ...]) -> dict[str, list[float]] | None:
    return dict(assignment(text, "--at") for text in given) or None


def _bounds(text: str, option: str) -> tuple[str, list[float]]:
    name, values = assignment(text, option)
    if len(values) != 2:
        raise fail(f"{option} {text}: give two numbers, as LOW,HIGH")
    return name, values


def _settings(text: str) -> dict[str, float | None]:
    values = assignment(text, "--present")[1]
    if not 1 <= len(values) <= 3:
        raise fail(f"--present {text}: give GAIN,INTEGRAL_TIME,DERIVATIVE_TIME, or the first one or two")
    gain, integral_time, derivative_time = [*values, 0, 0][:3]
    return {"gain": gain, "integral_time": integral_time or None, "derivative_time": derivative_time}


@click.command()
@session_option
@input_option
@output_option
@click.option("--limit", metavar="NAME=LOW,HIGH", multiple=True, help="Where an input or an output must stay.")
@click.option("--longest", type=float, metavar="TIME", help="How long one test may take, in seconds or samples.")
@click.option("--feedback/--manual", default=None, help="Whether the loop is closed.  [default: as the data suggests]")
@json_option
@url_option
def advise(session: str, limit: tuple[str, ...], as_json: bool, url: str | None, **options: Any) -> None:
    """Say what test to run, for each path that is rough or unknown."""
    with connect(url) as client:
        advice = client.session(session).advise(limits=dict(_bounds(text, "--limit") for text in limit), **options)
    if as_json:
        click.echo(advice.model_dump_json())
        return
    lines = (f"{test.input} to {test.output} is {test.grade}. {test.reason}\n  {test.text}" for test in advice.tests)
    click.echo("\n".join(lines) or "No path needs a test.")


@click.command()
@session_option
@input_option
@output_option
@click.option("--pid", is_flag=True, help="With derivative action.  [default: PI]")
@click.option("--speed", type=float, default=1.0, show_default=True, help="Lower is calmer, and higher is tighter.")
@click.option("--present", metavar="GAIN,TI,TD", help="The present settings, in the ideal form, to compare.")
@click.option("--range", "span", metavar="LOW,HIGH", help="The input's working range.  [default: all that it has had]")
@point_option
@snapshot_option
@plot_option
@json_option
@url_option
def tune(
    session: str,
    pid: bool,
    present: str | None,
    span: str | None,
    at: tuple[str, ...],
    plot: Path | None,
    as_json: bool,
    url: str | None,
    **options: Any,
) -> None:
    """Give PI or PID settings for one loop, with their margins."""
    from livesysid.cli.tuning import plot_tuning, print_tuning

    options["present"] = None if present is None else _settings(present)
    options["range"] = None if span is None else _bounds(span, "--range")[1]
    with connect(url) as client:
        tuning = client.session(session).tune(u=_point(at), controller="pid" if pid else "pi", **options)
        if plot:
            plot_tuning(tuning, plot)
    if as_json:
        click.echo(tuning.model_dump_json())
    else:
        print_tuning(tuning)


@click.command()
@session_option
@click.option("-u", "--input", "inputs", metavar="NAME", multiple=True, help="An input.  [default: all]")
@click.option("-y", "--output", "outputs", metavar="NAME", multiple=True, help="An output.  [default: all]")
@point_option
@snapshot_option
@json_option
@url_option
def pair(session: str, at: tuple[str, ...], as_json: bool, url: str | None, **options: Any) -> None:
    """Show the relative gain array, and which input should control each output."""
    from livesysid.cli.tuning import print_pairing

    with connect(url) as client:
        pairing = client.session(session).pair(u=_point(at), **options)
    if as_json:
        click.echo(pairing.model_dump_json())
    else:
        print_pairing(pairing)


@click.command()
@click.argument("file", type=FILE)
@session_option
@click.option("-n", "--horizon", type=click.IntRange(1), help="Start afresh after this many samples.  [default: never]")
@click.option("--lead-in", type=click.IntRange(1), metavar="N", help="Samples that only set the model's state.")
@click.option("--snapshot", "snapshots", type=int, metavar="N", multiple=True, help="Compare this saved snapshot too.")
@plot_option
@json_option
def check(
    file: Path,
    session: str,
    horizon: int | None,
    lead_in: int | None,
    snapshots: tuple[int, ...],
    plot: Path | None,
    as_json: bool,
    url: str | None,
    separator: str | None,
    **reading: Any,
) -> None:
    """Simulate a file that the session has not learned, and show the fit. Nothing changes.

    The file has the session's signals, by name, and is read as `push` reads it.
    """
    from livesysid.cli.check import check_file, plot_checks, print_checks

    reading["separator"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    with connect(url) as client:
        checks = check_file(client.session(session), file, reading, horizon, lead_in, snapshots)
        if plot:
            plot_checks(checks, plot)
    print_checks(checks, as_json=as_json)


@click.command()
@click.argument("file", type=NEW_FILE)
@session_option
@snapshot_option
@url_option
def export(file: Path, session: str, snapshot: int | None, url: str | None) -> None:
    """Write the process model to FILE: an FMU for .fmu, C for .zip, or plain numbers for .json."""
    from io import BytesIO
    from zipfile import ZipFile

    if not (format := FORMATS.get(file.suffix.lower())):
        raise click.UsageError("FILE must end in .fmu, in .zip for C, or in .json")
    with connect(url) as client:
        content = client.session(session).export(format, snapshot=snapshot)
        with click.open_file(str(file), "wb", atomic=True) as output:
            output.write(content)
    click.echo(f"Wrote the process model of {session} to {file}")
    if format == "fmu":
        built = [name.split("/")[1] for name in ZipFile(BytesIO(content)).namelist() if name.startswith("binaries/")]
        holds = f"a binary for {built[0]}, and its sources. On another system" if built else "sources only. To run it"
        click.echo(f"It holds {holds}, build it first, as `fmpy compile` does.")


def add_commands(group: click.Group, reading: click.Command) -> None:
    """`check` takes the options by which the command `reading` reads a file."""
    check.params += [option for option in reading.params if option.name not in NOT_FOR_CHECKS]
    for command in advise, tune, pair, check, export:
        group.add_command(command)
