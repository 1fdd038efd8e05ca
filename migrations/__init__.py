"""Alembic revisions, applied at start-up."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

_LOCK = int.from_bytes(b"livesysi")


class NewerDatabaseError(RuntimeError):
    pass


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def check(connection: Connection) -> None:
    """Raises if a newer release has migrated the database."""
    known = {script.revision for script in ScriptDirectory.from_config(configuration(connection)).walk_revisions()}
    found = MigrationContext.configure(connection).get_current_revision()
    if found is not None and found not in known:
        raise NewerDatabaseError(
            f"The database has schema {found}, from a newer release than this one (schema {max(known)}). "
            "Upgrade livesysid, or use a backup from before the upgrade."
        )


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's write transaction, which on SQLite already keeps other processes out."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    check(connection)
    command.upgrade(configuration(connection), "head")
