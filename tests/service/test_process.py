"""The real command, in processes of its own."""

import json
import socket
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.servers import Server
from tests.service.harness import Api, batch, ok, sql, state_of, trained


def test_processes_start_at_once_share_a_database_and_survive_a_kill(database_url):
    servers = [Server(database_url) for _ in range(3)]
    with ExitStack() as stack:
        for server in servers:
            stack.callback(server.start(wait=False).stop)
        apis = [stack.enter_context(Api(server.wait().url)) for server in servers]
        apis[0].create()
        for turn in range(6):
            apis[turn % 2].feed(turn * 35, turn * 35 + 35)
        forecast = ok(apis[0].post("predict", json={"u": {"u": [1, 0]}}))
        for server in servers[:2]:
            server.kill()
        assert ok(apis[2].post("predict", json={"u": {"u": [1, 0]}})) == forecast
        assert apis[2].state() == state_of(trained(210))


def test_it_logs_json_without_keys_and_shuts_down_gracefully(sqlite_url):
    env = {"LIVESYSID_API_KEY": "hunter2", "LIVESYSID_ACCESS_LOG": "true", "LIVESYSID_LOG_LEVEL": "DEBUG"}
    key = {"Authorization": "Bearer hunter2"}
    with Server(sqlite_url, env=env) as server, Api(server.url, headers=key) as api:
        api.create()
        with connect(api.stream_url(), proxy=None, additional_headers=key) as stream:
            stream.send(json.dumps(batch(0, 30)))
            stream.recv(60)
            server.stop()
            with pytest.raises(ConnectionClosed, match="1012"):
                stream.recv(60)
    lines = [json.loads(line) for line in server.log.splitlines()]
    assert {line["level"] for line in lines} == {"INFO"}
    assert any(line.get("path") == "/v1/sessions" and line["status"] == 201 for line in lines)
    assert "hunter2" not in server.log
    assert sql(sqlite_url, "SELECT next_offset FROM snapshots") == [(30,)]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"LIVESYSID_MEMORY_MB": "plenty"}, "Error: LIVESYSID_MEMORY_MB: "),
        ({"LIVESYSID_TLS_CERTIFICATE": "missing.pem"}, "Error: Cannot use the TLS certificate"),
        ({}, "Error: Cannot listen on 127.0.0.1"),
    ],
)
def test_what_stops_it_from_starting_is_said_plainly(sqlite_url, env, message):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        with pytest.raises(RuntimeError, match=message) as failure:
            Server(sqlite_url, port=taken.getsockname()[1], env=env).start()
    assert "Traceback" not in str(failure.value)
