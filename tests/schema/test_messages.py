import math

import pytest
from pydantic import ValidationError

from livesysid.schema.samples import Acknowledgement, Batch
from livesysid.schema.sessions import Creation, NewSession


def test_lone_values_become_columns():
    batch = Batch.model_validate_json('{"u": {"a": 1, "b": null}, "y": {"c": 2.5}, "t": "2026-03-01"}')
    assert (batch.u, batch.y, batch.t) == ({"a": [1.0], "b": [None]}, {"c": [2.5]}, ["2026-03-01"])


@pytest.mark.parametrize(
    "more", ['"offset": 1.5', '"offset": "1"', '"restart": 1', '"t": [NaN]', '"t": [null]', '"x": 1']
)
def test_nothing_is_coerced_and_each_fault_is_reported_once(more):
    with pytest.raises(ValidationError) as refusal:
        Batch.model_validate_json(f'{{"y": {{"c": 1}}, {more}}}')
    assert refusal.value.error_count() == 1


def test_nan_goes_out_as_null():
    reply = Acknowledgement.model_construct(next_offset=1, predicted={"y": [math.nan]})
    assert reply.model_dump_json() == '{"next_offset":1,"predicted":{"y":[null]}}'


def test_a_snapshot_takes_the_place_of_the_other_fields():
    assert isinstance(Creation.model_validate({"inputs": [], "outputs": ["y"]}).root, NewSession)
    with pytest.raises(ValidationError) as refusal:
        Creation.model_validate({"snapshot": {}, "outputs": ["y"]})
    assert ("SessionFromSnapshot", "outputs") in [fault["loc"] for fault in refusal.value.errors()]


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": ["y"]},
        {"outputs": []},
        {"outputs": [" "]},
        {"outputs": ["a\nb"]},
        {"id": "-a"},
        {"id": "a\n"},
        {"lags": {"z": [1]}},
        {"lags": {"y": [0]}},
        {"lags": {"y": [1, 1]}},
        {"ranges": {"y": [2, 1]}},
        {"sample_time": 0},
    ],
)
def test_a_spec_that_makes_no_sense_is_refused(change):
    with pytest.raises(ValidationError, match=next(iter(change))):
        NewSession.model_validate({"inputs": [], "outputs": ["y"], **change})
