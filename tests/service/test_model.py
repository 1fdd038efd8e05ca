from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from livesysid.service.store import snapshots
from tests.service.harness import U, Y, ok, problem, state_of, trained

FUTURE = {"u": [1.0, 0.0, -0.5]}


def test_forecasts_are_the_librarys_and_change_nothing(api):
    problem(api.post("predict", json={"u": FUTURE}), 409)
    api.feed(0, 500)
    model, history = trained(500), {"u": {"u": U[:9]}, "y": {"y": Y[:9]}}
    for request, expected in (
        ({"u": FUTURE}, model.predict(FUTURE)),
        ({"u": {"u": U}}, model.predict(U)),
        ({"u": FUTURE, "measured": {"y": 0.3}, "level": 0.5}, model.predict(FUTURE, measured=[0.3], level=0.5)),
        ({"u": FUTURE, "history": history}, model.predict(FUTURE, history=(U[:9], Y[:9]))),
    ):
        reply = ok(api.post("predict", json=request))
        assert [reply[part]["y"] for part in ("y", "lower", "upper")] == [part[:, 0].tolist() for part in expected[:3]]
        assert (reply["next_offset"], reply["warming_up"]) == (500, False)
    assert api.state() == state_of(model)


def test_candidates_match_single_forecasts(api):
    api.feed(0, 500)
    candidates = [FUTURE, {"u": [0.2, 0.2, 0.2]}]
    many = ok(api.post("predict", json={"candidates": candidates, "measured": {"y": 0.1}}))
    for u, path in zip(candidates, many["candidates"], strict=True):
        assert ok(api.post("predict", json={"u": u, "measured": {"y": 0.1}}))["y"] == path["y"]
    problem(api.post("predict", json={"candidates": candidates, "u": FUTURE}), 422)


def test_a_pinned_model_forecasts_from_the_present_samples(api, replica):
    api.feed(0, 200)
    saved = api.save()
    api.feed(200, 600)
    model, request = trained(600), {"u": FUTURE, "snapshot": saved}
    model.adopt(trained(200))
    for _ in range(2):
        assert ok(api.post("predict", json=request))["y"]["y"] == model.predict(FUTURE).y[:, 0].tolist()
    assert ok(api.post("linearize", json={"snapshot": saved})) == model.linearize().model_dump(mode="json")
    assert api.state() == state_of(trained(600))
    ok(api.post("predict", json=request))
    ok(replica().delete(f"snapshots/{saved}"))
    problem(api.post("predict", json=request), 404)


def test_insight_is_the_librarys(api):
    api.feed(0, 500)
    model = trained(500)
    assert ok(api.get("rules")) == ok(api.get("rules?output=y")) == model.rules().model_dump(mode="json")
    assert ok(api.get("diagnostics")) == model.diagnostics().model_dump(mode="json")
    point = {"u": {"u": 0.2}, "y": {"y": 0.4}}
    assert ok(api.post("linearize", json=point)) == model.linearize(**point).model_dump(mode="json")
    problem(api.get("rules?output=u"), 422)


def test_a_restore_rolls_back_only_what_was_learned(api, replica):
    api.feed(0, 200)
    saved = api.save()
    api.feed(200, 600)
    assert ok(api.post(f"snapshots/{saved}/restore"))["next_offset"] == 600
    api.feed(600, 650)
    model = trained(600)
    model.adopt(trained(200))
    model.learn(U[600:650], Y[600:650])
    assert replica().state() == state_of(model)


def test_saved_snapshots_stay_and_automatic_ones_are_few(replica):
    api = replica(snapshot_every=50)
    api.create()
    saved = ok(api.post("snapshots", json={"label": "at first"}))
    for start in range(0, 500, 50):
        ok(api.post("samples", json={"u": {"u": U[start : start + 50]}, "y": {"y": [*Y[start : start + 49], None]}}))
        ok(api.post("measurements", json={"offset": start + 49, "y": {"y": Y[start + 49]}}))
    first, *automatic = ok(api.get("snapshots"))["snapshots"]
    assert first == saved
    assert {snapshot["automatic"] for snapshot in automatic} == {True}
    # One more if an hour has just begun.
    assert len(automatic) in (3, 4)
    newest = automatic[-1]["id"]
    problem(api.delete(f"snapshots/{newest}"), 409)
    problem(api.post("predict", json={"u": FUTURE, "snapshot": newest}), 409)
    ok(api.delete(f"snapshots/{api.save()}"))
    assert api.save() == newest + 2
    for reply in (api.get("snapshots/999"), api.delete("snapshots/999"), api.post("snapshots/999/restore")):
        problem(reply, 404)


