import csv
import pickle
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from livesysid.client import Batch, ConflictError, NotFoundError, ServiceError
from livesysid.client import session as session_module
from livesysid.core import Identifier
from livesysid.schema import limits

TABLE = pd.DataFrame({"note": ["x", "y"], "b": [2.0, 5.0], "a": [1, 4], "y": pd.array([3, None], "Int64")})


def test_importing_loads_neither_numba_nor_fastapi():
    code = "import sys, livesysid.client, livesysid.client.files, livesysid.client.stream; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "httpx" in loaded
    assert not {"numba", "fastapi", "sqlalchemy", "pandas", "livesysid.core"} & set(loaded)


@pytest.mark.parametrize(
    "calls",
    [
        [([[1, 2], [4, 5]], [3, None])],
        [(np.array([[1, 2], [4, 5]], np.float32), np.ma.array([[3], [9]], mask=[[0], [1]]))],
        [({"b": (2, 5), "a": np.array([1, 4])}, {"y": [3, np.nan]})],
        [(TABLE, TABLE)],
        [(TABLE[["a", "b"]].to_numpy(), TABLE["y"])],
        [(row, row) for _, row in TABLE.iterrows()],
        [([1, 2], 3), ({"a": np.int64(4), "b": 5}, None)],
    ],
    ids=["lists", "arrays", "mappings", "frame", "series", "rows of a frame", "numbers"],
)
def test_forms_of_data(client, calls):
    session = client.create(inputs=["a", "b"], outputs=["y"], model="arx")
    for u, y in calls:
        session.learn(u, y)
    stored = session.samples()
    np.testing.assert_array_equal([stored.u["a"], stored.u["b"], stored.y["y"]], [[1, 4], [2, 5], [3, np.nan]])
    assert session.next_offset == len(stored) == 2


@pytest.mark.parametrize(
    ("u", "y", "message"),
    [
        ([1, 2], [1, np.inf], "y, row 1: the value is infinite"),
        ([1, 2], [1], "one length"),
        ([[1, 2]], [1], r"shape \(1, 2\)"),
        ({"v": 1}, 1, "'v', which is not one of"),
        (None, 1, "u lacks 'u'"),
        (["Bad"], [1], "u must hold numbers"),
        ([1j], [1], "u must hold numbers"),
    ],
)
def test_bad_data_is_refused_before_it_is_sent(session, u, y, message):
    with pytest.raises(ValueError, match=message):
        session.learn(u, y)
    assert session.refresh().next_offset == 0


@pytest.mark.parametrize(
    ("t", "stored"),
    [
        ([0, 1.5], [0, 1.5]),
        (pd.to_timedelta([0, 1500], "ms"), [0, 1.5]),
        (pd.date_range("2024-02-01", periods=2, freq="1500ms"), ["2024-02-01T00:00:00", "2024-02-01T00:00:01.500000"]),
        ([datetime(2024, 2, 1, 0, 0, s, tzinfo=UTC) for s in (0, 2)], [f"2024-02-01T00:00:0{s}+00:00" for s in (0, 2)]),
    ],
)
def test_forms_of_time(client, t, stored):
    session = client.create(inputs=[], outputs=["y"], sample_time=1.5, model="arx")
    session.learn(None, [1, 2], t=t)
    assert session.samples().t == stored
    assert len(session.predict(horizon=3).y["y"]) == 3


def test_more_than_a_batch_goes_in_and_comes_back(client):
    session = client.create(inputs=["u"], outputs=["y"], model="hfnn")
    u = np.random.default_rng(0).uniform(size=limits.BATCH + 5)
    predicted = session.learn(u, 2 * u, restart=True)
    stored = session.samples()
    np.testing.assert_array_equal(stored.u["u"], u)
    np.testing.assert_array_equal(stored.predicted["y"], predicted["y"])
    assert stored.restarts == [0]
    assert session.samples(7, 2).u["u"].tolist() == u[7:9].tolist()


def test_an_error_in_a_later_part_has_the_callers_row(session, plant, monkeypatch):
    monkeypatch.setattr(session_module, "REQUEST_VALUES", 200)
    u, y = plant
    with pytest.raises(ServiceError) as raised:
        session.learn(u, np.where(np.arange(400) == 250, 1e200, y))
    assert (raised.value.status, raised.value.field, raised.value.row) == (422, "y.y", 250)
    session.learn(u, y)
    assert session.refresh().next_offset == 400


def test_more_candidates_than_a_request_takes(session, plant):
    session.learn(*plant)
    plans = np.linspace(-1, 1, 2 * limits.CANDIDATES + 2).reshape(-1, 2)
    forecasts = session.predict_many(plans, measured=0.2)
    assert len(forecasts) == len(plans)
    assert forecasts[-1].y["y"].tolist() == session.predict(plans[-1], measured=0.2).y["y"].tolist()


