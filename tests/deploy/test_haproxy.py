"""deploy/haproxy.cfg in a real HAProxy, before three real replicas."""

import json
import socket
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

import httpx
import pytest
from websockets.sync.client import connect

from tests.deploy.programs import HAPROXY, Proxy, lasting_port, wait_until
from tests.servers import Server

pytestmark = pytest.mark.skipif(not HAPROXY, reason="needs the program haproxy")

IDS = [f"plant-{number}" for number in range(300)]
SAMPLE = {"u": {"u": 1.0}, "y": {"y": 2.0}}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    database = f"sqlite:///{tmp_path_factory.mktemp('replicas')}/shared.db"
    with ExitStack() as stack:
        yield {f"replica{number}": stack.enter_context(Server(database, lasting_port())) for number in (1, 2, 3)}


@pytest.fixture
def proxy(replicas, tmp_path):
    with Proxy(replicas.values(), tmp_path / "haproxy.log") as proxy:
        yield proxy


@pytest.fixture
def http(proxy):
    with httpx.Client(base_url=proxy.url, trust_env=False, timeout=30) as client:
        yield client


@contextmanager
def killed(server):
    server.kill()
    try:
        yield
    finally:
        server.start()


def create(http, name):
    return http.post("/v1/sessions", json={"id": name, "inputs": ["u"], "outputs": ["y"]}).raise_for_status()


def home(http, name):
    return http.get(f"/v1/sessions/{name}").headers["x-replica"]


@pytest.mark.parametrize("name", ["oven", "tank.2", "Kiln_3", "mill-4"])
def test_every_route_of_a_session_reaches_one_replica(proxy, http, name):
    create(http, name)
    path = f"/v1/sessions/{name}"
    replies = [
        http.post(f"{path}/samples", json=SAMPLE),
        http.get(f"{path}/samples?limit=1"),
        http.post(f"{path}/predict", json={"u": {"u": 1}}),
        http.get(f"{path}?a=1"),
        http.post(f"/api/v2/write?org=any&bucket={name}"),
    ]
    with connect(f"ws{proxy.url.removeprefix('http')}{path}/stream", proxy=None) as stream:
        stream.send(json.dumps(SAMPLE))
        assert json.loads(stream.recv(30))["next_offset"] == 2
    assert [reply.status_code for reply in replies] == [200] * 4 + [422]
    assert {reply.headers["x-replica"] for reply in replies} == {stream.response.headers["x-replica"]}


def test_sessions_spread_evenly(http, replicas):
    shares = Counter(home(http, name) for name in IDS)
    assert all(75 <= shares[name] <= 125 for name in replicas), shares


def test_requests_that_name_no_session_reach_every_replica(http, replicas):
    assert {http.get("/v1/sessions").headers["x-replica"] for _ in range(60)} == set(replicas)


def test_only_a_dead_replicas_sessions_move_and_they_come_back(proxy, http, replicas):
    create(http, "mover")
    http.post("/v1/sessions/mover/samples", json=SAMPLE).raise_for_status()
    before = {name: home(http, name) for name in IDS}
    dead = home(http, "mover")
    with killed(replicas[dead]):
        # This is before any health check has failed, so it also shows that a refused request is sent elsewhere.
        assert http.post("/v1/sessions/mover/samples", json=SAMPLE).json()["next_offset"] == 2
        wait_until(lambda: f"{dead} is DOWN" in proxy.log.read_text(), "the failed health check")
        moved = {name for name in IDS if home(http, name) != before[name]}
        assert moved == {name for name in IDS if before[name] == dead}
    wait_until(lambda: home(http, "mover") == dead, "the replica's return")
    assert http.post("/v1/sessions/mover/samples", json=SAMPLE).json()["next_offset"] == 3


def test_with_no_replica_the_proxy_answers_as_the_service_would(tmp_path):
    unstarted = [Server(None, lasting_port()) for _ in range(3)]
    with Proxy(unstarted, tmp_path / "haproxy.log") as proxy:
        reply = httpx.get(f"{proxy.url}/v1/sessions/oven?key=secret", trust_env=False, timeout=30)
        wait_until(lambda: "GET /v1/sessions/oven 503" in proxy.log.read_text(), "the line in the log")
    assert reply.status_code == reply.json()["status"] == 503
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.headers["retry-after"] == "1"
    assert "secret" not in proxy.log.read_text()


def test_a_reply_that_takes_too_long_is_a_problem(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        replicas = [Server(None, silent.getsockname()[1])] * 3
        with Proxy(replicas, tmp_path / "haproxy.log", REPLY_TIMEOUT="100ms") as proxy:
            reply = httpx.get(f"{proxy.url}/v1/sessions/oven", trust_env=False, timeout=30)
    assert reply.status_code == reply.json()["status"] == 504
    assert reply.headers["content-type"] == "application/problem+json"


def test_a_retrain_behind_the_proxy_ends_when_its_client_leaves(proxy, http):
    create(http, "retrained")
    path, values = "/v1/sessions/retrained", [k % 7 for k in range(20_000)]
    http.post(f"{path}/samples", json={"u": {"u": values}, "y": {"y": values[::-1]}}).raise_for_status()
    with closing(HTTPConnection(proxy.url.removeprefix("http://"))) as leaving:
        leaving.request("POST", f"{path}/retrain", json.dumps({"passes": 1000}))
        wait_until(lambda: http.get(f"{path}/retrain").json()["retrains"], "the retrain")
    wait_until(lambda: not http.get(f"{path}/retrain").json()["retrains"], "its end", seconds=20)
    # A retrain that lands stores two snapshots.
    assert len(http.get(f"{path}/snapshots").json()["snapshots"]) <= 1
