"""Files as loggers, spreadsheets and people write them."""

import tracemalloc
from datetime import datetime

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from livesysid.client.files import FileError, read_samples, text
from livesysid.client.files.numbers import number
from tests.client.files.loading import load

NAN = np.nan
CLEAN = [[1.5, 20.25], [-2, 21], [3.25, 22.5]]


SAME = {
    "commas": "flow,temp\n1.5,20.25\n-2,21\n3.25,22.5\n",
    "CRLF, no last line end": "flow,temp\r\n1.5,20.25\r\n-2,21\r\n3.25,22.5",
    "CR": "flow,temp\r1.5,20.25\r-2,21\r3.25,22.5",
    "semicolons, decimal commas": "flow;temp\n1,5;20,25\n-2;21\n3,25;22,5\n",
    "quoted decimal commas": '"flow","temp"\n"1,5","20,25"\n"-2","21"\n"3,25","22,5"\n',
    "tabs, one trailing": "flow\ttemp\n1.5\t20.25\t\n-2\t21\t\n3.25\t22.5\t\n",
    "bars": "flow|temp\n1.5|20.25\n-2|21\n3.25|22.5\n",
    "aligned": "\n  flow    temp\n   1.5   20.25 \n    -2      21\n  3.25    22.5\n",
    "header as a comment": "# flow temp\n1.5 20.25\n-2 21\n3.25 22.5\n",
    "case and spaces": " FLOW , Temp \n1.5, 20.25\n-2, 21\n3.25, 22.5\n",
    "title and units": "Kiln 2, March\n\nflow,temp\nl/s,°C\n1.5,20.25\n-2,21\n3.25,22.5\n",
    "group names": "Feed,Feed\nflow,temp\n1.5,20.25\n-2,21\n3.25,22.5\n",
    "preamble with numbers": "Rev\t2\t\nGain\t1,0\t1,0\nx\tflow\ttemp\tnote\n\t1,5\t20,25\n\t-2\t21\n\t3,25\t22,5\n",
    "sep line": "sep=;\nflow;temp\n1.5;20.25\n-2;21\n3.25;22.5\n",
    "sep line, spaces": "sep=,\nday,flow,temp\n1 May 25,1.5 l,20.25 K\n2 May 25,-2 l,21 K\n3 May 25,3.25 l,22.5 K",
    "money": "flow,temp\n$1.5,20.25\n-$2,21\n$3.25,22.5\n",
    "guarded minus signs": "flow,temp,x\n1.5,20.25,'-1\n'-2,21,'-1\n3.25,22.5,'-1\n",
    "single quotes": "'flow','temp'\n'1.5','20.25'\n'-2','21'\n'3.25','22.5'\n",
    "empty rows": "flow,temp\n1.5,20.25\n\n,\n-2,21\n  \n3.25,22.5\n,\n",
    "exponents and signs": "flow,temp\n+15e-1,2.025D+01\n−2,２１\n3.25,22.5\n",
    "accountant": "flow,temp\n1.5,20.25\n(2),21\n3.25,22.5\n",
    "trailing minus": "flow,temp\n1.5,20.25\n2-,21\n3.25,22.5\n",
    "note on two lines": 'flow,temp,note\n1.5,20.25,"valve\nstuck"\n-2,21,\n3.25,22.5,ok\n',
    "label first": "tag,flow,temp\nkiln,1.5,20.25\nkiln,-2,21\nkiln,3.25,22.5\n",
    "second segment": "X0\t0\t0\nx\tflow\ttemp\n\t1.5\t20.25\nX0\t1\t1\nx\tflow\ttemp\n\t-2\t21\n\t3.25\t22.5",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_spellings_of_one_table(read, content):
    assert read(content).values.tolist() == CLEAN


@pytest.mark.parametrize("name", ["title and units", "group names", "preamble with numbers", "header as a comment"])
def test_columns_by_number_get_the_headers_names(read, name):
    first = 2 if name.startswith("preamble") else 1
    found = read(SAME[name], str(first), str(first + 1))
    assert (found.inputs, found.outputs, found.values.tolist()) == (["flow"], ["temp"], CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_encodings(read, encoding):
    found = read("flow\tTemp [°C]\n1,5\t20,25\n-2\t21\n3,25\t22,5\n".encode(encoding), "1", "2")
    assert (found.inputs, found.outputs, found.values.tolist()) == (["flow"], ["Temp [°C]"], CLEAN)


def test_another_code_page_is_an_option(read):
    assert read("поток;жар\n1;2\n3;4\n".encode("cp1251"), "поток", "2", encoding="cp1251").outputs == ["жар"]


def test_no_header(read):
    found = read(" \n\n  1.5e+000\t  20.25\t\n -2.0e+000\t  21\t\n  3.25\t  22.5\t\n", "1", "2")
    assert (found.inputs, found.outputs, found.values.tolist()) == (["column1"], ["column2"], CLEAN)


def test_one_column(read):
    assert read("temp\n1.5\n2\nNaN\n3\n", None).values.ravel() == pytest.approx([1.5, 2, NAN, 3], nan_ok=True)


def test_rows_that_are_not_samples_are_reported(read):
    found = read(
        "Kiln 2\n"
        "time,flow,temp,event\n"
        ",l/s,°C,\n"
        "10:00,1.5,20.25,\n"
        "10:01,,,door open\n"
        "\n"
        "# restarted\n"
        "time,flow,temp,event\n"
        "10:02,-2,21,\n"
        "10:03,3.25,22.5,\n"
        "Total,2.75,63.75,\n"
        "End of report\n"
        "10:04,3.2"
    )
    assert found.values.tolist() == CLEAN
    assert found.lines == [4, 9, 10]
    assert found.reasons == {
        "above the table": [1],
        "units or notes under the header": [3],
        "every chosen column is empty": [5],
        "empty": [6],
        "a comment": [7],
        "repeats the header": [8],
        "a total or other summary": [11],
        "only text": [12],
        "has fewer fields than the other rows": [13],
    }


def test_markers_are_samples_that_were_not_measured(read):
    found = read("flow;temp\n1,5;-200\n-200,0;#DIV/0!\nbad;n/a\n2;\n", missing=["-200", "Bad"])
    np.testing.assert_array_equal(found.values, [[1.5, NAN], [NAN, NAN], [NAN, NAN], [2, NAN]])
    assert found.unmeasured == {"flow": 2, "temp": 4}


def test_signals_may_begin_long_after_the_file(read):
    found = read("time,flow,temp\n" + "2024-01-01,,\n" * 2_500 + "2024-01-02,1,2\n", "2", "3")
    assert (found.outputs, found.lines) == (["temp"], [2_502])
    assert found.left_out["every chosen column is empty"].count == 2_500


def test_a_sparse_last_column_may_be_left_off(read):
    found = read("flow,temp\n1,5\n2\n3\n4,6\n5\n")
    np.testing.assert_array_equal(found.values, [[1, 5], [2, NAN], [3, NAN], [4, 6], [5, NAN]])


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("flow;temp\n1.234;20,5\n987;21\n", [[1234, 20.5], [987, 21]]),
        ("flow;temp\n1.234;20.5\n987;21\n", [[1.234, 20.5], [987, 21]]),
        ("flow;temp\n1.234,5;1\n1 000;2\n", [[1234.5, 1], [1000, 2]]),
        ('flow,temp\n"1,234.5",1.234\n"1,000",2\n', [[1234.5, 1.234], [1000, 2]]),
        ("flow;temp\n950 W;20,5°C\n1,2 kW;'-3 °C\n", [[950, 20.5], [1200, -3]]),
        ("flow,temp\nTRUE,45%\noff,50 %\n", [[1, 45], [0, 50]]),
    ],
)
def test_other_cells_settle_the_decimal_mark(read, content, values):
    assert read(content).values.tolist() == values


