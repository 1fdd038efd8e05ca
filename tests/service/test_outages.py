"""Databases that hang, are away, hold locks or lack a table."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from livesysid.service.errors import LockedError, StartError
from livesysid.service.store import removal
from livesysid.service.store.database import Database
from tests.deploy.programs import POSTGRES, Postgres
from tests.servers import Server
from tests.service.harness import Api, batch, ok, problem, running, sql, state_of, trained, until

needs_postgres = pytest.mark.skipif(not POSTGRES, reason="needs the program postgres")


@pytest.fixture
def postgres():
    with Postgres() as own:
        yield own


@needs_postgres
def test_hung_connections_are_dropped_and_readiness_says_so_meanwhile(postgres, caplog):
    with running(postgres.url, database_timeout=4) as api, ThreadPoolExecutor(8) as pool:
        api.create()
        api.feed(0, 10)
        list(pool.map(api.get, ["/v1/sessions"] * 40))
        with postgres.hung():
            append = pool.submit(api.post, "samples", json=batch(10, 20))
            until(lambda: api.registry.backend.committer._busy)
            # The second finds a new connection that answers, while appends still wait for the old one.
            until(lambda: api.get("/readyz").status_code == 503)
            problem(api.get("/readyz"), 503)
            problem(append.result(), 503)
            until(lambda: api.post("samples", json=batch(10, 20)).is_success)
            ok(api.get("/readyz"))
        # What the old connections were sent arrives now, and must change nothing.
        api.feed(20, 30)
        assert api.state() == state_of(trained(30))
    assert "did not answer in time" in caplog.text


@needs_postgres
def test_while_the_server_is_known_to_be_away_no_request_waits_for_it(postgres, monkeypatch):
    with running(postgres.url, database_timeout=1) as api, ThreadPoolExecutor(40) as pool:
        ids = [f"s{n}" for n in range(10)]
        for id in ids:
            api.create(id)
            api.feed(0, 10, id)
        tried, directly = [], Database._directly
        monkeypatch.setattr(Database, "_directly", lambda *args: tried.append(1) or directly(*args))

        def forecast(id):
            return api.post(f"/v1/sessions/{id}/predict", json={"u": {"u": 1}})

        with postgres.hung(server=True):
            for reply in pool.map(forecast, ids * 4):
                problem(reply, 503)
            problem(api.get("/readyz"), 503)
            assert len(tried) < len(ids)
        until(lambda: forecast("s0").is_success)


@needs_postgres
def test_sigterm_ends_a_process_whose_database_hangs(postgres):
    env = {"LIVESYSID_DATABASE_TIMEOUT": "3600"}
    with Server(postgres.url, env=env) as server, Api(server.url) as api, ThreadPoolExecutor() as pool:
        api.create()
        api.feed(0, 10)
        with postgres.hung():
            append = pool.submit(api.post, "samples", json=batch(10, 20))
            until(lambda: api.metric("livesysid_live_sessions") and append.running())
            ok(api.get("/healthz"))
            # It raises if the process has not ended within a minute.
            server.stop()
            problem(append.result(), 503)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_locked_sessions_hold_up_no_other(api, database_url):
    locked = [f"locked{n}" for n in range(6)]
    for id in locked:
        api.create(id)
    with psycopg.connect(database_url) as holder, ThreadPoolExecutor(6) as pool:
        holder.execute("SELECT FROM session_heads JOIN sessions ON key = session WHERE id <> 's' FOR UPDATE")
        waiting = [pool.submit(api.feed, 0, 5, id) for id in locked[:2]]
        waiting += [pool.submit(api.save, id) for id in locked[2:]]
        until(lambda: all(api.registry._live[id].users for id in locked))
        for start in range(20):
            api.feed(start, start + 1)
        api.save()
        assert not any(one.done() for one in waiting)
        holder.rollback()
        assert all(one.result() for one in waiting)
    assert api.state(locked[0]) == state_of(trained(5))


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_session_that_stays_locked_gets_503(replica, database_url):
    api = replica(database_timeout=1)
    api.create()
    with psycopg.connect(database_url) as holder:
        holder.execute("SELECT FROM session_heads FOR UPDATE")
        assert "lock" in problem(api.post("samples", json=batch(0, 5)), 503)["detail"]
    api.feed(0, 5)
    assert api.state() == state_of(trained(5))


def test_a_deleted_session_is_swept_in_steps_and_after_a_restart(database_url, monkeypatch):
    steps, sweep = [], removal.sweep
    monkeypatch.setattr(removal, "STEP_BYTES", 1)
    with monkeypatch.context() as patch, running(database_url) as api:
        patch.setattr(removal, "next_removed", lambda _: None)
        api.create()
        for _ in range(5):
            api.save()
        ok(api.delete(""))
        assert ok(api.get("/v1/sessions"))["sessions"] == []
        api.create()
    monkeypatch.setattr(removal, "sweep", lambda *args: steps.append(sweep(*args)))
    with running(database_url) as api:
        until(lambda: sql(database_url, "SELECT id FROM sessions") == [("s",)])
    assert len(steps) == 6


@pytest.mark.parametrize("table", ["session_heads", "blocks"])
def test_a_missing_table_is_an_error_of_the_service_which_is_then_not_ready(api, database_url, table):
    sql(database_url, f"ALTER TABLE {table} RENAME TO away")
    reply = api.post("samples", json=batch(0, 100))
    assert problem(reply, 500)["type"] == "about:blank"
    assert "Retry-After" not in reply.headers
    problem(api.get("/readyz"), 503)
    sql(database_url, f"ALTER TABLE away RENAME TO {table}")
    ok(api.get("/readyz"))
    api.feed(0, 100)


def test_a_table_that_a_newer_release_has_migrated_is_left_to_it(api, database_url):
    sql(database_url, "ALTER TABLE session_heads RENAME TO newer")
    sql(database_url, "UPDATE alembic_version SET version_num = '9999'")
    for reply in (api.post("samples", json=batch(0, 1)), api.get("/readyz")):
        assert problem(reply, 503)["type"] == "/problems/too-new"


WRITE = """
import sys
from livesysid.service.store.database import Database

def committed(cursor, _):
    cursor.execute("CREATE TABLE notes (text)")
    print("committed", flush=True)
    input()

Database(sys.argv[1]).writing_directly(committed)
"""


def test_a_process_keeps_its_turn_on_sqlite_past_its_commit_and_loses_it_by_dying(sqlite_url):
    """SQLite checkpoints after it has given up its own lock, and another's write at that time can lose commits."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITE, sqlite_url], **pipes) as other:
        assert other.stdout.readline().strip() == b"committed"
        with closing(Database(sqlite_url, timeout=0.1)) as database, pytest.raises(LockedError):
            database.writing(lambda _: None)
        other.kill()
    assert sql(sqlite_url, "SELECT * FROM notes") == []


def test_too_old_a_sqlite_is_refused(sqlite_url, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 32, 3))
    with pytest.raises(StartError, match=r"3\.33 or newer"):
        Database(sqlite_url)
