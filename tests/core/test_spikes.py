"""Spikes, error codes, and real changes of level and of scale."""

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.core.conditioning.state import Verdict
from tests.core.plants import KINDS, errors, lag, new, noise, rms, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
@pytest.mark.parametrize("size", [8, 1e4])
@pytest.mark.parametrize("signal", ["u", "y"])
def test_recurring_spikes_spoil_neither_the_scale_nor_the_model(kind, size, signal):
    u = uniform(6000)
    truth = lag(u)
    y = truth + noise(6000, 0.02)
    usual = errors(new(kind), u, y, truth)
    {"u": u, "y": y}[signal][5:5800:97] = size
    assert rms(errors(new(kind), u, y, truth)[-150:]) < 1.5 * rms(usual[-150:]) + 0.01


@every_kind
@pytest.mark.parametrize("jump", [3, 30, 1000])
@pytest.mark.parametrize("at", [2000, 6000])
def test_a_real_change_of_level_is_followed(kind, jump, at):
    u = uniform(at + 1000)
    y = lag(u) + noise(len(u), 0.02)
    usual = errors(new(kind), u, y)
    y[at:] += jump
    error = errors(new(kind), u, y)
    assert abs(np.median(error[at + 50 : at + 100])) < 0.5
    assert rms(error[-300:]) < max(3 * rms(usual[-300:]), 0.4 * lag(u).std())


@every_kind
@pytest.mark.parametrize("jitter", [0.0, 1e-3])
def test_a_plant_that_rests_for_a_day_and_then_moves_is_learned(kind, jitter):
    moving = uniform(1500)
    usual = errors(new(kind), moving, lag(moving) + noise(1500, jitter))
    u = np.concatenate([noise(86_400, jitter, seed=5), moving])
    error = errors(new(kind), 40 + 10 * u, 200 + lag(u) + noise(len(u), jitter))
    assert rms(error[-500:]) < 2 * rms(usual[-500:]) + 0.01


def test_an_input_that_wakes_late_is_learned_and_the_others_are_kept():
    u = np.column_stack([uniform(9000), np.where(np.arange(9000) < 8000, 0, uniform(9000, seed=4))])
    y = lag(u @ [1, 0.5]) + noise(9000, 0.01)
    assert rms(errors(Identifier(["a", "b"], ["y"]), u, y)[8200:]) < 0.02


@every_kind
def test_a_stuck_sensor_is_not_learned(kind):
    u = uniform(3000)
    truth = lag(u)
    y = truth + noise(3000, 0.02)
    usual = errors(new(kind), u, y, truth)
    y[2000:2500] = -9999
    error = errors(new(kind), u, y, truth)
    assert rms(error[2000:2500]) < truth.std()
    assert rms(error[2550:2700]) < 1.5 * rms(usual[2550:2700]) + 0.01


@every_kind
@pytest.mark.parametrize("at", [2000, 6000])
def test_an_error_code_on_an_input_is_not_learned(kind, at):
    u = uniform(at + 3500)
    y = lag(u) + noise(len(u), 0.02)
    usual, model = errors(new(kind), u, y), new(kind)
    u[at : at + 200] = -9999
    model.learn(u[: at + 100], y[: at + 100])
    assert model.diagnostics().out_of_range == ["u"]
    assert model.predict([0.0]).extrapolating
    assert rms(errors(model, u[at + 100 :], y[at + 100 :])[200:]) < 1.2 * rms(usual[at + 300 :])


@pytest.mark.parametrize("delay", [1, 20])
def test_a_huge_step_that_the_plant_answers_is_learned(delay):
    u = np.concatenate([uniform(2000), np.full(200, 100.0), 100 * uniform(500)])
    y = lag(np.roll(u, delay - 1)) + noise(len(u), 0.02)
    assert rms(errors(new(), u, y)[-200:]) < 0.05 * y[-200:].std()


def test_each_value_gets_its_verdict():
    u = uniform(400)
    y = lag(u)
    model = Identifier(["u"], ["y"], model={"kind": "arx"})
    model.learn(u[:300], y[:300])

    def verdicts(outputs, inputs=u[300:]):
        found, copy = [], model.copy()
        for pair in zip(inputs, outputs, strict=False):
            copy.step(*pair)
            found.append(Verdict(copy._engine.verdicts[1]).name)
        return found

    assert verdicts([y[300], np.nan, 1e3, 1e3, y[304]]) == ["BELIEVED", "MISSING", "SPIKE", "STUCK", "BELIEVED"]
    assert verdicts(y[300:303] + 100) == ["SPIKE", "SPIKE", "LEVEL_CHANGE"]
    assert verdicts(np.zeros(200), np.zeros(200))[-1] == "AT_REST"


@pytest.mark.parametrize("baseline", [0.0, 0.01])
def test_rare_real_pulses_are_not_spikes(baseline):
    random = np.random.default_rng(0)
    doses = (random.random(6000) < 0.008) * random.lognormal(0, 0.7, 6000)
    u = doses + noise(6000, baseline, seed=3)
    y = lag(u, pole=0.9) + noise(6000, 0.01)
    model = new()
    model.learn(u[:2000], y[:2000])
    answers = np.flatnonzero(doses[2000:-1]) + 1
    assert np.quantile(np.abs(errors(model, u[2000:], y[2000:])[answers]), 0.9) < 0.05
