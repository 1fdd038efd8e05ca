"""Named checks that every model passes, with every learner and every kind of consequent."""

import itertools
import json

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.core.planning.resolve import KINDS
from livesysid.core.planning.wiring import LEARNERS as LEARNER_KINDS
from livesysid.schema.spec import ResolvedSpec
from tests.core.networks import CONSEQUENTS, LEARNERS, assert_gradients_match_finite_differences
from tests.core.plants import lag, noise, uniform

MODELS = {kind: {"kind": kind} for kind in KINDS} | {
    "dafm-published": {"kind": "dafm", "form": "published", "output_mean": 3},
    "dafm-window": {"kind": "dafm", "window": 50, "output_mean": "all"},
}
SPEC = {"inputs": ["u", "v"], "outputs": ["y", "z"], "lags": {"y": [1], "z": [2], "u": [1], "v": [0]}}
ROWS = 240
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def spec_of(model, learner, consequent):
    """The learner and the consequent go into the resolved networks, so that they reach `auto`'s members too."""
    spec = Identifier(**SPEC, model=MODELS[model]).spec.model_dump()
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


@check
def gradients_match_finite_differences(spec):
    model = trained(spec, 90)
    # Where `gradient` has diverged, finite differences would drown in rounding.
    model._engine.learned.theta.clip(-10, 10, out=model._engine.learned.theta)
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
    for restored, expected in zip(model._engine.learned, saved._engine.learned, strict=True):
        assert restored.tobytes() == expected.tobytes()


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
    learner = spec.networks["y"][0].learner
    if learner.kind != "gradient" and getattr(learner, "normalisation", "network") == "network":
        assert model.diagnostics().largest_step_gain < 1


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize(("model", "learner", "consequent"), list(itertools.product(MODELS, LEARNERS, CONSEQUENTS)))
def test_conformance(model, learner, consequent, name):
    CHECKS[name](spec_of(model, learner, consequent))


def test_no_learner_is_left_out():
    assert {learner["kind"] for learner in LEARNERS.values()} == set(LEARNER_KINDS)
