"""A slow twin of the kernels, written as the textbook has it, for signals that lie in −1 to 1 and have no gaps.

It holds no derivative formula. Every gradient is a complex step through the forward pass, which is exact to rounding.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning import innovations
from livesysid.core.learners import kalman
from tests.core.networks import networks_of

NUDGE = 1e-30


class Moments(NamedTuple):
    mean: float
    variance: float


def moments(values):
    """Equations (7) and (8) of Cerrada et al."""
    means = np.cumsum(values) / np.arange(1, len(values) + 1)
    return Moments(means[-1], np.mean((values - means) ** 2))


def rule_block(x, centres, spreads, conclusions):
    """ŷ = Σ z w / Σ z. The last axes are rules and then premises, and any before them broadcast."""
    exponents = -np.sum((x[..., None, :] - centres) ** 2 / spreads, axis=-1)
    z = np.exp(exponents - exponents.real.max(axis=-1, keepdims=True))
    return np.sum(z * conclusions, axis=-1) / np.sum(z, axis=-1)


def _side_by_side(columns, shape):
    return np.stack([np.broadcast_to(c, shape) for c in columns], axis=-1) if columns else np.zeros((*shape, 0))


class Network:
    """One network of a model, with the kernel's order of parameters and its starting values."""

    def __init__(self, model, index=0):
        plan, state = networks_of(model)
        layout, row = plan.layouts[index], plan.wiring.networks[index]
        self.spec, self.blocks, self.output, self.depth = layout.network, layout.blocks, layout.output, layout.depth
        self.own = slice(row.first_parameter, row.first_parameter + row.parameters)
        self.theta = state.theta[self.own].copy()
        self.floor, self.ceiling = plan.wiring.floor[self.own], plan.wiring.ceiling[self.own]
        self.prior = plan.wiring.rate[self.own]
        self.runs, self.parts, self.kinds = {}, {}, []
        for block in reversed(self.blocks):
            first, premise = len(self.kinds), len(block.inputs)
            runs = [("consequent", len(self.terms(block))), ("centre", premise), ("width", premise)]
            for kind, columns in runs + [("width", premise)] * bool(self.spec.adaptation):
                self.runs.setdefault(block.name, []).append((len(self.kinds), block.rules, columns))
                self.kinds += [kind] * (block.rules * columns)
            self.parts[block.name] = slice(first, len(self.kinds))

    def terms(self, block):
        sources = block.inputs if block.consequent_inputs is None else block.consequent_inputs
        degree = {"constant": 0, "linear": 1, "polynomial": block.degree}[block.consequent]
        terms = [term for n in range(1, degree + 1) for term in combinations_with_replacement(sources, n)]
        if not self.spec.adaptation:
            return [(), *terms]
        return [("ȳ",), *terms] if self.spec.adaptation.form == "published" else [(), ("ȳ",), *terms]

    def regressors(self, signals, k):
        """The values that sample k is predicted from. With an array of k, each is an array."""
        x = {f"{name}@{lag}": column[k - lag] for name, column in signals.items() for lag in range(self.depth + 1)}
        if adaptation := self.spec.adaptation:
            past = signals[self.output][:k]
            x["ȳ"] = np.mean(past if adaptation.output_mean == "all" else past[-adaptation.output_mean :])
            x["moments"] = {name: moments(column[:k]) for name, column in signals.items()}
        return x

    def forward(self, theta, x, nudges=None):
        """Every block's output by name, and the prediction as ŷ."""
        values, shape = dict(x), theta.shape[:-1]
        for block in self.blocks:
            weights, centres, widths, *w2 = (
                theta[..., first : first + rules * columns].reshape(*shape, rules, columns)
                for first, rules, columns in self.runs[block.name]
            )
            spreads = widths**2
            if self.spec.adaptation:
                mean, variance = np.array([x["moments"][source.rpartition("@")[0]] for source in block.inputs]).T
                published = self.spec.adaptation.form == "published"
                centres = centres * mean if published else mean + centres * np.sqrt(variance)
                spreads = widths * (variance + w2[0])
            terms = _side_by_side([math.prod(values[source] for source in term) for term in self.terms(block)], shape)
            premise = _side_by_side([values[source] for source in block.inputs], shape)
            output = rule_block(premise, centres, spreads, np.sum(weights * terms[..., None, :], axis=-1))
            values[block.name] = output if nudges is None else output + nudges[..., list(self.parts).index(block.name)]
        values["ŷ"] = values[block.name] + (x[f"{self.output}@1"] if self.spec.predicts == "change" else 0)
        return values

    def derivatives(self, theta, x):
        """ŷ, g = ∂ŷ/∂θ and, by block, s_p = ∂ŷ/∂ŷ_p with the block's own gradient g_p = ∂ŷ_p/∂θ_p."""
        size = theta.shape[-1]
        steps = 1j * NUDGE * np.eye(size + len(self.blocks))
        x = {name: value if name == "moments" else np.asarray(value)[..., None] for name, value in x.items()}
        values = self.forward(theta[..., None, :] + steps[:, :size], x, steps[:, size:])
        slopes = values["ŷ"].imag / NUDGE
        blocks = {
            name: (slopes[..., size + n], values[name].imag[..., part] / NUDGE)
            for n, (name, part) in enumerate(self.parts.items())
        }
        return values["ŷ"].real[..., 0], slopes[..., :size], blocks


