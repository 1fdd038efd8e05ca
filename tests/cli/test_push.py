import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from livesysid.client import Client
from livesysid.client.files import text
from tests.servers import Server


def table(count, seed=0):
    u = np.random.default_rng(seed).uniform(-1, 1, count).round(4)
    y = np.convolve(u, [0, 1, 0.5, 0.25])[:count].round(4)
    return np.column_stack([np.arange(count) * 5, u, y])


def write(values, file="log.csv", header="time,heater,temp"):
    np.savetxt(file, values, "%.10g", ",", header=header, comments="", encoding="utf-8")
    return values


@pytest.fixture
def push(run, name, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 4_000)
    monkeypatch.setattr("livesysid.cli.sender.PIECE", 200)
    return lambda *more, file="log.csv", **how: run(
        "push", file, "-s", name, "-u", "heater", "-y", "temp", *more, **how
    )


@pytest.fixture
def stored(client, name):
    def stored():
        samples = client.session(name).samples()
        return np.column_stack([*samples.u.values(), *samples.y.values()]).tolist()

    return stored


def test_a_file_goes_in_and_the_fit_comes_out(push, stored, client, name, server):
    values = write(table(700))
    output = push("--time", "time", "--model", "arx", "--lags", "heater=1,2,3", "--lags", "temp=")
    assert stored() == values[:, 1:].tolist()
    session = client.session(name)
    assert (session.info.sample_time, session.info.lags) == (5, {"heater": [1, 2, 3], "temp": []})
    assert session.samples().t == values[:, 0].tolist()
    assert "Pushed 700 samples" in output
    assert f"{session.diagnostics().outputs['temp'].one_step.recent.model:.4g}" in output
    assert output.endswith(f"{server.url}/#session={name}\n")


@pytest.mark.parametrize(("period", "count"), [(5, 50), (5.05, 50), (4, 62), (60, 5), (0.005, 50)])
def test_rows_keep_their_place_in_time_under_any_sample_time(push, stored, period, count):
    write(table(50))
    output = push("-t", "time", "--sample-time", period)
    assert len(stored()) == count
    assert ("averaged over periods" in output) == (count != 50)
    assert ("gaps or breaks" in output) == (period < 1)


def test_advice_that_would_double_samples_says_so(push):
    values = write(table(50))
    push()
    values[-1, -1] += 1
    write(values)
    assert "learned twice, pass --offset 50" in push(fails=True)


def test_a_file_that_has_grown_adds_only_its_new_rows(push, stored):
    values = table(700)
    write(values[:333])
    push()
    write(values)
    assert "Pushed 367 samples" in push()
    assert "700 were stored already" in push()
    assert stored() == values[:, 1:].tolist()


def test_the_cure_for_a_bad_cell_carries_on(push, stored):
    write(table(500))
    push()
    with Path("log.csv").open("a") as file:
        file.write("2500,0.5,Bad\n2505,0.5,1\n")
    output = push(fails=True)
    assert "log.csv: line 502, column 'temp': 'Bad' is not a number" in output
    output = push("--missing=Bad")
    assert "Pushed 2 samples" in output
    assert "Not measured: temp in 1 sample\n" in output
    assert len(stored()) == 502


def test_a_killed_push_doubles_nothing(run, name, server, client, stored):
    values = write(table(130_000))
    arguments = ["push", "log.csv", "-s", name, "-u", "2", "-y", "3", "--url", server.url]
    session = client.create(name, inputs=["heater"], outputs=["temp"], model="hfnn")
    with subprocess.Popen([sys.executable, "-m", "livesysid.cli", *arguments], stdout=subprocess.DEVNULL) as process:
        while session.refresh().next_offset == 0 and process.poll() is None:
            pass
        process.kill()
    assert "were stored already" in run(*arguments)
    assert stored() == values[:, 1:].tolist()


def test_a_second_file_needs_an_offset_and_gets_a_break(push, stored, client, name):
    first = write(table(300))
    push("-t", "time")
    second = table(500, seed=1)
    write(second[:250], "next.csv")
    assert "pass --offset 300" in push("-t", "time", file="next.csv", fails=True)
    assert "pass --offset 300" in push("-t", "time", "--offset", 301, file="next.csv", fails=True)
    push("-t", "time", "--offset", 300, file="next.csv")

    write(second, "next.csv")
    assert "pass --offset 300" in push("-t", "time", file="next.csv", fails=True)
    assert "pass --offset 0" in push("-t", "time", "--offset", 300, fails=True)
    push("-t", "time", "--offset", 300, file="next.csv")
    assert stored() == np.vstack([first, second])[:, 1:].tolist()
    assert client.session(name).samples().restarts == [300]


