"""A large body means the same in slices as it does whole."""

import json

import numpy as np
import pytest
from fastapi.exceptions import RequestValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from livesysid.schema import limits
from livesysid.schema.forecasts import ForecastRequest
from livesysid.schema.samples import Batch, Measurement
from livesysid.service import parsing
from tests.service.harness import U

COLUMN = [None if k % 9 == 0 else value for k, value in enumerate(U[:500])]
TIMED = {"t": [1e9 + k for k in range(500)], "y": {"y": COLUMN, "[1,2]": 3}, "u": {"u": U[500:1000]}}


def outcome(parse, kind, body):
    try:
        message = parse(kind, body)
    except RequestValidationError as error:
        return error.errors()
    for table in parsing._tables(message):
        for name, column in table.items():
            table[name] = [None if np.isnan(value) else value for value in np.array(column, float).tolist()]
    return message


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (Batch, TIMED),
        (Measurement, {"offset": 3, "y": {"y": COLUMN}}),
        (ForecastRequest, {"candidates": [{"u": U}, {"u": COLUMN}], "history": {"y": {"y": COLUMN}}}),
    ],
)
def test_a_sound_body_is_parsed_in_slices(kind, body, indent):
    body = json.dumps(body, indent=indent).encode()
    assert outcome(parsing._in_slices, kind, body) == outcome(parsing.parse, kind, body)


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"y": {"y": [0] * (limits.BATCH + 1)}}),
        json.dumps({"y": {"y": COLUMN}, "t": COLUMN}),
        json.dumps({"y": {json.dumps(COLUMN): 1}}),
        json.dumps({"y": {"y": 1}, "t": [json.dumps(COLUMN)]}),
        json.dumps({"y": {"y": 1}, "offset": COLUMN}),
        '{"y": {"y": [' + "0," * 5000 + '], "y": 1}}',
        '{"y": {"y": [' + " " * 5000 + "]}}",
        '{"y": {"y": [0' + " " * 5000 + ",]}}",
        '{"y": {"y": [' + " " * 5000 + ",0]}}",
    ],
    ids=range(9),
)
def test_a_long_list_that_is_no_sound_column_is_judged_with_the_whole(body):
    assert outcome(parsing.parse_large, Batch, body.encode()) == outcome(parsing.parse, Batch, body.encode())


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.floats(0, 1), st.sampled_from([b",", b"]", b"[", b'"', b"e999", b"e101", b" ", b"NaN,", b"true,", b"-", b"\\"])
)
def test_so_is_a_body_with_a_slip_anywhere(place, slip):
    body = json.dumps(TIMED).encode()
    body = body[: (at := int(place * len(body)))] + slip + body[at:]
    assert outcome(parsing.parse_large, Batch, body) == outcome(parsing.parse, Batch, body)
