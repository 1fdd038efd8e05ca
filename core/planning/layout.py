"""Checks one network, and lays out its slots and its terms."""

import math
from itertools import combinations_with_replacement

from livesysid.core.errors import InputError
from livesysid.core.planning.regressors import Regressor, parse
from livesysid.schema import limits
from livesysid.schema.models import Block, DetailedBlock, Kalman, Network, Terms
from livesysid.schema.spec import ResolvedSpec

AnyBlock = Block | DetailedBlock
FIELD = "model.blocks"


def _groups(block: AnyBlock) -> list[Terms]:
    if isinstance(block, DetailedBlock):
        return block.terms
    inputs = block.inputs if block.consequent_inputs is None else block.consequent_inputs
    degree = {"constant": 0, "linear": 1, "polynomial": block.degree}[block.consequent]
    return [Terms(inputs=inputs if n else [], degree=n, prior=1.0) for n in range(degree + 1)]


def count(terms: Terms) -> int:
    if not terms.degree:
        return 1
    return math.comb(len(terms.inputs) + terms.degree - 1, terms.degree)


def _sources(block: AnyBlock) -> list[str]:
    return block.inputs + [source for terms in _groups(block) for source in terms.inputs]


def _in_order(blocks: list[AnyBlock]) -> list[AnyBlock]:
    """The blocks with each one after those that it reads."""
    waiting = {block.name: block for block in blocks}
    if len(waiting) < len(blocks):
        raise InputError(FIELD, "block names must be unique")
    reads = {block.name: set(_sources(block)) & waiting.keys() for block in blocks}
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
        self.slots: dict[str, int] = {}
        self.regressors: list[Regressor] = []
        self._find_regressors(spec)
        adaptation = network.adaptation
        self.published = adaptation is not None and adaptation.form == "published"
        self.mean_of = 0 if adaptation is None or adaptation.output_mean == "all" else adaptation.output_mean
        """δ, or 0 if there is none."""
        self.depth = max(int(network.predicts != "level"), self.mean_of, *(r.lags[-1] for r in self.regressors))
        self.size = sum(map(self._size, self.blocks))
        most = limits.KALMAN_PARAMETERS if isinstance(network.learner, Kalman) else limits.PARAMETERS
        if self.size > most:
            message = f"{self.size} parameters is more than the {most} that {network.learner.kind} takes"
            raise InputError("model", message)

    def _find_regressors(self, spec: ResolvedSpec) -> None:
        signals, blocks = spec.inputs + spec.outputs, [block.name for block in self.blocks]
        if clash := [name for name in blocks if parse(name, signals)]:
            raise InputError(FIELD, f"a block may not be named {clash[0]!r}, which is a regressor")
        for source in dict.fromkeys(source for block in self.blocks for source in _sources(block)):
            if source in blocks:
                continue
            if (regressor := parse(source, signals)) is None:
                raise InputError(FIELD, f"{source!r} is neither a block nor `signal@lag`; the signals are {signals}")
            if not all(lag in spec.lags[regressor.signal] for lag in regressor.lags):
                raise InputError(FIELD, f"{source!r} is not among the lags given for {regressor.signal!r}")
            if regressor.kind == "error" and regressor.signal != self.output:
                raise InputError(FIELD, f"{source!r}: a network has errors for its own output alone")
            self.regressors.append(regressor)
            self.slots[source] = len(self.regressors)
        if self.network.adaptation:
            if len(blocks) > 1 or not isinstance(self.blocks[0], Block) or any(r.kind for r in self.regressors):
                raise InputError(FIELD, "a dafm has one plain block")
            self.regressors.append(Regressor(self.output, 1))
        self.slots |= {name: len(self.regressors) + n for n, name in enumerate(blocks, 1)}

    def _size(self, block: AnyBlock) -> int:
        terms = sum(map(count, _groups(block)))
        if self.network.adaptation:
            return block.rules * (3 * len(block.inputs) + terms + (not self.published))
        return block.rules * (2 * len(block.inputs) + terms)

    def terms(self, block: AnyBlock) -> list[tuple[int, ...]]:
        """The slots that each term multiplies."""
        terms: list[tuple[int, ...]] = []
        for group in _groups(block):
            terms += combinations_with_replacement([self.slots[source] for source in group.inputs], group.degree)
        if self.network.adaptation:
            mean = (len(self.regressors),)
            return [mean, *terms[1:]] if self.published else [(), mean, *terms[1:]]
        return terms