def test_an_edited_file_is_told_where_it_differs(push):
    values = write(table(500))
    push()
    assert "has no sample time" in push("-t", "time", fails=True)
    values[450, 2] += 1
    write(values)
    assert "450 samples match, and then line 452 differs" in push(fails=True)


def test_leaving_out_the_time_is_not_advised_to_double_the_file(push):
    write(table(100))
    push("-t", "time")
    output = push(fails=True)
    assert "other times" in output
    assert "--offset 100" not in output


def test_a_session_from_a_snapshot_needs_an_offset(push, client, name):
    source = client.create(inputs=["heater"], outputs=["temp"], model="arx")
    source.learn([1, 2], [3, 4])
    client.create_from_snapshot(name, source.download_snapshot())
    write(table(10))
    assert "pass --offset 2" in push(fails=True)
    assert "Pushed 10 samples" in push("--offset", 2)


def test_carrying_on_after_old_samples_were_pruned(push, name, tmp_path):
    env = {"LIVESYSID_RETENTION": "100", "LIVESYSID_SNAPSHOT_EVERY": "100"}
    with Server(f"sqlite:///{tmp_path / 'pruned.db'}", env=env) as server, Client(server.url) as client:
        values = table(3000)
        write(values[:2500])
        push("--url", server.url)
        assert client.session(name).info.first_offset > 0
        write(values)
        assert "Pushed 500 samples" in push("--url", server.url)
        assert client.session(name).next_offset == 3000


def test_left_out_rows_and_likely_markers_are_reported(push):
    Path("log.csv").write_text("Kiln\ntime,heater,temp\n0,1,20\n1,,\n2,2,-9999\n3,1,21\n4,,\nTotal,4,41\n")
    output = push()
    assert "Left out 2 rows (every chosen column is empty): lines 4, 7\n" in output
    assert "Left out 1 row (a total or other summary): line 8\n" in output
    assert "--missing=-9999" in output


def test_columns_meet_an_existing_sessions_signals(run, client, name, stored):
    client.create(name, inputs=["b", "a"], outputs=["y"], model="arx")
    write([[1, 2, 3]], header="A,B,Y")
    run("push", "log.csv", "-s", name, "-u", "A", "-u", "B", "-y", "Y")
    write([[4, 5, 6]], header="p,q,r")
    later = ["push", "log.csv", "-s", name, "--offset", 1]
    assert "has the inputs ['b', 'a']" in run(*later, "-u", "p", "-u", "q", "-y", "r", fails=True)
    run(*later, "-u", 2, "-u", 1, "-y", 3)
    assert stored() == [[2, 1, 3], [5, 4, 6]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-u", "valve"], "no column 'valve'; the columns are 1 'time', 2 'heater', 3 'temp', 4 'spare'"),
        (["--sample-time", 0], "positive number"),
        (["-u", "3"], "column 3 is chosen twice"),
        (["-u", "spare"], "column 'spare' has no values"),
        (["--offset", 5], "leave out --offset"),
        (["--model", "lstm"], "model"),
        (["--model", "{"], "--model is not JSON"),
        (["--lags", "temp=1.5"], "whole numbers"),
        (["--separator", "::"], "one character"),
        (["--encoding", "klingon"], "not a known text encoding"),
        (["-t", "time", "--time-zone", "Mars"], "not a zone"),
    ],
)
def test_a_slip_creates_nothing(push, client, name, options, message):
    write(table(20), header="time,heater,temp,spare")
    assert message in push(*options, fails=True)
    assert not list(client.sessions(name))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(run, name, server):
    write(table(100))
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "livesysid.cli", "push", "log.csv", "-s", name, "-y", "temp", "--url", server.url]
    result = subprocess.run(command, stderr=theirs, stdout=subprocess.PIPE, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while part := terminal.read(1024):
            shown += part
    assert b"100%" in shown
    assert b"%" not in result.stdout
