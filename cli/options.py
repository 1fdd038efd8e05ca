"""Options that several commands take."""

from pathlib import Path

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
url_option = click.option(
    "--url", metavar="URL", help="The service.  [default: LIVESYSID_URL, or else http://127.0.0.1:8000]"
)
session_option = click.option("-s", "--session", metavar="ID", required=True, help="The session's id.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of a table.")
