"""What a service that knows only the store makes of it."""

import io
import json
import zipfile
from contextlib import closing

import pytest

from livesysid.core import Identifier
from livesysid.schema.snapshot import VERSION
from livesysid.service.live import state
from livesysid.service.store import heads, snapshots
from livesysid.service.store.database import Database
from tests.service.harness import SMALL, U, Y, batch, ok, problem, running, sql, state_of, trained


def damage(database_url, which):
    """Flips one bit in the middle of each snapshot."""
    for id, data in sql(database_url, f"SELECT id, data FROM snapshots WHERE {which}"):
        data = bytearray(data)
        data[len(data) // 2] ^= 1
        sql(database_url, "UPDATE snapshots SET data = :data WHERE id = :id", data=bytes(data), id=id)


NEWEST = "id = (SELECT max(id) FROM snapshots)"


@pytest.mark.parametrize("kind", ["auto", "hfnn", "fnn", "dafm", "arx"])
def test_a_restart_at_any_point_gives_the_same_state(replica, kind):
    # With no memory to speak of, every request starts from the store.
    api, options = replica(memory_mb=1e-6, snapshot_every=300), {"model": {"kind": kind}, "sample_time": 2}
    api.create(**options)
    model = Identifier(**SMALL | options)
    for start, stop, more in (
        (0, 1, {}),
        (1, 3, {}),
        (3, 250, {"t": [2 * k + 2 * (k > 100) + 900 * (k > 200) for k in range(3, 250)]}),
        (250, 280, {"t": list(range(0, 60, 2)), "restart": True}),
        (280, 500, {}),
        (500, 520, {"restart": True}),
    ):
        body = batch(start, stop, **more)
        body["y"]["y"][2::7] = [None] * len(body["y"]["y"][2::7])
        ok(api.post("samples", json=body))
        model.learn(body["u"], body["y"], **more)
    assert api.state() == state_of(model)
    assert api.metric("livesysid_session_loads_total") >= 6


def test_a_shutdown_leaves_nothing_to_replay(database_url):
    with running(database_url) as api:
        api.create()
        api.feed(0, 70)
    assert sql(database_url, "SELECT next_offset FROM snapshots") == [(70,)]


def test_a_costly_model_is_snapshotted_before_its_replay_grows_long(api, monkeypatch):
    monkeypatch.setattr(state, "REPLAY_SECONDS", 0)
    api.feed(0, 5)
    assert [snapshot["next_offset"] for snapshot in ok(api.get("snapshots"))["snapshots"]] == [5]


@pytest.mark.parametrize("which", [NEWEST, "automatic"])
def test_damage_falls_back_on_an_earlier_snapshot_or_the_spec(replica, database_url, which):
    api = replica(snapshot_every=100)
    api.create()
    for start in range(0, 350, 50):
        api.feed(start, start + 50)
    damage(database_url, which)
    problem(api.get("snapshots/3"), 500)
    fresh = replica()
    assert fresh.state() == state_of(trained(350))
    assert ok(fresh.get(""))["warning"] is None
    assert fresh.metric("livesysid_damaged_snapshots_total") >= 1
    # Sound snapshots have taken their place.
    mended = replica()
    assert mended.state() == fresh.state()
    assert mended.metric("livesysid_damaged_snapshots_total") == 0


CHANGES = {
    "freeze": lambda api: api.patch("", json={"learning": False}),
    "restore": lambda api: api.post("snapshots/1/restore"),
    "retrain": lambda api: api.post("retrain"),
    "measurement": lambda api: api.post("measurements", json={"offset": 200, "y": {"y": Y[200]}}),
}


def changed(api, change):
    api.feed(0, 100)
    api.save()
    api.feed(100, 200)
    ok(api.post("samples", json={"u": {"u": U[200]}, "y": {"y": None}}))
    ok(CHANGES[change](api))
    api.feed(201, 260)


@pytest.mark.parametrize("change", CHANGES)
def test_damage_to_the_snapshot_of_a_change_loses_nothing(api, replica, database_url, change):
    changed(api, change)
    expected = api.state()
    damage(database_url, NEWEST)
    fresh = replica()
    assert fresh.state() == expected
    assert ok(fresh.get(""))["warning"] is None


@pytest.mark.parametrize("change", ["freeze", "restore", "retrain"])
def test_a_model_that_cannot_be_rebuilt_exactly_says_so_and_replicas_agree(api, replica, database_url, change):
    changed(api, change)
    damage(database_url, "automatic")
    fresh = replica()
    assert fresh.feed(260, 270)["next_offset"] == 270
    session = ok(api.get(""))
    assert "offset 260" in session["warning"]
    assert session["learning"] is (change != "freeze")
    assert api.state() == fresh.state()
    assert ok(api.post("snapshots/1/restore"))["warning"] is None


def test_a_session_past_rebuilding_is_refused_but_its_samples_can_be_read(replica, database_url):
    api = replica(snapshot_every=100, retention=0)
    api.create()
    api.feed(0, 100)
    api.feed(100, 200)
    damage(database_url, "automatic")
    fresh = replica()
    assert "damaged" in problem(fresh.post("samples", json=batch(200, 201)), 500)["detail"]
    assert ok(fresh.get("samples"))["u"]["u"] == U[100:200]
    ok(fresh.delete(""))


@pytest.mark.parametrize("start", [0, 100, 200])
def test_a_missing_block_is_never_skipped(api, replica, database_url, start):
    for first in (0, 100, 200):
        api.feed(first, first + 100)
    sql(database_url, "DELETE FROM blocks WHERE start = :start", start=start)
    problem(replica().post("predict", json={"u": {"u": 1}}), 500)


def move_version(database_url, by):
    def move(connection):
        head = heads.claim(connection, heads.get(connection, "s"))
        heads.put(connection, head._replace(version=head.version + by))

    with closing(Database(database_url)) as database:
        database.writing(move)


def test_a_session_that_a_newer_release_has_touched_is_left_to_it(api, database_url):
    api.feed(0, 10)
    move_version(database_url, +1)
    for reply in (api.post("samples", json=batch(10, 11)), api.get("diagnostics"), api.get("samples"), api.get("")):
        assert problem(reply, 503)["type"] == "/problems/too-new"


def test_loading_an_older_session_raises_its_version(api, replica, database_url):
    [(version,)] = sql(database_url, "SELECT version FROM session_heads")
    move_version(database_url, -1)
    replica().feed(0, 1)
    assert sql(database_url, "SELECT version FROM session_heads") == [(version,)]


def test_idle_sessions_leave_memory_and_come_back(replica):
    api, ids = replica(memory_mb=2), [f"s{n}" for n in range(20)]
    for id in ids:
        api.create(id)
        api.feed(0, 60, id)
    assert 0 < api.metric("livesysid_live_session_bytes") <= 2 * 2**20
    assert api.metric("livesysid_session_evictions_total") == 20 - api.metric("livesysid_live_sessions") > 0
    api.feed(60, 70, ids[-1])
    assert api.metric("livesysid_session_loads_total") == 0
    api.feed(60, 70, ids[0])
    assert api.metric("livesysid_session_loads_total") == 1
    assert api.state(ids[0]) == state_of(trained(70))


def test_a_snapshot_from_a_newer_release_is_not_taken_for_damage(api, replica, database_url):
    api.feed(0, 10)
    document, newer = api.document(), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(trained(10).to_bytes())) as old, zipfile.ZipFile(newer, "w") as archive:
        for name in old.namelist():
            header = name == "header.json" and json.loads(old.read(name)) | {"version": VERSION + 1}
            archive.writestr(name, json.dumps(header) if header else old.read(name))

    def save(connection):
        head = heads.claim(connection, heads.get(connection, "s"))
        return heads.put(connection, snapshots.save(connection, head, newer.getvalue(), None, None)).last_snapshot

    with closing(Database(database_url)) as database:
        saved = database.writing(save)
    fresh, stored = replica(), sql(database_url, "SELECT * FROM snapshots")
    for reply in (fresh.get("diagnostics"), fresh.get(f"snapshots/{saved}"), api.post(f"snapshots/{saved}/restore")):
        assert problem(reply, 503)["type"] == "/problems/too-new"
    assert fresh.metric("livesysid_damaged_snapshots_total") == 0
    assert sql(database_url, "SELECT * FROM snapshots") == stored

    upload = {"snapshot": document | {"version": VERSION + 1, "added": "by that release"}}
    assert problem(api.post("/v1/sessions", json=upload), 422)["type"] == "/problems/too-new"
    assert problem(api.post("/v1/sessions", json={"snapshot": document | {"state": {}}}), 422)["type"] == "about:blank"
