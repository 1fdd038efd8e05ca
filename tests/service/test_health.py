"""Health, events and gains, through the API."""

import time
from datetime import datetime
from itertools import pairwise

import numpy as np
import pytest

from livesysid.service.live import watching
from livesysid.service.store import fleet
from livesysid.service.store.watches import Watch
from tests.core.process_plants import first_order, lagged
from tests.service import tags
from tests.service.harness import ok, problem, sql, until

U, Y = first_order(rows=5000, lag=15, dead_time=5)
HALVED = Y - lagged((U - U[3000]) * (np.arange(len(U)) >= 3000), 1.0, 15, 5)
FROZEN = np.where((np.arange(len(Y)) >= 1500) & (np.arange(len(Y)) < 2200), Y[1500], Y)
ABSENT = np.where((np.arange(len(Y)) >= 1500) & (np.arange(len(Y)) < 2200), np.nan, Y)
NOISE = np.random.default_rng(1).normal(size=len(Y))


def create(api, id="s", **options):
    ok(api.post("/v1/sessions", json={"id": id, "inputs": ["heater"], "outputs": ["temp"], **options}))


def send(api, y, start, stop, id="s", u=U, **more):
    u, y = ([None if np.isnan(v) else v for v in column[start:stop].tolist()] for column in (u, y))
    body = {"offset": start, "u": {"heater": u}, "y": {"temp": y}, **more}
    return ok(api.post(f"/v1/sessions/{id}/samples", json=body))


def health(api, id="s"):
    return ok(api.get(f"/v1/sessions/{id}/health"))["health"]


def events(api, **query):
    return ok(api.get("events", params=query))["events"]


def kinds(api):
    return [event["kind"] for event in events(api)]


def listed(api, **query):
    ids, after = [], ""
    while after is not None:
        page = ok(api.get("/v1/sessions", params={**query, "after": after, "limit": 2}))
        ids, after = ids + [session["id"] for session in page["sessions"]], page["next"]
    return ids


@pytest.fixture
def api(replica):
    api = replica()
    create(api)
    return api


def test_a_session_learns_and_is_then_ok_wherever_it_is_asked(api):
    assert (health(api)["state"], ok(api.get("health"))["last_data"]) == ("learning", None)
    began = time.time()
    send(api, Y, 0, len(Y))
    reply = ok(api.get("health"))
    assert (reply["health"]["state"], kinds(api)) == ("ok", ["ready"])
    assert began <= datetime.fromisoformat(reply["last_data"]).timestamp() <= time.time()
    assert reply.items() <= ok(api.get("diagnostics")).items()
    assert reply.items() <= ok(api.get("/v1/sessions"))["sessions"][0].items()


def test_a_halved_gain_is_named_and_shows_in_the_gains_until_a_retrain(replica):
    create(api := replica(), sample_time=1)
    send(api, HALVED, 0, 3300, t=list(range(3300)))
    (finding,), event = health(api)["findings"], events(api)[-1]
    assert {"reason": "changed", "signal": "temp", "input": "heater", "what": "gain"}.items() <= finding.items()
    assert (event["kind"], event["t"]) == ("changed", event["offset"] - 1)
    assert abs(event["start"] - 3000) < 100
    send(api, HALVED, 3300, 4000)
    (path,) = ok(api.get("gains", params={"input": "heater"}))["paths"]
    before = [point for point in path["points"] if point["offset"] <= 3000]
    assert len(before) >= 5
    assert [point["value"] for point in before] == pytest.approx([2] * len(before), rel=0.15)
    assert path["points"][-1]["value"] == pytest.approx(1, rel=0.15)
    assert problem(api.get("gains", params={"output": "heater"}), 422)
    ok(api.post("retrain", json={}))
    assert (health(api)["state"], kinds(api)) == ("ok", ["ready", "changed", "retrained", "cleared"])


def test_a_change_ends_by_itself_and_a_restore_finds_no_new_one(api):
    send(api, HALVED, 0, 3300)
    saved = api.save()
    send(api, HALVED, 3300, 5000)
    ok(api.post(f"snapshots/{saved}/restore"))
    ok(api.patch("", json={"learning": False}))
    assert kinds(api).count("changed") == 1
    assert (health(api)["state"], kinds(api)[-3:]) == ("ok", ["cleared", "restored", "frozen"])


