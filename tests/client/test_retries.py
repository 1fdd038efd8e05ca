"""Whatever is lost on the way, each request takes effect once."""

import threading

import numpy as np
import pytest

from livesysid.client import Client, ConflictError, NotFoundError, UnavailableError
from tests.client.relay import Relay
from tests.servers import Server, free_port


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
    other = flaky.session(session.id)
    relay.faults.append("busy")
    other.save_snapshot("first")
    relay.faults.append("lose")
    with pytest.raises(UnavailableError):
        other.save_snapshot("second")
    assert sorted(saved.label for saved in session.snapshots() if not saved.automatic) == ["first", "second"]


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
