"""`push` with files that have a row for each reading, or that grow while it runs."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.deploy.programs import wait_until


def export(start, end, labs=(), seed=0):
    """A valve every minute, and lab results, with the row of each at the minute in which it was drawn."""
    valve = np.random.default_rng(seed).uniform(0, 100, end).round(1)
    rows = [("valve", k, valve[k]) for k in range(start, end)] + [("purity", k, 90 + k / 100) for k in labs]
    return "".join(f"{tag},{np.datetime64('2024-03-01T00:00:00') + 60 * k}Z,{value}\n" for tag, k, value in rows)


@pytest.fixture
def push(run, name):
    def push(rows, *more, **how):
        Path("export.csv").write_text("tag,time,value\n" + rows)
        return run("push", "export.csv", "-s", name, "-y", "purity", *more, **how)

    return push


def measured(session):
    return np.flatnonzero(~np.isnan(session.samples().y["purity"])).tolist()


def test_an_export_that_has_grown_adds_new_samples_and_late_results(push, client, name):
    assert "valve -> purity, every 60 s" in push(export(0, 100, [10, 50]))
    output = push(export(0, 150, [10, 50, 90, 130]))
    assert "Pushed 50 samples" in output
    assert "100 were stored already" in output
    assert "Added 1 late result" in output
    assert "Pushed 0 samples" in push(export(0, 150, [10, 50, 90, 130]))
    session = client.session(name)
    assert (session.next_offset, measured(session)) == (150, [10, 50, 90, 130])
    assert session.samples().t[0] == "2024-03-01T00:00:00Z"


def test_the_next_export_needs_no_offset(push, client, name):
    push(export(0, 100, [10, 50]))
    assert "Pushed 100 samples" in push(export(99, 200, [150]))
    assert client.session(name).samples().restarts == []


def test_another_export_for_the_same_times_is_refused(push, client, name):
    push(export(0, 100, [10, 50]))
    other = export(0, 150, [20, 60], seed=1)
    assert "pass --offset 100" in push(other, fails=True)
    assert "Pushed 150 samples" in push(other, "--offset", 100)
    assert "Pushed 0 samples" in push(other, "--offset", 100)
    assert measured(client.session(name)) == [10, 50, 120, 160]


def test_without_inputs_named_a_session_keeps_its_own(run, client, name):
    Path("log.csv").write_text("k,a,b,y\n1,5,1,2\n2,3,1,2\n3,4,0,1\n")
    assert "Not taken as inputs: 'k'" in run("push", "log.csv", "-s", name, "-y", "y")
    assert client.session(name).inputs == ["a", "b"]
    run("push", "log.csv", "-s", f"{name}-0", "-y", "y", "--no-inputs")
    assert "3 were stored already" in run("push", "log.csv", "-s", f"{name}-0", "-y", "y")
    assert client.session(f"{name}-0").inputs == []


def test_following_goes_on_from_a_push_that_closed_the_last_periods(push, client, name, monkeypatch):
    def pause(_):
        if not (pieces := next(growth, "")):
            raise KeyboardInterrupt
        with Path("export.csv").open("a") as file:
            file.write(pieces)

    growth = iter([export(20, 21), export(21, 30)])
    push(export(0, 20, [3, 9]))
    monkeypatch.setattr("livesysid.cli.push.sleep", pause)
    assert "Pushed 8 samples" in push(export(0, 20, [3, 9]), "--follow")
    assert client.session(name).next_offset == 28


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_following_a_file_from_its_header_on(run, client, name, server):
    def write(text, until):
        with Path("log.csv").open("a") as file:
            file.write(text)
        wait_until(lambda: session.refresh().next_offset == until, f"{until} samples")

    session = client.create(name, inputs=["valve"], outputs=["purity"], sample_time=60, model="arx")
    Path("log.csv").write_text("tag,time,value\n")
    command = [sys.executable, "-m", "livesysid.cli", "push", "log.csv", "-s", name, "-y", "purity", "--follow"]
    with subprocess.Popen([*command, "--url", server.url], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().startswith("Waiting for log.csv")
            later = export(20, 30, [7])
            write(export(0, 20, [3]) + later[:28], until=18)
            write(later[28:], until=28)
            wait_until(lambda: measured(session) == [3, 7], "the lab result")
        finally:
            process.send_signal(signal.SIGINT)
        assert "Pushed 28 samples" in process.communicate()[0]
    assert process.returncode == 0
    assert_array_equal(session.samples().u["valve"], np.random.default_rng(0).uniform(0, 100, 28).round(1))


def test_results_of_any_age_are_added_and_corrected(push, client, name):
    push(export(0, 3000, [10, 50, 2900]), "--model", "arx")
    corrected = export(0, 3100, [10, 50, 700, 2900]).replace("Z,90.5\n", "Z,91.5\n")
    assert "Added 2 late results" in push(corrected)
    session = client.session(name)
    assert measured(session) == [10, 50, 700, 2900]
    assert session.samples().y["purity"][50] == 91.5
    assert "late result" not in push(corrected)
