"""Readings and line protocol, through the service."""

import gzip
import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from livesysid.schema import limits
from tests.service.harness import U, Y, ok, problem, running, sql, until
from tests.service.tags import on_grid, send, stored, timed, with_times

LATENESS = 40


def ragged(seed, count=260):
    """Readings as (signal, time, value), in the order of time, with bad quality, a gap and a break."""
    rng, found = np.random.default_rng(seed), []
    for name, values in (("u", U), ("y", Y)):
        t = np.cumsum(rng.uniform(1, 12, count)).round(3)
        t += 35 * (t > 400) + 3000 * (t > 900)
        found += [(name, t[k], None if rng.random() < 0.03 else values[k]) for k in range(count)]
    return sorted(found, key=lambda reading: reading[1])


def body(readings, **more):
    series = {}
    for name, t, value in readings:
        own = series.setdefault(name, {"t": [], "value": []})
        own["t"].append(t)
        own["value"].append(value)
    return {"readings": series, **more}


def test_order_repeats_splits_replicas_and_restarts_change_nothing(replica):
    replicas, ids = [replica(), replica()], iter(range(1000))

    @settings(max_examples=4, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, 2**32 - 1))
    def check(seed):
        readings, rng, (api, _) = ragged(seed), np.random.default_rng(seed), replicas
        whole, parts = f"whole{next(ids)}", f"parts{next(ids)}"
        for id in (whole, parts):
            timed(api, id, lateness=LATENESS, model={"kind": "auto"})
        ok(api.post(f"/v1/sessions/{whole}/readings", json=body(readings, flush=True)))
        delayed = [(r[1] + rng.uniform(0, LATENESS - 1), r) for r in readings]
        repeats = [(at + rng.exponential(200), r) for at, r in delayed if rng.random() < 0.3]
        arriving = [r for _, r in sorted(delayed + repeats, key=lambda pair: pair[0])]
        cuts, counts = [0, *sorted(rng.integers(0, len(arriving), 40)), len(arriving)], np.zeros(3, int)
        for n, (start, stop) in enumerate(pairwise(cuts)):
            if n == 20:
                replicas[1].server.should_exit = True
                replicas[1] = replica()
            reply = ok(
                replicas[rng.integers(2)].post(f"/v1/sessions/{parts}/readings", json=body(arriving[start:stop]))
            )
            counts += reply["accepted"], reply["repeated"], reply["late"]
        ok(api.post(f"/v1/sessions/{parts}/readings", json={"flush": True}))
        assert counts.tolist() == [len(readings), len(repeats), 0]
        assert stored(api, parts) == stored(api, whole)
        assert replicas[1].state(parts) == api.state(parts) == api.state(whole)

    check()


def test_readings_on_the_grid_give_what_rows_give(replica):
    api = replica()
    timed(api), timed(api, "rows")
    reply = send(api, on_grid(0, 300), flush=True)
    assert reply["predicted"] == api.feed(0, 300, "rows", **with_times(0, 300))["predicted"]
    assert (reply["next_offset"], reply["accepted"], reply["t"][-1]) == (300, 600, 2990)
    assert stored(api) == stored(api, "rows")
    assert api.state() == api.state("rows")


def test_open_periods_are_durable_and_a_retry_changes_nothing(replica):
    api = replica()
    timed(api)
    assert send(api, on_grid(0, 10))["next_offset"] == 6
    other = replica()
    assert ok(other.get("readings")) == {
        "newest": 90,
        "waiting": 8,
        "ahead": 0,
        "accepted": 20,
        "late": 0,
        "skipped": 0,
    }
    before = api.state()
    assert send(other, on_grid(0, 10))["repeated"] == 20
    assert send(api, {"u": ([5], [9.0])})["late"] == 1
    assert api.state() == before
    assert send(other, {}, flush=True)["next_offset"] == 10
    assert stored(api)["u"] == {"u": U[:10]}


def test_rows_and_readings_take_turns(replica):
    api = replica()
    timed(api)
    api.feed(0, 10, **with_times(0, 10))
    send(api, {"y": ([100, 110], Y[10:12])})
    refusal = problem(replica().post("samples", json={"u": {"u": 1}, "y": {"y": 1}, "t": 500}), 409)
    assert refusal["type"] == "/problems/readings-open"
    send(api, {}, flush=True)
    api.feed(12, 20, **with_times(12, 20))
    send(api, on_grid(20, 30), flush=True)
    found = stored(api)
    assert found["y"]["y"] == Y[:30]
    assert found["u"]["u"] == [*U[:10], U[9], U[9], *U[12:30]]


