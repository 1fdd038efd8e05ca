import json
import threading
from contextlib import suppress
from itertools import pairwise

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from livesysid.core import Identifier
from livesysid.service.errors import UnavailableError
from livesysid.service.routes import stream
from livesysid.service.store import appends
from tests.service.harness import SMALL, batch, ok, sql, state_of, trained, until


def exchange(api, messages, id="s"):
    """Sends all before it reads any. Returns the replies, and the close code if the service closed."""
    replies = []
    with connect(api.stream_url(id), proxy=None, max_queue=None) as socket:
        with suppress(ConnectionClosed):
            for message in messages:
                socket.send(message if isinstance(message, str | bytes) else json.dumps(message))
        with suppress(ConnectionClosed):
            while len(replies) < len(messages) or "status" in replies[-1]:
                replies.append(json.loads(socket.recv(60)))
        return replies, socket.close_code


def singly(start, stop):
    return [batch(k, k + 1) for k in range(start, stop)]


def test_each_message_is_answered_as_it_would_be_over_http(replica):
    api = replica()
    messages = [
        *singly(0, 200),
        batch(190, 195),
        batch(195, 230),
        batch(230, 231, restart=True),
        *(batch(k, k + 2, t=[k, k + 1]) for k in range(231, 261, 2)),
        *(batch(k, k + 1, offset=None) for k in range(261, 300)),
        batch(300, 3000),
    ]
    for id in ("s", "http"):
        api.create(id, sample_time=1)
    expected = [ok(api.post("/v1/sessions/http/samples", json=message)) for message in messages]
    assert exchange(api, messages) == (expected, None)
    assert api.state() == api.state("http")


def test_a_stream_resumes_by_offset(api):
    first, _ = exchange(api, singly(0, 100))
    second, _ = exchange(api, [json.dumps(message).encode() for message in singly(60, 150)])
    assert [reply["predicted"] for reply in second[:40]] == [reply["predicted"] for reply in first[60:]]
    assert api.state() == state_of(trained(150))


@pytest.mark.parametrize(
    ("bad", "status", "detail"),
    [
        ("{", 400, "body"),
        (batch(51, 52), 409, "gap"),
        ({"offset": 50, "u": {"u": 1}, "y": {"y": "Bad"}}, 422, "y.y, row 0"),
        ({"offset": 50, "u": {"u": [1, 2]}, "y": {"y": 1}, "t": 50}, 422, "y.y"),
        (batch(50, 52, t=[50, 3]), 422, "t, row 1"),
    ],
)
def test_it_closes_at_its_first_error_having_kept_all_before_it(replica, bad, status, detail):
    api = replica()
    api.create(sample_time=1)
    good = [batch(k, k + 1, t=k) for k in range(100)]
    replies, code = exchange(api, [*good[:50], bad, *good[52:]])
    assert [reply["next_offset"] for reply in replies[:-1]] == list(range(1, 51))
    assert (replies[-1]["status"], code) == (status, 1008)
    assert detail in replies[-1]["detail"]
    assert ok(api.get(""))["next_offset"] == 50


def test_a_missing_session_is_named(api):
    replies, code = exchange(api, singly(0, 1), id="missing")
    assert (replies[0]["status"], code) == (404, 1008)


def test_a_failed_commit_asks_the_client_to_come_back(api, monkeypatch):
    monkeypatch.setattr(appends, "commit", lambda *_: [UnavailableError("The connection broke.")])
    replies, code = exchange(api, [batch(0, 100)])
    assert (replies[0]["status"], code) == (503, 1013)


def test_a_missing_table_does_not(api, database_url):
    sql(database_url, "ALTER TABLE blocks RENAME TO away")
    replies, code = exchange(api, [batch(0, 100)])
    assert (replies[0]["status"], code) == (500, 1011)


def test_a_stream_does_not_pass_to_a_new_session_of_the_same_id(api):
    with connect(api.stream_url(), proxy=None) as socket:
        socket.send(json.dumps(batch(0, 1)))
        socket.recv(60)
        ok(api.delete(""))
        api.create()
        socket.send(json.dumps(batch(1, 2, offset=None)))
        assert json.loads(socket.recv(60))["status"] == 404
    assert api.state() == state_of(Identifier(**SMALL))


def test_waiting_messages_share_commits_and_the_backlog_is_bounded(api, monkeypatch):
    release, commit, offsets, backlogs, take = threading.Event(), appends.commit, [0], [], stream._Stream._take

    def held(database, group):
        release.wait(60)
        offsets.append(group[0].head.next_offset)
        return commit(database, group)

    async def noting(self):
        backlogs.append(self)
        return await take(self)

    monkeypatch.setattr(appends, "commit", held)
    monkeypatch.setattr(stream._Stream, "_take", noting)
    with connect(api.stream_url(), proxy=None, max_queue=None) as socket:
        for message in singly(0, 600):
            socket.send(json.dumps(message))
        until(lambda: backlogs and len(backlogs[0]._backlog) == stream.BACKLOG_MESSAGES)
        release.set()
        assert [json.loads(socket.recv(60))["next_offset"] for _ in range(600)] == list(range(1, 601))
    assert max(after - before for before, after in pairwise(offsets)) == stream.BACKLOG_MESSAGES
