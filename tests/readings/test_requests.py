"""JSON and line protocol, as readings."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from livesysid.readings import Grid, ReadingError, Sampler, Spelling, TooManyError
from livesysid.readings.lines import from_lines
from livesysid.readings.messages import from_batch, receipt
from livesysid.schema import limits
from livesysid.schema.readings import ReadingBatch

EPOCH = 1_773_475_200


def batch(**series):
    body = {"readings": {name: {"t": t, "value": value} for name, (t, value) in series.items()}}
    return from_batch(ReadingBatch.model_validate_json(json.dumps(body)), ["heater", "temp"])


def listed(readings):
    values = [None if np.isnan(value) else value for value in readings.values]
    return sorted(zip(readings.signal.tolist(), (readings.t / 1e6).tolist(), values, strict=True))


def test_a_request_and_its_receipt():
    readings, spelling = batch(heater=("2026-03-14T09:00:03+01:00", 40), temp=([EPOCH, EPOCH + 10], [21.3, None]))
    assert listed(readings) == [(0, EPOCH + 3, 40), (1, EPOCH, 21.3), (1, EPOCH + 10, None)]
    assert spelling == Spelling.INSTANT
    outcome = Sampler(Grid(1, 1, 10)).add(readings, flush=True)
    reply = json.loads(receipt(outcome, 2, outcome.samples.t.tolist(), {"temp": [np.nan, 21.3]}).model_dump_json())
    assert (reply["accepted"], reply["t"], reply["predicted"]) == (3, [EPOCH, EPOCH + 10], {"temp": [None, 21.3]})


def test_one_instant_is_one_reading_however_it_is_spelled():
    readings, _ = batch(temp=(["2026-03-14T08:00:00.123456Z", EPOCH + 0.123456], [1, 1]))
    line = from_lines(f"m temp=1 {EPOCH}123456001".encode(), ["heater", "temp"], "ns", 0)
    assert len({*readings.keys, *line.readings.keys}) == 1


@pytest.mark.parametrize(
    ("series", "message"),
    [
        ({"valve": (0, 1)}, "readings.valve: is not a signal"),
        ({"temp": ([0, "noon"], [1, 1])}, "readings.temp.t, row 1: must be seconds"),
        ({"temp": (EPOCH * 1e3, 1)}, "row 0: .*not milliseconds"),
        ({"temp": ("0001-01-01T00:00:00Z", 1)}, "285 years"),
        ({"heater": ("2026-03-14T08:00Z", 1), "temp": ("2026-03-14T08:00", 1)}, "readings.temp.t, row 0: .*zone"),
    ],
)
def test_a_refusal_names_the_reading(series, message):
    with pytest.raises(ReadingError, match=message):
        batch(**series)


def test_each_reading_needs_a_time_and_a_value():
    with pytest.raises(ValidationError, match="t has 2 values and value has 1"):
        batch(temp=([1, 2], [1]))


def test_fields_go_to_their_signals():
    body = (
        '# a comment, with ="a quote\n'
        "oven,line=a heater=40i,fan=t,other=1 5\r\n"
        "\n"
        'kiln\\ 2,size="5 note="a, b\nc=\\"d\\" temp=9",temp=2e1,heater="off" 6\n'
        "oven temp=1e300,a.b=3u\n"
    )
    found = from_lines(body.encode(), ["heater", "fan", "kiln 2.temp", "temp", "oven.a.b"], "s", now=7.2)
    assert listed(found.readings) == [(0, 5, 40), (1, 5, 1), (2, 6, 20), (3, 7, None), (4, 7, 3)]
    assert (found.skipped, found.refused) == (3, 0)


@pytest.mark.parametrize(("precision", "time"), [("s", 2), ("ms", 2_000), ("us", 2 * 10**6), ("ns", 2 * 10**9)])
def test_precisions(precision, time):
    assert listed(from_lines(b"m y=1 %d" % time, ["y"], precision, 0).readings) == [(0, 2, 1)]


@pytest.mark.parametrize(
    "line",
    [b"m y=nan 2", b"m y=1x 2", b"m", b"\xff y=1 2", b"m y=1 2 2", b'm y="open 2', b"m y=1 1773475200000", b"m\0 y=1"],
)
def test_a_bad_line_is_counted_and_the_others_stand(line):
    found = from_lines(b"m y=1 1\n" + line + b"\nm y=3 3", ["y"], "s", 0)
    assert (listed(found.readings), found.refused) == ([(0, 1, 1), (0, 3, 3)], 1)
    assert found.fault.startswith("line 2: ")


@pytest.mark.parametrize("body", [b"\n" * 11, b"m a=1,b=1\n" * 6])
def test_too_much_is_refused_whole(body, monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 10)
    with pytest.raises(TooManyError):
        from_lines(body, ["a", "b"], "ns", 0)
