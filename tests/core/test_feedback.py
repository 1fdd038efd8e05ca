"""Plants at rest and under feedback, whose samples could teach the wrong thing."""

import numpy as np
import pytest

from tests.core.plants import KINDS, lag, new, noise, step_response, steps, trained, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


def held_by_pi(model, pole, size, gains, set_point, noisy_training, n=50_000):
    """Trains on a noisy plant of unit gain, and then streams n samples of it under PI control."""
    u = steps(2000, 1 if pole < 0.7 else 5)
    y = lag(np.append(u, 0), pole, 1 - pole)
    model.learn(u, y[:-1] + noise(2000, size * noisy_training))
    state, integral, samples = y[-1], 0.0, []
    for disturbance in noise(n, size, seed=7).tolist():
        measured = state + disturbance
        integral += gains[1] * (set_point - measured)
        samples.append((gains[0] * (set_point - measured) + integral, measured))
        state = pole * state + (1 - pole) * samples[-1][0]
    model.learn(*np.transpose(samples))


@pytest.mark.parametrize(
    ("pole", "size", "gains", "set_point"),
    [
        (0.5, 0.005, (0.4, 0.2), 0.5),
        (0.5, 0.025, (0.6, 0.2), 0.0),
        (0.5, 0.05, (1, 0.4), 0.25),
        (0.9, 0.02, (2, 0.2), 0.3),
    ],
)
@pytest.mark.parametrize("noisy_training", [True, False])
def test_a_set_point_held_by_feedback_does_not_erase_the_model(pole, size, gains, set_point, noisy_training):
    held_by_pi(model := new(), pole, size, gains, set_point, noisy_training)
    np.testing.assert_allclose(step_response(model, 60, 0.5), 1 - pole ** np.arange(60), atol=0.1)
    diagnostics = model.diagnostics()
    assert diagnostics.poor_excitation
    assert not diagnostics.drift


@pytest.mark.parametrize("gain", [1.3, -1])
def test_small_moves_are_still_learned(gain):
    model, y = trained(size=0.002)
    u = 0.1 * uniform(3000, seed=2)
    model.learn(u, lag(u, gain=gain, start=y) + noise(3000, 0.002))
    assert step_response(model, size=0.05)[-1] == pytest.approx(2 * gain, rel=0.05)


@pytest.mark.parametrize("kind", ["auto", "arx"])
@pytest.mark.parametrize("open_loop", [0, 5000])
def test_a_controller_is_not_learned_in_place_of_its_plant(kind, open_loop):
    pole, u = np.exp(-0.1), steps(open_loop, 5)
    (model := new(kind)).learn(u, lag(u, pole, 2 - 2 * pole)[:open_loop] + noise(open_loop, 0.02))
    assert model.diagnostics().under_feedback == []
    state, integral, samples = 0.0, 0.0, []
    for set_point, disturbance in zip(steps(4000, 100), noise(4000, 0.02), strict=True):
        miss = set_point - state - disturbance
        integral += 0.1 * miss
        samples.append((miss + integral, state + disturbance))
        state = pole * state + (2 - 2 * pole) * samples[-1][0]
    model.learn(*np.transpose(samples), restart=True)
    assert model.diagnostics().under_feedback == ["u"]
    assert model.linearize().D == [[0.0]]
    np.testing.assert_allclose(step_response(model, 20, 0.1), 2 - 2 * pole ** np.arange(20), atol=0.2)


@pytest.mark.parametrize("later", [0.0, 0.5, -3.0])
@pytest.mark.parametrize("u", [uniform(2000), lag(uniform(2000), pole=0.95, gain=0.3), steps(2000, 20)])
def test_a_plant_that_answers_at_once_keeps_its_lag_zero(u, later):
    (model := new()).learn(u, 2 * u + later * lag(u) + steps(2000, 300, seed=3) / 10 + noise(2000, 0.002))
    assert model.linearize().D[0][0] == pytest.approx(2, abs=0.05)


@every_kind
def test_a_loop_at_one_set_point_is_named(kind):
    state, integral, samples = 0.0, 0.0, []
    for load, jitter in zip(lag(noise(1000, 0.1), 0.98), noise(1000, 0.02, seed=4), strict=True):
        integral -= 0.1 * (state + jitter)
        samples.append((integral - state - jitter, state + jitter))
        state = 0.9 * state + 0.2 * (samples[-1][0] + load)
    (model := new(kind)).learn(*np.transpose(samples))
    assert model.diagnostics().under_feedback == ["u"]


@every_kind
@pytest.mark.parametrize(
    "u", [uniform(2000), lag(uniform(2000), pole=0.98), steps(2000, 50), np.sin(np.arange(2000) / 30)]
)
def test_an_open_loop_is_not(kind, u):
    (model := new(kind)).learn(u, lag(u, 0.9, 0.1) + noise(2000, 0.01))
    assert model.diagnostics().under_feedback == []
