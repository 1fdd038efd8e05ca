"""What releases have stored still opens, whole, and learns on."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, select

from livesysid import migrations
from livesysid.schema.snapshot import VERSION
from livesysid.service.store.database import Database
from tests.service.formats.make import FROM_HISTORY, FUTURE, KINDS, LATE, RETRAIN, STOP, timed
from tests.service.harness import Y, ok, problem, running, sql

RELEASES = sorted(file.parent for file in (Path(__file__).parent / "formats").glob("*/database.xz"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def answers_of(release):
    return json.loads(lzma.decompress((release / "answers.json.xz").read_bytes()))


def put_in_place(release, database_url, folder):
    """On Postgres, the release's migrations make the tables, and the rows are copied into them."""
    file = folder / "livesysid.db"
    file.write_bytes(lzma.decompress((release / "database.xz").read_bytes()))
    if database_url.startswith("sqlite"):
        return
    with closing(sqlite3.connect(file)) as connection:
        [(revision,)] = connection.execute("SELECT version_num FROM alembic_version")

    def copy(target):
        command.upgrade(migrations.configuration(target), revision)
        (stored := MetaData()).reflect(engine := create_engine(f"sqlite:///{file}"))
        with engine.connect() as source:
            for table in stored.sorted_tables:
                if table.name != "alembic_version" and (rows := source.execute(select(table)).mappings().all()):
                    (fresh := MetaData()).reflect(target, only=[table.name])
                    target.execute(fresh.tables[table.name].insert(), [dict(row) for row in rows])
        engine.dispose()

    with closing(Database(database_url)) as database:
        database.writing(copy)


def holds(now, then):
    """A later release may say more."""
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def assert_forecast(reply, then):
    # `exp` differs in its last bits between processors.
    assert ok(reply)["y"]["y"] == pytest.approx(then["y"]["y"], rel=1e-6)


def assert_learns_on(api, path, start):
    predicted = ok(api.post(f"{path}/samples", json=timed(start, 1400)))["predicted"]["y"]
    assert np.std(np.subtract(predicted, Y[start:1400])[-200:]) < np.std(Y) / 2


def test_a_stored_database_opens_whole_and_carries_on(release, database_url, tmp_path):
    put_in_place(release, database_url, tmp_path)
    models = sql(database_url, "SELECT session, id, data FROM snapshots ORDER BY 1, 2")
    with running(database_url) as api:
        assert sql(database_url, "SELECT session, id, data FROM snapshots ORDER BY 1, 2") == models
        for id, then in answers_of(release).items():
            path, frozen = f"/v1/sessions/{id}", id.endswith("frozen")
            assert (then["session"]["learning"], then["samples"]["start"]) == (not frozen, 50)
            assert holds(ok(api.get(path)), then["session"])
            assert holds(ok(api.get(f"{path}/samples")), then["samples"])
            assert holds(ok(api.get(f"{path}/snapshots"))["snapshots"], then["snapshots"])
            assert then["snapshots"][-1]["next_offset"] < STOP
            for snapshot in then["snapshots"]:
                document = ok(api.get(f"{path}/snapshots/{snapshot['id']}"))
                assert (document["version"], document["next_offset"]) == (VERSION, snapshot["next_offset"])

            pinned = FROM_HISTORY | {"snapshot": then["saved"]}
            assert_forecast(api.post(f"{path}/predict", json=pinned), then["pinned forecast"])
            if frozen:
                assert_forecast(api.post(f"{path}/predict", json=FUTURE), then["forecast"])
            assert holds(ok(api.get(path)), then["session"])

            # Retries of what the release acknowledged are still told from new data.
            assert ok(api.post(f"{path}/retrain", **RETRAIN)) == then["retrained"]
            assert ok(api.post(f"{path}/measurements", json={"offset": LATE, "y": {"y": Y[LATE]}}))["learned"] == 0
            problem(api.post(f"{path}/measurements", json={"offset": LATE, "y": {"y": 0}}), 422)
            retried = ok(api.post(f"{path}/samples", json=timed(150, STOP)))
            assert retried["predicted"]["y"] == then["samples"]["predicted"]["y"][100:]

            ok(api.post(f"{path}/snapshots/{then['saved']}/restore"))
            ok(api.patch(path, json={"learning": True}))
            assert_learns_on(api, path, STOP)
        assert api.metric("livesysid_damaged_snapshots_total") == 0
    assert sql(database_url, "SELECT DISTINCT version FROM session_heads") == [(VERSION,)]


def test_a_downloaded_snapshot_carries_on(release, sqlite_url):
    answers = answers_of(release)
    with running(sqlite_url) as api:
        for kind in KINDS:
            ok(api.post("/v1/sessions", json={"id": kind, "snapshot": answers[kind]["document"]}))
            assert_forecast(api.post(f"/v1/sessions/{kind}/predict", json=FUTURE), answers[kind]["uploaded forecast"])
            assert_learns_on(api, f"/v1/sessions/{kind}", 100)


def test_damage_from_before_the_migration_is_still_found(release, sqlite_url, tmp_path):
    put_in_place(release, sqlite_url, tmp_path)
    heads = sql(sqlite_url, "SELECT name FROM sqlite_master WHERE name LIKE '%heads'")[0][0]
    keys = dict(sql(sqlite_url, "SELECT id, key FROM sessions"))
    sql(sqlite_url, f"UPDATE {heads} SET records = substr(records, 6) WHERE session = :key", key=keys["arx"])
    newest = "session = :key AND id = (SELECT max(id) FROM snapshots WHERE session = :key)"
    [(data,)] = sql(sqlite_url, f"SELECT data FROM snapshots WHERE {newest}", key=keys["fnn"])
    data = bytearray(data)
    # The archive's directory now says that its last file is compressed.
    data[data.rindex(b"PK\1\2") + 10] ^= 8
    sql(sqlite_url, f"UPDATE snapshots SET data = :data WHERE {newest}", data=bytes(data), key=keys["fnn"])
    with running(sqlite_url) as api:
        refusal = problem(api.post("/v1/sessions/arx/samples", json=timed(STOP, STOP + 1)), 500)
        assert refusal["type"] == "/problems/damaged"
        ok(api.post("/v1/sessions/fnn/samples", json=timed(STOP, STOP + 1)))
        assert ok(api.get("/v1/sessions/fnn"))["warning"] is None
