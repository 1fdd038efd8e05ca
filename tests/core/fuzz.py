"""Any spec or snapshot is refused, or runs within its arrays. `test_checked_build` runs this with bounds checks on."""

import copy
import json
import os

import numba
import numpy as np
import pytest
from pydantic import ValidationError

from livesysid.core import Identifier, InputError
from livesysid.core.committee.kinds import KINDS
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.plan import plan_for
from livesysid.schema.spec import ResolvedSpec
from tests.core.test_conformance import SPECS, spec_of, trained

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
EDGES = [None, -1e300, -1e99, -2.0, -1.0, 0.0, 1e-300, 0.5, 1.0, 3.0, 70.0, 1600.0, 2.0**50, 2.0**53, 1e99, 1e240]


def use(model, random):
    """Every kernel. What the model stores at the end must open."""
    inputs, outputs = len(model.spec.inputs), len(model.spec.outputs)
    u, y = random.normal(size=(70, inputs)), random.normal(size=(70, outputs))
    y[random.random(y.shape) < 0.2] = y[-2] = np.nan
    y[0], y[45:] = 1.0, 40 * y[45:]
    model.rules(), model.diagnostics()
    model.learn(u[:60], y[:60])
    model.learn(u[60:], y[60:], restart=random.random() < 0.3)
    model.measure(model.next_offset - 2, y[0])
    assert np.isfinite(model.predict(u[:25], horizon=25, measured=y[0])[:3]).all()
    model.predict(u[:3], horizon=3, history=(u[:9], y[:9]))
    model.rules(), model.diagnostics()
    try:
        model.linearize()
    except InputError as refusal:
        assert "no finite slope" in refusal.message  # noqa: PT017
    Identifier.from_bytes(model.to_bytes())


def random_spec(random):
    def one(*options):
        return options[random.integers(len(options))]

    def some(options, most):
        return [one(*options) for _ in range(random.integers(most + 1) if options else 0)]

    inputs, outputs = ["u", "v"][: one(0, 1, 2)], ["y", "z"][: one(1, 2)]
    lags = {
        name: sorted({*some([0, 1, 1, 2, 3, 7, 8, 9, 31], 5)} - {0 if name in outputs else -1})
        for name in inputs + outputs
    }

    def block(name, sources):
        premise, rules = some(sources, 2), one(1, 1, 2, 5, 200 if random.random() < 0.3 else 3)
        if random.random() < 0.4:
            consequent = one("constant", "linear", "polynomial")
            return {"name": name, "inputs": premise, "rules": min(rules, 5), "consequent": consequent}
        premise = premise if rules < 200 else []
        terms = [
            {"inputs": some(sources, 2), "degree": one(0, 1, 1, 2, 3), "prior": one(0.0, 1.0)} for _ in range(one(1, 2))
        ]
        centres = random.uniform(-1, 1, (rules, len(premise))).tolist()
        widths = [1.0] * len(premise)
        return {
            "name": name,
            "inputs": premise,
            "centres": centres,
            "widths": widths,
            "prior": one(0.0, 0.1),
            "terms": terms,
        }

    def network(output):
        sources = [f"{name}@{lag}" for name, own in lags.items() for lag in own]
        adaptation = {"form": one("centred", "published"), "output_mean": one(1, 4, 40, "all"), "window": one(None, 2)}
        if random.random() < 0.15:
            blocks = [{"name": "b", "inputs": some(sources, 2), "consequent": one("constant", "linear")}]
        else:
            adaptation, blocks = None, []
            sources += [f"{name}@{lag}:change" for name, own in lags.items() for lag in own if lag + 1 in own]
            sources += [f"{output}@{lag}:error" for lag in lags[output]]
            for n in range(one(1, 1, 2, 3)):
                blocks.append(made := block(f"b{n}", sources))
                if n and "terms" in made:
                    made["terms"].append({"inputs": [f"b{n - 1}"], "prior": one(0.0, 1.0), "start": 1.0})
                elif n:
                    made["inputs"].append(f"b{n - 1}")
        kalman = {"kind": "kalman", "wander": one(0.0, 1.0), "forgetting": one(0.9, 1.0), "noise": one(None, 1e-12)}
        learner = one(
            kalman, kalman, {"kind": "gradient"}, {"kind": "stable", "normalisation": one("network", "block")}
        )
        options = {"predicts": one("level", "change", "steps"), "trust": one(1.0, 1.0, 0.1), "adaptation": adaptation}
        return {"name": "net", "blocks": blocks, "learner": learner, **options}

    count = one(0, 1, 1, 1, 2, 3)
    networks = {output: [network(output) for _ in range(count)] for output in outputs if count}
    members = {kind.name: {} for kind in KINDS[1:] if random.random() < 0.3}
    return {"inputs": inputs, "outputs": outputs, "lags": lags, "networks": networks, "members": members}


def test_bounds_are_checked():
    assert numba.config.BOUNDSCHECK
    plan = plan_for(spec_of("arx"))
    stream, *others = Engine.blank(plan).parts
    with pytest.raises(IndexError):
        Engine(plan, [stream._replace(signals=stream.signals[:1]), *others]).run(np.zeros((1, 4)))


def test_a_block_with_many_rules_and_no_parameters():
    spec = spec_of("arx").model_dump()
    for (network,) in spec["networks"].values():
        empty = {"name": "empty", "centres": [[]] * 200, "terms": [{"inputs": [], "degree": 1, "prior": 1}]}
        network["blocks"][-1]["consequent_inputs"].append("empty")
        network["blocks"].insert(0, empty)
    model = Identifier.from_spec(ResolvedSpec.model_validate(spec))
    use(Identifier.from_snapshot(model.snapshot()), np.random.default_rng(0))


def test_specs():
    accepted = 0
    for seed in range(ROUNDS):
        print("seed", seed)
        random = np.random.default_rng(seed)
        try:
            model = Identifier.from_spec(ResolvedSpec.model_validate(random_spec(random)))
        except (InputError, ValidationError):
            continue
        use(model, random)
        accepted += 1
    assert accepted > ROUNDS / 2


@pytest.mark.parametrize("name", SPECS)
def test_snapshots(name):
    sound = [json.loads(trained(spec_of(name), rows).snapshot().model_dump_json()) for rows in (0, 110)]
    accepted = 0
    for seed in range(ROUNDS // 3):
        random = np.random.default_rng([seed, *name.encode()])
        document = copy.copy(sound[seed % 4 > 0])
        state = document["state"] = dict(document["state"])
        for field in random.choice([field for field, values in state.items() if values], random.integers(1, 3)):
            values, edge = list(state[field]), EDGES[random.integers(len(EDGES))]
            values[random.integers(len(values))] = edge
            state[field] = values if random.random() < 0.7 else [edge] * len(values)
            print("seed", seed, field, edge)
        try:
            model = Identifier.from_snapshot(document | {"next_offset": int(state["clock.next_offset"][0] or 0)})
        except (InputError, ValidationError):
            continue
        use(model, random)
        accepted += 1
    assert accepted > ROUNDS / 20
