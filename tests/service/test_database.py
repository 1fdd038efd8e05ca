from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from livesysid.service.errors import StartError
from livesysid.service.store.database import Database
from livesysid.service.store.tables import metadata
from tests.servers import free_port
from tests.service.harness import sql


def opened(url):
    database = Database(url)
    try:
        database.open(wait=0)
    except StartError:
        database.close()
        raise
    return closing(database)


def test_the_migrations_make_the_tables_that_the_code_declares(database_url):
    with opened(database_url) as database:
        assert database.reading(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []


def test_a_database_from_a_newer_release_is_refused(database_url):
    with opened(database_url):
        sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StartError, match="schema 9999, from a newer release"):
        opened(database_url)


def test_sqlite_commits_survive_a_power_cut(sqlite_url):
    with opened(sqlite_url):
        assert sql(sqlite_url, "SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://user:hunter2@127.0.0.1:{port}/plant",
        "postgresql://user@127.0.0.1:{port}/plant?password=hunter2",
        "postgresql://user:my@hunter2@127.0.0.1:{port}/plant",
        "postgresql://user:hunter2@127.0.0.1:port/plant",
        "mysql://user:hunter2@127.0.0.1:{port}/plant",
        "hunter2",
        "sqlite://",
        "sqlite:///{folder}/missing/livesysid.db",
        "sqlite:///{folder}/notes.txt",
    ],
)
def test_a_database_that_cannot_be_used_is_refused_without_its_password(url, caplog, tmp_path):
    (tmp_path / "notes.txt").write_text("This is not a database. " * 20)
    with pytest.raises(StartError) as refusal:
        opened(url.format(port=free_port(), folder=tmp_path))
    assert "hunter2" not in f"{refusal.value} {[vars(record) for record in caplog.records]}"
