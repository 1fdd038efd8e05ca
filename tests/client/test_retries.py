"""Whatever is lost on the way, each request takes effect once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import numpy as np
import pytest
import tenacity

from livesysid.client import Client, ConflictError, NotFoundError, UnavailableError
from tests.client.relay import Relay
from tests.servers import Server, free_port
from tests.service.harness import until


@pytest.fixture
def relay(server):
    with Relay(server.port) as running:
        yield running


@pytest.fixture
def flaky(relay):
    with Client(relay.url) as client:
        yield client


def test_samples_are_learned_once(relay, flaky, session, plant):
    other = flaky.create(inputs=["u"], outputs=["y"], model="arx")
    relay.faults.extend(["lose", "busy", "lose", None, "lose"])
    parts = [other.learn(u, y)["y"] for u, y in zip(*(np.split(column, 4) for column in plant), strict=True)]
    assert not relay.faults
    np.testing.assert_array_equal(np.concatenate(parts), session.learn(*plant)["y"])
    assert other.download_snapshot() == session.download_snapshot()


def test_a_stream_carries_on_after_lost_connections(relay, flaky, session, plant):
    other = flaky.create(inputs=["u"], outputs=["y"], model="arx")
    relay.faults.extend(["busy", None, None, "lose", "lose", None, None, "lose"])
    predicted = [reply["y"][0] for reply in other.stream(zip(*plant, strict=True), window=8)]
    assert not relay.faults
    np.testing.assert_array_equal(predicted, session.learn(*plant)["y"])
    assert other.next_offset == other.refresh().next_offset == 400


def test_create_and_delete_survive_lost_replies(relay, flaky, client):
    before = len(list(client.sessions()))
    relay.faults.append("lose")
    created = flaky.create(inputs=[], outputs=["y"])
    assert len(list(client.sessions())) == before + 1
    relay.faults.append("lose")
    created.delete()
    with pytest.raises(NotFoundError):
        created.delete()


def test_a_lost_reply_does_not_hide_that_the_id_was_taken(relay, flaky, session):
    session.learn(1, 2)
    relay.faults.append("lose")
    with pytest.raises(ConflictError):
        flaky.create(session.id, inputs=["u"], outputs=["y"])


def test_retrain_and_measure_happen_once(relay, flaky, session, plant):
    other = flaky.create(inputs=["u"], outputs=["y"], model="arx")
    for each, faults in ((session, []), (other, ["lose"])):
        each.learn(*plant)
        each.learn(0.5, np.nan)
        relay.faults.extend(faults)
        each.measure(400, 0.1)
        relay.faults.extend(faults)
        each.retrain(2)
    assert other.download_snapshot() == session.download_snapshot()


def test_a_snapshot_is_not_saved_twice(relay, flaky, session):
    other, faults = flaky.session(session.id), ["busy", "doubt", "lose"]
    for fault in faults:
        relay.faults.append(fault)
        assert other.save_snapshot(fault).label == fault
    assert [saved.label for saved in session.snapshots() if not saved.automatic] == faults


@pytest.mark.parametrize("as_date", [False, True])
@pytest.mark.parametrize("streamed", [False, True])
def test_no_attempt_comes_before_retry_after(relay, flaky, session, monkeypatch, as_date, streamed):
    other, pauses = flaky.session(session.id), []
    monkeypatch.setattr(tenacity.nap, "time", SimpleNamespace(sleep=pauses.append))
    relay.retry_after = formatdate(time.time() + 40, usegmt=True) if as_date else 30
    relay.faults.append("busy")
    assert list(other.stream([(1, 2)])) if streamed else other.learn(1, 2)
    assert 30 <= pauses[0] < 41


def test_a_wait_that_is_longer_than_the_patience_is_not_begun(relay, flaky, session):
    relay.retry_after = 3600
    relay.faults.append("busy")
    with pytest.raises(UnavailableError) as refusal:
        flaky.session(session.id)
    assert refusal.value.retry_after == 3600


def test_a_retrain_can_be_watched_and_cancelled(client, session, plant):
    session.learn(*(np.tile(column, 400) for column in plant))
    with ThreadPoolExecutor() as pool:
        retrain = pool.submit(client.session(session.id).retrain, 1000)
        until(session.retrains)
        session.cancel_retrains()
        assert retrain.exception().type == "/problems/retrain-stopped"
    assert session.retrains() == []


def test_a_call_that_gave_up_can_be_made_again(relay, session):
    with Client(relay.url, retry_for=0) as impatient:
        other = impatient.session(session.id)
        relay.faults.append("lose")
        with pytest.raises(UnavailableError):
            other.learn([1, 2], [3, 4])
        other.learn([1, 2], [3, 4])
    assert session.refresh().next_offset == other.next_offset == 2


def test_no_service():
    with Client(f"http://127.0.0.1:{free_port()}", retry_for=0.1) as client:
        assert not client.healthy()
        with pytest.raises(UnavailableError, match=f"no answer from {client.url}"):
            client.session("oven")


def test_learning_waits_for_a_killed_service(tmp_path, plant):
    with Server(f"sqlite:///{tmp_path / 'killed.db'}") as server, Client(server.url, retry_for=300) as client:
        session = client.create(inputs=["u"], outputs=["y"], model="arx")
        session.learn(plant[0][:200], plant[1][:200])
        server.kill()
        (starting := threading.Thread(target=server.start)).start()
        session.learn(plant[0][200:], plant[1][200:])
        starting.join()
        np.testing.assert_array_equal(session.samples().y["y"], plant[1])
