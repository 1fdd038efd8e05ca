"""Exports of historians, dashboards and programs. Those in field/ rebuild real layouts with made-up values."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from livesysid.client.files import FileError, FileOptions, chunks, read_samples, spool, text
from livesysid.readings import Grid, Readings, Sampler, microseconds
from tests.client.files.loading import ALL, load

FIELD = Path(__file__).with_name("field")
SIXTY = np.loadtxt(FIELD / "px4_us.csv", delimiter=",", skiprows=1)[:, 1:]
NAN = np.nan


@pytest.mark.parametrize(
    ("file", "u", "y", "options", "period", "first"),
    [
        ("influx_long.csv", "heater", "temp", {"time": ["_time"]}, 10, "2025-03-14T08:00:00Z"),
        ("influx_long.csv", ALL, "oven.temp", {}, 10, "2025-03-14T08:00:00Z"),
        ("influx_ns.csv", "heater", "temp", {"time": ["time"]}, 10, "2025-03-14T08:00:00Z"),
        ("px4_us.csv", "motor", "rate", {"time": ["timestamp"], "time_unit": "us"}, 0.004, 90),
        ("newest_first.csv", "heater", "temp", {"time": ["Time"]}, 10, "2025-03-14T08:00:00"),
        ("grafana_apostrophe.csv", "heater", "temp", {"time": ["Time"]}, 10, "2025-03-14T08:00:00"),
        ("grafana_units.csv", ALL, "temp", {"time": ["Time"]}, 10, "2025-03-14T08:00:00"),
        ("plant.parquet", "motor", "rate", {}, None, None),
        ("plant.mat", ALL, "rate", {}, None, None),
    ],
)
def test_the_same_sixty_samples(file, u, y, options, period, first):
    found = load(FIELD / file, u, y, **options)
    assert_array_equal(found.values, SIXTY)
    assert (found.sample_time, first and found.stamps[0]) == (period, first)


def test_an_input_that_is_logged_on_change_is_held():
    found = load(FIELD / "ha_history.csv", "sensor.heater", "sensor.temp", time=["last_changed"])
    expected = SIXTY.copy()
    expected[30, 1] = NAN
    assert_array_equal(found.values, expected)


def test_a_burst_of_quick_rows_takes_its_true_place_in_time():
    found = load(FIELD / "mixed_rate.csv", "current", "voltage", time=["Time(s)"])
    rows = np.loadtxt(FIELD / "mixed_rate.csv", delimiter=",", skiprows=1)
    assert found.t.tolist() == list(range(510))
    assert found.values[202] == pytest.approx([3, rows[(rows[:, 0] >= 201.5) & (rows[:, 0] < 202.5), 2].mean()])


def test_jitter_and_gaps_leave_rows_as_samples(read):
    t = np.delete(np.arange(100), [40, 41]) * 10 + np.random.default_rng(0).uniform(-0.9, 0.9, 98).round(2)
    found = read("t,flow,temp\n" + "".join(f"{time},1,2\n" for time in t), time=["t"])
    assert (found.resampled, found.t.tolist()) == (False, t.tolist())


def test_sparse_cells_are_readings(read):
    found = read("t,flow,temp\n0,1,\n1,,5\n11,,6\n15,3,\n21,,7\n22,,\n31,,8\n", time=["t"])
    assert (found.sample_time, found.values.tolist()) == (10, [[1, 5], [2, 6], [3, 7], [3, 8]])


def historian(qualities, header="Tag;Timestamp;Value;Quality"):
    values = ["1,5", "I/O Timeout", "3"]
    rows = [
        f"temp;13.01.2024 10:0{k};{value};{q}\n" for k, (value, q) in enumerate(zip(values, qualities, strict=True))
    ]
    return f"{header}\nmode;13.01.2024 10:00;AUTO;{qualities[0]}\nflow;13.01.2024 10:00;7;{qualities[0]}\n" + "".join(
        rows
    )


HISTORY = [[7, 1.5], [7, NAN], [7, 3]]


@pytest.mark.parametrize(
    ("qualities", "options"),
    [
        (["Good", "Bad", "GOOD"], {}),
        (["Good (Non-specific)", "Comm Failure", ""], {}),
        (["", "Uncertain_LastUsableValue", ""], {}),
        ([192, 0, 216], {}),
        ([0, 2147483648, 0], {"good": ["0"]}),
    ],
)
def test_a_reading_of_bad_quality_was_not_measured(read, qualities, options):
    found = read(historian(qualities), ALL, **options)
    assert_array_equal(found.values, HISTORY)
    assert (found.inputs, found.passed_over) == (["flow"], ["mode"])


def test_columns_with_other_names_are_options(read):
    content = historian(["ja", "nein", "ja"], "Messstelle;Wann;Istwert;Gültig")
    with pytest.raises(FileError, match="pass --tag-column and --value-column"):
        read(content)
    assert_array_equal(read(content, value_column="Istwert", quality_column="4", good=["ja"]).values, HISTORY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (historian([0, 1, 0]), r"line 5, column 'Quality'.*--good=0"),
        (historian(["Good"] * 3), r"line 5, column 'temp'.*--missing='I/O Timeout'"),
        (
            "tag,time,value\nflow,0,1\nheat,0,1\n",
            "no column or tag 'temp'; the tags in column 'tag' are 'flow', 'heat'",
        ),
        ("tag,k,value\nflow,0,1\ntemp,0,1\n", "pass --time"),
        ("tag,time,value\nflow,0,1\ntemp,0,1\n", "pass --sample-time"),
        (
            "tag,time,value\nflow,0,1\n" + "".join(f"temp,{k % 20},{k}\n" for k in range(40)),
            "several values at one time",
        ),
        ("_time,_value,_field,_measurement\n0,1,flow,a\n0,1,temp,a\n0,1,temp,b\n", "'a.temp' or 'b.temp'"),
        ("time,value,tag\n0,1,flow\n0,1,temp\ntime,tag,value\n1,temp,2\n", "line 4 starts a table with other columns"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def test_group_names_above_the_header(read):
    assert read("What,,Result\ntag,time,value\nflow,10:00,1\ntemp,10:00,5\ntemp,10:01,6\n").values.tolist() == [
        [1, 5],
        [1, 6],
    ]


def test_a_later_row_corrects_an_earlier_one(read):
    found = read("tag,time,value\nflow,0,1\ntemp,0,5\ntemp,1,6\ntemp,0,4\n")
    assert (found.values.tolist(), list(found.reasons.values())) == ([[1, 4], [1, 6]], [[3]])


def test_each_tag_goes_through_the_repeated_hour_on_its_own(read):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    rows = [f"{tag},2024-10-27 {clock},{k}\n" for tag in ("flow", "temp") for k, clock in enumerate(clocks)]
    assert read("tag,time,value\n" + "".join(rows), time_zone="Europe/Berlin").values.tolist() == [
        [k, k] for k in range(6)
    ]


@pytest.mark.parametrize("order", ["by tag", "by time", "newest first", "shuffled"])
def test_the_order_of_an_export_does_not_matter(read, monkeypatch, order):
    monkeypatch.setattr(text, "CHUNK_BYTES", 8_000)
    monkeypatch.setattr(spool, "PAGE", 1_000)
    monkeypatch.setattr(spool, "BATCH", 10_000)
    random = np.random.default_rng(0)
    t = np.concatenate([np.sort(random.choice(200_000, 1_500, replace=False)) / 10, np.arange(0, 20_000, 10)])
    signals, values = np.repeat([0, 1], [1_500, 2_000]), random.normal(size=len(t))
    keys = {"by tag": signals, "by time": t, "newest first": -t, "shuffled": values}[order]
    rows = [f"{('flow', 'temp')[signals[k]]},{t[k]},{values[k]}\n" for k in np.argsort(keys, kind="stable")]
    found = read("tag,time,value\n" + "".join(rows), sample_time=10)
    expected = Sampler(Grid(1, 1, 10)).add(Readings.of(signals, microseconds(t), values), flush=True).samples
    assert found.values.tobytes() == np.hstack([expected.u, expected.y]).tobytes()


def test_beside_lab_results_the_inputs_set_the_period(read):
    rows = [f"flow,{k * 60 + k * k % 3 / 10},1\n" for k in range(1_000)] + [f"temp,{k * 14_400},2\n" for k in range(4)]
    assert read("tag,time,value\n" + "".join(rows)).sample_time == 60


def test_the_inputs_on_offer_are_numeric_and_no_clock(read):
    found = read("n,Time (s),valve,note,temp,fan,spare\n1,0,5,a,1,on,\n2,1.1,5,b,2,off,\n3,2,,c,3,on,\n", ALL)
    assert (found.inputs, found.passed_over) == (["valve", "fan"], ["n", "Time (s)", "note", "spare"])
    with pytest.raises(FileError, match="65 columns could be inputs"):
        read("temp" + ",x" * 65 + "\n1" + ",1" * 65 + "\n", ALL)


def test_parquet_keeps_values_and_zones(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 1)
    flow, start = np.random.default_rng(0).normal(size=4_000) * 1e-9, datetime(2024, 1, 1, tzinfo=UTC)
    table = pl.DataFrame({"at": [start + timedelta(seconds=k / 2) for k in range(4_000)], "flow": flow, "on": flow > 0})
    table = table.with_columns(
        pl.col("at").dt.convert_time_zone("Asia/Tokyo"),
        since=pl.col("at") - start,
        temp=pl.when("on").then(1),
        notes=[1],
    )
    table.write_parquet(path := tmp_path / "log [1].parquet")
    found = load(path, ALL, time=["at"])
    assert_array_equal(found.values, np.column_stack([flow, flow > 0, np.where(flow > 0, 1, NAN)]))
    assert found.stamps[1] == "2024-01-01T00:00:00.500000Z"
    assert load(path, time=["since"]).t[1] == 0.5


def test_matlab_matrices_structs_and_other_lengths(tmp_path):
    variables = {"m": np.array([[1, 4], [3, 5], [2, 7]]), "s": {"y": [0.1, 0.2, 0.4]}, "Ts": 2, "long": np.ones(9)}
    savemat(path := tmp_path / "log.mat", variables)
    assert load(path, "m(2)", "s.y").values.tolist() == [[4, 0.1], [5, 0.2], [7, 0.4]]
    assert load(path, ALL, "s.y").inputs == ["m(1)", "m(2)"]
    with pytest.raises(FileError, match="must have one length"):
        load(path, "long", "s.y")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.parquet", b"flow,temp\n1,2\n", "not a readable Parquet"),
        ("a.mat", b"flow,temp\n1,2\n", "not a readable MATLAB"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "save it with -v7"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileError, match=message):
        load(tmp_path / name)


def test_following_reads_whole_lines_only_and_notices_a_new_file(tmp_path):
    def more(content):
        with path.open("ab") as file:
            file.write(content)
        return [row for block in reader.more() for row in np.column_stack([block.t, block.y]).tolist()]

    (path := tmp_path / "log.csv").write_bytes("t,temp\r\n0,1 °C\r\n10,2 °C\r\n20,3".encode())
    with read_samples(path, [], ["temp"], FileOptions(time=["t"], follow=True)) as reader:
        assert sum(len(block.y) for block in reader) == 2
        assert more(b"5 \xc2") == more(b"\xb0C\r") == []
        assert more(b"\n") == [[20, 35]]
        # The logger speeds up.
        assert more("28,1 °C\n32,3 °C\n40,9 °C\n".encode()) == [[30, 2]]
        path.write_text("t,temp\n")
        with pytest.raises(FileError, match="replaced"):
            more(b"")


@pytest.mark.parametrize("first", [["NaN"], [""], ["I/O Timeout", "", "Bad Input"]])
def test_an_export_whose_first_readings_have_no_number(tmp_path, first):
    values = [*first, *range(len(first), 20)]
    rows = [f"{tag},2026-03-14 08:00:{k:02},{v}\n" for tag in ("u", "y") for k, v in enumerate(values)]
    (file := tmp_path / "export.csv").write_text("TagName,Timestamp,Value\n" + "".join(rows))
    found = load(file, "u", "y", missing=["I/O Timeout", "Bad Input"])
    assert_array_equal(found.values, [[NAN, NAN]] * len(first) + [[k, k] for k in range(len(first), 20)])
