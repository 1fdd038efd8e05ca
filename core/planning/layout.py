"""Checks one network, and lays out its slots and its terms."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.planning.blocks import FIELD, AnyBlock, count, groups, in_order, sources
from livesysid.core.planning.laws import LAWS
from livesysid.core.planning.parameters import Run, detailed, plain
from livesysid.core.planning.regressors import Regressor, parse
from livesysid.schema.models import Block, Network
from livesysid.schema.spec import ResolvedSpec

MOST_TRACED = 8
"""A network with longer output lags treats its own estimates as data, unless it is an observer."""


class Layout:
    moments = 0
    """The window of the signals' moments, if it needs them."""

    def __init__(self, spec: ResolvedSpec, output: str, network: Network) -> None:
        self.network = network
        self.output = output
        self.blocks = in_order(network.blocks)
        self.slots: dict[str, int] = {}
        self.regressors: list[Regressor] = []
        self._find_regressors(spec)
        self.slots |= {block.name: len(self.regressors) + n for n, block in enumerate(self.blocks, 1)}
        self.depth = max([int(network.predicts != "level"), *(r.lags[-1] for r in self.regressors)])
        self.law = LAWS[network.learner.kind](network.learner)
        self.size = sum(map(self._size, self.blocks))
        if self.size > (most := self.law.most_parameters):
            message = f"{self.size} parameters is more than the {most} that {network.learner.kind} takes"
            raise InputError("model", message)

    def _find_regressors(self, spec: ResolvedSpec) -> None:
        signals, blocks = spec.inputs + spec.outputs, [block.name for block in self.blocks]
        if clash := [name for name in blocks if parse(name, signals)]:
            raise InputError(FIELD, f"a block may not be named {clash[0]!r}, which is a regressor")
        for source in dict.fromkeys(source for block in self.blocks for source in sources(block)):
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

    def _size(self, block: AnyBlock) -> int:
        return block.rules * (2 * len(block.inputs) + sum(map(count, groups(block))))

    @property
    def traced(self) -> int:
        """How many of its own past estimates the gradient passes through."""
        own = [r.lags[-1] for r in self.regressors if r.signal == self.output and r.kind != "error"]
        deepest = max(own, default=int(self.network.predicts != "level"))
        return deepest if deepest <= MOST_TRACED or self.network.trust < 1 else 0

    def row(self) -> dict[str, Any]:
        """The fields of its `NetworkRow` that do not depend on other networks."""
        network = self.network
        return self.law.row(linear=len(self.blocks) == 1 and not self.blocks[0].inputs) | {
            "regressors": len(self.regressors),
            "blocks": len(self.blocks),
            "predicts_change": network.predicts != "level",
            "in_steps": network.predicts == "steps",
            "reads_errors": any(regressor.kind == "error" for regressor in self.regressors),
            "trust": network.trust,
            "traced": self.traced,
        }

    def runs(self, block: AnyBlock, random: np.random.RandomState) -> list[Run]:
        if isinstance(block, Block):
            return plain(block, np.array([len(term) for term in self.terms(block)]), block is self.blocks[-1], random)
        return detailed(block)

    def terms(self, block: AnyBlock) -> list[tuple[int, ...]]:
        """The slots that each term multiplies."""
        terms: list[tuple[int, ...]] = []
        for group in groups(block):
            terms += combinations_with_replacement([self.slots[source] for source in group.inputs], group.degree)
        return terms
