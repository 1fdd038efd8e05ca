"""What the learners promise. test_papers.py has the million hostile samples, and `gradient` diverging."""

import functools

import numpy as np
import pytest

from benchmarks.papers.plants import HIERARCHY, rational
from livesysid.core import Identifier
from livesysid.core.learners.kalman import CAP_EVERY
from tests.core import naive
from tests.core.networks import DIAMOND, LEARNERS, covariance, networks_of, unscaled
from tests.core.plants import errors, lag, noise, rms, uniform

STEPS = 5000
TEACHERS = {
    "paper": HIERARCHY,
    "diamond": {"kind": "hfnn", "blocks": DIAMOND},
    "sharp": {"kind": "hfnn", "blocks": [{"name": "steps", "inputs": ["u@1"], "rules": 6}]},
}


@functools.cache
def lesson(name):
    """A teacher network's parameters θ*, and a noisy run of it. The sharp one's widths lie on the floor of the box."""
    teacher = naive.Network(unscaled(TEACHERS[name], seed=99))
    theta = np.where(
        (teacher.floor > 0) & (name == "sharp"), teacher.floor, teacher.theta + noise(len(teacher.theta), 0.1)
    )
    signals = {"u": uniform(STEPS), "y": noise(STEPS, 0.1)}
    for k in range(teacher.depth, STEPS):
        signals["y"][k] += teacher.forward(theta, teacher.regressors(signals, k))["ŷ"]
    return theta, signals


def slack(name, learner):
    """For every update, by how much ‖θ̃(k+1)‖² − ‖θ̃(k)‖² ≤ −π e² + η ζ² holds: one column for each part normalised."""
    target, signals = lesson(name)
    model = unscaled(TEACHERS[name] | {"learner": learner})
    student = naive.Network(model)
    path = [student.theta]
    for u, y in zip(signals["u"], signals["y"], strict=True):
        model.step(u, y)
        path.append(networks_of(model)[1].theta.copy())
    assert model.diagnostics().updates == STEPS - student.depth
    path, slacks = np.array(path), []
    for k in np.array_split(np.arange(student.depth, STEPS), 30):
        predicted, g, blocks = student.derivatives(path[k], student.regressors(signals, k))
        parts = [(slice(None), 1.0, g)]
        if learner.get("normalisation") == "block":
            parts = [(student.parts[block], *blocks[block]) for block in blocks]
        columns = []
        for part, slope, gradient in parts:
            before, after = (path[k] - target)[:, part], (path[k + 1] - target)[:, part]
            e, norm = slope * (predicted - signals["y"][k]), 1 + np.sum(gradient**2, axis=1)
            zeta = e - np.sum(gradient * before, axis=1)
            bound = learner["rate"] * (zeta**2 / norm - e**2 / norm**2)
            columns.append(bound - np.sum((after - before) * (after + before), axis=1))
        slacks.append(np.column_stack(columns))
    return np.concatenate(slacks), model


@pytest.mark.parametrize(("rate", "normalisation"), [(1.0, "network"), (0.2, "network"), (1.0, "block")])
@pytest.mark.parametrize("name", TEACHERS)
def test_the_inequality_holds_at_every_step(name, rate, normalisation):
    slacks, _ = slack(name, {"kind": "stable", "rate": rate, "normalisation": normalisation})
    assert slacks.min() > -1e-10


def test_the_inequality_survives_the_projection():
    slacks, model = slack("sharp", {"kind": "stable", "rate": 1.0})
    assert model.diagnostics().projections > 10
    assert slacks.min() > -1e-10


def test_plain_gradient_descent_breaks_the_inequality():
    assert slack("paper", {"kind": "gradient", "rate": 0.2})[0].min() < -1e-3


