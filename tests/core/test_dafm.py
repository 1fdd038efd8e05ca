"""The running statistics of `dafm`, and how its rules follow them. test_papers.py has what that gains."""

import numpy as np
import pytest

from livesysid.core import Identifier
from tests.core import naive
from tests.core.networks import unscaled
from tests.core.plants import errors, lag, rms, uniform

STATIC = {"y": [], "u": [0]}


def statistics(model):
    state = model.snapshot().state
    return np.array([state["signals.mean"], state["signals.variance"]]).T


def centres(model):
    return np.array([rule.premise[0].centre for rule in model.rules().rules])


def test_the_statistics_are_those_of_the_paper_and_are_in_the_snapshot():
    u = 5 + uniform(500) + np.linspace(0, 1, 500)
    y = lag(u, start=10)
    model = Identifier(["u"], ["y"], model={"kind": "dafm"})
    model.learn(u, y)
    np.testing.assert_allclose(statistics(model), [naive.moments(u), naive.moments(y)])


@pytest.mark.parametrize(("window", "shift"), [(None, 0.5), (100, 1.0)])
def test_frozen_rules_move_with_the_mean_and_a_window_forgets_the_old_one(window, shift):
    u = uniform(2000)
    model = unscaled({"kind": "dafm", "window": window}, lags=STATIC)
    model.learn(u, u)
    model.learning = False
    before, theta = centres(model), model.snapshot().state["theta"]
    model.learn(u + 1, u + 1)
    assert model.snapshot().state["theta"] == theta
    assert np.mean(centres(model) - before) == pytest.approx(shift, abs=0.1)


def test_restoring_keeps_the_statistics():
    u = uniform(400)
    model = unscaled({"kind": "dafm"})
    model.learn(u, lag(u))
    saved = model.copy()
    model.learn(u + 1, lag(u + 1))
    before = statistics(model)
    model.adopt(saved)
    np.testing.assert_array_equal(statistics(model), before)


def test_retraining_counts_every_pass_in_the_statistics_so_that_the_rules_stay_where_they_were_fitted():
    u = uniform(500)
    model = unscaled({"kind": "dafm"}, lags=STATIC)
    model.learn(u, u)
    model.retrain(u, u, passes=50)
    np.testing.assert_allclose(statistics(model)[0], naive.moments(np.tile(u, 51)))
    model.learning = False
    before = centres(model)
    model.learn(np.ones(100), np.ones(100))
    assert np.abs(centres(model) - before).max() < 0.02


def test_only_the_centred_form_fits_a_signal_whose_mean_is_zero():
    u = uniform(4000)
    y = np.sin(3 * u)
    fits = {
        form: rms(errors(unscaled({"kind": "dafm", "form": form}, lags=STATIC), u, y)[-1000:])
        for form in ("centred", "published")
    }
    assert fits["centred"] < 0.05
    assert fits["published"] > 0.5


def test_the_published_form_keeps_the_signals_zero_since_its_rules_are_multiples_of_the_means():
    u = 10 + uniform(4000)
    y = lag(u, start=20)
    model = Identifier(["u"], ["y"], model={"kind": "dafm", "form": "published"})
    model.learn(u, y)
    for rule in model.rules().rules:
        assert [term.factors for term in rule.consequent if term.coefficient] == [["y@1"]]


@pytest.mark.parametrize("kind", ["consequent", "centre", "width"])
def test_each_of_the_three_rates_moves_its_own_parameters(kind):
    rates = dict.fromkeys(["consequent", "centre", "width"], 1e-12) | {kind: 0.1}
    model = unscaled({"kind": "dafm", "learner": {"kind": "gradient", "rate": rates}})
    start, u = naive.Network(model), uniform(200)
    model.learn(u, lag(u))
    moved = np.abs(naive.Network(model).theta - start.theta) > 1e-9
    np.testing.assert_array_equal(moved, np.array(start.kinds) == kind)
