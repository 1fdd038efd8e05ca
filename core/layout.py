"""Checks one network, and lays it out: its slots, its terms, and its parameters with their starting values."""

import math
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats
from livesysid.core.regressors import Regressor, parse
from livesysid.schema import limits
from livesysid.schema.models import Block, Gradient, Kalman, Network, Rates
from livesysid.schema.spec import ResolvedSpec

FIELD = "model.blocks"
BOXES = {"centre": (-100.0, 100.0), "width": (0.05, 100.0), "consequent": (-1e4, 1e4)}
"""What the projection keeps each kind of parameter within, on scaled signals."""


class Parameters(NamedTuple):
    """A run of parameters of one kind."""

    start: Floats
    rate: Floats
    floor: Floats
    ceiling: Floats


def _consequent_inputs(block: Block) -> list[str]:
    if block.consequent == "constant":
        return []
    return block.inputs if block.consequent_inputs is None else block.consequent_inputs


def _degree(block: Block) -> int:
    return {"constant": 0, "linear": 1, "polynomial": block.degree}[block.consequent]


def _evenly(count: int, random: np.random.RandomState) -> Floats:
    """Values spread evenly over −1 to 1, in a random order. Independent draws can fall too close to tell apart."""
    return (2 * random.permutation(count) + 1) / count - 1


def _in_order(blocks: list[Block]) -> list[Block]:
    """The blocks with each one after those that it reads."""
    waiting = {block.name: block for block in blocks}
    if len(waiting) < len(blocks):
        raise InputError(FIELD, "block names must be unique")
    reads = {block.name: {*block.inputs, *_consequent_inputs(block)} & waiting.keys() for block in blocks}
    ordered = []
    while ready := [block for name, block in waiting.items() if not reads[name] & waiting.keys()]:
        ordered += [waiting.pop(block.name) for block in ready]
    if waiting:
        raise InputError(FIELD, f"there is a cycle among the blocks {list(waiting)}")
    if unused := [block.name for block in blocks[:-1] if not any(block.name in read for read in reads.values())]:
        raise InputError(FIELD, f"no block reads {unused[0]!r}, and only the last block gives the prediction")
    return ordered


