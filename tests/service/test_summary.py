"""A summary says what the samples do, at a cost that does not grow with them."""

import numpy as np
import pytest

from livesysid.service.live import pyramid
from livesysid.service.store import samples
from tests.service.harness import ok, problem, sql, until


def feed(api, count, holes=(), batch=50_000):
    """Samples 2 s apart, but for a gap before each of the `holes`."""
    rng = np.random.default_rng(0)
    u, y = rng.normal(size=(2, count)).round(3)
    y[rng.random(count) < 0.3] = np.nan
    t = 2.0 * np.arange(count) + sum(length * (np.arange(count) >= at) for at, length in holes)
    for start in range(0, count, batch):
        rows = slice(start, start + batch)
        values = [None if value != value else value for value in y[rows].tolist()]
        ok(api.post("samples", json={"u": {"u": u[rows].tolist()}, "y": {"y": values}, "t": t[rows].tolist()}))
    return t, y


def check(api, **query):
    """Holds a summary against one that is worked out from the samples, point by point."""
    found = ok(api.get("summary", params=query))
    stored = ok(api.get("samples", params={"start": found["start"], "limit": found["stop"] - found["start"]}))
    u, y, predicted = (np.array(*stored[group].values(), float) for group in ("u", "y", "predicted"))
    edges = np.array([*found["offset"], found["stop"]]) - found["start"]
    assert edges[0] == 0
    assert (np.diff(edges) <= found["width"]).all()
    assert len(found["offset"]) <= query.get("points", 1_000)
    for group, column in {"u": u, "y": y, "predicted": predicted, "error": y - predicted}.items():
        runs = [[value for value in run if value == value] for run in np.split(column, edges[1:-1])]
        [envelope] = found[group].values()
        assert envelope["low"] == [min(run, default=None) for run in runs]
        assert envelope["high"] == [max(run, default=None) for run in runs]
    assert found["t_first"] == [stored["t"][n] for n in edges[:-1]]
    assert found["t_last"] == [stored["t"][n - 1] for n in edges[1:]]
    return found


@pytest.fixture
def timed(replica):
    api = replica()
    api.create(sample_time=2)
    return api


def test_every_scale_agrees_with_the_samples(timed):
    t, _ = feed(timed, 40_000, holes=[(4_096, 600), (20_001, 20)])
    for query in [{}, {"points": 2}, {"points": 2_000}, {"start": 4_000, "stop": 21_003, "points": 37}] * 2:
        found = check(timed, **query)
        assert found["start"] <= query.get("start", 0) < query.get("stop", 40_000) <= found["stop"]
        assert (found["rising"], found["clock"]) == (True, "seconds")
        gaps = [[t[at - 1], t[at]] for at in (4_096, 20_001)]
        assert found["gaps"] == gaps[: 1 if found["width"] > 20_001 else 2]
    assert check(timed, start=39_900)["width"] == 1


def test_a_late_value_reaches_the_stored_tiles(timed, monkeypatch):
    monkeypatch.setattr(pyramid, "LATE_BACKLOG", 1)
    _, y = feed(timed, 16_384 + 500)
    check(timed, points=50)
    for n, offset in enumerate(np.flatnonzero(np.isnan(y))[[-200, -201, -1, -2, -3]].tolist()):
        ok(timed.post("measurements", json={"offset": offset, "y": {"y": 50.0 + n}}))
        assert 50.0 + n in check(timed, points=50)["y"]["y"]["high"]


def test_a_damaged_tile_is_made_again(timed, database_url):
    feed(timed, 10_000)
    before = check(timed, points=100)
    sql(database_url, "UPDATE summaries SET points = :junk", junk=b"junk")
    assert check(timed, points=100) == before


def test_the_first_look_reads_only_the_newest_samples(timed, database_url, monkeypatch):
    feed(timed, 150_000)
    until(lambda: sql(database_url, "SELECT max(stop) FROM summaries")[0][0] == 150_000 // 4_096 * 4_096)
    read, asked = samples.read, []
    monkeypatch.setattr(samples, "read", lambda *args: asked.append(args[-1] - args[-2]) or read(*args))
    assert ok(timed.get("summary"))["stop"] == 150_000
    assert sum(asked) <= 4_096 + 1


def test_samples_that_are_no_longer_kept_are_not_shown(replica):
    api = replica(retention=9_000, snapshot_every=1_000)
    api.create(sample_time=2)
    feed(api, 20_000, batch=1_000)
    assert check(api, points=100)["start"] == ok(api.get(""))["first_offset"] > 0


@pytest.mark.parametrize(
    ("t", "clock"),
    [
        ("2026-03-01T10:00:00+02:00", "instant"),
        ("2026-03-01 10:00", "plant"),
        (1_772_448_000, "instant"),
        (5, "seconds"),
    ],
)
def test_the_kind_of_clock(timed, t, clock):
    ok(timed.post("samples", json={"u": {"u": 1}, "y": {"y": 1}, "t": t}))
    assert ok(timed.get("summary"))["clock"] == clock


def test_time_that_starts_afresh_is_not_rising(timed):
    for _ in range(2):
        timed.feed(0, 101, offset=None, t=list(range(0, 202, 2)), restart=True)
    for points in (2, 1_000):
        assert not ok(timed.get("summary", params={"points": points}))["rising"]
    found = ok(timed.get("summary", params={"start": 101}))
    assert (found["rising"], found["restarts"]) == (True, [101])


def test_nothing_stored_and_a_choice_of_signals(api):
    assert ok(api.get("summary"))["offset"] == []
    api.feed(0, 10)
    found = ok(api.get("summary", params={"signal": "u"}))
    assert (list(found["u"]), found["y"], found["clock"], found["rising"]) == (["u"], {}, None, False)
    assert ok(api.get("summary", params={"start": 7, "stop": 3}))["offset"] == []
    assert "'v'" in problem(api.get("summary", params={"signal": "v"}), 422)["detail"]