REFUSED = [
    (
        "site,flow,temp\nA,Bad,2\nA,1,2\nA,1,2\n",
        "line 2.*--missing=Bad",
        {"missing": ["Bad"]},
        pytest.approx([NAN, 2], nan_ok=True),
    ),
    ("flow,temp\n1,2\n\0\0\0\0\n3,4\n", "not a text file.*--encoding", {"encoding": "utf-8"}, [1, 2]),
    ("flow;temp\n1.234;2\n5.678;3\n", r"line 2.*'1\.234'.*--decimal", {"decimal": ","}, [1234, 2]),
    ('flow,temp\n"1,234",2\n"5,678",3\n', r"line 2.*'1,234'.*--decimal", {"decimal": ","}, [1.234, 2]),
    (
        "flow,temp\n1,2\nI/O Timeout,3\n",
        "line 3.*'flow'.*--missing='I/O Timeout'",
        {"missing": ["I/O Timeout"]},
        [1, 2],
    ),
    ("flow,temp\n1,2\nBad,Bad\n3,4\n", "line 3.*--missing=Bad", {"missing": ["Bad"]}, [1, 2]),
    ("flow,temp\n1,2\n3,inf\n", "line 3.*'temp'.*--missing=inf", {"missing": ["inf"]}, [1, 2]),
    ("flow,temp\n1,2\n3,1e308\n", "line 3.*too large", {"missing": ["1e308"]}, [1, 2]),
    ('"flow","temp"\n"1",5,6\n"2",7,8\n', "line 2 has 3 fields.*--row-names", {"row_names": True}, [5, 6]),
]


