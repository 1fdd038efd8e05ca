"""Networks and learners for the core's tests, and views of a model's insides."""

import numpy as np

from livesysid.core import Identifier
from livesysid.core.networks.probe import probe

UNIT = {"u": (-1, 1), "y": (-1, 1)}
"""With these ranges, the networks see the signals as they are."""
LAGS = {"y": [1, 2, 3], "u": [0, 1, 2]}
CONSEQUENTS = ["constant", "linear", "polynomial"]
LEARNERS = {
    "gradient": {"kind": "gradient", "rate": 0.02},
    "stable": {"kind": "stable"},
    "stable-by-block": {"kind": "stable", "normalisation": "block"},
    "kalman": {"kind": "kalman"},
}
DIAMOND = [
    {"name": "top", "inputs": ["y@1", "u@1"], "rules": 3},
    {"name": "left", "inputs": ["top", "y@2"], "rules": 2, "consequent": "linear"},
    {"name": "right", "inputs": ["u@0"], "rules": 2, "consequent": "polynomial", "consequent_inputs": ["top", "u@2"]},
    {"name": "last", "inputs": ["left", "right"], "rules": 3, "consequent": "linear"},
]
"""One block feeds two others: through a premise and a consequent, and through a consequent alone."""


def random_blocks(seed):
    """An acyclic graph of any shape, with any consequents, whose blocks but the last are listed in any order."""
    random = np.random.default_rng(seed)
    sources, blocks = [f"{name}@{lag}" for name, lags in LAGS.items() for lag in lags], []

    def some(least):
        return random.choice(sources, random.integers(least, 4), replace=False).tolist()

    for n in range(random.integers(2, 7)):
        consequent, rules, degree = str(random.choice(CONSEQUENTS)), *random.integers([1, 2], [5, 4]).tolist()
        block = {"name": f"b{n}", "inputs": some(0), "rules": rules, "consequent": consequent}
        if consequent != "constant":
            block |= {"consequent_inputs": some(1), "degree": degree if consequent == "polynomial" else 2}
        blocks.append(block)
        sources.append(block["name"])
    for n, block in enumerate(blocks[:-1]):
        reader = blocks[random.integers(n + 1, len(blocks))]
        reader["inputs"] = sorted({*reader["inputs"], block["name"]})
    return [*random.permutation(blocks[:-1]), blocks[-1]]


def unscaled(model, **options):
    return Identifier(["u"], ["y"], **{"lags": LAGS, "ranges": UNIT, "model": model} | options)


def networks_of(model):
    """The `Networks` and their state."""
    kind, state, _ = next(model._engine.members())
    return kind, state


def probed(model, index=0, windows=None):
    kind, state = networks_of(model)
    return probe(kind.assembly, model._engine.stream, state.theta, state.windows if windows is None else windows, index)


def assert_gradients_match_finite_differences(model):
    kind, state = networks_of(model)
    theta, step = state.theta, 1e-6
    for index, net in enumerate(kind.wiring.networks):
        gradient = probed(model, index).work.gradient[: net.parameters]
        differences = []
        for at in range(net.first_parameter, net.first_parameter + net.parameters):
            value, outputs = theta[at], []
            for nudged in (value + step, value - step):
                theta[at] = nudged
                outputs.append(probed(model, index).output)
            theta[at] = value
            differences.append((outputs[0] - outputs[1]) / (2 * step))
        assert gradient.any()
        np.testing.assert_allclose(gradient, differences, rtol=1e-5, atol=1e-7 * max(1, np.abs(gradient).max()))


def covariance(model):
    """The first network's U and D, with P = U D Uᵀ."""
    kind, learned = networks_of(model)
    size = kind.layouts[0].size
    transposed = np.eye(size)
    transposed[np.tril_indices(size, -1)] = learned.factor[: size * (size - 1) // 2]
    return transposed.T, learned.variance[:size]
