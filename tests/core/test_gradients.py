"""Back-propagation against finite differences."""

import numpy as np
import pytest

from tests.core.networks import (
    CONSEQUENTS,
    DIAMOND,
    assert_gradients_match_finite_differences,
    networks_of,
    probed,
    random_blocks,
    unscaled,
)
from tests.core.plants import uniform

HIERARCHIES = {"diamond": DIAMOND} | {f"random-{seed}": random_blocks(seed) for seed in range(40)}


def shaken(model, seed=0):
    """A model at a random point with random parameters, since the starting zeros would hide a wrong term."""
    model = unscaled(model)
    model.learning = False
    model.learn(0.3 + 0.6 * uniform(30, seed), 0.5 * uniform(30, seed + 1) - 0.2)
    kind, state = networks_of(model)
    theta, is_width = state.theta, kind.wiring.floor > 0
    random = np.random.default_rng(seed)
    theta[:] = np.where(is_width, random.uniform(0.5, 1.5, len(theta)), random.uniform(-0.7, 0.7, len(theta)))
    return model


@pytest.mark.parametrize("name", HIERARCHIES)
def test_a_hierarchy(name):
    assert_gradients_match_finite_differences(shaken({"kind": "hfnn", "blocks": HIERARCHIES[name]}))


@pytest.mark.parametrize("consequent", CONSEQUENTS)
@pytest.mark.parametrize("output_mean", [1, 4, "all"])
@pytest.mark.parametrize("form", ["centred", "published"])
def test_a_dafm(form, output_mean, consequent):
    model = {"kind": "dafm", "rules": 4, "form": form, "output_mean": output_mean, "consequent": consequent}
    assert_gradients_match_finite_differences(shaken(model))


@pytest.mark.parametrize("name", HIERARCHIES)
def test_the_slopes_by_the_regressors(name):
    model = shaken({"kind": "hfnn", "blocks": HIERARCHIES[name]})
    (kind, state), engine, step = networks_of(model), model._engine, 1e-6
    found = probed(model)
    for slot, regressor in enumerate(kind.layouts[0].regressors, 1):
        nudge, column = np.zeros_like(state.windows), engine.plan.signals.index(regressor.signal)
        nudge[0, (engine.clock.tick - regressor.lag) % nudge.shape[1], column] = step
        above, below = (probed(model, windows=state.windows + sign * nudge).output for sign in (1, -1))
        assert found.work.slope[slot] == pytest.approx((above - below) / (2 * step), rel=1e-5, abs=1e-7)
        assert found.slopes[column, regressor.lag] == found.work.slope[slot]


@pytest.mark.parametrize("distance", [30, 1e3, 1e6])
def test_far_from_every_centre_the_nearest_rule_answers(distance):
    model = shaken({"kind": "fnn", "rules": 5})
    _, state = networks_of(model)
    found = probed(model, windows=np.full_like(state.windows, distance))
    consequents, (centres, widths) = state.theta[:5], state.theta[5:].reshape(2, 5, 6)
    assert found.output == pytest.approx(consequents[np.sum(((distance - centres) / widths) ** 2, axis=1).argmin()])
    assert np.isfinite(found.work.gradient).all()
