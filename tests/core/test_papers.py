"""The papers' experiments and the evidence of stability, through a real server, as medians over seeds."""

import numpy as np
import pytest

from benchmarks.papers.experiments import Bench, endurance, example, moving_range, online
from benchmarks.papers.plants import HIERARCHY, known_part, rational, sines, slow_sine
from livesysid.client import Client

DAFM = {"kind": "dafm", "rules": 10}


@pytest.fixture(params=[True, False], ids=["ranges", "no ranges"])
def benches(request, server):
    with Client(server.url) as client:
        yield [Bench(client, seed, request.param) for seed in range(5)]


def test_the_plants_follow_the_papers_equations():
    u = slow_sine(300, 0.5, (100, 200))
    y, k = rational(u), np.arange(2, 299)
    product = y[k] * y[k - 1] * y[k - 2] * u[k - 1] * (y[k - 2] - 1)
    np.testing.assert_allclose(y[k + 1], (product + u[k]) / (1 + y[k - 1] ** 2 + y[k - 2] ** 2))
    g = sines(u)
    y = known_part(g) + g
    np.testing.assert_allclose(y[k], 0.3 * y[k - 1] + 0.6 * y[k - 2] + g[k])


def test_the_hierarchy_of_34_parameters_learns_the_rational_plant(benches):
    runs, diagnostics = zip(*(online(bench, HIERARCHY) for bench in benches), strict=True)
    assert diagnostics[0].parameters == 34
    assert np.median([run.cost(100)[-1] for run in runs]) <= 0.02


def test_a_frozen_dafm_passes_both_tests_of_example_1(benches):
    largest = [[run.largest_error() for run in example(bench, 1, DAFM, passes=100)] for bench in benches]
    assert (np.median(largest, axis=0) <= 0.1).all()


def test_a_learning_dafm_passes_the_first_test_of_example_2(benches):
    largest = [example(bench, 2, DAFM, passes=100, learning=True)[0].largest_error() for bench in benches]
    assert np.median(largest) <= 0.15


def test_dafm_follows_a_moving_range_better_than_a_fixed_fnn(benches):
    fixed, moving, windowed = (
        np.median([moving_range(bench, model).rmse() for bench in benches])
        for model in ({"kind": "fnn", "rules": 10}, DAFM, DAFM | {"window": 100})
    )
    assert windowed < moving
    if benches[0].ranged:
        assert moving < 0.5 * fixed
    else:
        # The fnn is relearned on a new scale, so only a window gains much.
        assert windowed < 0.85 * fixed


def test_gradient_diverges_at_a_rate_where_stable_does_not(benches):
    for bench in benches:
        diverged, runaway = online(bench, {"kind": "arx", "learner": {"kind": "gradient", "rate": 1.0}})
        run, steady = online(bench, {"kind": "arx", "learner": {"kind": "stable", "rate": 1.0}})
        assert runaway.parameter_norm > 1e6
        assert runaway.largest_step_gain > 2
        assert diverged.rmse() > diverged.repeating().rmse()
        assert steady.parameter_norm < 10
        assert steady.largest_step_gain < 1
        assert run.rmse() < 0.25 * run.repeating().rmse()


@pytest.mark.parametrize("learner", ["stable", "kalman"])
def test_a_million_hostile_samples_leave_a_model_finite_with_every_step_gain_below_one(benches, learner):
    run, diagnostics = endurance(benches[0], HIERARCHY | {"learner": {"kind": learner}})
    assert np.isfinite(run.estimates[1:]).all()
    assert diagnostics.next_offset == 1_000_000
    assert diagnostics.updates > 300_000
    assert diagnostics.dropped == 0
    assert diagnostics.largest_step_gain < 1
