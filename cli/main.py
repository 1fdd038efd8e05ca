"""The command line. Each command imports its work when it runs, so that the others start quickly."""

from pathlib import Path
from typing import Any

import click

from livesysid.cli.terminal import Commands, connect, lasting

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
TIME_UNITS = ("ns", "us", "ms", "s", "min", "h", "d", "excel")

url_option = click.option(
    "--url", metavar="URL", help="The service.  [default: LIVESYSID_URL, or else http://127.0.0.1:8000]"
)
session_option = click.option("-s", "--session", metavar="ID", required=True, help="The session's id.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="livesysid")
def main() -> None:
    """Learn a plant's dynamics while it runs.

    If the service needs a key, put it in LIVESYSID_API_KEY.
    """


@main.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8000]")
@click.option("--database", metavar="URL", help="A SQLite or Postgres URL.  [default: ./livesysid.db]")
def serve(host: str | None, port: int | None, database: str | None) -> None:
    """Run the service."""
    from livesysid.cli.serve import serve

    serve(host, port, database)


@main.command()
@click.argument("file", type=FILE)
@session_option
@click.option(
    "-u",
    "--input",
    "inputs",
    metavar="COLUMN",
    multiple=True,
    help="An input's name, or number from 1.  [default: all]",
)
@click.option("-y", "--output", "outputs", metavar="COLUMN", multiple=True, required=True, help="An output's.")
@click.option("--no-inputs", is_flag=True, help="Learn the outputs from their own past alone.")
@click.option("-t", "--time", metavar="COLUMN", multiple=True, help="The time column; twice for a date and a clock.")
@click.option("--missing", metavar="TEXT", multiple=True, help="A value that means not measured, such as -9999.")
@click.option("-f", "--follow", is_flag=True, help="Keep up with a text file as it grows, until Ctrl+C.")
@click.option("--offset", type=click.IntRange(0), metavar="N", help="The offset of the file's first sample.")
@click.option("--sample-time", type=float, metavar="SECONDS", help="For a new session.  [default: from --time]")
@click.option("--model", metavar="KIND|JSON", help="For a new session: auto, hfnn, fnn, dafm, arx, or a model's JSON.")
@click.option("--lags", metavar="NAME=1,2", multiple=True, help="For a new session: a signal's lags.")
@click.option("--tag-column", metavar="COLUMN", help="In a file with a row for each reading: its tag.")
@click.option("--value-column", metavar="COLUMN", help="Its value.")
@click.option("--quality-column", metavar="COLUMN", help="Its quality, or none.")
@click.option("--good", metavar="TEXT", multiple=True, help="A quality that means good, such as 0.")
@click.option("--header", type=click.IntRange(0), metavar="LINE", help="The line that names the columns; 0 for none.")
@click.option("--row-names", is_flag=True, help="The first column has no name in the header, as R writes it.")
@click.option("--separator", metavar="CHAR", help="One character, or tab, or space.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", metavar="NAME", help="For other than UTF-8, UTF-16 and Windows-1252.")
@click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 01/02/2024.")
@click.option("--time-format", metavar="FORMAT", help="A strptime format, for times spelled in an unusual way.")
@click.option("--time-unit", type=click.Choice(TIME_UNITS), help="For times as numbers.")
@click.option("--time-zone", metavar="ZONE", help="For local times, such as Europe/Berlin.")
@url_option
def push(
    file: Path,
    session: str,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    offset: int | None,
    no_inputs: bool,
    model: str | None,
    lags: tuple[str, ...],
    separator: str | None,
    url: str | None,
    **reading: Any,
) -> None:
    """Send a text table, a workbook, or a Parquet or MATLAB file to a session.

    The session is created if need be. Without -u, every other numeric column or tag is an input. -u, -y, --missing,
    --good and --lags repeat. Run the same command again to carry on after an interruption, or when the file has grown.
    """
    if inputs and no_inputs:
        raise click.UsageError("give -u or --no-inputs, not both")
    with lasting():
        from livesysid.cli.push import NewSession, push
        from livesysid.client.files import FileOptions

    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    patience = {"retry_for": float("inf")} if reading["follow"] else {}
    with connect(url, **patience) as client:
        options = FileOptions(separator=separator, **reading)
        chosen = inputs if inputs or no_inputs else None
        push(client, session, file, chosen, outputs, options, NewSession(model, lags), offset)


