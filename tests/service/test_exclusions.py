"""Bad stretches, and sessions that are made from another's samples."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from livesysid.service.live import deriving, excluding
from tests.service.harness import U, Y, ok, problem, sql, until
from tests.service.tags import on_grid, send, stored, timed, with_times


def spoiled(api, id="s", **options):
    timed(api, id, **options)
    api.feed(0, 200, id, **with_times(0, 200))
    api.feed(200, 300, id, y={"y": [-y for y in Y[200:300]]}, **with_times(200, 300))
    api.feed(300, 500, id, **with_times(300, 500))


def never_measured(api, id, **options):
    timed(api, id, **options)
    api.feed(0, 200, id, **with_times(0, 200))
    ok(api.patch(f"/v1/sessions/{id}", json={"learning": False}))
    api.feed(200, 300, id, u={"u": [None] * 100}, y={"y": [None] * 100}, **with_times(200, 300))
    ok(api.patch(f"/v1/sessions/{id}", json={"learning": True}))
    api.feed(300, 500, id, **with_times(300, 500))


@pytest.mark.parametrize("ends", [(200, 300), ("1995", "1970-01-01T00:50:00Z")])
def test_a_stretch_is_unlearned_exactly_and_can_be_learned_again(replica, ends):
    api = replica()
    spoiled(api, model={"kind": "auto"}), never_measured(api, "clean", model={"kind": "auto"})
    before, samples, asked = api.state(), stored(api), {"start": ends[0], "stop": ends[1], "reason": "calibration"}
    mark = ok(api.post("exclusions", json=asked))
    assert [mark[name] for name in ("id", "start", "stop", "first_time", "last_time")] == [1, 200, 300, 2000, 2990]
    assert ok(api.post("exclusions", json=asked)) == mark
    assert ok(api.get("exclusions")) == {"exclusions": [mark]}
    assert api.state() == replica().state() == api.state("clean") != before
    assert stored(api) == samples
    ok(api.delete("exclusions/1"))
    assert api.state() == before
    problem(api.delete("exclusions/1"), 404)
    assert ok(api.post("exclusions", json=asked))["id"] == 2


def test_neither_a_retrain_nor_a_lab_result_brings_it_back(replica):
    api = replica()
    spoiled(api)
    ok(api.post("exclusions", json={"start": 200, "stop": 300}))
    before = api.state()
    send(api, {"y": ([2500], [0.5])})
    assert (stored(api)["y"]["y"][250], api.state()) == (0.5, before)
    assert "bad stretch" in problem(api.post("measurements", json={"offset": 299, "y": {"y": 1}}), 422)["detail"]
    assert ok(api.post("retrain"))["samples"] == 400


def paused(monkeypatch, module, name):
    """Holds a function at its first call."""
    real, reached, go = getattr(module, name), Event(), Event()

    def held(*args):
        reached.set()
        assert go.wait(60)
        return real(*args)

    monkeypatch.setattr(module, name, held)
    return reached, go


def test_what_comes_meanwhile_is_learned_too(replica, monkeypatch):
    api = replica()
    spoiled(api), never_measured(api, "clean")
    reached, go = paused(monkeypatch, excluding, "_learn")
    with ThreadPoolExecutor() as pool:
        marking = pool.submit(api.post, "exclusions", json={"start": 200, "stop": 300})
        assert reached.wait(60)
        for id in ("s", "clean"):
            send(api, on_grid(500, 550), id)
            send(api, {"y": ([4000], [0.1])}, id)
        go.set()
        ok(marking.result())
    assert api.state() == api.state("clean")


def test_a_session_from_a_snapshot_keeps_what_it_knew(replica):
    api = replica()
    api.create("old"), api.feed(0, 300, "old")
    for id in ("s", "clean"):
        ok(api.post("/v1/sessions", json={"id": id, "snapshot": api.document("old")}))
        api.feed(300, 400, id)
    problem(api.post("exclusions", json={"start": 0, "stop": 300}), 410)
    ok(api.post("exclusions", json={"start": 350, "stop": 360}))
    ok(api.delete("exclusions/1"))
    assert api.state() == api.state("clean")


def test_unclear_stretches_are_refused(replica):
    api = replica()
    timed(api)
    api.feed(0, 100, **with_times(0, 100))
    for start, stop, reason in [
        (5, 5, "no stored"),
        (5, 1773475200, "as text"),
        ("2000", "3000", "no stored"),
        ("x", 5, "ISO"),
    ]:
        assert reason in problem(api.post("exclusions", json={"start": start, "stop": stop}), 422)["detail"]
    api.feed(100, 150, restart=True, **with_times(30, 80))
    assert "afresh" in problem(api.post("exclusions", json={"start": "100", "stop": "700"}), 422)["detail"]


def derive(api, **fields):
    return api.post("/v1/sessions", json={"id": "new", "source": "s", **fields})


def test_a_copy_leaves_out_the_bad_stretches(replica):
    api = replica()
    spoiled(api), never_measured(api, "clean")
    ok(api.post("exclusions", json={"start": 200, "stop": 300}))
    assert ok(derive(api))["next_offset"] == 500
    assert stored(api, "new") == stored(api, "clean")
    assert replica().state("new") == api.state("clean")
    assert problem(derive(api), 409)["type"] == "/problems/id-taken"


def test_tags_are_added_and_dropped_and_the_model_changes(replica):
    api = replica()
    api.create(inputs=["u", "spare"], ranges={"spare": [0, 1]})
    api.feed(0, 300, u={"u": U[:300], "spare": Y[:300]})
    made = ok(derive(api, inputs=["fan", "u"], model={"kind": "arx"}))
    assert (made["outputs"], made["ranges"], made["lags"]["u"]) == (["y"], {}, [0, 1, 2, 3, 4])
    assert stored(api, "new")["u"] == {"fan": [None] * 300, "u": U[:300]}
    assert "outputs" in problem(derive(api, id="other", outputs=["z"]), 422)["detail"]
    assert "repeated" in problem(derive(api, id="other", inputs=["y"]), 422)["detail"]
    problem(derive(api, id="other", source="absent"), 404)


@pytest.mark.parametrize("has_times", [True, False])
def test_a_longer_period_averages_as_readings_do(replica, has_times):
    api = replica()
    timed(api), timed(api, "direct", sample_time=30)
    api.feed(0, 600, **with_times(0, 600) if has_times else {})
    send(api, on_grid(0, 600), "direct", flush=True)
    ok(derive(api, sample_time=30, lags={"u": [1, 2], "y": [1, 2]}))
    assert stored(api, "new") == stored(api, "direct") | ({} if has_times else {"t": None})
    assert stored(api, "new")["u"]["u"][1] == pytest.approx(np.mean(U[3:6]))
    assert "nothing finer" in problem(derive(api, id="other", sample_time=5), 422)["detail"]


def test_a_session_is_not_seen_until_it_is_whole_and_a_failure_leaves_nothing(replica, monkeypatch, database_url):
    api = replica()
    spoiled(api)
    reached, go = paused(monkeypatch, deriving, "_chosen")
    with ThreadPoolExecutor() as pool:
        making = pool.submit(derive, api)
        assert reached.wait(60)
        assert [found["id"] for found in ok(api.get("/v1/sessions"))["sessions"]] == ["s"]
        api.create("new")
        go.set()
        problem(making.result(), 409)
    replica()
    until(lambda: len(sql(database_url, "SELECT id FROM sessions")) == 2)
