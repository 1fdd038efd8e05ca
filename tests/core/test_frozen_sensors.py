"""A sensor that freezes within its range, and sensors that have reason to repeat themselves."""

import numpy as np
import pytest

from livesysid.core import Identifier
from tests.core.plants import KINDS, lag, new, noise, step_response, steps

every_kind = pytest.mark.parametrize("kind", KINDS)


def plant(n, hold=20, seed=0):
    u = steps(n, hold, seed)
    return u, lag(u, pole=0.9, gain=0.2)


def frozen(n=1000, at=800):
    u, y = plant(n)
    y += noise(n, 0.02)
    y[at:] = y[at]
    return u, y


def ever_stuck(model, u, y):
    for k in range(len(u)):
        model.step(u[k], y[k])
        if model._engine.stream.signals["stuck"].any():
            return True
    return False


@every_kind
@pytest.mark.parametrize("at", [800, 4000])
def test_a_frozen_sensor_is_flagged_and_its_repeats_are_neither_learned_nor_scored(kind, at):
    u, y = frozen(at + 200, at)
    (before := new(kind)).learn(u[: at + 1], y[: at + 1])
    (model := before.copy()).learn(u[at + 1 :], y[at + 1 :])
    was, now = before.diagnostics(), model.diagnostics()
    assert (was.stuck, now.stuck) == ([], ["y"])
    assert now.outputs["y"].one_step == was.outputs["y"].one_step
    assert now.outputs["y"].forecast == was.outputs["y"].forecast
    (missing := before.copy()).learn(u[at + 1 :], np.full(199, np.nan))
    tolerance = 0.03 if kind in ("auto", "arx") else 0.3
    assert step_response(model, 60, 0.5)[-1] == pytest.approx(step_response(missing, 60, 0.5)[-1], rel=tolerance)


def test_the_first_new_value_is_believed():
    (model := new()).learn(*frozen())
    model.step(0.0, 0.123)
    assert model.diagnostics().stuck == []


def test_a_model_that_is_not_learning_notices_too():
    u, y = frozen()
    (model := new()).learn(u[:700], y[:700])
    model.learning = False
    model.learn(u[700:], y[700:])
    assert model.diagnostics().stuck == ["y"]


def test_batches_and_restarts_do_not_matter():
    u, y = frozen()
    (whole := new()).learn(u, y)
    split = new()
    for k in range(0, 1000, 27):
        (split := Identifier.from_bytes(split.to_bytes())).learn(u[k : k + 27], y[k : k + 27])
    assert split.to_bytes() == whole.to_bytes()


SOUND = {
    "coarse": lambda y: np.round(2 * (y + noise(len(y), 0.02))) / 2,
    "noise-free": lambda y: y,
    "noise-free and rounded": lambda y: y.round(3),
    "saturated": lambda y: np.minimum(y + noise(len(y), 0.02), 0.6),
    "sample and hold": lambda y: np.repeat((y + noise(len(y), 0.02))[::25], 25),
}


@pytest.mark.parametrize("kind", ["auto", "hfnn"])
@pytest.mark.parametrize("sensor", SOUND)
def test_a_sensor_with_reason_to_repeat_is_believed(kind, sensor):
    """The plant moves briskly, rests for long, moves again, and is then driven hard against its upper end."""
    u = np.concatenate([steps(1000, 10), np.full(600, 0.1), steps(600, 100, seed=2), 0.8 + 0.2 * steps(300, 10)])
    assert not ever_stuck(new(kind), u, SOUND[sensor](lag(u, pole=0.9, gain=0.2)))