@pytest.mark.parametrize(("content", "message", "cure", "first"), REFUSED)
def test_a_refusal_names_its_cure(read, content, message, cure, first):
    with pytest.raises(FileError, match=message):
        read(content)
    assert read(content, **cure).values[0].tolist() == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("flow,temp\n", "no row"),
        ("k,flow,temp\n0,1,2\n1,1,2\nk,temp,flow\n2,2,1\n", "line 4 starts a table with other columns"),
        pytest.param("1.5," * 30_000, "more than 20,000 columns", id="wide"),
        pytest.param("flow,temp\n" + "1.5," * 300_000, "longer than 1,000,000", id="long line"),
        (b"\x7fELF\x02\x01\x01" + bytes(range(256)) * 4, "not a text file"),
        ("flow,heat\n1,2\n", "no column 'temp'; the columns are 1 'flow', 2 'heat'"),
        ("1,2\n3,4\n", "no line seems to name the columns; choose by a number from 1 to 2"),
        ("flow,temp,temp\n1,2,3\n", "columns 2 and 3 are all named 'temp'"),
        ("flow;temp\n1.5;2\n2,5;3\n", "line 3.*'2,5'.*--decimal"),
        ("flow,temp\n1,20 °C\n2,70 °F\n", "line 3.*has the unit '°F', and other cells have '°C'"),
        ("flow,temp\n950,1\n1.2 K,2\n", "line 3.*has the unit 'K', and other cells have none"),
        ("flow,temp\n1,2\n1_0,3\n", "line 3.*'1_0' is not a number"),
        ("flow,temp\n1,2\n3,4\n5,5,6\n7,8\n", "line 4 has 3 fields"),
        ("k flow temp\n1 2 3\n2   4\n3 4 5\n4 5 6\n", "line 3 has 2 of 3 fields"),
        ("flow rate temp\n1 2\n3 4\n", "line 1: spaces split the header.*--header 0"),
        ('flow,temp,note\n1,2,"open\n3,4,\n5,6,\n', "line 2: a quote opens here"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)


def timed(stamps, name="time"):
    return f"{name};flow;temp\n" + "".join(f"{stamp};{k};2\n" for k, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    ("stamps", "options"),
    [
        (["2024-01-31T23:59:30", "2024-02-01 00:00:00"], {}),
        (["2024-02-01T00:59:30+01:00", "2024-02-01T00:00:00Z"], {}),
        (["31/01/2024 23:59:30", "01/02/2024 00:00"], {}),
        (["1/31/24 11:59:30 PM", "2/1/24 12:00:00 AM"], {}),
        (["31.01.2024 23.59.30", "01.02.2024"], {}),
        (["2024/01/31 23:59:30,000", "2024/2/1 0:00:00"], {}),
        (["31-JAN-24 23:59:30", "01-FEB-24 00:00:00"], {}),
        (["Jan 31, 2024 23:59:30", "Feb 1, 2024 00:00:00"], {}),
        (["31.01.2024 23:59:30", "31.01.2024 24:00"], {}),
        (["24.01.31 23:59:30", "24.02.01 00:00:00"], {"date_order": "ymd"}),
        (["1706745570000000000", "1706745600000000000"], {}),
        (["2024-01-31 18:59:30 GMT-05:00", "2024-02-01 00:00:00 UTC"], {}),
        (["2024-02-01 00:59:30", "2024-02-01 00:00:00Z"], {"time_zone": "Europe/Berlin"}),
        (["45322.9996527778", "45323"], {"time_unit": "excel"}),
        (["20240131235930", "20240201000000"], {"time_format": "%Y%m%d%H%M%S"}),
        (["2024-02-01 00:59:30", "2024-02-01 01:00:00"], {"time_zone": "Europe/Berlin"}),
    ],
)
def test_spellings_of_two_times(read, stamps, options):
    found = read(timed(stamps), time=["time"], **options)
    assert found.t.tolist() == [datetime(2024, 1, 31, 23, 59, 30), datetime(2024, 2, 1)]


