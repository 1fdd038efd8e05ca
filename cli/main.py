"""The command line. Each command imports its work when it runs, so that the others start quickly."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Learn a plant's dynamics while it runs."""


@main.command()
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8000]")
@click.option("--database", metavar="URL", help="A SQLite or Postgres URL.  [default: a SQLite file]")
def serve(host: str | None, port: int | None, database: str | None) -> None:
    """Run the service."""
    from livesysid.cli.serve import serve

    serve(host, port, database)
