import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from livesysid.core import Identifier
from livesysid.service.live import retraining
from tests.service.harness import SMALL, U, Y, ok, problem, state_of, trained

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
    assert [snapshot["automatic"] for snapshot in automatic] == [True] * 3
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


@pytest.fixture
def paused_retrain(api, monkeypatch):
    """Starts a retrain of 200 samples that waits in its first pass. Calling the result lets it finish."""
    began, resume, learn = threading.Event(), threading.Event(), retraining._Trainee._learn

    def waiting(*args):
        began.set()
        resume.wait(60)
        learn(*args)

    monkeypatch.setattr(retraining._Trainee, "_learn", waiting)
    api.feed(0, 200)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(api.post, "retrain", json={"passes": 2})
        began.wait(60)
        yield lambda: resume.set() or reply.result()
        resume.set()


def test_streaming_goes_on_during_a_retrain_which_then_catches_up(api, paused_retrain):
    api.feed(200, 2000)
    assert ok(paused_retrain())["next_offset"] == 2000
    model, trainee = trained(2000), trained(200)
    for stop in (200, 2000):
        trainee.learn(U[:stop], Y[:stop], restart=True)
    model.adopt(trainee)
    assert api.state() == state_of(model)


def test_a_retrain_never_lands_on_a_new_session_of_the_same_id(api, paused_retrain):
    ok(api.delete(""))
    api.create()
    problem(paused_retrain(), 404)
    assert api.state() == state_of(Identifier(**SMALL))