class Descent:
    def __init__(self, network):
        self.learner, rate = network.spec.learner, network.spec.learner.rate
        self.rates = np.array([rate if isinstance(rate, float) else getattr(rate, kind) for kind in network.kinds])

    def step(self, error, g, blocks):
        if self.learner.kind == "gradient":
            return self.rates * error * g
        if self.learner.normalisation == "network":
            return self.rates * error * g / (1 + g @ g)
        return self.rates * np.concatenate([s * error * own / (1 + own @ own) for s, own in blocks.values()])


def noise_rule(noise, error, uncertainty):
    """R for this sample, and the noise estimate for the next. `uncertainty` is gᵀPg."""
    expected = noise + uncertainty
    following = noise + (min(error**2, innovations.SURPRISE**2 * expected) - noise) / innovations.NOISE_MEMORY
    size = abs(error) / math.sqrt(expected)
    return noise * max(size / innovations.OUTLIER, 1), following


class Kalman:
    def __init__(self, network):
        self.forgetting, self.prior = network.spec.learner.forgetting, network.prior
        self.covariance, self.noise, self.updates = np.diag(network.prior), innovations.STARTING_NOISE, 0

    def step(self, error, g, blocks):
        h = self.covariance @ g
        r, self.noise = noise_rule(self.noise, error, g @ h)
        self.updates += 1
        total = r + g @ h
        self.covariance = self.forget(self.covariance - np.outer(h, h) / total)
        return error * h / total

    def forget(self, covariance):
        """P / λ, but no direction of P = U D Uᵀ grows past the prior."""
        root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
        u, d = root / np.diag(root), np.diag(root) ** 2
        most = 1 / (1 / self.prior @ u**2) if self.updates % kalman.CAP_EVERY == 0 else self.prior
        return u * np.minimum(d / self.forgetting, most) @ u.T


def learn(network, signals):
    """Takes the network through the signals. Returns its learner, and each prediction as it was before the update."""
    learner = (Kalman if network.spec.learner.kind == "kalman" else Descent)(network)
    y = signals[network.output]
    predicted = np.full(len(y), np.nan)
    for k in range(max(network.depth, 1), len(y)):
        predicted[k], g, blocks = network.derivatives(network.theta, network.regressors(signals, k))
        step = learner.step(predicted[k] - y[k], g, blocks)
        network.theta = np.clip(network.theta - step, network.floor, network.ceiling)
    return learner, predicted
