"""Named checks that every model and kind of member passes, as shipped and with every learner and consequent."""

import itertools
import json
from unittest import mock

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.core.committee import kinds
from livesysid.core.planning.laws import LAWS
from livesysid.core.planning.resolve import KINDS
from livesysid.core.runtime import feeding
from livesysid.core.runtime.replay import review_scales
from livesysid.core.state.fields import Rescale, keep, take
from livesysid.schema.spec import ResolvedSpec
from tests.core.networks import CONSEQUENTS, LEARNERS, assert_gradients_match_finite_differences, networks_of
from tests.core.plants import lag, noise, uniform

MODELS = {kind: {"kind": kind} for kind in KINDS} | {
    "dafm-published": {"kind": "dafm", "form": "published", "output_mean": 3},
    "dafm-window": {"kind": "dafm", "window": 50, "output_mean": "all"},
}
SPEC = {"inputs": ["u", "v"], "outputs": ["y", "z"], "lags": {"y": [1], "z": [2], "u": [1], "v": [0]}}
OTHERS = {kind.name: {"members": {kind.name: {}}} for kind in kinds.KINDS if kind.name != "networks"}
SPECS = {name: (name, {}) for name in MODELS}
"""A model, and what to change in its resolved spec."""
SPECS |= {f"{name}-alone": ("arx", member | {"networks": {}}) for name, member in OTHERS.items()}
SPECS |= {f"{name}-beside-auto": ("auto", member) for name, member in OTHERS.items()}
ROWS = 240
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def spec_of(name):
    model, changes = SPECS[name]
    return ResolvedSpec.model_validate(Identifier(**SPEC, model=MODELS[model]).spec.model_dump() | changes)


def varied(model, learner, consequent):
    """The learner and the consequent go into the resolved networks, so that they reach `auto`'s members too."""
    spec = spec_of(model).model_dump()
    for network in itertools.chain(*spec["networks"].values()):
        network["learner"], last = LEARNERS[learner], network["blocks"][-1]
        names = {block["name"] for block in network["blocks"]}
        if "terms" in last:
            constant, linear, *nonlinear = last["terms"]
            squares = {"inputs": linear["inputs"], "degree": 2, "prior": 0.1}
            chosen = {"constant": [], "linear": [linear], "polynomial": [linear, squares]}[consequent]
            last["terms"] = [constant, *chosen, *nonlinear]
            continue
        last["consequent"], last["degree"] = consequent, 2
        if consequent == "constant":
            # A block that only the consequents read would be left unused.
            unread = names - set(last["inputs"])
            last["inputs"] += [source for source in last["consequent_inputs"] or [] if source in unread]
    return ResolvedSpec.model_validate(spec)


def record(first=ROWS):
    """A nonlinear plant in raw units, with missing values, a spike, and a change of level that forces a new scale."""
    u = np.column_stack([uniform(ROWS), uniform(ROWS, 2)]) + 6.0 * (np.arange(ROWS) > 150)[:, None]
    y = np.column_stack([lag(np.sin(2 * u[:, 0]) + u[:, 1]), lag(u[:, 0] * u[:, 1], 0.8)]) + noise((ROWS, 2), 0.02)
    u[50, 0] = y[60:64, 0] = y[::17, 1] = np.nan
    y[100, 1] = 1e6
    return 40 + 10 * u[:first], 300 + 5 * y[:first]


def trained(spec, rows=ROWS):
    model = Identifier.from_spec(spec)
    model.learn(*record(rows))
    return model


def look(model, u, y):
    """Everything that reads a model, as one JSON text. It cannot be written if a number is not finite."""
    forecasts = [model.predict(u), model.predict(u, measured=y[0], history=(u, y)), *model.predict_many([u, u[::-1]])]
    insight = [model.rules(), model.diagnostics(), model.linearize(), model.linearize(u[1], y[1])]
    parts = [np.array(forecast[:3]).tolist() for forecast in forecasts] + [part.model_dump() for part in insight]
    return json.dumps(parts, allow_nan=False)


def fields(model, chosen):
    """The fields of all parts whose `Life` is chosen."""
    parts = zip(model._engine.plan.parts, model._engine.parts, strict=True)
    return {item.name: item.of(state).tobytes() for part, state in parts for item in part.items if chosen(item.life)}


def learned(model):
    return fields(model, lambda life: life.restore is take)


def gradients_match_finite_differences(spec):
    model = trained(spec, 90)
    # Where `gradient` has diverged, finite differences would drown in rounding.
    theta = networks_of(model)[1].theta
    theta.clip(-10, 10, out=theta)
    assert_gradients_match_finite_differences(model)


@check
def any_split_gives_the_same_state(spec):
    u, y = record()
    whole, split = Identifier.from_spec(spec), Identifier.from_spec(spec)
    expected = whole.learn(u, y)
    cuts = np.sort(np.random.default_rng(0).integers(0, ROWS, 40))
    predicted = [split.learn(u[rows], y[rows]) for rows in np.split(np.arange(ROWS - 10), cuts[cuts < ROWS - 10])]
    predicted += [split.step(u[k], y[k])[None] for k in range(ROWS - 10, ROWS)]
    np.testing.assert_array_equal(np.concatenate(predicted), expected)
    assert split.to_bytes() == whole.to_bytes()
    assert whole.diagnostics().updates > ROWS


def carries_on_through(reload, spec):
    u, y = record()
    whole, resumed = Identifier.from_spec(spec), Identifier.from_spec(spec)
    expected = whole.learn(u, y)
    for rows in np.split(np.arange(ROWS), [1, 62, 153]):
        resumed = reload(resumed)
        np.testing.assert_array_equal(resumed.learn(u[rows], y[rows]), expected[rows])
    assert resumed.to_bytes() == whole.to_bytes()


