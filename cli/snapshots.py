"""`livesysid snapshot export` and `import`."""

import click
from pydantic import ValidationError

from livesysid.cli.terminal import counted, fail
from livesysid.client import Client, Session
from livesysid.schema import limits
from livesysid.schema.snapshot import Snapshot


def export_snapshot(session: Session, number: int | None, file: str) -> None:
    document = session.download_snapshot(number)
    with click.open_file(file, "wb", atomic=file != "-") as output:
        output.write(document.model_dump_json().encode() + b"\n")
    if file != "-":
        click.echo(f"Wrote the model of {session.id}, after {counted(document.next_offset, 'sample')}, to {file}")


def import_snapshot(client: Client, session_id: str, file: str) -> None:
    with click.open_file(file, "rb") as source:
        content = source.read(limits.BODY + 1)
    if len(content) > limits.BODY:
        raise fail(f"{file} is larger than a snapshot can be, {limits.BODY:,} bytes")
    try:
        document = Snapshot.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"][:3])
        raise fail(f"{file} is not a snapshot that this release can read: {place}{first['msg']}") from None
    session = client.create_from_snapshot(session_id, document)
    click.echo(f"Created {session.id}, which carries on from sample {session.next_offset:,}: {session.page_url}")
