"""Linearisation, rules and diagnostics."""

import math

import control
import numpy as np
import pytest

from livesysid.core import Identifier
from tests.core.plants import KINDS, lag, new, noise, steps, trained, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


def two_by_two(kind, **model):
    u = np.column_stack([uniform(1500), uniform(1500, seed=4)])
    first = lag(np.tanh(u[:, 0]) + 0.3 * u[:, 1])
    y = np.column_stack([first, lag(first * u[:, 1] + u[:, 1], pole=0.7)]) + noise((1500, 2), 0.01)
    learned = Identifier(["p", "q"], ["a", "b"], model={"kind": kind, **model})
    learned.learn(50 + 10 * u, [300, 0] + y * [2, 1e-3])
    return learned


@pytest.mark.parametrize("model", [{"kind": kind} for kind in KINDS] + [{"kind": "dafm", "output_mean": 3}])
def test_the_linear_model_matches_finite_differences_of_predict(model):
    model = two_by_two(**model)
    for _ in range(2):  # Along a steady input the slopes stay those of the point.
        settled = model.predict(np.full((400, 2), 51.0))
        history = np.full((400, 2), 51.0), settled.y
        model.learning = False
        model.learn(*history)
    linear = model.linearize()
    system = control.ss(linear.A, linear.B, linear.C, linear.D, linear.dt)
    base = model.predict(np.full((2, 2), 51.0)).y
    np.testing.assert_allclose(linear.y0, base[0], rtol=1e-9)
    for s in range(2):
        nudge = np.zeros((2, 2))
        nudge[0, s] = 1e-4
        differences = (model.predict(51 + nudge).y - model.predict(51 - nudge).y) / 2e-4
        response = control.forced_response(system, inputs=nudge.T / 1e-4).outputs.T
        np.testing.assert_allclose(response / [2, 1e-3], differences / [2, 1e-3], atol=1e-3)
    gains = [[linear.gain[y][u] for u in linear.inputs] for y in linear.outputs]
    np.testing.assert_allclose(gains, system.dcgain(), rtol=1e-6)
    assert abs(complex(linear.poles[0].real, linear.poles[0].imag)) == pytest.approx(max(abs(system.poles())))


@every_kind
@pytest.mark.parametrize("point", [{}, {"u": [0.25], "y": [0.5]}])
def test_the_gain_of_plant_p(kind, point):
    linear = trained(kind)[0].linearize(**point)
    assert linear.gain["y"]["u"] == pytest.approx(2, abs={"auto": 0.05, "arx": 0.05, "hfnn": 0.15}.get(kind, 0.6))
    assert linear.stable


def test_the_offsets_give_the_next_state():
    model, _ = trained(size=0.02)
    model.learning = False
    now = model.linearize(u=[0.3])
    assert now.u0 == [0.3]
    after = model.linearize(u=[0.3], measured=[0.9])
    model.learn([0.3], [0.9])
    assert after.x0 == pytest.approx(model.linearize().x0)
    inputs = [n for n, name in enumerate(now.states) if name.startswith("u@")]
    assert np.take(now.x_next, inputs) == pytest.approx(np.take(after.x0, inputs))


@pytest.mark.parametrize("kind", ["auto", "arx"])
@pytest.mark.parametrize("size", [0.0, 0.01])
def test_an_integrator_has_no_gain(kind, size):
    u = uniform(3000)
    (model := new(kind)).learn(u, lag(u, pole=1.0) + noise(3000, size))
    assert model.linearize().gain == {"y": {"u": None}}
    assert not model.linearize().stable


def test_only_the_input_that_is_integrated_has_no_gain():
    u = uniform((3000, 2))
    (model := Identifier(["p", "q"], ["a", "b"])).learn(u, np.column_stack([lag(u[:, 0], pole=1.0), lag(u[:, 1])]))
    gain = model.linearize().gain
    assert gain["a"]["p"] is None
    assert gain["b"]["q"] == pytest.approx(2, abs=0.05)


def test_a_wandering_load_is_no_integrator():
    u = steps(3000, 20)
    (model := new()).learn(u, lag(u) + noise(3000, 0.01).cumsum())
    assert model.linearize().gain["y"]["u"] == pytest.approx(2, abs=0.3)


def infer(rules, values):
    """Evaluates one member's rules as a user would, from the data alone."""
    for block in dict.fromkeys(rule.block for rule in rules):
        own = [rule for rule in rules if rule.block == block]
        distances = np.array([sum(((values[m.input] - m.centre) / m.width) ** 2 for m in r.premise) for r in own])
        firing = np.exp(distances.min() - distances)
        conclusions = [sum(t.coefficient * math.prod(values[f] for f in t.factors) for t in r.consequent) for r in own]
        values[own[0].concludes] = firing @ conclusions / firing.sum()
    return values[own[0].concludes]


CHANGES = [{"name": "fs", "inputs": ["a@1", "p@1:change"], "consequent": "linear"}]
MODELS = [{"kind": "fnn", "consequent": "polynomial"}, {"kind": "hfnn", "blocks": CHANGES}]