def test_only_normalising_the_whole_network_keeps_the_step_gain_below_one():
    u = uniform(2000)
    gains = {}
    for name in ("stable", "stable-by-block"):
        model = unscaled(HIERARCHY | {"learner": LEARNERS[name]})
        model.learn(u, rational(u))
        gains[name] = model.diagnostics().largest_step_gain
    assert gains["stable"] < 1
    assert gains["stable-by-block"] > 2


@pytest.mark.parametrize("learner", ["gradient", "stable", "kalman"])
def test_the_step_gain_is_the_share_of_the_error_that_a_linear_model_removes(learner):
    u = uniform(40)
    signals = {"u": u, "y": rational(u)}
    model = unscaled({"kind": "arx", "learner": LEARNERS[learner]})
    model.learn(u[:-1], signals["y"][:-1])
    before = model.step(u[-1], signals["y"][-1])[0] - signals["y"][-1]
    twin = naive.Network(model)
    after = twin.forward(twin.theta, twin.regressors(signals, len(u) - 1))["ŷ"] - signals["y"][-1]
    assert model.diagnostics().step_gain == pytest.approx(1 - after / before)


IDLE = {
    "at rest": lambda n: np.full(n, 0.5),
    "on one sine": lambda n: np.sin(0.3 * np.arange(n)),
    "on a square wave": lambda n: (-1.0) ** np.arange(n),
}
"""The last two keep the learner updating, while they leave most directions unexcited."""


@pytest.mark.parametrize("size", [0.0, 0.01])
@pytest.mark.parametrize("idle", IDLE)
@pytest.mark.parametrize("forgetting", [0.9, 0.999])
@pytest.mark.parametrize("model", [{"kind": "arx"}, HIERARCHY], ids=["arx", "paper"])
def test_the_covariance_stays_positive_and_bounded_under_forgetting(model, forgetting, idle, size):
    model = unscaled(model | {"learner": {"kind": "kalman", "forgetting": forgetting}})
    prior = covariance(model)[1].copy()
    u = np.concatenate([uniform(1000), IDLE[idle](100_000), uniform(2000, 2)])
    y = lag(u, gain=0.5) + noise(len(u), size)
    for rows in np.array_split(np.arange(101_000), 50):
        model.learn(u[rows], y[rows])
        factor, variance = covariance(model)
        # U has a unit diagonal, so U D Uᵀ is symmetric and positive definite whenever D is positive.
        assert (variance > 0).all()
        assert np.sum(factor**2 * variance / prior[:, None]) <= len(prior) / forgetting**CAP_EVERY
    assert model.diagnostics().dropped == 0
    assert rms(errors(model, u[101_000:], y[101_000:])[1000:]) < 0.1


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_update_that_would_not_be_finite_is_dropped_and_counted(learner):
    cube = {"inputs": [], "rules": 1, "consequent": "polynomial", "degree": 3}
    blocks = [cube | {"name": f"b{n}", "consequent_inputs": [f"b{n - 1}" if n else "u@1"]} for n in range(6)]
    document = unscaled({"kind": "hfnn", "blocks": blocks, "learner": LEARNERS[learner]}).snapshot().model_dump()
    document["state"]["theta"] = [1e3] * len(document["state"]["theta"])
    model = Identifier.from_snapshot(document)
    u = uniform(100)

    predicted = model.learn(u, lag(u))

    diagnostics, state = model.diagnostics(), model.snapshot().state
    assert (diagnostics.updates, diagnostics.dropped) == (0, len(u) - 1)
    assert np.isfinite(predicted[1:]).all()
    for name in ("theta", "factor", "variance", "standings.noise"):
        assert state[name] == document["state"][name]


def test_the_projection_holds_the_parameters_in_their_box_and_is_counted():
    u = uniform(5000)
    model = unscaled({"kind": "fnn", "rules": 4}, lags={"y": [], "u": [0]})
    model.learn(u, 2 * np.sign(u))
    network = naive.Network(model)
    assert model.diagnostics().projections > 0
    assert ((network.theta >= network.floor) & (network.theta <= network.ceiling)).all()
