"""What releases have stored still opens, and learns on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from livesysid.schema.snapshot import VERSION
from tests.service.formats.make import FUTURE, timed
from tests.service.harness import Y, ok, running

FORMATS = Path(__file__).parent / "formats"
pytestmark = pytest.mark.parametrize("folder", [FORMATS / f"v{n + 1}" for n in range(VERSION)], ids=lambda f: f.name)


def learns_on(api, start):
    predicted = ok(api.post("samples", json=timed(start, 1400)))["predicted"]["y"]
    errors = np.subtract(predicted, Y[start:1400])
    assert np.std(errors[-200:]) < min(np.std(errors[:200]), np.std(Y) / 2)


def test_a_stored_database_carries_on(folder, tmp_path):
    shutil.copy(folder / "database.bin", tmp_path / "livesysid.db")
    with running(f"sqlite:///{tmp_path / 'livesysid.db'}") as api:
        forecast = json.loads((folder / "forecast.json").read_text())
        # `exp` differs in its last bits between processors.
        assert ok(api.post("predict", json=FUTURE))["y"]["y"] == pytest.approx(forecast["y"]["y"], rel=1e-6)
        assert api.metric("livesysid_damaged_snapshots_total") == 0
        page, sent = ok(api.get("samples")), timed(0, 160)
        assert (page["t"], page["u"], page["y"], page["restarts"]) == (sent["t"], sent["u"], sent["y"], [100])
        assert ok(api.get("snapshots/1"))["next_offset"] == 100
        learns_on(api, 160)


def test_a_stored_snapshot_carries_on(folder, sqlite_url):
    with running(sqlite_url) as api:
        ok(api.post("/v1/sessions", json={"id": "s", "snapshot": json.loads((folder / "snapshot.json").read_text())}))
        learns_on(api, 100)
