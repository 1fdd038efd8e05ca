import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livesysid.core import Identifier, InputError, TooNewError
from tests.core.plants import KINDS, lag, new, trained, uniform


def document(model):
    return json.loads(model.snapshot().model_dump_json())


@pytest.mark.parametrize("kind", KINDS)
def test_a_document_carries_on_bit_for_bit_through_late_results_and_a_full_memory(kind):
    u = uniform(5000)
    y = np.where(np.arange(5000) % 7 < 3, np.nan, lag(u))
    (model := new(kind)).learn(u[:4500], y[:4500])
    loaded = Identifier.from_snapshot(document(model))
    for each in model, loaded:
        each.measure(4494, [0.1])
        each.learn(20 * u[4500:], 20 * y[4500:])
    assert loaded.to_bytes() == model.to_bytes()


def test_a_default_session_is_at_most_a_megabyte():
    model, _ = trained(n=6000, size=0.05)
    assert max(model.nbytes, len(model.to_bytes()), len(model.snapshot().model_dump_json())) < 1_000_000


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("theta", lambda old: old[1:]),
        ("theta", lambda old: [None, *old[1:]]),
        ("theta", lambda old: [1e9, *old[1:]]),
        ("variance", lambda old: [-1.0, *old[1:]]),
        ("weights", lambda old: [2.0, 1.0]),
        ("clock.trial_age", lambda old: [-1]),
        ("clock.unbroken", lambda old: [1.5]),
        ("scales.span", lambda old: [-1, 1]),
        ("extra", lambda old: [0]),
    ],
)
def test_a_damaged_document_is_refused_by_name(name, values):
    damaged = document(trained("arx", 50)[0])
    damaged["state"][name] = values(damaged["state"].get(name))
    with pytest.raises(InputError) as refusal:
        Identifier.from_snapshot(damaged)
    assert refusal.value.field == f"snapshot.state.{name}"


def test_a_document_from_a_newer_release_is_refused():
    with pytest.raises(TooNewError, match="version"):
        Identifier.from_snapshot(document(new()) | {"version": 1000})


SMALL = trained("arx", 60, size=0.05)[0]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from([None, -1e300, -1.0, 0.0, 1e-300, 0.5, 3.0, 2.0**53, 1e99, 1e299]))
def test_any_document_that_loads_gives_finite_answers(data, value):
    edited = document(SMALL)
    array = edited["state"][data.draw(st.sampled_from(sorted(edited["state"])))]
    array[data.draw(st.integers(0, len(array) - 1))] = value
    try:
        model = Identifier.from_snapshot(edited)
    except InputError:
        return
    model.diagnostics(), model.rules()
    assert np.isfinite(model.predict(uniform(30))[:3]).all()
    assert np.isfinite(model.learn(uniform(100), lag(uniform(100)))[1:]).all()
    model.diagnostics()


def test_damaged_bytes_are_refused():
    data = SMALL.to_bytes()
    flipped = bytearray(data)
    flipped[len(data) // 2] ^= 1
    for damaged in b"", data[:-100], bytes(flipped):
        with pytest.raises(InputError, match="damaged"):
            Identifier.from_bytes(damaged)


def test_any_flipped_bit_in_the_archive_is_harmless_or_damage():
    data = new("arx").to_bytes()
    headers = [at for at in range(len(data)) if data[at : at + 2] == b"PK"]
    refusals = []
    for at in {at + n for at in headers for n in range(46) if at + n < len(data)}:
        for bit in range(8):
            flipped = bytearray(data)
            flipped[at] ^= 1 << bit
            try:
                assert Identifier.from_bytes(bytes(flipped)).to_bytes() == data
            except InputError as refusal:
                refusals.append(type(refusal))
    assert set(refusals) == {InputError}


def test_a_counter_must_have_room_to_go_on():
    def at(count):
        edited = document(SMALL) | {"next_offset": count}
        edited["state"]["clock.next_offset"] = edited["state"]["scores.steps"] = [float(count)]
        return Identifier.from_snapshot(edited)

    with pytest.raises(InputError, match="out of range"):
        at(2**53)
    (model := at(2**50)).learn(uniform(10), uniform(10))
    assert Identifier.from_bytes(model.to_bytes()).next_offset == 2**50 + 10


def test_a_bad_spec_in_a_document_is_refused_by_name():
    for change, field in ({"seed": -1}, "snapshot.spec.seed"), ({"members": {"oracle": {}}}, "spec.members"):
        edited = document(SMALL)
        edited["spec"] |= change
        with pytest.raises(InputError) as refusal:
            Identifier.from_snapshot(edited)
        assert refusal.value.field == field
