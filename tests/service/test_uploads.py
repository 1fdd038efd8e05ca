"""An uploaded file gives what `push` reads from it, within the limits."""

import base64
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from livesysid.client.files import FileOptions, read_samples
from livesysid.schema import limits, uploads
from tests.service.harness import ok, problem, running

FIELD = Path(__file__).parents[1] / "client" / "files" / "field"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with running(f"sqlite:///{tmp_path_factory.mktemp('uploads')}/livesysid.db") as api:
        yield api


def send(api, task, content, name="log.csv", **fields):
    return api.post(f"/v1/files/{task}", json={"name": name, "content": base64.b64encode(content).decode(), **fields})


@pytest.mark.parametrize("name", ["newest_first.csv", "influx_long.csv", "plant.parquet", "plant.mat"])
def test_what_is_offered_reads_as_it_does_in_push(api, name):
    content = (FIELD / name).read_bytes()
    offer = ok(send(api, "columns", content, name))
    signals = offer["tags"] or [c["key"] for c in offer["columns"] if c["numeric"] and c["key"] not in offer["time"]]
    inputs, outputs = signals[:1], signals[1:2]
    found = ok(send(api, "samples", content, name, inputs=inputs, outputs=outputs, options={"time": offer["time"]}))
    with read_samples(FIELD / name, inputs, outputs, FileOptions(time=offer["time"])) as reader:
        expected = np.concatenate([block.y[:, 0] for block in reader])
    values = [value for batch in found["batches"] for value in batch["y"][found["outputs"][0]]]
    np.testing.assert_array_equal(np.array(values, float), expected)
    assert found["sample_time"] == reader.sample_time
    ok(api.post("/v1/sessions", json={"id": name, **{k: found[k] for k in ("inputs", "outputs", "sample_time")}}))
    for batch in found["batches"]:
        reply = ok(api.post(f"/v1/sessions/{name}/samples", json=batch))
    assert reply["next_offset"] == len(expected)


def test_a_date_and_a_clock_are_one_time_and_twins_go_by_number(api):
    offer = ok(
        send(api, "columns", b"Date;Time;T;T\n14.03.2026;08.00.00;1,5;2\n14.03.2026;08.01.00;1,6;3\n", "../../x")
    )
    assert offer["time"] == ["Date", "Time"]
    assert [column["key"] for column in offer["columns"]] == ["Date", "Time", "3", "4"]


def test_a_bad_file_gets_the_readers_message(api):
    assert "empty" in problem(send(api, "columns", b""), 422)["detail"]
    assert "workbook" in problem(send(api, "columns", b"a,b\n1,2\n", "log.xlsx"), 422)["detail"]
    assert "no column 'c'" in problem(send(api, "samples", b"a,b\n1,2\n", outputs=["c"]), 422)["detail"]


def test_the_limits(api, monkeypatch):
    file = io.BytesIO()
    pl.DataFrame({name: np.ones(limits.VALUES // 2 + 1) for name in "uy"}).write_parquet(file)
    swollen = send(api, "samples", file.getvalue(), "log.parquet", inputs=["u"], outputs=["y"])
    assert "2,000,000 values" in problem(swollen, 413)["detail"]
    monkeypatch.setattr(uploads, "SECONDS", 0.01)
    assert "seconds" in problem(send(api, "columns", b"a\n1\n"), 413)["detail"]
    monkeypatch.setattr(uploads, "FILE_BYTES", 3)
    assert "at most" in problem(send(api, "columns", b"a\n1\n"), 413)["detail"]
