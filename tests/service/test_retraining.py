"""What happens to a retrain while it runs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from livesysid.core import Identifier
from livesysid.schema import limits
from livesysid.service.live import retraining
from livesysid.service.live.trainee import Trainee
from tests.service.harness import SMALL, Api, U, Y, batch, ok, problem, state_of, trained, until


class Pause:
    """Holds the first retrain after it has learned this many pages."""

    def __init__(self, monkeypatch, pages):
        self.reached, self.over, self.pages, learn = threading.Event(), threading.Event(), 0, Trainee._learn

        def waiting(*args):
            learn(*args)
            self.pages += 1
            if self.pages == pages:
                self.reached.set()
                self.over.wait(60)

        monkeypatch.setattr(Trainee, "_learn", waiting)


@pytest.fixture
def paused(api, monkeypatch):
    """Starts a retrain of two passes, which waits after one of them. Calling the result lets it finish."""
    monkeypatch.setattr(retraining, "REPORT_EVERY", 0.02)
    pauses = []

    def start(after_pass=1):
        pauses.append(pause := Pause(monkeypatch, after_pass))
        reply = pool.submit(api.post, "retrain", json={"passes": 2})
        assert pause.reached.wait(60)
        return lambda: pause.over.set() or reply.result()

    with ThreadPoolExecutor() as pool:
        yield start
        for pause in pauses:
            pause.over.set()


def retrains(api):
    return ok(api.get("retrain"))["retrains"]


def test_streaming_goes_on_during_a_retrain_which_then_catches_up(api, paused):
    api.feed(0, 200)
    finish = paused()
    api.feed(200, 2000)
    assert ok(finish())["next_offset"] == 2000
    model, trainee = trained(2000), trained(200)
    for stop in (200, 2000):
        trainee.learn(U[:stop], Y[:stop], restart=True)
    model.adopt(trainee)
    assert api.state() == state_of(model)


def test_a_retrain_never_lands_on_a_new_session_of_the_same_id(api, paused):
    api.feed(0, 200)
    finish = paused()
    ok(api.delete(""))
    api.create()
    problem(finish(), 404)
    assert api.state() == state_of(Identifier(**SMALL))


@pytest.mark.parametrize("reports", [True, False])
def test_any_replica_shows_a_retrain_and_cancels_it(api, replica, paused, monkeypatch, reports):
    api.feed(0, 200)
    other = replica()
    if not reports:
        monkeypatch.setattr(retraining, "REPORT_EVERY", 1000)
    finish = paused()
    until(lambda: [(one["passes"], one["progress"]) for one in retrains(other)] == [(2, 0.5 if reports else 0)])
    assert other.delete("retrain").status_code == 204
    assert retrains(other) == []
    assert problem(finish(), 409)["type"] == "/problems/retrain-stopped"
    assert api.state() == state_of(trained(200))
    ok(api.post("retrain"))


def test_a_restore_stops_a_retrain_and_is_kept(api, replica, paused):
    api.feed(0, 100)
    saved = api.save()
    api.feed(100, 200)
    finish = paused(after_pass=2)
    ok(replica().post(f"snapshots/{saved}/restore"))
    restored = api.state()
    assert f"restore of snapshot {saved}" in problem(finish(), 409)["detail"]
    assert api.state() == restored


def test_a_late_value_behind_the_last_pass_is_learned(api, paused):
    y = [*Y[:150], None, None, *Y[152:200]]
    ok(api.post("samples", json=batch(0, 200) | {"y": {"y": y}}))
    finish = paused(after_pass=2)
    ok(api.post("measurements", json={"offset": 150, "y": {"y": Y[150:152]}}))
    ok(finish())
    model = Identifier(**SMALL)
    model.learn(U[:200], y)
    trainee = model.copy()
    for _ in range(2):
        trainee.learn(U[:200], y, restart=True)
    assert trainee.measure(550, Y[150:152]) == model.measure(150, Y[150:152]) == 2
    model.adopt(trainee)
    assert api.state() == state_of(model)


def test_a_retrain_that_lands_elsewhere_meanwhile_is_built_on(api, replica, paused):
    api.feed(0, 200)
    finish = paused()
    ok(replica().post("retrain"))
    ok(finish())
    model = trained(200)
    for passes in (1, 2):
        model.retrain(U[:200], Y[:200], passes)
    assert api.state() == state_of(model)


def test_a_retrain_past_the_limit_does_not_wait_for_its_turn(api, paused, monkeypatch):
    api.feed(0, 200)
    finish = paused()
    monkeypatch.setattr(limits, "RETRAIN", 400)
    problem(api.post("retrain", json={"passes": 3}, timeout=20), 422)
    ok(finish())


def leave(api, pause, **options):
    with Api(api.url) as impatient, pytest.raises(httpx.ReadTimeout):
        impatient.post("retrain", json={"passes": 9}, timeout=httpx.Timeout(60, read=1), **options)
    assert pause.reached.wait(60)


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "k"}])
def test_a_retrain_ends_when_its_client_has_left(api, monkeypatch, headers):
    monkeypatch.setattr(retraining, "REJOIN", 0.05)
    api.feed(0, 200)
    leave(api, pause := Pause(monkeypatch, 1), headers=headers)
    until(lambda: not retrains(api))
    pause.over.set()
    assert api.state() == state_of(trained(200))
    assert pause.pages == 1


def test_a_client_that_comes_back_with_its_key_finds_its_retrain_running(api, monkeypatch):
    monkeypatch.setattr(retraining, "REJOIN", 1000)
    api.feed(0, 200)
    key = {"Idempotency-Key": "k"}
    leave(api, pause := Pause(monkeypatch, 1), headers=key)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(api.post, "retrain", json={"passes": 9}, headers=key)
        until(lambda: len(api.registry._live["s"].retrains["k"][1]) == 2)
        assert len(retrains(api)) == 1
        pause.over.set()
    assert ok(reply.result())["passes"] == 9
