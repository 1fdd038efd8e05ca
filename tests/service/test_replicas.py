"""Many writers, and many services on one database."""

from concurrent.futures import ThreadPoolExecutor

from livesysid.core import Identifier
from tests.service.harness import SMALL, Api, U, Y, batch, ok, problem, state_of, trained


def test_replicas_that_take_turns_catch_up_from_the_log(api, replica):
    replicas = [api, replica(), replica()]
    for turn, start in enumerate(range(0, 300, 10)):
        replicas[turn % 3].feed(start, start + 10)
    assert [one.state() for one in replicas] == [state_of(trained(300))] * 3
    assert [one.metric("livesysid_session_loads_total") for one in replicas] == [0, 1, 1]


def test_a_stale_replica_neither_answers_nor_refuses_from_memory(replica):
    api, other = replica(), replica()
    api.create(sample_time=1)
    api.feed(0, 2, t=[1000, 1001])
    other.feed(2, 4, t=[0, 1], restart=True)
    # By its own memory, this time would go back.
    assert ok(api.post("samples", json={"u": {"u": 0}, "y": {"y": 0}, "t": 2}))["next_offset"] == 5
    ok(other.patch("", json={"learning": False}))
    assert ok(api.get("diagnostics"))["learning"] is False


def test_a_stale_writer_cannot_overwrite_samples(api, replica):
    api.feed(0, 10)
    replica().feed(10, 20)
    refusal = problem(api.post("samples", json={"offset": 10, "u": {"u": 9}, "y": {"y": 9}}), 409)
    assert refusal["expected_offset"] == 20
    assert api.state() == state_of(trained(20))


def test_an_id_created_again_never_revives_a_cached_model(api, replica):
    api.feed(0, 10)
    other, options = replica(), {"model": {"kind": "arx"}}
    ok(other.delete(""))
    other.create(**options)
    # The new session has the old one's offset and revision.
    other.feed(0, 10)
    api.feed(10, 20)
    assert api.state() == state_of(trained(20, **options))


def test_eight_clients_post_to_one_session_while_snapshots_are_taken(api, replica):
    replicas = [api, replica(snapshot_every=40)]

    def post(client):
        with Api(replicas[client % 2].url) as own:
            bodies = [{"u": {"u": U[k]}, "y": {"y": Y[k]}} for k in range(client * 30, client * 30 + 30)]
            replies = []
            for body in bodies:
                # A replica that keeps losing to the other gives up, and has then written nothing.
                while (reply := own.post("samples", json=body)).status_code == 503:
                    assert "replicas" in reply.json()["detail"]
                replies.append((ok(reply)["next_offset"], body["u"]["u"]))
            return replies

    with ThreadPoolExecutor(8) as pool:
        posting = pool.map(post, range(8))
        saves = [replicas[n % 2].post("snapshots") for n in range(10)]
        acknowledged = sorted(reply for replies in posting for reply in replies)
    page = ok(api.get("samples"))
    assert acknowledged == list(enumerate(page["u"]["u"], 1))
    assert len(acknowledged) == 240
    documents = [ok(api.get(f"snapshots/{ok(save)['id']}")) for save in saves if save.status_code != 503]
    for document in [*documents, api.document()]:
        model, stop = Identifier(**SMALL), document["next_offset"]
        model.learn(page["u"]["u"][:stop], page["y"]["y"][:stop])
        assert state_of(Identifier.from_snapshot(document)) == state_of(model)


def test_the_same_batch_sent_to_two_replicas_at_once_counts_once(api, replica):
    replicas = [api, replica()]
    with ThreadPoolExecutor(2) as pool:
        for start in range(0, 600, 30):
            first, second = pool.map(Api.feed, replicas, [start] * 2, [start + 30] * 2)
            assert first == second
    problem(api.post("samples", json=batch(601, 602)), 409)
    assert api.state() == state_of(trained(600))