def test_a_declared_break_lets_time_start_afresh_once(replica):
    api = replica()
    timed(api)
    send(api, on_grid(0, 20))
    again = {"u": ([0, 10, 20], [1, 2, 3]), "y": ([0, 10, 20], Y[:3])}
    assert send(api, again, restart=True, flush=True)["next_offset"] == 23
    assert send(replica(), again, restart=True, flush=True)["repeated"] == 6
    assert send(api, {"y": ([10], [7.0])})["lab_results"] == 1
    found = stored(api)
    assert (found["restarts"], found["y"]["y"]) == ([20], [*Y[:20], Y[0], 7, Y[2]])


def test_rows_that_set_the_clock_back_leave_earlier_readings_behind(replica):
    api = replica()
    timed(api)
    send(api, on_grid(0, 10), flush=True)
    api.feed(10, 30, restart=True, **with_times(0, 20))
    assert send(replica(), {"y": ([50], [Y[5]])})["lab_results"] == 1
    assert stored(api)["y"]["y"] == [*Y[:15], Y[5], *Y[16:30]]


def test_few_readings_that_make_many_values_take_their_share_of_the_budget(sqlite_url):
    with running(sqlite_url) as api:
        timed(api, inputs=[f"u{n}" for n in range(60)], lags={}, model={"kind": "process"})
        sparse = body([("y", 10 * k, 1) for k in range(500)])
        free, api.budget.free = api.budget.free, 2**20
        problem(api.post("readings", json=sparse), 503)
        api.budget.free = free
        assert ok(api.post("readings", json=sparse))["accepted"] == 500


@pytest.mark.parametrize(("zone", "other"), [("Z", ""), ("", "Z")])
def test_times_keep_their_meaning_in_pages_and_csv(sqlite_url, zone, other):
    with running(sqlite_url) as api:
        timed(api)
        times = [f"2026-03-14T08:00:{k}0{zone}" for k in range(6)]
        send(api, {"y": (times, Y[:6])}, flush=True)
        assert stored(api)["t"] == times
        assert stored(api, **{"from": times[1], "to": times[4]})["t"] == times[1:4]
        rows = api.get("samples.csv", params={"from": times[4]}).text.splitlines()[1:]
        assert [row.split(",")[1] for row in rows] == times[4:]
        wrong = f"2026-03-14T08:01:00{other}"
        assert "zone" in problem(api.post("readings", json=body([("y", wrong, 1)])), 422)["detail"]
        assert "zone" in problem(api.get("samples", params={"from": wrong}), 422)["detail"]


def test_samples_are_found_by_time(replica):
    api = replica()
    timed(api)
    assert stored(api, to=5)["y"] == {"y": []}
    api.feed(0, 6000, **with_times(0, 6000))
    for since, before, offsets in [
        (-5, 1, (0, 1)),
        (15, 30, (2, 3)),
        (41_230, 1e9, (4123, 6000)),
        (7e4, 8e4, (6000, 6000)),
    ]:
        page = stored(api, **{"from": since, "to": before})
        assert (page["start"], page["start"] + len(page["y"]["y"])) == offsets
    assert stored(api, start=5, limit=2, to=1000)["t"] == [50, 60]
    problem(api.get("samples?from=yesterday"), 422)
    problem(api.get("samples?from=nan"), 422)


def test_refusals_name_the_fault(replica):
    api = replica()
    api.create()
    assert "sample_time" in problem(api.post("readings", json={}), 422)["detail"]
    ok(api.delete(""))
    timed(api)
    assert "is not a signal" in problem(api.post("readings", json=body([("x", 0, 1)])), 422)["detail"]
    assert "milliseconds" in problem(api.post("readings", json=body([("y", 1773475200000, 1)])), 422)["detail"]
    uneven = {"readings": {"y": {"t": list(range(20_000)), "value": [1.5] * 19_999}}}
    assert "each reading needs both" in problem(api.post("readings", json=uneven), 422)["detail"]
    assert ok(api.get("readings"))["accepted"] == 0


def test_a_large_request_and_its_retry(replica):
    api = replica()
    timed(api)
    assert len(send(api, on_grid(0, 6000), flush=True)["predicted"]["y"]) == 6000
    assert send(api, on_grid(0, 6000))["repeated"] == 12_000
    assert stored(api)["y"]["y"] == Y


