"""An output that has no value yet."""

import pytest

from tests.service.harness import U, Y, ok, problem


def test_an_output_that_was_never_measured_holds_up_no_other(replica):
    api = replica()
    ok(api.post("/v1/sessions", json={"id": "s", "inputs": ["u"], "outputs": ["y", "never"]}))
    ok(api.post("samples", json={"u": {"u": U[:600]}, "y": {"y": Y[:600], "never": [None] * 600}}))
    assert [path["grade"] for path in ok(api.get("process"))["paths"]] == ["good", "unknown"]
    future = {"u": {"u": [0.5] * 30}}
    problem(api.post("predict", json=future), 409)
    first, second = (ok(api.post("predict", json=future | {"measured": {"y": None, "never": v}})) for v in (0, 1e6))
    assert first["y"]["y"] == second["y"]["y"]
    assert first["y"]["y"][-1] == pytest.approx(1, abs=0.02)