def test_slow_fouling_shows_in_the_gains(api):
    fouled = Y - np.linspace(0, 0.2, len(U)) * lagged(U - 50, 2.0, 15, 5)
    send(api, fouled, 0, len(U))
    points = ok(api.get("gains"))["paths"][0]["points"]
    truths = [2 - 0.4 * (point["start"] + point["offset"]) / 2 / len(U) for point in points]
    assert np.mean([p["lower"] <= truth <= p["upper"] for p, truth in zip(points, truths, strict=True)]) >= 0.8
    assert points[-1]["upper"] < points[1]["value"]


@pytest.mark.parametrize(("y", "reason"), [(FROZEN, "stuck"), (ABSENT, "absent")])
def test_a_sensors_fault_is_told_once_across_replicas_retries_and_restarts(api, replica, y, reason):
    other = replica()
    for n, start in enumerate(range(0, 2000, 100)):
        send((api, other)[n % 2], y, start, start + 100)
        send((other, api)[n % 2], y, start, start + 100)
    assert [(f["reason"], f["signal"]) for f in health(api)["findings"]] == [(reason, "temp")]
    restarted = replica()
    send(restarted, y, 2000, 2100)
    assert health(other)["reasons"] == [reason]
    send(api, y, 2100, 2201)
    assert (health(restarted)["state"], kinds(other)) == ("ok", ["ready", reason, "cleared"])
    assert abs(events(api)[1]["start"] - 1500) <= 1


@pytest.mark.parametrize(("y", "reason"), [(FROZEN, "stuck"), (ABSENT, "absent")])
def test_a_fault_inside_one_batch_leaves_its_events_and_they_page_both_ways(api, y, reason):
    send(api, y, 0, 3000)
    assert kinds(api) == ["ready", reason, "cleared"]
    page = ok(api.get("events", params={"order": "newest", "limit": 2}))
    assert ([event["id"] for event in page["events"]], page["next"]) == ([3, 2], 2)
    assert [[e["id"] for e in events(api, order=order, after=2)] for order in ("newest", "oldest")] == [[1], [3]]


def test_a_refused_batch_leaves_no_trace(api):
    send(api, FROZEN, 0, 1400)
    body = {"u": {"heater": U[1400:2000].tolist()}, "y": {"temp": FROZEN[1400:2000].tolist()}, "t": [0] * 599}
    before = ok(api.get("health")), events(api)
    problem(api.post("samples", json=body), 422)
    assert (ok(api.get("health")), events(api)) == before


def test_rest_and_sparse_results_are_no_faults_and_noise_is(api):
    rest = np.append(U[:1000], np.full(len(U) - 1000, U[999]))
    lab = np.where(np.arange(len(Y)) % 70 == 0, Y, np.nan)
    cases = {
        "idle": (np.full(len(U), 50.0), 100 + NOISE, "learning"),
        "rested": (rest, 100 + lagged(rest, 2, 15, 5) + 0.5 * NOISE, "ok"),
        "lab": (U, lab, "ok"),
        "noise": (U, NOISE, "no_fit"),
        "unrelated": (U, np.cumsum(NOISE), "no_fit"),
    }
    for id, (u, y, _) in cases.items():
        create(api, id)
        send(api, y, 0, len(y), id, u)
    found = {id: "".join(health(api, id)["reasons"]) or health(api, id)["state"] for id in cases}
    assert found == {id: expected for id, (_, _, expected) in cases.items()}


def test_silence_is_told_once_by_many_replicas_and_ends_with_data(replica):
    api, other = replica(silence=1), replica(silence=1)
    create(api, "slow", sample_time=60)
    create(api)
    until(lambda: health(other)["reasons"] == ["silent"])
    send(api, Y, 0, 1)
    assert kinds(other)[:2] == ["silent", "cleared"]
    until(lambda: health(other)["reasons"] == ["silent"])
    time.sleep(0.3)
    assert (kinds(api), health(api, "slow")["state"]) == (["silent", "cleared", "silent"], "learning")


