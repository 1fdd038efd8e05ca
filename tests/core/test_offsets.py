"""Forecasts of a frozen model under a load, and of a young one past the range that it has seen."""

import numpy as np
import pytest

from livesysid.core import Identifier
from tests.core.plants import KINDS, lag, new, noise, steps, uniform


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("size", [0.0, 0.005])
def test_a_load_leaves_no_offset_in_a_frozen_forecast(kind, measured, size):
    u = np.append(steps(2000, 10), np.zeros(301))
    y = lag(u + 0.4 * (np.arange(len(u)) >= 2000), 0.8, 0.2) + noise(len(u), size)
    (model := new(kind)).learn(u[:2000], y[:2000])
    model.learning = False
    model.learn(u[2000:-1], y[2000:-1])
    forecast = model.predict(np.zeros(100), measured=[y[-1]] if measured else None)
    np.testing.assert_allclose(forecast.y, 0.4, atol=0.002 + 4 * size)


@pytest.mark.parametrize("kind", ["auto", "arx"])
def test_a_gain_that_is_mostly_noise_is_not_carried_far_and_a_known_one_is(kind):
    u = np.column_stack([uniform(100), 0.01 * uniform(100, seed=3)])
    (model := Identifier(["moving", "still"], ["y"], model={"kind": kind})).learn(u, lag(u[:, 0]) + noise(100, 0.02))
    assert abs(model.predict(np.tile([0.0, 10.0], (20, 1))).y[-1, 0]) < 0.3
    assert model.predict(np.tile([2.0, 0.0], (20, 1))).y[-1, 0] == pytest.approx(4, rel=0.15)
