"""Large requests, WebSocket messages and replies share one budget of memory, and stay off the event loop."""

import json
import socket
import threading
from contextlib import closing

import numpy as np
import pytest
from websockets.sync.client import connect

from livesysid.core import Identifier
from livesysid.schema.forecasts import CandidateForecasts, Path
from livesysid.service import budget, replies
from livesysid.service.budget import BUDGET
from tests.service.harness import U, batch, ok, problem, running, state_of, trained, until


@pytest.fixture
def api(sqlite_url):
    with running(sqlite_url) as api:
        api.create()
        api.feed(0, 50)
        yield api


def test_large_requests_and_replies_need_it_and_small_ones_do_not(api):
    api.feed(50, 4000)
    saved = api.save()
    until(lambda: api.budget.free == BUDGET)
    api.budget.free = 1000
    for reply in (
        api.post("samples", json=batch(4000, 6000)),
        api.post("predict", json={"u": {"u": [0] * 5000}}),
        api.get("samples?limit=4000"),
        api.get(f"snapshots/{saved}"),
    ):
        problem(reply, 503)
        assert "Retry-After" in reply.headers
    api.feed(4000, 4005)
    ok(api.post("predict", json={"u": {"u": [0] * 50}}))
    # It is small, and has been committed by the time that its reply is written.
    assert len(ok(api.post("samples", json={"u": {"u": [0] * 5000}, "y": {"y": [0] * 5000}}))["predicted"]["y"]) == 5000
    assert api.budget.free == 1000


def test_a_reply_holds_its_share_until_it_is_read_or_its_client_falls_silent(api, monkeypatch):
    monkeypatch.setattr(budget, "SILENCE", 2)
    body = json.dumps({"candidates": [{"u": [0] * 100_000}] * 3})
    with closing(socket.socket()) as deaf:
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        deaf.connect(("127.0.0.1", api.base_url.port))
        head = f"POST /v1/sessions/s/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        deaf.sendall((head + body).encode())
        assert deaf.recv(12) == b"HTTP/1.1 200"
        assert BUDGET - api.budget.free > 5 * 2**20
        until(lambda: api.budget.free == BUDGET)


def test_a_large_message_waits_for_its_share(api):
    api.budget.free -= (taken := BUDGET - 1000)
    with connect(api.stream_url(), proxy=None) as stream:
        stream.send(json.dumps(batch(50, 6000)))
        until(lambda: api.budget.waiting)
        assert ok(api.get(""))["next_offset"] == 50
        api.budget.free += taken
        # Its share is given back when it ends, which lets those who wait look again.
        ok(api.post("predict", json={"u": {"u": U}}))
        assert json.loads(stream.recv(60))["next_offset"] == 6000
    until(lambda: (api.budget.free, api.budget.waiting) == (BUDGET, 0))
    assert api.state() == state_of(trained(6000))


def test_a_message_with_no_room_to_wait_asks_its_client_to_come_back(api):
    api.budget.waiting = budget.WAITING
    with connect(api.stream_url(), proxy=None) as stream:
        for message in (batch(50, 60), batch(60, 6000)):
            stream.send(json.dumps(message))
        assert json.loads(stream.recv(60))["next_offset"] == 60
        assert json.loads(stream.recv(60))["status"] == 503


@pytest.mark.parametrize("steps", [0, 1, replies.FEW_VALUES, 10 * replies.FEW_VALUES + 1])
def test_a_reply_in_pieces_is_what_pydantic_would_write(steps):
    values = np.random.default_rng(0).normal(size=steps) * 10.0 ** np.resize(np.arange(-30, 30), steps)
    values[::7] = np.nan

    def message(column):
        columns = {'°C "x"': column, "b": column}
        path = Path.model_construct(y=columns, lower=columns, upper={}, extrapolating=False)
        return CandidateForecasts.model_construct(next_offset=3, warming_up=True, candidates=[path, path])

    assert b"".join(replies.pieces(message(values))).decode() == message(values.tolist()).model_dump_json()


@pytest.mark.parametrize(("spacing", "thread"), [(1, "Thread"), (500, "long")])
def test_a_few_rows_with_long_gaps_are_kept_off_the_event_loop(api, monkeypatch, spacing, thread):
    api.create("gaps", sample_time=1, lags={"u": [500], "y": [1]}, model={"kind": "arx"})
    ok(api.patch("/v1/sessions/gaps", json={"learning": False}))
    threads, learn = [], Identifier.learn
    monkeypatch.setattr(Identifier, "learn", lambda *a: threads.append(threading.current_thread().name) or learn(*a))
    api.feed(0, 200, "gaps", t=list(range(0, 200 * spacing, spacing)))
    assert threads[0].startswith(thread)