def test_a_session_from_a_snapshot_carries_on(api, replica):
    api.feed(0, 300)
    created = ok(api.post("/v1/sessions", json={"id": "copy", "snapshot": api.document()}))
    assert (created["first_offset"], created["next_offset"]) == (300, 300)
    api.feed(300, 400, id="copy")
    assert replica().state("copy") == state_of(trained(400))
    assert ok(api.get("/v1/sessions/copy/samples"))["start"] == 300
    problem(api.post("/v1/sessions/copy/samples", json={"offset": 0, "u": {"u": 1}, "y": {"y": 1}}), 410)


def test_an_uploaded_snapshot_is_checked(api):
    api.feed(0, 50)
    good = api.document()
    for change, field in (
        ({"version": 999}, "snapshot.version"),
        ({"state": good["state"] | {"theta": [0.0]}}, "snapshot.state.theta"),
        ({"next_offset": 7}, "snapshot.next_offset"),
    ):
        refusal = problem(api.post("/v1/sessions", json={"id": "bad", "snapshot": good | change}), 422)
        assert refusal["errors"][0]["field"] == field
    problem(api.get("/v1/sessions/bad"), 404)


def test_a_retrain_skips_frozen_periods_and_is_durable(api, replica):
    model = trained(200)
    api.feed(0, 200)
    for start, learning in ((200, False), (300, True)):
        ok(api.patch("", json={"learning": learning}))
        api.feed(start, start + 100)
        model.learning = learning
        model.learn(U[start : start + 100], Y[start : start + 100])
    assert ok(api.post("retrain", json={"passes": 3})) == {"next_offset": 400, "passes": 3, "samples": 300}
    trainee = model.copy()
    for part in [slice(0, 200), slice(300, 400)] * 3:
        trainee.learn(U[part], Y[part], restart=True)
    model.adopt(trainee)
    assert replica().state() == state_of(model)


def test_a_repeated_key_returns_the_first_result(api, replica):
    problem(api.post("retrain"), 409)
    api.feed(0, 200)
    other, key = replica(), {"Idempotency-Key": "once"}
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda one: ok(one.post("retrain", json={"passes": 2}, headers=key)), [api, other] * 2))
    model = trained(200)
    model.retrain(U[:200], Y[:200], passes=2)
    assert api.state() == state_of(model)
    api.feed(200, 210)
    assert results == [ok(other.post("retrain", json={"passes": 2}, headers=key))] * 4


def test_a_repeated_key_saves_one_snapshot(api, replica):
    first, second = (ok(one.post("snapshots", headers={"Idempotency-Key": "k"})) for one in (api, replica()))
    assert [first] == [second] == ok(api.get("snapshots"))["snapshots"]


def automatic_offsets(api):
    return [snapshot["next_offset"] for snapshot in ok(api.get("snapshots"))["snapshots"]]


def test_a_freeze_keeps_the_models_before_it_however_long_it_lasts(replica):
    api = replica(snapshot_every=50, retention=0)
    api.create()
    for start in range(0, 200, 50):
        api.feed(start, start + 50)
    before = ok(api.get("snapshots"))["snapshots"]
    ok(api.patch("", json={"learning": False}))
    for start in range(200, 500, 50):
        api.feed(start, start + 50)
    assert ok(api.get("snapshots"))["snapshots"][:-2] == before
    ok(api.post(f"snapshots/{before[-2]['id']}/restore"))
    assert api.state()["theta"] == state_of(trained(150))["theta"]


def test_automatic_snapshots_are_spaced_back_in_time(replica, monkeypatch):
    api, hour, start = replica(snapshot_every=1), 3600, 3000 * 7 * 24 * 3600
    api.create()
    hours = [*range(0, 24 * 16, 12), 384, 385, 386, 386.2, 386.4, 386.6, 386.8]
    for offset, now in enumerate(hours):
        monkeypatch.setattr(snapshots, "time", SimpleNamespace(time=lambda now=now: start + now * hour))
        api.feed(offset, offset + 1)
    assert [hours[offset - 1] for offset in automatic_offsets(api)] == [168, 336, 360, 384, 385, 386, 386.6, 386.8]


def test_a_slow_plant_gets_a_snapshot_every_day(api):
    api.feed(0, 1)
    assert automatic_offsets(api) == []
    api.registry._live["s"].state.snapshot_time -= 24 * 3600
    api.feed(1, 2)
    api.feed(2, 3)
    assert automatic_offsets(api) == [2]
