import numpy as np
import pytest

from livesysid.core import Identifier, InputError
from tests.core.process_plants import holds, lagged, learned, pi_loop
from tests.handoff import plants

FIRST_TEST = np.repeat([50.0, 51.0, 50.0], [40, 50, 20])


def reading(u, seed=0):
    return 100 + lagged(u, 2, 30, 10) + 0.4 * np.random.default_rng(seed).normal(size=len(u))


def inputs_of(test):
    return np.repeat([step.value for step in test.steps[:-1]], np.diff([step.t for step in test.steps]).astype(int))


@pytest.fixture
def model():
    return learned(FIRST_TEST, reading(FIRST_TEST), "process")


def test_following_it_makes_a_poor_test_good(model):
    u = FIRST_TEST
    for _ in range(3):
        for test in model.advise(limits={"u1": (46, 53)}).tests:
            assert {step.value for step in test.steps[:-1]} <= {46, 53}
            u = np.append(u, inputs_of(test))
            model.learn(u[model.next_offset :], reading(u)[model.next_offset :])
    path = model.process().paths[0]
    assert path.grade == "good"
    assert holds(path.gain, 2)
    assert len(FIRST_TEST) < len(u) < 500


def test_it_keeps_to_the_outputs_limits_and_the_time(model):
    (test,) = model.advise(limits={"u1": (0, 100), "y1": (195, 206)}, longest=150).tests
    u = np.append(FIRST_TEST, inputs_of(test))
    y = 100 + lagged(u, 2, 30, 10)
    assert 195 < y.min() < y.max() < 206
    assert np.ptp(u) > 1
    assert test.steps[-1].t == test.duration <= 150
    assert test.steps[-1].value == 50


def test_narrow_limits_promise_less():
    tests = (np.repeat([50, 50 + size, 50], [100, 150, 100]) for size in np.geomspace(0.25, 1, 12))
    models = (learned(u, reading(u), "process") for u in tests)
    model = next(model for model in models if model.process().paths[0].grade == "rough")
    wide, narrow = (model.advise(limits={"u1": (50 - x, 50 + x)}, longest=200).tests[0] for x in (5, 0.05))
    assert wide.expected_width <= 0.2 < narrow.expected_width
    assert "Wider limits" in narrow.text


def test_an_input_that_has_not_moved_needs_limits():
    model = Identifier(["u"], ["y"], sample_time=10)
    model.learn(np.full(100, 5.0), np.random.default_rng(0).normal(size=100))
    (without,), (test,) = model.advise().tests, model.advise(limits={"u": (4, 8)}).tests
    assert (without.steps, without.text) == ([], "Give limits for u, which has not moved yet.")
    assert [step.value for step in test.steps] == [8, 4, 5]
    assert test.expected_width is None


def test_under_feedback_it_moves_the_set_point():
    model = learned(*pi_loop(0, np.zeros(3000)), "process")
    (test,) = model.advise(limits={"y1": (58, 62)}).tests
    assert test.move == "set_point"
    assert {step.value for step in test.steps[:-1]} == {58, 62}
    u, y = pi_loop(0, np.append(np.zeros(3000), inputs_of(test) - 60))
    model.learn(u[3000:], y[3000:])
    assert holds(model.process().paths[0].gain, 2)


def test_a_good_path_needs_none_and_bad_limits_are_refused():
    assert plants.oven().advise().tests == []
    for limits in {"heater": (2, 1)}, {"fan": (1, 2)}:
        with pytest.raises(InputError, match="limits"):
            plants.oven().advise(limits=limits)
