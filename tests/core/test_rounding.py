"""The committee must not amplify rounding, or a replay on another processor would forecast otherwise."""

import numpy as np

from tests.core.plants import lag, new, noise, rms, uniform


def test_noise_far_below_any_sensors_leaves_the_forecast_error_as_it_was():
    u = lag(lag(uniform(3000), 0.95, 0.3), 0.9, 0.1)
    y = lag(np.tanh(3 * u) + 5 * np.abs(np.gradient(u)), 0.8, 0.2)
    found = []
    for size in 0.0, 1e-11:
        model, noisy, errors = new(), y + noise(3000, size * y.std()), []
        for k in range(20, 3000, 20):
            model.learn(u[k - 20 : k], noisy[k - 20 : k])
            errors.append(model.predict(u[k : k + 20]).y[:, 0] - y[k : k + 20])
        found.append(rms(errors[30:]))
    assert abs(found[1] / found[0] - 1) < 0.02