@pytest.mark.parametrize("model", [{"kind": kind} for kind in KINDS if kind != "auto"] + MODELS)
def test_the_rules_give_the_prediction_in_the_users_units(model):
    model = two_by_two(**model)
    model.learning = False
    u, y = 50 + 5 * uniform((80, 2), seed=8), [300, 0] + uniform((80, 2), seed=9) * [1, 5e-4]
    model.learn(u[:-1], y[:-1])
    rules = model.rules().rules
    columns = dict(zip("pqab", np.hstack([u, y]).T, strict=True))
    values = {f"{name}@{back}": column[-1 - back] for name, column in columns.items() for back in range(70)}
    values["p@1:change"] = values["p@1"] - values["p@2"]
    for output, predicted in zip("ab", model.step(u[-1], y[-1]), strict=True):
        assert infer([r for r in rules if r.output == output], dict(values)) == pytest.approx(predicted, rel=1e-5)
    assert all(rule.text.startswith("IF ") and f" THEN {rule.concludes} = " in rule.text for rule in rules)


def test_the_rules_of_autos_members_state_the_plant():
    rules = trained(size=0.001)[0].rules().rules
    values = {f"{name}@{back}": 0.0 for name in "uy" for back in range(70)} | {"y@1": 0.4, "u@1": 0.3, "u@2": 0.4}
    values |= {f"{n}@{b}:change": values[f"{n}@{b}"] - values[f"{n}@{b + 1}"] for n in "uy" for b in range(69)}
    values |= {"y@1:error": 0.0, "y@2:error": 0.0}
    for member in dict.fromkeys(rule.member for rule in rules):
        assert infer([rule for rule in rules if rule.member == member], dict(values)) == pytest.approx(0.5, abs=0.02)


@every_kind
def test_errors_stand_beside_those_of_the_last_value(kind):
    u = uniform(3000)
    y = lag(u) + noise(3000, 0.05)
    error = (model := new(kind)).learn(u, y)[:, 0] - y
    output = model.diagnostics().outputs["y"]
    assert output.one_step.recent.model == pytest.approx(np.sqrt(np.mean(error[-200:] ** 2)))
    assert output.one_step.recent.last_value == pytest.approx(np.sqrt(np.mean(np.diff(y)[-200:] ** 2)))
    assert output.one_step.overall.model == pytest.approx(np.sqrt(np.mean(error[12:] ** 2)), rel=0.2)
    assert output.forecast.recent.model < output.forecast.recent.last_value / 3
    assert output.forecast.overall.last_value == pytest.approx(y.std() * 2**0.5, rel=0.2)
    assert output.verdict == "useful"
    assert sum(member.weight for member in output.members) == pytest.approx(1)
    assert sum(member.forecast_weight for member in output.members) == pytest.approx(1)


def test_residuals_show_what_the_lags_leave_out():
    u = uniform(3000)
    y = lag(u + 0.5 * np.roll(u, 6)) + noise(3000, 0.01)
    (short := new("arx", lags={"y": [1], "u": [1]})).learn(u, y)
    (whole := new()).learn(u, y)
    short, whole = (model.diagnostics().outputs["y"] for model in (short, whole))
    assert np.argmax(np.abs(short.input_correlation["u"])) == 7
    assert max(np.abs(short.input_correlation["u"])) > 0.9
    assert max(np.abs(whole.input_correlation["u"] + whole.autocorrelation)) < 1.5 * whole.correlation_bound


def flagged(model, u, y, flag, start):
    model.learn(u[:start], y[:start])
    flags = []
    for k in range(start, len(u), 50):
        model.learn(u[k : k + 50], y[k : k + 50])
        flags.append(getattr(model.diagnostics(), flag))
    return flags


@every_kind
def test_drift_is_flagged_when_the_plant_changes_and_only_then(kind):
    u = uniform(8000)
    y = lag(u * np.where(np.arange(8000) < 6000, 1, 1.6)) + noise(8000, 0.02)
    flags = flagged(new(kind), u, y, "drift", 500)
    assert not any(flags[:110])
    assert any(flags[110:113])
    assert not any(flags[-10:])


@pytest.mark.parametrize(
    ("later", "poor"),
    [
        (uniform(2000, seed=2), False),
        (steps(2000, 50, seed=2), False),
        (lag(uniform(2000, seed=2), pole=0.95, gain=0.15), False),
        (np.full(2000, 0.3), True),
        (0.3 + noise(2000, 0.005), True),
        (np.sin(0.1 * np.arange(2000)), True),
    ],
)
def test_poor_excitation_is_flagged_and_rich_excitation_is_not(later, poor):
    u = np.concatenate([uniform(1000), later])
    assert set(flagged(new("arx"), u, lag(u) + noise(3000, 0.01), "poor_excitation", 1600)) == {poor}


def test_inputs_that_move_together_are_poorly_excited():
    u = uniform(500)
    model = Identifier(["a", "b", "c"], ["y"], model={"kind": "arx"})
    model.learn(np.column_stack([u, 3 * u + 1, uniform(500, seed=3)]), lag(u))
    assert model.diagnostics().poorly_excited == ["a", "b"]


@every_kind
@pytest.mark.parametrize("n", [0, 1, 40])
def test_a_young_model_can_be_looked_at(kind, n):
    model = new(kind)
    model.learn(np.ones(n), np.full(n, 7.0))
    assert model.diagnostics().outputs["y"].verdict in ("too_early", "no_fit")
    assert model.rules().rules
    assert not n or model.linearize().y0 == [7.0]
