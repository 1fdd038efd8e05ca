import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from livesysid.cli import terminal
from livesysid.client import Client
from tests.servers import Server, free_port


@pytest.fixture
def trained(client, name):
    session = client.create(name, inputs=["a", "b"], outputs=["y"], model="arx")
    u = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    session.learn(u, np.roll(u @ [1, 2], 1))
    return session


def test_help_loads_nothing_heavy():
    code = "import sys, livesysid.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "pydantic", "httpx", "numba", "fastapi"} & set(loaded)


def test_the_docs_name_every_option(run):
    folder = Path(__file__).parents[2] / "docs"
    docs = "".join((folder / page).read_text(encoding="utf-8") for page in ("command.md", "files.md"))
    for command in (["serve"], ["push"], ["demo"], ["sessions"], ["predict"], ["snapshot", "export"]):
        options = {word.strip(",.]") for word in run(*command, "--help").split() if word.startswith("--")}
        assert [option for option in options - {"--help"} if option not in docs] == []


def test_the_demo_learns_and_can_be_run_again(run, client):
    output = run("demo", "--rate", 0, "--samples", 1000)
    samples, model, last_value = next(line for line in output.splitlines() if line.startswith("  1,000")).split()
    assert float(model) < 0.5 * float(last_value)
    assert client.session("demo").next_offset == int(samples.replace(",", ""))
    assert run("demo", "--samples", 1).endswith("#session=demo-2\n")


def test_sessions(run, trained):
    row = next(line for line in run("sessions").splitlines() if line.startswith(trained.id))
    assert re.fullmatch(rf"{trained.id} +ok +\d+ s ago +arx +300 +yes +a, b +y", row)
    assert trained.id in run("sessions", "--state", "ok", "--search", trained.id[1:].upper())
    assert run("sessions", "--state", "attention", "--search", trained.id) == "No session matches.\n"
    assert "ready" in run("events", "-s", trained.id)
    assert [event["kind"] for event in json.loads(run("events", "-s", trained.id, "--json"))] == ["ready"]
    assert {s["id"]: s["next_offset"] for s in json.loads(run("sessions", "--json"))}[trained.id] == 300


def test_predict_holds_each_input_to_the_horizon(run, trained):
    last = trained.samples(299).u["b"][0]
    expected = trained.predict({"a": [0.5, -0.5, -0.5], "b": [last] * 3}, level=0.5)
    arguments = ["predict", "-s", trained.id, "-u", "a=0.5,-0.5", "-n", 3, "--level", 0.5]
    forecast = json.loads(run(*arguments, "--json"))
    assert (forecast["y"]["y"], forecast["upper"]["y"]) == (expected.y["y"].tolist(), expected.upper["y"].tolist())
    assert run(*arguments).splitlines()[3].split()[:2] == ["302", f"{expected.y['y'][2]:.6g}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-u", "c=1"], "['a', 'b']"),
        (["-u", "a=high"], "NAME=NUMBERS"),
        (["-u", "a=inf"], "infinite"),
        (["-u", "a=1,2", "-n", 1], "--horizon must be from 2"),
        (["--level", 95], "level"),
        (["--snapshot", 999], "999"),
    ],
)
def test_predict_refusals(run, trained, options, message):
    assert message in run("predict", "-s", trained.id, *options, fails=True)


def test_a_model_moves_through_a_file_or_a_pipe(run, trained, name):
    run("snapshot", "export", "model.json", "-s", name)
    run("snapshot", "import", "model.json", "-s", f"{name}-file")
    run("snapshot", "import", "-", "-s", f"{name}-pipe", stdin=run("snapshot", "export", "-", "-s", name))
    assert len({run("predict", "-s", name + end, "--json") for end in ("", "-file", "-pipe")}) == 1
    assert name in run("snapshot", "import", "model.json", "-s", name, fails=True)
    assert "missing" in run("snapshot", "export", "missing/model.json", "-s", name, fails=True)
    Path("model.json").write_text('{"version": 999}')
    assert "not a snapshot" in run("snapshot", "import", "model.json", "-s", "other", fails=True)


def test_names_stay_text(run, name):
    Path("log.csv").write_text("<b>=1+1</b>,[bold]x{0}%s\n" + "".join(f"{k % 3},{k % 5}\n" for k in range(30)))
    outputs = [run("push", "log.csv", "-s", name, "-u", "<b>=1+1</b>", "-y", 2), run("sessions")]
    assert all("<b>=1+1</b>" in output and "[bold]x{0}%s" in output for output in outputs)
    assert "[bold]x{0}%s" in run("predict", "-s", name, "-u", "<b>=1+1</b>=2,1")


def test_a_files_control_codes_do_not_reach_the_terminal(run, name):
    Path("log.csv").write_text("u,y\x1b]0;title\x07\n" + "1,2\n" * 100)
    assert "\x1b" not in run("push", "log.csv", "-s", name, "-y", "z", fails=True)
    assert "\x1b" not in run("push", "log.csv", "-s", name, "-y", 2)


def test_no_service(run, monkeypatch):
    monkeypatch.setattr(terminal, "FIRST_CONTACT", 0)
    assert "livesysid serve" in run("sessions", "--url", f"127.0.0.1:{free_port()}", fails=True)
    assert "http://HOST:PORT" in run("sessions", "--url", "ftp://127.0.0.1", fails=True)


def test_the_key_comes_from_the_environment(run, tmp_path):
    key = "a-long-enough-key-for-a-test"
    with Server(f"sqlite:///{tmp_path / 'locked.db'}", env={"LIVESYSID_API_KEY": key}) as server:
        assert "LIVESYSID_API_KEY" in run("sessions", "--url", server.url, fails=True)
        assert "no sessions" in run("sessions", env={"LIVESYSID_URL": server.url, "LIVESYSID_API_KEY": key})
        with Client(server.url, key) as client:
            assert len(list(client.create(inputs=[], outputs=["y"]).stream([(None, 1)]))) == 1
