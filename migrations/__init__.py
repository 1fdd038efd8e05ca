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


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's write transaction, which on SQLite already keeps other processes out."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    found = MigrationContext.configure(connection).get_current_revision()
    if found is not None and found not in known:
        raise NewerDatabaseError(
            f"The database has schema {found}, from a newer release than this one (schema {max(known)}). "
            "Upgrade livesysid, or use a backup from before the upgrade."
        )
    command.upgrade(config, "head")
