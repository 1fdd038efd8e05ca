"""The client's methods for readings, bad stretches and sessions from another."""

import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from livesysid.client import Batch
from livesysid.schema import limits


@pytest.fixture
def name():
    return uuid.uuid4().hex


def test_many_readings_go_in_parts_and_none_is_late(client, name, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 70)
    session = client.create(name, inputs=["u"], outputs=["y"], sample_time=1, lateness=0, model="arx")
    t = np.random.default_rng(0).permutation(200)
    receipt = session.send_readings({"u": (t, t / 2), "y": (t[::-1], t[::-1] / 4)}, flush=True)
    assert (receipt.accepted, receipt.late, len(receipt.predicted["y"]), session.next_offset) == (400, 0, 200, 200)
    assert_array_equal(session.samples(since=10, until=160.5).y["y"], np.arange(10, 161) / 4)
    assert session.intake().newest == 199


def test_series_with_a_zone_are_marked_and_copied(client, name, tmp_path):
    session = client.create(name, inputs=[], outputs=["y"], sample_time=60, model="arx")
    index = pd.date_range("2026-03-14 09:00", periods=50, freq="min", tz="Europe/Berlin")
    session.send_readings({"y": pd.Series([*range(49), None], index, "Float64")}, flush=True)
    mark = session.exclude(index[10], 20, "calibration")
    assert (mark.start, mark.first_time) == (10, "2026-03-14T08:10:00Z")
    assert np.isnan(client.create(f"{name}-2", source=name).samples().y["y"]).sum() == 11
    session.delete_exclusion(mark.id)
    assert session.exclusions() == []
    session.download_csv(tmp_path / "part.csv", since=index[45])
    assert len(pd.read_csv(tmp_path / "part.csv")) == 5


def test_a_wrong_pace_is_logged_once(client, name, caplog):
    session = client.create(name, inputs=[], outputs=["y"], sample_time=10, model="arx")
    for start in (0, 10):
        session.learn(None, np.ones(10), t=np.arange(start, start + 10))
    list(client.session(name).stream([Batch(None, np.ones(10), t=np.arange(20, 30))]))
    assert "/readings" in session.warning
    assert caplog.text.count("10 times their true size") == 2
