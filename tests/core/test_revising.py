"""Outputs of any age that come late, are corrected or are withdrawn."""

import numpy as np
import pytest
from scipy.signal import lfilter

from livesysid.core import Identifier, InputError, NotMeasuredError

N, EVERY = 6000, 40
RANDOM = np.random.default_rng(0)
U = np.repeat(RANDOM.uniform(-1, 1, N // 75), 75)
TRUE = 50 + 2 * lfilter([0, 0.05], [1, -0.95], U)
LAB = np.where(np.arange(N) % EVERY == 0, TRUE + RANDOM.normal(0, 0.05, N), np.nan)
HIGH = (TRUE > 50.8) & ~np.isnan(LAB)
BIASED = LAB + 0.4 * HIGH


def taught(y, kind="auto"):
    model = Identifier(["u"], ["y"], model={"kind": kind})
    model.learn(U, y)
    return model


def numbers(model):
    """The gain and the time constant, and the widths of their intervals."""
    path = model.process().paths[0]
    return np.array([[x.value, x.upper - x.lower] for x in (path.gain, path.time_constant)]).T


def is_like(found, wanted):
    return (np.abs(found[0] - wanted[0]) < 0.2 * wanted[1]).all() and np.allclose(found[1], wanted[1], rtol=0.2)


@pytest.mark.parametrize("withdrawn", [False, True])
def test_wrong_values_leave_no_mark_on_the_process_model(withdrawn):
    right = np.where(HIGH & withdrawn, np.nan, LAB)
    model, rows, clean = taught(BIASED), np.flatnonzero(HIGH), numbers(taught(right))
    assert not is_like(numbers(model), clean)
    model.revise(N - 1 - rows, np.zeros(len(rows)), right[rows], BIASED[rows])
    assert is_like(numbers(model), clean)
    assert Identifier.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("value", [np.nan, LAB[5960]])
def test_the_estimate_lets_go_of_the_newest_value(value):
    model = taught(np.where(np.arange(N) == 5960, LAB + 2, LAB))
    model.revise([39], [0], [value], [LAB[5960] + 2])
    assert model.predict([U[-1]]).y[0, 0] == pytest.approx(TRUE[-1], abs=0.15)


def test_without_its_only_value_an_output_is_not_measured():
    model = taught(np.where(np.arange(N) == 5990, 7, np.nan))
    model.revise([9], [0], [np.nan], [7])
    with pytest.raises(NotMeasuredError):
        Identifier.from_bytes(model.to_bytes()).predict([0.0])
    model.learn([0.0], [50.0])
    assert model.predict([0.0]).y[0, 0] == 50


def test_two_different_mistakes_end_in_the_same_process_model():
    found = []
    for mistake in (-2.5, 3):
        model = taught(LAB, "process")
        model.revise([3979], [0], [TRUE[2020] + mistake], [np.nan])
        model.revise([3979], [0], [TRUE[2020]], [TRUE[2020] + mistake])
        found.append(numbers(model))
    assert found[0] == pytest.approx(found[1], rel=1e-6)


def test_results_that_all_come_long_after_their_inputs_give_a_model_at_once():
    model, rows = taught(np.full(N, np.nan)), np.arange(0, N, EVERY)
    model.revise(N - 1 - rows, np.zeros(len(rows)), LAB[rows], np.full(len(rows), np.nan))
    assert numbers(model)[0] == pytest.approx([2, 19.5], rel=0.1)


def test_a_frozen_model_stays_as_it_is_and_drops_the_values_once_it_learns():
    model, rows = taught(BIASED), np.flatnonzero(HIGH)
    model.learning, before = False, numbers(model)
    model.revise(N - 1 - rows, np.zeros(len(rows)), np.full(len(rows), np.nan), BIASED[rows])
    assert (numbers(model) == before).all()
    model.learning = True
    model.learn(np.full(50, U[-1]), np.full(50, np.nan))
    assert is_like(numbers(model), numbers(taught(np.where(HIGH, np.nan, LAB))))


def test_an_absurd_value_and_its_correction_spoil_no_block():
    model = taught(TRUE + RANDOM.normal(0, 0.05, N), "process")
    model.revise([5000], [0], [1e90], [np.nan])
    model.revise([5000], [0], [TRUE[999]], [1e90])
    model.revise([4000], [0], [np.nan], [TRUE[1999]])
    assert numbers(model)[0] == pytest.approx([2, 19.5], rel=0.03)


@pytest.mark.parametrize(
    "given", [([-1], [0], [1], [1]), ([1], [1], [1], [1]), ([1, 2], [0], [1], [1]), ([1], [0], [np.inf], [1])]
)
def test_bad_arguments_change_nothing(given):
    model = taught(LAB, "arx")
    before = model.to_bytes()
    with pytest.raises(InputError):
        model.revise(*given)
    assert model.to_bytes() == before