def test_old_readings_are_dropped_and_so_are_a_deleted_sessions(replica, database_url):
    api = replica()
    timed(api)
    for day in (0, 20, 40):
        send(api, {"y": (day * 86_400 + 10 * np.arange(5), Y[:5])}, flush=True)
    assert len(sql(database_url, "SELECT slot FROM readings")) == 2
    assert send(api, {"y": ([0, 20 * 86_400], [1, 2])})["late"] == 1
    ok(api.delete(""))
    until(lambda: not sql(database_url, "SELECT slot FROM readings UNION ALL SELECT session FROM intakes"))


def test_a_snapshot_keeps_the_lateness_and_takes_readings_from_any_time(replica):
    api = replica()
    timed(api, lateness=0)
    send(api, on_grid(100, 120))
    assert ok(api.post("/v1/sessions", json={"id": "copy", "snapshot": api.document()}))["lateness"] == 0
    assert send(api, on_grid(0, 5), "copy")["next_offset"] == 19 + 4


@pytest.mark.parametrize(("step", "effect"), [(5, "2 times their true size"), (14, "0.71 times"), (5000, "breaks")])
def test_rows_that_do_not_keep_the_sample_time_are_told_so(sqlite_url, step, effect):
    with running(sqlite_url) as api:
        timed(api), timed(api, "single")
        warning = api.feed(0, 50, t=[step * k for k in range(50)])["warning"]
        assert effect in warning
        assert "/readings" in warning
        assert [api.feed(k, k + 1, "single", t=step * k) for k in range(8)][-1]["warning"] == warning


def test_jitter_and_gaps_get_no_warning(sqlite_url):
    rng = np.random.default_rng(0)
    t = (10 * np.cumsum(rng.choice([1, 2, 500], 300, p=[0.9, 0.08, 0.02])) + rng.uniform(-2, 2, 300)).tolist()
    with running(sqlite_url) as api:
        timed(api)
        assert all(set(api.feed(k, k + 3, t=t[k : k + 3])) == {"next_offset", "predicted"} for k in range(0, 300, 3))


class TestLines:
    @pytest.fixture
    def api(self, sqlite_url):
        with running(sqlite_url, api_key=["writer-key-of-some-length"], read_key=["reader-key-of-some-length"]) as api:
            api.headers["Authorization"] = "Token writer-key-of-some-length"
            timed(api)
            yield api

    @staticmethod
    def write(api, content, bucket="s", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return api.post(f"/api/v2/write?org=any&bucket={bucket}&precision=s", content=content, headers=headers)

    def test_good_lines_are_kept_beside_a_bad_one(self, api):
        lines = b"m u=1,y=2,other=3 0\nm u= 10\nm u=3i,y=4 20\n"
        refusal = problem(self.write(api, gzip.compress(lines), Content_Encoding="gzip"), 422)
        assert "line 2" in refusal["message"]
        assert self.write(api, b"m u=1,y=2 0").status_code == 204
        send(api, {}, flush=True)
        assert stored(api)["t"] == ["1970-01-01T00:00:00Z", "1970-01-01T00:00:20Z"]
        assert [ok(api.get("readings"))[name] for name in ("accepted", "skipped")] == [4, 1]

    def test_statuses_fit_what_telegraf_retries(self, api):
        problem(self.write(api, b"m u=1", Authorization="Token wrong"), 401)
        problem(self.write(api, b"m u=1", Authorization="Token reader-key-of-some-length"), 403)
        problem(self.write(api, b"m u=1", bucket="absent"), 404)
        problem(api.post("/api/v2/write?bucket=s&precision=h"), 422)
        for broken in (b"not gzip", gzip.compress(b"m u=1")[:-4], gzip.compress(b"m u=1") * 2):
            assert "gzip" in problem(self.write(api, broken, Content_Encoding="gzip"), 422)["detail"]
        assert ok(api.get("readings"))["accepted"] == 0

    def test_unpacking_stops_at_the_limit(self, api):
        packed, free = gzip.compress(b" " * (limits.BODY + 1), 1), api.budget.free
        problem(self.write(api, packed, Content_Encoding="gzip"), 413)
        until(lambda: api.budget.free == free)
        lines = "".join(f"m u={U[k]},y={json.dumps(Y[k])} {10 * k}\n" for k in range(6000)).encode()
        assert self.write(api, gzip.compress(lines), Content_Encoding="gzip").status_code == 204
        assert stored(api)["y"]["y"] == Y[:5996]
