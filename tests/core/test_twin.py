"""The compiled kernel against its textbook twin, from the first sample to the last parameter."""

import numpy as np
import pytest

from benchmarks.papers.plants import HIERARCHY, rational
from livesysid.core.member import TRAINED
from tests.core import naive
from tests.core.networks import DIAMOND, LEARNERS, covariance, networks_of, random_blocks, unscaled
from tests.core.plants import lag, noise, uniform

RATES = {"consequent": 0.3, "centre": 0.1, "width": 0.2}
MODELS = {
    "paper": HIERARCHY,
    "diamond": {"kind": "hfnn", "blocks": DIAMOND},
    **{f"random-{seed}": {"kind": "hfnn", "blocks": random_blocks(seed)} for seed in range(3)},
    "hfnn": {"kind": "hfnn"},
    "fnn": {"kind": "fnn", "rules": 4},
    "fnn-linear": {"kind": "fnn", "rules": 3, "consequent": "linear"},
    "dafm": {"kind": "dafm", "rules": 3},
    "dafm-all": {"kind": "dafm", "rules": 3, "output_mean": "all", "consequent": "linear"},
    "dafm-published": {"kind": "dafm", "rules": 3, "form": "published", "output_mean": 4},
    "arx": {"kind": "arx"},
    "arx-cubic": {"kind": "arx", "consequent": "polynomial", "degree": 3},
}
ALL_LEARNERS = LEARNERS | {
    "gradient-three-rates": {"kind": "gradient", "rate": {kind: rate / 10 for kind, rate in RATES.items()}},
    "stable-three-rates": {"kind": "stable", "rate": RATES},
    "kalman-forgetful": {"kind": "kalman", "forgetting": 0.95, "prior": 0.1},
}


@pytest.mark.parametrize("learner", ALL_LEARNERS)
@pytest.mark.parametrize("name", MODELS)
def test_the_kernel_matches_the_twin(name, learner):
    # Learning a nonlinear network amplifies rounding errors, so the run is short and the tolerance tight.
    u = uniform(50)
    y = rational(u) + noise(len(u), 0.02)
    model = unscaled(MODELS[name] | {"learner": ALL_LEARNERS[learner]})
    twin = naive.Network(model)
    start = twin.theta
    state, expected = naive.learn(twin, {"u": u, "y": y})

    predicted = model.learn(u, y)[:, 0]

    # The kernel repeats the last value while it warms up, and confines what is far out of range.
    compared = (np.arange(len(y)) >= twin.depth + TRAINED) & (np.abs(expected) < 2)
    assert compared.sum() > 20
    assert np.abs(twin.theta - start).max() > 1e-3
    np.testing.assert_allclose(predicted[compared], expected[compared], atol=1e-7)
    np.testing.assert_allclose(networks_of(model)[1].theta, twin.theta, atol=1e-7)
    if learner.startswith("kalman"):
        factor, variance = covariance(model)
        np.testing.assert_allclose(factor * variance @ factor.T, state.covariance, atol=1e-7)


def test_kalman_on_a_linear_block_reaches_the_least_squares_fit():
    u = uniform(5000)
    y = lag(u, gain=0.5) + 0.1 * uniform(5000, 1)  # No error is large enough to count as an outlier.
    model = unscaled({"kind": "arx", "learner": {"kind": "kalman", "forgetting": 1.0}})
    model.learn(u, y)
    k = np.arange(3, len(y))
    x = np.column_stack([np.ones(len(k)), y[k - 1], y[k - 2], y[k - 3], u[k], u[k - 1], u[k - 2]])
    np.testing.assert_allclose(networks_of(model)[1].theta, np.linalg.lstsq(x, y[k] - y[k - 1])[0], atol=0.01)
