"""Verdicts and residual correlations, against the figures beside them."""

import numpy as np
import pytest

from tests.core.plants import KINDS, lag, new, noise, steps, uniform


def agrees(model):
    output = model.diagnostics().outputs["y"]
    ratios = [each.recent.model / each.recent.last_value for each in (output.one_step, output.forecast)]
    if output.verdict == "useful":
        assert max(ratios) < 1
    if output.verdict == "no_gain":
        assert max(ratios) > 0.9
    return output.verdict


@pytest.mark.parametrize("kind", KINDS)
def test_the_verdict_follows_its_figures_through_a_change_and_a_restore(kind):
    u = steps(3000, 10)
    y = np.where(np.arange(3000) < 1500, 1, -1) * lag(u, 0.8, 0.2) + noise(3000, 0.01)
    (model := new(kind)).learn(u[:1500], y[:1500])
    old, verdicts = model.copy(), [agrees(model)]
    for k in range(1500, 3000, 50):
        if k == 2500:
            model.adopt(old)
            model.learning = False
        model.learn(u[k : k + 50], y[k : k + 50])
        verdicts.append(agrees(model))
    assert verdicts[0] == "useful" != verdicts[-1]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("related", [True, False])
def test_sparse_results_get_a_verdict(late, related):
    u, model = steps(22_000, 15), new("arx")
    y = lag(u if related else steps(22_000, 15, seed=9), 0.8, 0.2) + noise(22_000, 0.01)
    for k in range(0, 22_000, 100):
        model.learn(u[k : k + 100], np.where((np.arange(100) == 70) & (not late), y[k : k + 100], np.nan))
        if late:
            model.measure(k + 70, [y[k + 70]])
    assert model.diagnostics().outputs["y"].verdict in (["useful"] if related else ["no_fit", "no_gain"])


def test_a_slow_input_does_not_smear_a_missing_lag():
    u = lag(uniform(3000), pole=0.95)
    (model := new("arx", lags={"y": [], "u": [1]})).learn(u, np.roll(u, 1) + np.roll(u, 12) + noise(3000, 0.01))
    sizes = np.abs(model.diagnostics().outputs["y"].input_correlation["u"])
    assert sizes[12] > 0.5
    assert np.delete(sizes, [1, 12]).max() < 0.15


def test_input_correlations_reach_past_the_dead_time():
    u = steps(4000, 60)
    (model := new()).learn(u, lag(np.append(np.zeros(90), u[:-90]), 0.9, 0.1) + noise(4000, 0.01))
    assert len(model.diagnostics().outputs["y"].input_correlation["u"]) > 100
