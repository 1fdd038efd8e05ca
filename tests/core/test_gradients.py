"""Back-propagation against finite differences."""

import numpy as np
import pytest

from livesysid.core.insight.probe import probe
from tests.core.networks import CONSEQUENTS, DIAMOND, assert_gradients_match_finite_differences, random_blocks, unscaled
from tests.core.plants import uniform

HIERARCHIES = {"diamond": DIAMOND} | {f"random-{seed}": random_blocks(seed) for seed in range(40)}


def shaken(model, seed=0):
    """A model at a random point with random parameters, since the starting zeros would hide a wrong term."""
    model = unscaled(model)
    model.learning = False
    model.learn(0.3 + 0.6 * uniform(30, seed), 0.5 * uniform(30, seed + 1) - 0.2)
    theta, is_width = model._engine.learned.theta, model._engine.plan.wiring.floor > 0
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
    engine = shaken({"kind": "hfnn", "blocks": HIERARCHIES[name]})._engine
    windows, tick, step = engine.live.windows, engine.clock.tick, 1e-6
    slopes = probe(engine, windows, tick, 0)[1].slope
    for slot, regressor in enumerate(engine.plan.layouts[0].regressors, 1):
        nudge = np.zeros_like(windows)
        nudge[0, (tick - regressor.lag) % windows.shape[1], engine.plan.signals.index(regressor.signal)] = step
        above, below = (probe(engine, windows + sign * nudge, tick, 0)[0] for sign in (1, -1))
        assert slopes[slot] == pytest.approx((above - below) / (2 * step), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("distance", [30, 1e3, 1e6])
def test_far_from_every_centre_the_nearest_rule_answers(distance):
    engine = shaken({"kind": "fnn", "rules": 5})._engine
    output, work = probe(engine, np.full_like(engine.live.windows, distance), engine.clock.tick, 0)
    consequents, (centres, widths) = engine.learned.theta[:5], engine.learned.theta[5:].reshape(2, 5, 6)
    assert output == pytest.approx(consequents[np.sum(((distance - centres) / widths) ** 2, axis=1).argmin()])
    assert np.isfinite(work.gradient).all()
