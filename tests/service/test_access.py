import re

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.service.harness import SMALL, batch, ok, operations, problem, running, sql

WRITER, READER = {"Authorization": "Bearer write-key"}, {"Authorization": "bearer read-key"}


def handshake(api, **options):
    try:
        with connect(api.stream_url(), proxy=None, **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def test_on_loopback_only_its_own_host_and_origin_are_served(sqlite_url):
    with running(sqlite_url, allowed_hosts="Plant.example", allowed_origins="https://hmi.example") as api:
        api.create()
        for host in ("localhost", "localhost:80", "127.0.0.1:1", "[::1]:8000", "plant.example:443"):
            ok(api.get("", headers={"Host": host}))
        for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80"):
            problem(api.get("", headers={"Host": host}), 403)
            problem(api.get("/", headers={"Host": host}), 403)
            ok(api.get("/readyz", headers={"Host": host}))
        for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
            problem(api.post("samples", json=batch(0, 1), headers={"Origin": origin}), 403)
            assert handshake(api, origin=origin) == 403
        for origin in (api.url, "https://hmi.example"):
            assert ok(api.get("", headers={"Origin": origin}))["next_offset"] == 0
            assert handshake(api, origin=origin) == 101
        asking = {"Origin": "https://hmi.example", "Access-Control-Request-Method": "POST"}
        assert api.options("samples", headers=asking).headers["access-control-allow-origin"] == "https://hmi.example"


@pytest.fixture
def locked(sqlite_url):
    with running(sqlite_url, api_key="old-key, write-key", read_key="read-key") as api:
        ok(api.post("/v1/sessions", json={"id": "s", **SMALL}, headers=WRITER))
        ok(api.post("samples", json=batch(0, 50), headers={"Authorization": "Bearer old-key"}))
        yield api


def requests(api):
    for name, (method, path, _) in operations(ok(api.get("/openapi.json"))).items():
        yield method, path.format(id="s", n=1), name


def test_a_key_covers_all_but_the_health_checks_and_static_files(locked):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic write-key"}):
        served = {
            path
            for method, path, _ in requests(locked)
            if locked.request(method, path, headers=headers).status_code != 401
        }
        assert served == {"/healthz", "/readyz"}
        assert handshake(locked, additional_headers=headers) == 401
    assert locked.get("").headers["WWW-Authenticate"] == "Bearer"
    assert [locked.get(path).status_code for path in ("/", "/docs")] == [200, 200]
    assert handshake(locked, additional_headers=WRITER) == 101


def test_a_read_only_key_may_ask_but_not_change(locked):
    questions = "predict", "linearize", "advise", "tune", "pair", "check"
    for method, path, name in requests(locked):
        refused = locked.request(method, path, headers=READER).status_code in (401, 403)
        assert refused == (method != "GET" and name not in questions), name
    assert handshake(locked, additional_headers=READER) == 403


def test_on_a_network_it_makes_a_key_shows_it_once_and_stores_only_its_hash(replica, database_url, capsys):
    first, second = replica(host="0.0.0.0"), replica(host="0.0.0.0")
    [key] = re.findall(r"LIVESYSID_API_KEY=(\S+)", capsys.readouterr().out)
    for api in (first, second):
        problem(api.get("/v1/sessions"), 401)
        ok(api.get("/v1/sessions", headers={"Authorization": f"Bearer {key}", "Host": "plant.example"}))
    [(digest,)] = sql(database_url, "SELECT digest FROM api_keys")
    assert key.encode() not in digest
    problem(replica(host="0.0.0.0", api_key="own").get("/v1/sessions", headers={"Authorization": f"Bearer {key}"}), 401)


def test_a_read_only_key_alone_does_not_leave_writing_open(sqlite_url, capsys):
    with running(sqlite_url, read_key="read-key") as api:
        problem(api.post("/v1/sessions", json=SMALL), 401)
    assert "LIVESYSID_API_KEY=" in capsys.readouterr().out