def test_a_late_input_is_a_reason_for_an_hour_and_a_lab_result_is_none(replica, monkeypatch):
    tags.timed(api := replica())
    tags.send(api, tags.on_grid(0, 50), flush=True)
    tags.send(api, {"y": ([201], [0.5])})
    assert health(api)["reasons"] == []
    tags.send(api, {"u": ([203], [0.5])})
    assert [(f["reason"], f["signal"]) for f in health(api)["findings"]] == [("late_input", "u")]
    monkeypatch.setattr(watching, "LATE_FOR", 0.5)
    tags.send(api, {"u": ([213], [0.5])})
    time.sleep(0.5)
    tags.send(api, tags.on_grid(50, 51))
    assert [kind for kind in kinds(api) if kind != "ready"] == ["late_input", "cleared"]


def test_a_session_made_from_another_has_its_own_health_and_counts_once(api):
    send(api, FROZEN, 0, 2000)
    ok(api.post("/v1/sessions", json={"id": "copy", "source": "s"}))
    assert (listed(api, state="attention"), health(api, "copy")["reasons"]) == (["copy", "s"], ["stuck"])
    assert ok(api.get("/v1/sessions"))["counts"] == {"attention": 2, "learning": 0, "ok": 0}


def test_a_senders_rhythm_is_learned_and_an_outage_is_not():
    def rhythm(times):
        notes = watching.Notes(Watch(since=0), 0)
        for heard, now in pairwise(times):
            notes.hear(now, heard, silence=600)
        return notes.watch.rhythm

    hour, days = 3600, 9 * 86_400
    assert rhythm([1, 1 + hour, 2 + hour, 2 + 2 * hour]) == hour
    assert rhythm([1, 2, 2 + days, 3 + days]) == 0
    assert rhythm([1, 1 + hour, 1 + 2 * hour, 1 + 2 * hour + days]) == hour
    assert rhythm([1, 1 + hour, *range(1 + 2 * hour, 6 * hour, 60)]) == 0


def test_the_list_filters_orders_and_counts_with_no_model_loaded(api, replica):
    plants = {"A_ok": Y, "b-noise": NOISE, "Cxok": Y, "d.stuck": FROZEN, "e.Stuck": FROZEN}
    for id, y in plants.items():
        create(api, id)
        send(api, y, 0, 2000, id)
    fresh = replica()
    assert listed(fresh) == sorted([*plants, "s"])
    assert listed(fresh, order="health") == ["d.stuck", "e.Stuck", "b-noise", "s", "A_ok", "Cxok"]
    assert listed(fresh, state="attention") == ["b-noise", "d.stuck", "e.Stuck"]
    assert listed(fresh, state="ok", order="health", prefix="C") == ["Cxok"]
    assert [listed(fresh, search=text) for text in ("STUCK", "_o", "%", "é")] == [
        ["d.stuck", "e.Stuck"],
        ["A_ok"],
        [],
        [],
    ]
    ok(api.delete("/v1/sessions/e.Stuck"))
    assert ok(fresh.get("/v1/sessions?search=zzz"))["counts"] == {"attention": 2, "learning": 1, "ok": 2}
    assert fresh.metric('livesysid_sessions{state="attention"}') == 2
    assert fresh.metric('livesysid_sessions_needing_attention{reason="stuck"}') == 1
    for route in "health", "events", "gains":
        ok(fresh.get(f"/v1/sessions/d.stuck/{route}"))
        problem(fresh.get(f"/v1/sessions/e.Stuck/{route}"), 404)
    assert fresh.metric("livesysid_session_loads_total") == 0


def test_counts_are_folded_without_changing(replica, database_url, monkeypatch):
    monkeypatch.setattr(fleet, "FOLDED", 3)
    api, _ = replica(silence=0.5), replica(silence=0.5)
    for n in range(8):
        api.create(f"s{n}")
    until(lambda: ok(api.get("/v1/sessions"))["counts"] == {"attention": 8, "learning": 0, "ok": 0})
    until(lambda: len(sql(database_url, "SELECT * FROM tallies")) <= 3)
    assert ok(api.get("/v1/sessions"))["counts"] == {"attention": 8, "learning": 0, "ok": 0}


def test_a_damaged_record_of_health_stops_neither_the_list_nor_samples(api, replica, database_url):
    send(api, Y, 0, 1000)
    sql(database_url, "UPDATE health SET document = 'rubbish'")
    fresh = replica()
    assert listed(fresh) == ["s"]
    send(fresh, Y, 1000, 1200)
    assert ok(fresh.get("/v1/sessions"))["counts"] == {"attention": 0, "learning": 0, "ok": 1}
    assert health(fresh)["state"] == "ok"