def test_a_date_column_and_a_clock_column(read):
    found = read("Date;Time;flow;temp\n13/03/2004;18.30.00;1;2\n13/03/2004;19.00.00;1;2\n", time=["Date", "Time"])
    assert found.t.tolist() == [datetime(2004, 3, 13, 18, 30), datetime(2004, 3, 13, 19)]


@pytest.mark.parametrize(
    ("name", "stamps", "seconds"),
    [
        ("time", ["0", "0,5"], [0, 0.5]),
        ("t [µs]", [0, 4000], [0, 0.004]),
        ("TimeUS", [0, 4000], [0, 0.004]),
        ("t_ns", [0, 500], [0, 5e-7]),
        ("t", ["5 ms", "1 s"], [0.005, 1]),
        ("t", ["77:01", "3 days, 5:02:00"], [277260, 277320]),
        ("Time (min)", [1, 2], [60, 120]),
        ("t", ["23:59", "0:01"], [86340, 86460]),
    ],
)
def test_elapsed_times(read, name, stamps, seconds):
    assert read(timed(stamps, name), time=["1"]).t.tolist() == seconds


@pytest.mark.parametrize(
    ("stamps", "message", "cure", "step"),
    [
        (["01/02/2024", "02/02/2024"], "line 2.*'01/02/2024' is 2024-02-01.*order dmy", {"date_order": "dmy"}, 86400),
        (["45322.5", "45322.75"], "line 2.*'45322.5'.*--time-unit excel", {"time_unit": "excel"}, 21600),
        (["1706745570000", "1706745571000"], "line 2.*--time-unit ms", {"time_unit": "ms"}, 1),
        (["2024-10-27 02:59", "2024-10-27 02:00"], "line 3.*--time-zone", {"time_zone": "Europe/Berlin"}, 60),
        (["24.01.05", "24.01.06"], "2005-01-24 .*dmy and 2024-01-05", {"date_order": "ymd"}, 86400),
        (["2024-01-05 10:00", "2024-01-05 12:00+01:00"], "line 3.*has a zone", {"time_zone": "UTC"}, 3600),
        (["2024-01-05 10:00Z", "2024-01-05 12:00"], "line 3.*has no zone", {"time_zone": "Europe/Berlin"}, 3600),
        (["90000000", "92000000"], "line 2.*--time-unit s, ms, us or ns", {"time_unit": "us"}, 2),
        (["20240131", "20240201"], "line 2.*--time-format %Y%m%d,", {"time_format": "%Y%m%d"}, 86400),
        (["031d 2024", "032d 2024"], "line 2.*--time-format", {"time_format": "%jd %Y"}, 86400),
    ],
)  # fmt: skip
def test_a_doubtful_time_names_its_cure(read, stamps, message, cure, step):
    with pytest.raises(FileError, match=message):
        read(timed(stamps), time=["time"])
    t = read(timed(stamps), time=["time"], **cure).t
    assert t[1] - t[0] == (np.timedelta64(step, "s") if t.dtype.kind == "M" else step)


@pytest.mark.parametrize(
    "stamp", ["2024-01-05 77:01", "2024-01-05 13:00 PM", "2024-02-30 10:00", "2024-01-05 10:01 CET", ""]
)
def test_an_impossible_time_is_refused(read, stamp):
    with pytest.raises(FileError, match=r"line 3.*does not read as a time"):
        read(timed(["2024-01-05 10:00", stamp]), time=["time"])


@pytest.mark.parametrize(
    ("stamps", "options", "first"),
    [
        (["2024-01-05 10:00", "2024-01-05 10:01"], {}, "2024-01-05T10:00:00"),
        (["2024-01-05 10:00+01:00", "2024-01-05 10:01+01:00"], {}, "2024-01-05T09:00:00Z"),
        (["2024-01-05 10:00", "2024-01-05 10:01"], {"time_zone": "Europe/Berlin"}, "2024-01-05T09:00:00Z"),
        ([5, 6], {}, 5),
    ],
)
def test_a_time_has_a_zone_only_if_it_was_given_one(read, stamps, options, first):
    assert read(timed(stamps), time=["time"], **options).stamps[0] == first


@pytest.mark.parametrize(
    ("stamps", "options"),
    [
        (["00:30", "00:00", "23:30", "23:00"], {}),
        (
            [f"2024-10-27 {clock}" for clock in ("03:00", "02:30", "02:00", "02:30", "02:00")],
            {"time_zone": "Europe/Berlin"},
        ),
    ],
)
def test_newest_first_across_midnight_and_a_change_of_the_clocks(read, stamps, options):
    found = read(timed(stamps), time=["time"], **options)
    assert (found.sample_time, found.resampled) == (1800, False)
    assert found.values[:, 0].tolist() == list(reversed(range(len(stamps))))
    with pytest.raises(FileError, match="newest row is first"):
        read(timed(stamps[:3]))


