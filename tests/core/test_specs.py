"""What a spec resolves to, and what a bad one is told."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from benchmarks.papers.plants import HIERARCHY, RATIONAL_LAGS
from livesysid.core import Identifier
from livesysid.schema import limits
from tests.core.networks import CONSEQUENTS, DIAMOND, LEARNERS
from tests.core.plants import KINDS, lag, uniform


def make(inputs=("u",), outputs=("y",), **options):
    return Identifier(inputs, outputs, **options)


def graph(**inputs):
    return {"model": {"kind": "hfnn", "blocks": [{"name": name, "inputs": read} for name, read in inputs.items()]}}


def learner(**fields):
    return {"model": {"kind": "fnn", "learner": fields}}


BAD = [
    ({"outputs": []}, "outputs", "at least 1"),
    ({"inputs": ["y"]}, "inputs, outputs", "'y' is repeated"),
    ({"inputs": ["a\nb"]}, "inputs.0", "printable"),
    ({"inputs": [f"u{n}" for n in range(limits.INPUTS + 1)]}, "inputs", f"at most {limits.INPUTS}"),
    ({"lag": {"y": [1]}}, "lag", "not permitted"),
    ({"lags": {"x": [1]}}, "lags", "'x' is not a signal"),
    ({"lags": {"y": [0]}}, "lags.y", "start at 1"),
    ({"lags": {"u": [1, 1]}}, "lags.u", "repeated"),
    ({"lags": {"u": [-1]}}, "lags.u.0", "greater than or equal to 0"),
    ({"lags": {"u": [limits.LAG + 1]}}, "lags.u.0", f"less than or equal to {limits.LAG}"),
    ({"lags": {"u": list(range(300))}, "model": {"kind": "fnn"}}, "lags", "name fewer"),
    ({"ranges": {"y": (1, 1)}}, "ranges.y", "low below high"),
    ({"ranges": {"y": (0, float("inf"))}}, "ranges.y.1", "finite"),
    ({"sample_time": 0}, "sample_time", "greater than 0"),
    ({"model": {"kind": "lstm"}}, "model", "'auto', 'hfnn', 'fnn', 'dafm', 'arx'"),
    ({"model": {"kind": "fnn", "rules": 0}}, "rules", "greater than or equal to 1"),
    ({"model": {"kind": "fnn", "form": "centred"}}, "form", "not permitted"),
    ({"model": {"kind": "dafm", "form": "centered"}}, "form", "'centred' or 'published'"),
    ({"model": {"kind": "dafm", "window": 1}}, "window", "greater than or equal to 2"),
    ({"model": {"kind": "arx", "degree": 4}}, "degree", "less than or equal to 3"),
    ({"model": {"kind": "arx", "degree": 3}}, "degree", "polynomial"),
    ({"model": {"kind": "fnn", "rules": 200, "learner": {"kind": "kalman"}}}, "model", "that kalman takes"),
    ({"model": {"kind": "fnn", "consequent": "polynomial"}, "lags": {"u": list(range(99))}}, "model", "stable takes"),
    (learner(kind="adam"), "learner", "'gradient', 'stable', 'kalman'"),
    (learner(kind="stable", rate=1.5), "model.learner.rate", "at most 1"),
    (learner(kind="stable", rate={"consequent": 1, "centre": 2, "width": 1}), "model.learner.rate", "at most 1"),
    (learner(kind="gradient", rate=0), "rate", "greater than 0"),
    (learner(kind="kalman", forgetting=1.01), "forgetting", "less than or equal to 1"),
    (graph(a=["b"], b=["a"]), "model.blocks", "cycle"),
    (graph(a=["a"]), "model.blocks", "cycle"),
    (graph(a=["u@1"], b=["y@1"]), "model.blocks", "no block reads 'a'"),
    (graph(a=["x@1"]), "model.blocks", "'x@1' is neither a block nor `signal@lag`"),
    (graph(a=["u"]), "model.blocks", "'u' is neither a block nor `signal@lag`"),
    (graph(a=["y@0"]), "model.blocks", "an output's start at 1"),
    (graph(a=["u@501"]), "model.blocks", "out of range"),
    (graph(a=["u@2"]) | {"lags": {"u": [1]}}, "model.blocks", "not among the lags"),
    (graph(**{"u@1": ["y@1"]}), "model.blocks", "is a regressor"),
    ({"model": {"kind": "hfnn", "blocks": [DIAMOND[0]] * 2}}, "model.blocks", "unique"),
    (
        {"model": {"kind": "hfnn", "blocks": [DIAMOND[0] | {"consequent_inputs": ["u@0"]}]}},
        "consequent_inputs",
        "linear or polynomial",
    ),
]


@pytest.mark.parametrize(("options", "field", "reason"), BAD, ids=[f"{field}: {reason}" for _, field, reason in BAD])
def test_a_bad_spec_is_refused_with_its_field_and_the_reason(options, field, reason):
    with pytest.raises(ValueError, match=re.escape(reason)) as refusal:
        make(**options)
    assert field in str(refusal.value)


@pytest.mark.parametrize(
    ("model", "lags", "parameters"),
    [
        (HIERARCHY, {}, 34),
        ({"kind": "fnn"}, RATIONAL_LAGS, 220),
        # The second paper counts 30 and 110, since it leaves out w2.
        ({"kind": "dafm", "form": "published"}, {"y": [], "u": [0]}, 30 + 10),
        ({"kind": "dafm", "form": "published"}, RATIONAL_LAGS, 110 + 50),
        ({"kind": "arx", "consequent": "polynomial", "degree": 3}, {"y": [1, 2, 3, 4], "u": [1, 2, 3, 4]}, 165),
    ],
)
def test_the_networks_have_their_known_sizes(model, lags, parameters):
    assert make(model=model, lags=lags).diagnostics().parameters == parameters


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("consequent", CONSEQUENTS)
@pytest.mark.parametrize("kind", ["fnn", "dafm", "arx"])
def test_the_options_reach_the_network(kind, consequent, name):
    model = {"kind": kind, "consequent": consequent, "learner": LEARNERS[name]}
    (network,) = make(model=model).spec.networks["y"]
    assert network.blocks[0].consequent == consequent
    assert network.learner.model_dump().items() >= LEARNERS[name].items()


def test_a_default_hierarchy_grows_linearly_with_the_lags():
    sizes = [make(model={"kind": "hfnn"}, lags={"u": list(range(n))}).diagnostics().parameters for n in (15, 150)]
    assert sizes[1] < 10 * sizes[0]


def test_blocks_may_be_listed_in_any_order_before_the_last():
    model = make(model={"kind": "hfnn", "blocks": [*DIAMOND[-2::-1], DIAMOND[-1]]})
    assert model.rules().rules[0].block == "top"
    assert model.spec.lags == {"y": [1, 2], "u": [0, 1, 2]}


def test_a_signal_name_may_hold_an_at_sign():
    model = make(["flow@inlet"], **graph(a=["flow@inlet@2"]))
    assert model.spec.lags["flow@inlet"] == [2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("inputs", "lags"), [([], {}), (["u"], {"y": []}), (["u"], {"y": [], "u": []})])
def test_a_model_runs_with_no_inputs_or_no_lags(kind, inputs, lags):
    u = uniform(100)
    model = make(inputs, model={"kind": kind}, lags=lags)
    assert np.isfinite(model.learn(u if inputs else None, lag(u))[1:]).all()
    assert model.diagnostics().updates > 50


def test_the_seed_alone_sets_the_starting_values():
    first, again, other = (make(model=HIERARCHY, seed=seed).snapshot().state["theta"] for seed in (1, 1, 2))
    assert first == again != other


def test_the_manuals_examples_are_models():
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    examples = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", manual, re.DOTALL)]
    assert [make(model=model).spec.model.kind for model in examples] == ["fnn", "hfnn", "dafm"]
    assert examples[1]["blocks"] == HIERARCHY["blocks"]
