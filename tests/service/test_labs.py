"""Lab results by their times: late, corrected and withdrawn."""

import numpy as np

from tests.service.harness import U, Y, batch, ok
from tests.service.tags import on_grid, send, stored, timed, with_times


def without(tags, name, *rows):
    t, values = tags[name]
    return tags | {
        name: ([x for k, x in enumerate(t) if k not in rows], [x for k, x in enumerate(values) if k not in rows])
    }


def test_a_result_is_learned_as_a_measurement_by_offset_is(replica):
    api = replica()
    for id in ("s", "by-offset"):
        timed(api, id)
        send(api, without(on_grid(0, 300), "y", 250), id, flush=True)
    assert send(api, {"y": ([2503], [Y[250]])})["lab_results"] == 1
    ok(api.post("/v1/sessions/by-offset/measurements", json={"offset": 250, "y": {"y": Y[250]}}))
    assert api.state() == api.state("by-offset") == replica().state()
    assert send(api, {"y": ([2503], [Y[250]])})["repeated"] == 1


def test_results_of_any_age_are_corrected_and_withdrawn_and_replayed(replica):
    api = replica()
    timed(api, model={"kind": "auto"})
    send(api, without(on_grid(0, 4000), "y", 7, 3990), flush=True)
    for values in ([0.1, 0.2], [0.3, 0.4], [None, None], [0.5, None]):
        send(api, {"y": ([72, 39_898], values)})
        y = stored(api)["y"]["y"]
        assert [y[7], y[3990]] == values
    send(api, on_grid(4000, 4020))
    assert replica().state() == api.state()
    assert ok(api.post("retrain"))["samples"] == 4016


def test_a_value_that_came_in_a_row_is_corrected_and_its_batch_can_be_retried(replica):
    api = replica()
    timed(api)
    first = api.feed(0, 100, **with_times(0, 100))
    send(api, {"y": ([503, 600], [0.25, None])})
    assert stored(api)["y"]["y"] == [*Y[:50], 0.25, *Y[51:60], None, *Y[61:100]]
    assert api.feed(0, 100, **with_times(0, 100)) == first
    other = batch(0, 100, **with_times(0, 100))
    other["y"]["y"][50] = 9
    assert api.post("samples", json=other).status_code == 409


def test_results_from_silent_periods(replica):
    api = replica()
    timed(api, lateness=0)
    t = [10 * k for k in (0, 1, 2, 4, 5, 500, 501, 502)]
    send(api, {"u": (t, U[:8])}, flush=True)
    reply = send(api, {"y": ([30, 2000], [1.0, 2.0])})
    assert (reply["lab_results"], reply["late"]) == (1, 1), "one is in a gap, and one within a break"
    assert stored(api)["y"]["y"] == [None] * 8
    send(api, {"u": ([5060], [0.5])})
    assert send(api, {"y": ([5040], [3.0])})["t"] == [5040], "no later sample is stored, so it becomes one"
    send(api, {"y": ([30], [1.5])})
    assert replica().state() == api.state()
    ok(api.post("/v1/sessions", json={"id": "copy", "source": "s"}))
    copy = stored(api, "copy")
    assert {t: y for t, y in zip(copy["t"], copy["y"]["y"], strict=True) if y} == {30: 1.5, 5040: 3}


def test_a_result_from_far_back_lands_at_its_own_time_across_gaps_and_breaks(replica):
    api, rng = replica(), np.random.default_rng(0)
    t = 10 * np.cumsum(rng.choice([1, 5, 300], 1500, p=[0.97, 0.025, 0.005]))
    for id in ("s", "on-time"):
        timed(api, id, model={"kind": "process"})
        first = 0 if id == "on-time" else 1
        send(api, {"u": (t, U[:1500]), "y": (t[[100, 1400][first:]], [0.25, 0.5][first:])}, id, flush=True)
    assert send(api, {"y": ([t[100] + 2], [0.25])})["lab_results"] == 1
    late, on_time = api.state(), api.state("on-time")
    names = [name for name in late if "output_blocks" in name]
    assert names
    assert [late[name] for name in names] == [on_time[name] for name in names]