def test_errors_carry_the_services_reason(client, session):
    session.learn(1, 2)
    with pytest.raises(ConflictError, match="gap") as raised:
        session.learn(1, 2, offset=5)
    assert pickle.loads(pickle.dumps(raised.value)).expected_offset == 1
    with pytest.raises(NotFoundError):
        client.session("nobody")
    with pytest.raises(ServiceError, match="unique"):
        client.create(inputs=["y"], outputs=["y"])
    with pytest.raises(ValueError, match="not a session id"):
        client.session(f"{session.id}/snapshots")


def test_exist_ok_opens_only_the_same_signals(client, session):
    session.learn(1, 2)
    assert client.create(session.id, inputs=["u"], outputs=["y"], exist_ok=True).next_offset == 1
    with pytest.raises(ConflictError, match=r"inputs \['u'\]"):
        client.create(session.id, inputs=["v"], outputs=["y"], exist_ok=True)
    with pytest.raises(ConflictError):
        client.create(session.id, inputs=["u"], outputs=["y"])


def test_listing_follows_the_pages(client, monkeypatch):
    monkeypatch.setattr(limits, "SESSION_PAGE", 2)
    ids = [client.create(f"paged-{k}", inputs=[], outputs=["y"], model="arx").id for k in range(5)]
    assert [summary.id for summary in client.sessions("paged-")] == ids


def test_a_downloaded_snapshot_predicts_offline(client, plant):
    session = client.create(inputs=["u"], outputs=["y"])
    session.learn(*plant)
    document, online = session.download_snapshot(), session.predict([1, 0, 0])
    offline = Identifier.from_snapshot(document).predict([1, 0, 0])
    assert offline.y[:, 0].tolist() == online.y["y"].tolist()
    assert offline.upper[:, 0].tolist() == online.upper["y"].tolist()
    copy = client.create_from_snapshot(None, document.model_dump())
    assert (copy.next_offset, copy.predict([1, 0, 0]).y["y"].tolist()) == (400, online.y["y"].tolist())
    assert all(saved.automatic for saved in session.snapshots())


def test_pin_restore_and_freeze(client, plant):
    session = client.create(
        inputs=["u"], outputs=["y"], lags={"u": [1], "y": [1]}, model={"kind": "arx", "learner": {"kind": "stable"}}
    )
    u, y = plant
    session.learn(u, y)
    saved = session.save_snapshot("good")
    session.learn(u, -y, restart=True)

    def gain(**origin):
        return session.linearize(0, 0, **origin).gain["y"]["u"]

    assert gain(snapshot=saved.id) == pytest.approx(2, abs=0.2)
    assert gain() != pytest.approx(2, abs=0.5)
    session.restore(saved.id)
    session.set_learning(False)
    session.learn(u, -y)
    assert gain() == pytest.approx(2, abs=0.2)
    assert session.predict([1, 0], history=(np.zeros(50), np.zeros(50))).y["y"] == pytest.approx([0, 1], abs=0.2)
    session.delete_snapshot(saved.id)
    with pytest.raises(NotFoundError):
        session.download_snapshot(saved.id)


def test_what_was_learned(client, session, plant, tmp_path):
    session.learn(*plant)
    assert session.diagnostics().outputs["y"].verdict == "useful"
    assert {rule.output for rule in session.rules("y").rules} == {"y"}
    assert session.retrain(2).samples == 400
    session.download_csv(tmp_path / "samples.csv", start=100)
    assert len(list(csv.reader((tmp_path / "samples.csv").read_text(encoding="utf-8").splitlines()))) == 301
    assert client.ready()
    assert "# TYPE" in client.metrics()


def test_a_stream_acknowledges_what_came_before_an_error(session):
    replies = []
    with pytest.raises(ServiceError) as raised:
        replies.extend(session.stream([(1, 2), Batch([1, 2], [3, 4], restart=True), (1, 1e200), (1, 2)]))
    assert (raised.value.field, [len(reply["y"]) for reply in replies]) == ("y.y", [1, 2])
    assert session.next_offset == session.refresh().next_offset == 3
    assert session.samples().restarts == [1]


def test_a_stream_splits_what_exceeds_a_message(client):
    session = client.create(inputs=["u"], outputs=["y"], model="hfnn")
    u = np.random.default_rng(0).uniform(size=limits.MESSAGE // 30)
    assert [len(reply["y"]) for reply in session.stream([(u, u), (0, 0)])] == [len(u), 1]