@main.command()
@click.argument("file", type=FILE)
@url_option
def feed(file: Path, url: str | None) -> None:
    """Feed sessions from MQTT or OPC UA.

    FILE is TOML, and maps topics and nodes to signals. It runs until Ctrl+C or SIGTERM.
    """
    from livesysid.cli.feed import feed

    feed(file, url)


@main.command()
@click.option("-s", "--session", metavar="ID", help="A new session's id.  [default: demo, demo-2 and so on]")
@click.option("--samples", type=click.IntRange(1), default=3000, show_default=True, help="How many to send.")
@click.option(
    "--rate", type=click.FloatRange(0), default=500, show_default=True, help="Samples a second; 0 for no pause."
)
@url_option
def demo(session: str | None, samples: int, rate: float, url: str | None) -> None:
    """Watch a simulated nonlinear plant being learned."""
    from livesysid.cli.demo import demo

    with connect(url) as client:
        demo(client, session, samples, rate)


@main.command()
@json_option
@url_option
def sessions(as_json: bool, url: str | None) -> None:
    """List the sessions."""
    from livesysid.cli.queries import list_sessions

    with connect(url) as client:
        list_sessions(client, as_json=as_json)


@main.command()
@session_option
@click.option("-u", "--input", "inputs", metavar="NAME=1,2", multiple=True, help="An input's future values.")
@click.option("-n", "--horizon", type=click.IntRange(1), help="Steps ahead.  [default: the longest -u, or else 10]")
@click.option("--level", type=float, default=0.95, show_default=True, help="The share that the band should hold.")
@click.option("--snapshot", type=int, metavar="N", help="Use this saved snapshot's model.")
@json_option
@url_option
def predict(
    session: str,
    inputs: tuple[str, ...],
    horizon: int | None,
    level: float,
    snapshot: int | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Forecast a session's outputs. Each input holds its last value to the horizon."""
    from livesysid.cli.queries import predict

    with connect(url) as client:
        predict(client.session(session), inputs, horizon, level, snapshot, as_json=as_json)


@main.command()
@session_option
@click.option("-u", "--input", "inputs", metavar="NAME=1", multiple=True, help="An input at the operating point.")
@click.option("--snapshot", type=int, metavar="N", help="Use this saved snapshot's model.")
@json_option
@url_option
def process(session: str, inputs: tuple[str, ...], snapshot: int | None, as_json: bool, url: str | None) -> None:
    """Show each input's gain, time constant and dead time to each output, and how well they are known."""
    from livesysid.cli.process import print_process
    from livesysid.cli.terminal import assignment

    with connect(url) as client:
        model = client.session(session).process(dict(assignment(text, "-u") for text in inputs), snapshot=snapshot)
    if as_json:
        click.echo(model.model_dump_json())
    elif model.paths:
        print_process(model)
    else:
        click.echo("This session has no inputs, and so no paths.")


@main.group()
def snapshot() -> None:
    """Move a model between a session and a file."""


@snapshot.command("export")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@session_option
@click.option("--snapshot", type=int, metavar="N", help="A saved snapshot.  [default: the present model]")
@url_option
def export_snapshot(file: str, session: str, snapshot: int | None, url: str | None) -> None:
    """Write a session's model to FILE, or to standard output for -."""
    from livesysid.cli.snapshots import export_snapshot

    with connect(url) as client:
        export_snapshot(client.session(session), snapshot, file)


@snapshot.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@session_option
@url_option
def import_snapshot(file: str, session: str, url: str | None) -> None:
    """Create a session from the model in FILE, or on standard input for -."""
    from livesysid.cli.snapshots import import_snapshot

    with connect(url) as client:
        import_snapshot(client, session, file)