@check
def a_document_carries_on_bit_for_bit(spec):
    carries_on_through(lambda model: Identifier.from_snapshot(json.loads(model.snapshot().model_dump_json())), spec)


@check
def bytes_carry_on_bit_for_bit(spec):
    carries_on_through(lambda model: Identifier.from_bytes(model.to_bytes()), spec)


@check
def restoring_brings_back_what_was_learned(spec):
    model, saved = trained(spec), trained(spec, 120)
    model.adopt(saved)
    assert model.next_offset == ROWS
    assert learned(model) == learned(saved)


@check
def freezing_holds_what_was_learned(spec):
    model, (u, y) = trained(spec, 120), record()
    model.learning, before = False, learned(model)
    model.learn(u[120:], y[120:])
    model.measure(238, {"z": y[237, 1]})
    assert learned(model) == before


@check
def a_rescale_leaves_alone_what_it_is_declared_to(spec):
    for shrunk in 2, 100:
        model = trained(spec, 140)
        engine = model._engine
        kept = {
            item.name: (item.of(state), item.of(state).tobytes())
            for part, state in list(zip(engine.plan.parts, engine.parts, strict=True))[2:]
            for item in part.items
            if not part.start_over or (item.life.rescale is Rescale.KEEP and item.life.rebuild is keep)
        }
        engine.stream.scales["span"] /= shrunk
        review_scales(engine)
        assert engine.progress.relearned_at == engine.progress.remembered
        assert [name for name, (array, before) in kept.items() if array.tobytes() != before] == []
        look(model, *record(10))


@check
def a_late_value_is_learned_alike_after_a_restart(spec):
    model = trained(spec, 90)
    resumed, before = Identifier.from_bytes(model.to_bytes()), model._engine.updates()
    assert [each.measure(85, {"z": record()[1][84, 1]}) for each in (model, resumed)] == [1, 1]
    assert (model._engine.updates() - before)[:, 1].max() == 1
    assert resumed.to_bytes() == model.to_bytes()


@check
def work_in_python_is_never_called_quick(spec):
    model, foreseen = Identifier.from_spec(spec), []
    with mock.patch.object(feeding, "_work_off", wraps=feeding._work_off) as work_off:
        for u, y in zip(*record(110), strict=True):
            quick, calls = model.is_quick(1), work_off.call_count
            model.step(u, y)
            foreseen += [not quick] * (work_off.call_count - calls)
    assert foreseen
    assert all(foreseen)


@check
def the_tangent_starts_on_the_forecast(spec):
    model, (u, _) = trained(spec, 140), record(1)
    linear = model.linearize(u[0])
    np.testing.assert_allclose(linear.y0, model.predict(u).y[0])
    assert len(set(linear.states)) == len(linear.A) == len(linear.poles)
    # A committee's weights also move with the inputs, which a tangent leaves out.
    if model._engine.plan.members == 1 and np.abs(linear.y0).max() < 330:
        slopes = [(model.predict(u + nudge).y - model.predict(u - nudge).y)[0] / 2e-5 for nudge in 1e-5 * np.eye(2)]
        np.testing.assert_allclose(linear.D, np.transpose(slopes), rtol=1e-4, atol=1e-6)


@check
def predicting_changes_nothing(spec):
    model, (u, y) = trained(spec), record(10)
    before = model.to_bytes()
    assert look(model, u, y) == look(model, u, y)
    assert model.to_bytes() == before


@check
def inputs_stay_untouched(spec):
    model, (u, y) = Identifier.from_spec(spec), record()
    model.learn(u, y)
    model.retrain(u, y)
    model.predict(u[45:70], measured=y[45], history=(u[:70], y[:70]))
    for given, original in zip((u, y), record(), strict=True):
        np.testing.assert_array_equal(given, original)


@check
def hostile_streams_leave_it_finite(spec):
    model, random = trained(spec, 60), np.random.default_rng(0)
    shape = (40, 4)
    streams = [
        np.zeros(shape),
        random.standard_cauchy(shape) ** 5,
        1e-300 * random.normal(size=shape),
        np.where(random.random(shape) < 0.7, np.nan, random.normal(size=shape)),
        np.logspace(0, 100, shape[0])[:, None] * random.choice([-1, 1], shape),
        1e100 * random.choice([-1, 1], shape),
        random.normal(size=shape),
    ]
    for n, stream in enumerate(streams):
        assert np.isfinite(model.learn(stream[:, :2], stream[:, 2:], restart=n == 3)).all()
        assert np.isfinite(np.array(model.predict(stream[:, :2])[:3])).all()
        # Loading checks every number of the state.
        model = Identifier.from_bytes(model.to_bytes())
    look(model, *record(10))
    learners = [network.learner for network in spec.networks.get("y", [])]
    if all(x.kind != "gradient" and getattr(x, "normalisation", "network") == "network" for x in learners):
        assert model.diagnostics().largest_step_gain < 1


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("spec", SPECS)
def test_as_shipped(spec, name):
    CHECKS[name](spec_of(spec))


NETWORK_CHECKS = CHECKS | {"gradients_match_finite_differences": gradients_match_finite_differences}
WITH_NETWORKS = [model for model in MODELS if KINDS[MODELS[model]["kind"]].design]


@pytest.mark.parametrize("name", NETWORK_CHECKS)
@pytest.mark.parametrize(
    ("model", "learner", "consequent"), list(itertools.product(WITH_NETWORKS, LEARNERS, CONSEQUENTS))
)
def test_networks(model, learner, consequent, name):
    NETWORK_CHECKS[name](varied(model, learner, consequent))


def test_no_learner_is_left_out():
    assert {learner["kind"] for learner in LEARNERS.values()} == set(LAWS)