def test_a_row_written_twice_is_left_out_only_with_its_time(read):
    content = "t,flow,temp\n0,1,2\n0,1,2\n1,1,2\n"
    assert read(content, time=["t"]).lines == [2, 4]
    assert read(content).lines == [2, 3, 4]


def test_later_chunks_keep_lines_and_decisions(read, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1_000)
    body = 'flow;temp;note\n0,5;1;"a\nb"\n' + "1;2;\n" * 500
    assert read(body + "1.234;2;\n").values[-1].tolist() == [1234, 2]
    with pytest.raises(FileError, match=r"line 504.*'1\.5'"):
        read(body + "1.5;2;\n")


@pytest.mark.parametrize("size", [37, 64, 101])
def test_a_chunk_may_end_anywhere(read, monkeypatch, size):
    monkeypatch.setattr(text, "CHUNK_BYTES", size)
    found = read("flow;temp;note\r\n" + '1,5;2;"°C\r\nok"\r\n' * 30)
    assert (found.values.tolist(), found.lines) == ([[1.5, 2]] * 30, list(range(2, 62, 2)))


@pytest.mark.parametrize(
    ("last", "count"), [("1,20.25", 21), ("1,9.25", 21), ("1,20.2", 20), ("1,2", 20), ("1,", 20), ("1", 20)]
)
def test_a_last_line_that_is_cut_off_is_left_out(read, last, count):
    assert len(read("flow,temp\n" + "1,20.25\n" * 20 + last).values) == count


def test_a_last_line_that_is_still_growing_is_left_out(tmp_path, monkeypatch):
    (path := tmp_path / "log.csv").write_text("flow,temp\n1,2\n3,4")
    monkeypatch.setattr(text.time, "sleep", lambda _: path.write_text("flow,temp\n1,2\n3,45\n"))
    assert load(path).values.tolist() == [[1, 2]]


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 2**14)
    monkeypatch.setattr("livesysid.client.files.reader.IN_MEMORY", 2**14)
    monkeypatch.setattr("livesysid.client.files.spool.BATCH", 2**16)

    def peak(count):
        (path := tmp_path / "long.csv").write_text("flow,temp\n" + "".join(f"{k}.5,{k}\n" for k in range(count)))
        tracemalloc.start()
        with read_samples(path, ["flow"], ["temp"]) as reader:
            assert sum(len(block.y) for block in reader) == count
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    peak(12_000)  # The libraries load what they need.
    assert peak(60_000) < 1.5 * peak(12_000)


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        with xlsxwriter.Workbook(path := tmp_path / "log.XLSX", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
            for name, table in sheets.items():
                sheet = book.add_worksheet(name)
                for k, row in enumerate(table):
                    sheet.write_row(k + 2, 1, row)
        return path

    return write


def test_a_workbook_keeps_its_row_and_column_numbers(workbook):
    table = [["time", "flow", "temp"], [datetime(2024, 2, 1), 1.234, "20.5"], [datetime(2024, 2, 1, 6), True, None]]
    found = load(workbook(Notes=[], Log=table), "3", "4", time=["time"])
    np.testing.assert_array_equal(found.values, [[1.234, 20.5], [1, NAN]])
    assert (found.inputs, found.lines) == (["flow"], [4, 5])
    assert found.t.tolist() == [datetime(2024, 2, 1), datetime(2024, 2, 1, 6)]


def test_a_workbooks_numbers_survive_a_decimal_comma_in_its_text(workbook):
    path = workbook(Log=[["flow", "temp"], [1.234, 1], ["2,5", 2]])
    with pytest.raises(FileError, match=r"line 5.*--decimal ,"):
        load(path)
    assert load(path, decimal=",").values.tolist() == [[1.234, 1], [2.5, 2]]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(March=[["flow", "temp"], [1, 2]], April=[["flow", "temp"], [3, 4]])
    with pytest.raises(FileError, match=r"\['March', 'April'\] with --sheet"):
        load(path)
    assert load(path, sheet="april").values.tolist() == load(path, sheet="2").values.tolist() == [[3, 4]]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.floats(-1e15, 1e15), st.sampled_from(["", "e", ",.2f", ".3f"]))
def test_printed_numbers_read_back(value, form):
    cell = format(value, form)
    expected = float(cell.replace(",", ""))
    assert number(cell, ".") == expected
    assert number(cell.translate(str.maketrans(".,", ",.")), ",") == expected