class Layout:
    def __init__(self, spec: ResolvedSpec, output: str, network: Network) -> None:
        self.network = network
        self.output = output
        self.blocks = _in_order(network.blocks)
        self.slots = {"": 0}
        self.regressors: list[Regressor] = []
        self._find_regressors(spec)
        self.size = sum(map(self._size, self.blocks))
        most = limits.KALMAN_PARAMETERS if isinstance(network.learner, Kalman) else limits.PARAMETERS
        if self.size > most:
            raise InputError(
                "model", f"{self.size} parameters is more than the {most} that {network.learner.kind} takes"
            )

    def _find_regressors(self, spec: ResolvedSpec) -> None:
        signals, blocks = spec.inputs + spec.outputs, [block.name for block in self.blocks]
        if clash := [name for name in blocks if parse(name, signals)]:
            raise InputError(FIELD, f"a block may not be named {clash[0]!r}, which is a regressor")
        for source in dict.fromkeys(s for block in self.blocks for s in block.inputs + _consequent_inputs(block)):
            if source in blocks:
                continue
            if (regressor := parse(source, signals)) is None:
                raise InputError(FIELD, f"{source!r} is neither a block nor `signal@lag`; the signals are {signals}")
            if regressor.lag not in spec.lags.get(regressor.signal, ()):
                raise InputError(FIELD, f"{source!r} is not among the lags given for {regressor.signal!r}")
            self.regressors.append(regressor)
            self.slots[source] = len(self.regressors)
        if self.network.adaptation:
            if len(blocks) > 1:
                raise InputError(FIELD, "a dafm has one block")
            self.regressors.append(Regressor(self.output, 1))
        self.slots |= {name: len(self.regressors) + n for n, name in enumerate(blocks, 1)}

    @property
    def published(self) -> bool:
        return self.network.adaptation is not None and self.network.adaptation.form == "published"

    @property
    def mean_of(self) -> int:
        """δ, or 0 if there is none."""
        adaptation = self.network.adaptation
        return 0 if adaptation is None or adaptation.output_mean == "all" else adaptation.output_mean

    @property
    def depth(self) -> int:
        return max(int(self.network.predicts == "change"), self.mean_of, *(r.lag for r in self.regressors))

    def _size(self, block: Block) -> int:
        terms = math.comb(len(_consequent_inputs(block)) + _degree(block), _degree(block))
        if self.network.adaptation:
            return block.rules * (3 * len(block.inputs) + terms + (not self.published))
        return block.rules * (2 * len(block.inputs) + terms)

    def terms(self, block: Block) -> list[tuple[int, ...]]:
        """The slots that each term multiplies, the constant first."""
        slots = [self.slots[source] for source in _consequent_inputs(block)]
        terms = [term for n in range(_degree(block) + 1) for term in combinations_with_replacement(slots, n)]
        if self.network.adaptation:
            mean = (len(self.regressors),)
            return [mean, *terms[1:]] if self.published else [(), mean, *terms[1:]]
        return terms

    def _run(self, kind: str, start: Floats, prior: Any = 1.0) -> Parameters:
        learner = self.network.learner
        floor, ceiling = BOXES[kind]
        if isinstance(learner, Gradient):
            # The papers' baseline has no projection, only the floor that keeps a width a width.
            floor, ceiling = floor if kind == "width" else -limits.MAGNITUDE, limits.MAGNITUDE
        if isinstance(learner, Kalman):
            rate = learner.prior * prior
        else:
            rate = getattr(learner.rate, kind) if isinstance(learner.rate, Rates) else learner.rate
        return Parameters(*(np.broadcast_to(v, start.shape).ravel() for v in (start, rate, floor, ceiling)))

    def parameters(self, block: Block, random: np.random.RandomState) -> list[Parameters]:
        """Centres, widths and consequents, rule by rule. Unequal consequents give the premises a gradient."""
        if self.network.adaptation:
            return self._adaptive_parameters(block, random)
        premise, terms = (block.rules, len(block.inputs)), self.terms(block)
        centres = random.uniform(-1, 1, premise)
        consequents = random.uniform(-1, 1, (block.rules, len(terms)))
        degrees = np.array([len(term) for term in terms])
        if block.consequent == "constant":
            consequents = 1.5 * _evenly(block.rules, random)
        elif block is not self.blocks[-1]:
            consequents *= np.where(degrees == 0, 1, (degrees == 1) / math.sqrt(max(1, np.sum(degrees == 1))))
        else:
            consequents *= (degrees == 0) * (0.1 if block.rules > 1 else 0.0)
        # Distances grow with the root of the number of premises, so the widths do too.
        widths = np.full(premise, max(1.0, math.sqrt(len(block.inputs) / 5)))
        return [
            self._run("centre", centres, 0.1),
            self._run("width", widths, 0.1),
            self._run("consequent", consequents),
        ]

    def _adaptive_parameters(self, block: Block, random: np.random.RandomState) -> list[Parameters]:
        """v, w1, u and w2. Centred rules start by tiling the signals' range, and by concluding about ȳ."""
        premise, terms, least = (block.rules, len(block.inputs)), len(self.terms(block)), BOXES["width"][0]
        if self.published:
            v, w1, w2 = random.uniform(least, 1, (3, *premise))
            u = random.uniform(0, 1, (block.rules, terms))
        else:
            # On a signal that fills −1 to 1 evenly, s² is 1/3.
            v = math.sqrt(3) * np.array([_evenly(block.rules, random) for _ in block.inputs]).T
            spread = max(len(block.inputs), 5) / block.rules ** (2 / max(len(block.inputs), 1))
            w2 = np.full(premise, 0.1)
            w1 = np.clip(spread / (1 / 3 + w2), *BOXES["width"])
            u = np.zeros((block.rules, terms))
            u[:, 0], u[:, 1] = random.uniform(-0.1, 0.1, block.rules), 1.0
        return [
            self._run("centre", v, 0.1),
            self._run("width", w1, 0.1),
            self._run("consequent", u),
            self._run("width", w2, 0.1),
        ]
