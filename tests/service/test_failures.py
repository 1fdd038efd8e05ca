"""Commits that fail, hang or end unknown."""

import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from sqlalchemy import make_url

from livesysid.service.errors import UnavailableError
from livesysid.service.store import appends, samples
from tests.servers import Server
from tests.service.harness import Api, U, batch, ok, problem, sql, state_of, trained, until


def unavailable(reply):
    problem(reply, 503)
    assert reply.headers["Retry-After"] == "1"


def test_a_failed_commit_leaves_memory_as_the_store_is(api, database_url):
    api.feed(0, 100)
    saved = api.save()
    api.feed(100, 110)
    for table, request in (
        ("blocks", lambda: api.post("samples", json=batch(110, 300))),
        ("snapshots", lambda: api.patch("", json={"learning": False})),
        ("retrains", lambda: api.post("retrain", headers={"Idempotency-Key": "k"})),
        ("snapshots", lambda: api.post(f"snapshots/{saved}/restore")),
    ):
        sql(database_url, f"ALTER TABLE {table} RENAME TO away")
        problem(request(), 500)
        sql(database_url, f"ALTER TABLE away RENAME TO {table}")
        assert api.state() == state_of(trained(110))
    api.feed(110, 300)
    assert api.state() == state_of(trained(300))


@pytest.mark.parametrize("stop", [30, 100, 3000])
def test_a_batch_that_is_stored_in_steps_counts_whole_or_not_at_all(api, replica, database_url, monkeypatch, stop):
    monkeypatch.setattr(samples, "BLOCK_BYTES", 2000)
    api.feed(0, 10)
    with monkeypatch.context() as patch:
        patch.setattr(appends, "commit", lambda *_: [UnavailableError("The connection broke.")])
        unavailable(api.post("samples", json=batch(3000, 6000, offset=10)))
    assert sql(database_url, "SELECT count(*) FROM blocks")[0][0] > 40
    other = replica()
    assert ok(other.get("samples"))["u"]["u"] == U[:10]
    other.feed(10, stop)
    api.feed(stop, 4000)
    assert ok(api.get("samples?limit=5000"))["u"]["u"] == U[:4000]
    assert replica().state() == state_of(trained(4000))


def test_samples_are_acknowledged_even_if_their_snapshot_fails(replica, database_url):
    api = replica(snapshot_every=10)
    api.create()
    sql(database_url, "ALTER TABLE snapshots RENAME TO away")
    assert api.feed(0, 20)["next_offset"] == 20
    sql(database_url, "ALTER TABLE away RENAME TO snapshots")
    api.feed(20, 21)
    assert sql(database_url, "SELECT next_offset FROM snapshots") == [(21,)]


@pytest.mark.parametrize("lands", ["before the reply", "after the next read", "never"])
def test_a_commit_of_unknown_outcome_counts_once(api, monkeypatch, lands):
    api.feed(0, 10)
    commit, pending = appends.commit, []

    def unanswered(*args):
        pending.append(lambda: commit(*args))
        if lands == "before the reply":
            pending[0]()
        return [UnavailableError("The connection broke.")]

    with monkeypatch.context() as patch:
        patch.setattr(appends, "commit", unanswered)
        unavailable(api.post("samples", json=batch(10, 20)))
    assert ok(api.get("diagnostics"))["next_offset"] == (20 if lands == "before the reply" else 10)
    if lands == "after the next read":
        assert pending[0]() == [None]
    assert api.feed(10, 20)["next_offset"] == 20
    assert api.state() == state_of(trained(20))


class HeldCommit:
    """Holds up the next commit, and notes the size of every group."""

    def __init__(self, monkeypatch, error=None):
        self.groups, self.release, commit = [], threading.Event(), appends.commit

        def held(database, group):
            self.groups.append(len(group))
            self.release.wait(60)
            return [error] if error else commit(database, group)

        monkeypatch.setattr(appends, "commit", held)


def test_a_read_never_sees_what_is_not_committed(api, monkeypatch):
    api.feed(0, 100)
    held = HeldCommit(monkeypatch, UnavailableError("It failed."))
    with ThreadPoolExecutor() as pool:
        write = pool.submit(api.post, "samples", json=batch(100, 105))
        until(lambda: held.groups)
        read = pool.submit(api.post, "predict", json={"u": {"u": 1}})
        until(lambda: api.registry._live["s"].users == 2)
        assert ok(api.get(""))["next_offset"] == 100
        held.release.set()
    unavailable(write.result())
    assert ok(read.result())["y"]["y"] == trained(100).predict([1]).y[0].tolist()


def test_requests_share_a_commit_and_a_stale_one_spoils_no_other(api, replica, monkeypatch):
    ids = ["a", "b", "stale", "deleted"]
    for id in ids:
        api.create(id)
    other = replica()
    other.feed(0, 5, "stale")
    ok(other.delete("/v1/sessions/deleted"))
    held = HeldCommit(monkeypatch)
    with ThreadPoolExecutor(5) as pool:
        pool.submit(api.feed, 0, 1)
        until(lambda: held.groups)
        replies = [pool.submit(api.post, f"/v1/sessions/{id}/samples", json=batch(0, 80)) for id in ids]
        until(lambda: len(api.registry.backend.committer._waiting) == 4)
        held.release.set()
    assert held.groups[:2] == [1, 4]
    assert [reply.result().status_code for reply in replies] == [200, 200, 200, 404]
    assert [other.state(id) for id in ids[:3]] == [state_of(trained(80))] * 3


def test_a_client_that_leaves_during_the_commit_can_retry(api, monkeypatch):
    held = HeldCommit(monkeypatch)
    with Api(api.url) as impatient, pytest.raises(httpx.ReadTimeout):
        impatient.post("samples", json=batch(0, 10), timeout=httpx.Timeout(60, read=0.05))
    until(lambda: held.groups)
    held.release.set()
    assert api.feed(0, 10)["next_offset"] == 10
    assert api.state() == state_of(trained(10))


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_service_outlives_its_database(api, database_url):
    api.feed(0, 10)
    url = make_url(database_url)
    with psycopg.connect(url.set(database="postgres").render_as_string(False), autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [url.database])
        for reply in (api.post("samples", json=batch(10, 20)), api.get("diagnostics"), api.get("/readyz")):
            unavailable(reply)
        ok(api.get("/healthz"))
        admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
    until(lambda: api.get("/readyz").is_success)
    api.feed(10, 20)
    assert api.state() == state_of(trained(20))


@pytest.mark.skipif(
    not hasattr(resource, "prlimit"), reason="needs Linux, to limit the size of another process's files"
)
def test_a_full_disk_is_refused_until_there_is_room(sqlite_url):
    with Server(sqlite_url) as server, Api(server.url) as api:
        api.create()
        api.feed(0, 10)
        room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (40_000, room[1]))
        unavailable(api.post("samples", json=batch(10, 6000)))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
        assert ok(api.get("diagnostics"))["next_offset"] == 10
        api.feed(10, 6000)
        assert api.state() == state_of(trained(6000))


def test_a_request_that_outlasts_a_shutdown_is_told_to_come_back(api, replica, monkeypatch):
    held = HeldCommit(monkeypatch)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(api.post, "samples", json=batch(0, 10))
        until(lambda: held.groups)
        api.server.should_exit = True
        unavailable(reply.result())
        held.release.set()
    other = replica()
    other.feed(0, 10)
    assert other.state() == state_of(trained(10))
