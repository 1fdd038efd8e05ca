"""The log of late values."""

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.service.store import late, samples
from tests.service.harness import SMALL, U, Y, batch, ok, problem, sql, state_of


def unmeasured(start, stop):
    return batch(start, stop) | {"y": {"y": [None] * (stop - start)}}


def fill(api, start, stop):
    return ok(api.post("measurements", json={"offset": start, "y": {"y": Y[start:stop]}}))


@pytest.mark.parametrize("kind", ["auto", "arx"])
def test_a_replay_repeats_late_values_at_their_places_in_the_stream(replica, monkeypatch, kind):
    monkeypatch.setattr(late, "PAGE", 3)
    monkeypatch.setattr(samples, "PAGE_BYTES", 1000)
    monkeypatch.setattr("livesysid.service.live.state.REPLAY_SECONDS", 1000)
    options = {"model": {"kind": kind}}
    replicas, model, rng = [replica(), replica()], Identifier(**SMALL | options), np.random.default_rng(0)
    replicas[0].create(**options)
    replicas[0].feed(0, 100)
    model.learn(U[:100], Y[:100])
    for start in range(100, 400, 50):
        ok(rng.choice(replicas).post("samples", json=unmeasured(start, start + 50)))
        model.learn(U[start : start + 50], [None] * 50)
        for first in start + 10 * rng.permutation(5)[: rng.integers(6)]:
            first, stop = int(first), int(first + rng.integers(1, 8))
            assert fill(rng.choice(replicas), first, stop)["learned"] == model.measure(first, Y[first:stop])
    assert ok(replicas[0].get("snapshots"))["snapshots"] == []
    assert [one.state() for one in (replica(), *replicas)] == [state_of(model)] * 3


def test_a_late_value_stores_a_few_bytes_and_rewrites_nothing(api, database_url):
    api.feed(0, 100)
    ok(api.post("samples", json=unmeasured(100, 300)))
    ok(api.get("diagnostics"))
    before = [sql(database_url, f"SELECT * FROM {table}") for table in ("blocks", "snapshots")]
    fill(api, 150, 151)
    assert [sql(database_url, f"SELECT * FROM {table}") for table in ("blocks", "snapshots")] == before
    assert sql(database_url, "SELECT length(cells) FROM late_values") == [(14,)]
    assert ok(api.get("samples?start=149&limit=3"))["y"]["y"] == [None, Y[150], None]


def test_a_retry_that_overlaps_learns_only_what_is_new(api, replica):
    api.feed(0, 100)
    ok(api.post("samples", json=unmeasured(100, 120)))
    model = Identifier(**SMALL)
    model.learn(U[:120], Y[:100] + [None] * 20)
    fill(api, 100, 105)
    model.measure(100, Y[100:105])
    assert fill(replica(), 102, 110)["learned"] == model.measure(105, Y[105:110])
    assert fill(api, 100, 110)["learned"] == 0
    assert api.state() == state_of(model)


def test_values_that_came_while_frozen_stay_unlearned_in_a_rebuild_from_the_first_sample(api, replica, database_url):
    api.feed(0, 100)
    ok(api.post("samples", json=unmeasured(100, 120)))
    ok(api.patch("", json={"learning": False}))
    fill(api, 100, 110)
    ok(api.patch("", json={"learning": True}))
    fill(api, 110, 115)
    expected = api.state()
    sql(database_url, "DELETE FROM snapshots")
    assert replica().state() == expected


def test_retention_drops_old_entries_and_keeps_those_that_a_replay_needs(replica, database_url):
    api = replica(snapshot_every=50, retention=0)
    api.create()
    for start in range(0, 400, 20):
        api.feed(start, start + 19)
        ok(api.post("samples", json=unmeasured(start + 19, start + 20)))
        fill(api, start + 19, start + 20)
    expected = api.state()
    assert 0 < sql(database_url, "SELECT count(*) FROM late_values")[0][0] < 8
    sql(database_url, "DELETE FROM snapshots WHERE id = (SELECT max(id) FROM snapshots)")
    assert replica().state() == expected


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_missing_entry_is_never_skipped(api, replica, database_url, number):
    ok(api.post("samples", json=unmeasured(0, 10)))
    for offset in range(3):
        fill(api, offset, offset + 1)
    sql(database_url, "DELETE FROM late_values WHERE number = :number", number=number)
    assert problem(replica().get("diagnostics"), 500)["type"] == "/problems/damaged"
