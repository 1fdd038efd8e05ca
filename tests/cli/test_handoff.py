"""The commands, and through them the client and the routes."""

import json
import zipfile

import numpy as np
import pytest

from livesysid.client import ConflictError
from tests.handoff import plants


@pytest.fixture
def oven(client, name):
    return client.create_from_snapshot(name, plants.oven().snapshot())


def test_the_service_answers_as_the_library_does_and_changes_nothing(oven):
    model, record = plants.oven(), plants.oven_record(1, 400)
    assert oven.tune(controller="pid", speed=0.5, range=(45, 55)) == model.tune(
        controller="pid", speed=0.5, range=(45, 55)
    )
    assert oven.check(*record, t=2 * np.arange(400), horizon=50) == model.check(*record, horizon=50)
    assert oven.export("c") == model.export("c", oven.id)
    assert oven.to_casadi().x0.tolist() == oven.to_control().x0.tolist() == model.to_casadi().x0.tolist()
    assert oven.refresh().next_offset == model.next_offset


def test_a_saved_snapshot_answers_after_the_plant_has_changed(oven):
    saved, (u, y) = oven.save_snapshot().id, plants.oven_record(1, 3000)
    oven.learn(u, 3 * y)
    assert oven.tune(snapshot=saved).gain == pytest.approx(plants.oven().tune().gain, rel=0.02)
    assert oven.tune().gain < plants.oven().tune().gain / 2
    assert oven.exported(snapshot=saved).outputs[0].span == plants.oven().exported().outputs[0].span


def test_tune(run, oven, tmp_path):
    output = run("tune", "-s", oven.id, "--present", "9,60", "--at", "heater=50", "--plot", "loop.html")
    assert f"{oven.tune().gain:.4g}" in output
    assert "unstable" in output
    assert "temp, after a unit step in the load" in (tmp_path / "loop.html").read_text("utf-8")
    assert json.loads(run("tune", "-s", oven.id, "--pid", "--range", "45,55", "--json"))["range"] == [45, 55]
    assert "LOW,HIGH" in run("tune", "-s", oven.id, "--range", "45", fails=True)


def test_a_session_that_cannot_tell_says_why_and_what_to_do(run, client, name):
    session = client.create(name, inputs=["u"], outputs=["y"])
    assert "u has not moved" in run("tune", "-s", name, fails=True)
    with pytest.raises(ConflictError, match="no model to export"):
        session.export()
    session.learn(np.full(60, 3), np.sin(np.arange(60)))
    assert "Step u to 6" in run("advise", "-s", name, "--limit", "u=2,6", "--longest", 100, "--manual")


def test_pair(run, client, name):
    client.create_from_snapshot(name, plants.column().snapshot())
    assert "Control y1 with u1, and y2 with u2." in run("pair", "-s", name)
    assert run("advise", "-s", name) == "No path needs a test.\n"


def test_check_compares_snapshots(run, oven, tmp_path):
    u, y = plants.oven_record(1, 600)
    table = np.column_stack([2 * np.arange(600), y, u])
    np.savetxt(tmp_path / "other.csv", table, "%.4f", ";", header="time;temp;heater", comments="")
    saved = oven.save_snapshot().id
    output = run("check", "other.csv", "-s", oven.id, "-t", "time", "--snapshot", saved, "--plot", "check.html")
    assert output.count(f"{oven.check(u, y).outputs['temp'].model.fit:.1f}%") == 2
    assert "last value" in output
    assert "***" in output
    assert f"snapshot {saved}" in (tmp_path / "check.html").read_text("utf-8")
    (tmp_path / "wrong.csv").write_text("a,b\n1,2\n")
    assert "wrong.csv" in run("check", "wrong.csv", "-s", oven.id, fails=True)


def test_export(run, oven, tmp_path):
    assert "a binary for" in run("export", "oven.FMU", "-s", oven.id)
    with zipfile.ZipFile(tmp_path / "oven.FMU") as unit:
        assert b'name="heater"' in unit.read("modelDescription.xml")
    run("export", "oven.json", "-s", oven.id)
    assert json.loads((tmp_path / "oven.json").read_text())["sample_time"] == 2
