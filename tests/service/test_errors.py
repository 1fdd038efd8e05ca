import json
import socket

import pytest

from livesysid.schema import limits
from livesysid.service import bodies, budget, parsing
from tests.service.harness import SMALL, Api, batch, ok, problem, running, state_of, trained, until


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Shared, since no refusal may change the session."""
    with running(f"sqlite:///{tmp_path_factory.mktemp('errors') / 'livesysid.db'}") as api:
        api.create()
        api.feed(0, 50)
        yield api
        assert api.state() == state_of(trained(50))


def named(reply):
    fault = problem(reply, 422)["errors"][0]
    return fault["field"], fault.get("row")


@pytest.mark.parametrize("bad", ["NaN", "1e999", "-Infinity", '"Bad"', '"1"', "true", "1e101", "9" * 400, "[1]", "{}"])
def test_a_bad_value_names_its_signal_and_row(api, bad):
    body = f'{{"u": {{"u": {[0] * 10}}}, "y": {{"y": [0, 0, 0, 0, 0, {bad}, 0, 0, 0, 0]}}}}'
    reply = api.post("samples", content=body)
    assert named(reply) == ("y.y", 5)
    assert reply.json()["detail"].startswith("y.y, row 5: ")


@pytest.mark.parametrize(
    ("path", "body", "field", "row"),
    [
        ("samples", {"u": {"u": 1}, "y": {"y": 1}, "ofset": 3}, "ofset", None),
        ("samples", {"u": {"u": 1}}, "y", None),
        ("samples", {"y": {"y": 1}}, "u.u", None),
        ("samples", {"u": {"u": 1}, "y": {"z": 1}}, "y.z", None),
        ("samples", {"u": {"u": [1, 2]}, "y": {"y": 1}}, "y.y", None),
        ("samples", {"u": {"u": []}, "y": {"y": []}}, "y", None),
        ("samples", {"u": {"u": 1}, "y": {"y": 1}, "t": 5}, "t", None),
        ("samples", {"u": {"u": 1}, "y": {"y": 1}, "t": [True]}, "t", 0),
        ("samples", {"u": {"u": 1}, "y": {"y": 1}, "offset": -1}, "offset", None),
        ("samples", {"u": {"u": [0] * (limits.BATCH + 1)}, "y": {"y": 1}}, "u.u", None),
        ("samples", [], "body", None),
        ("samples", dict.fromkeys(map(str, range(parsing.MANY_FAULTS + 1))), "body", None),
        ("predict", {"candidates": [{"u": [1]}, {"u": [1, "x"]}]}, "candidates.1.u", 1),
        ("predict", {"u": {"u": 1}, "history": {"u": {"u": 1}, "y": {"y": [None]}}}, "history.y.y", None),
        ("predict", {}, "u.u", None),
        ("retrain", {"passes": limits.PASSES + 1}, "passes", None),
        ("/v1/sessions", {"outputs": ["y"]}, "inputs", None),
        ("/v1/sessions", SMALL | {"lags": {"y": [0]}}, "lags.y", None),
        ("/v1/sessions", SMALL | {"id": "a b"}, "id", None),
        ("/v1/sessions", SMALL | {"model": {"kind": "fnn", "rules": 0}}, "model.rules", None),
        (
            "/v1/sessions",
            SMALL | {"model": {"kind": "fnn", "learner": {"kind": "stable", "rate": -1}}},
            "model.learner.rate",
            None,
        ),
    ],
)
def test_a_bad_field_is_named(api, path, body, field, row):
    assert named(api.post(path, json=body)) == (field, row)


def test_a_huge_value_is_told_the_bound_in_few_digits(api):
    for value, bound in ((1e101, " 1e100"), (-1e101, " -1e100")):
        assert problem(api.post("samples", json={"u": {"u": value}, "y": {"y": 0}}), 422)["detail"].endswith(bound)


def test_each_kind_of_conflict_has_a_type_of_its_own(api, monkeypatch):
    api.create("empty")
    api.create("frozen")
    ok(api.patch("/v1/sessions/frozen", json={"learning": False}))
    monkeypatch.setattr(limits, "SNAPSHOTS", 0)
    for kind, reply in {
        "id-taken": api.post("/v1/sessions", json=SMALL | {"id": "s"}),
        "offset-gap": api.post("samples", json=batch(60, 61)),
        "samples-differ": api.post("samples", json=batch(1, 2, offset=0)),
        "not-measured": api.post("/v1/sessions/empty/predict", json={"u": {"u": 1}}),
        "no-samples": api.post("/v1/sessions/empty/retrain"),
        "automatic-snapshot": api.delete("/v1/sessions/frozen/snapshots/1"),
        "too-many-snapshots": api.post("snapshots"),
    }.items():
        assert problem(reply, 409)["type"] == f"/problems/{kind}"


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_a_body_is_json_whatever_its_header_says(api, headers):
    ok(api.post("predict", content='{"u": {"u": 1}}', headers=headers))
    ok(api.post("linearize", headers=headers))


def test_a_bad_parameter_is_named(api):
    assert named(api.get("samples?limit=0")) == ("limit", None)
    assert named(api.get("snapshots/first")) == ("n", None)


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe", b"[" * 5000, b'{"y": {"\\ud800": 1}}'])
def test_what_is_not_json_is_a_bad_request(api, body):
    problem(api.post("samples", content=body), 400)


def test_unknown_routes_and_methods_are_problems(api):
    problem(api.get("/v2"), 404)
    reply = api.put("samples")
    problem(reply, 405)
    assert set(reply.headers["allow"].split(", ")) == {"GET", "HEAD", "POST"}


def request_head(api, length):
    connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60)
    connection.sendall(
        f"POST /v1/sessions/s/samples HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()
    )
    return connection


def test_too_long_a_body_is_refused_before_it_is_sent(api):
    with request_head(api, limits.BODY + 1) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_unknown_length_is_counted_as_it_comes(api):
    assert "bytes" in problem(api.post("samples", content=(b" " * 2**20 for _ in range(65))), 413)["detail"]
    assert "values" in problem(api.post("samples", content=b"0," * (limits.VALUES + 5000)), 413)["detail"]
    assert "lists" in problem(api.post("samples", content=b"[]" * (bodies.STRUCTURES + 1)), 413)["detail"]
    assert ok(api.post("samples", content=iter([json.dumps(batch(0, 5)).encode()])))["next_offset"] == 50


def test_a_client_that_leaves_or_stalls_in_mid_body_changes_nothing(api, monkeypatch):
    body = json.dumps(batch(50, 6000)).encode()
    with request_head(api, len(body) + 1) as connection:
        connection.sendall(body)
        until(lambda: api.budget.free < budget.BUDGET)
    until(lambda: api.budget.free == budget.BUDGET)
    monkeypatch.setattr(budget, "SILENCE", 0.05)
    with request_head(api, len(body)) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 408")
    assert ok(api.get(""))["next_offset"] == 50


def test_work_past_a_limit_is_refused_before_it_begins(api, monkeypatch):
    ok(
        api.post(
            "/v1/sessions",
            json={"id": "wide", "inputs": [], "outputs": list("abcdefghijklmnopqrstu"), "model": {"kind": "arx"}},
        )
    )
    assert named(api.post("/v1/sessions/wide/predict", json={"horizon": limits.HORIZON})) == ("horizon", None)
    monkeypatch.setattr(limits, "RETRAIN", 99)
    assert named(api.post("retrain", json={"passes": 2})) == ("passes", None)
    monkeypatch.setattr(limits, "SNAPSHOTS", 1)
    api.save("wide")
    problem(api.post("/v1/sessions/wide/snapshots"), 409)


def test_a_fault_of_the_service_is_a_problem_that_gives_nothing_away(api, monkeypatch):
    def failing(*_):
        raise RuntimeError("secret")

    monkeypatch.setattr("livesysid.service.live.asking.rules", failing)
    with Api(api.url) as client:
        assert "secret" not in problem(client.get("rules"), 500)["detail"]
