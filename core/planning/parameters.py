"""A block's parameters: where they start, how fast they may move, and the box that holds them."""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, Table
from livesysid.core.planning.blocks import FIELD, count
from livesysid.core.planning.laws import Law
from livesysid.schema.models import Block, DetailedBlock

PREMISE_PRIOR = 0.1


class Run(NamedTuple):
    """Parameters of one kind, rule by rule. A block has centres, widths, consequents and, in a `dafm`, w2."""

    kind: str
    start: Floats
    prior: Floats | float

    @property
    def is_fixed(self) -> bool:
        return not np.any(self.prior)

    def columns(self, law: Law) -> Floats:
        """The starting values, rates, floors and ceilings."""
        columns = np.empty((4, *self.start.shape))
        columns[0], columns[1] = self.start, law.rates(self.kind, self.prior)
        columns[2], columns[3] = law.box(self.kind)
        return columns.reshape(4, -1)


def evenly(count: int, random: np.random.RandomState) -> Floats:
    """Values spread evenly over −1 to 1, in a random order. Independent draws can fall too close to tell apart."""
    return (2 * random.permutation(count) + 1) / count - 1


def plain(block: Block, degrees: Table, last: bool, random: np.random.RandomState) -> list[Run]:
    """Unequal consequents give the premises a gradient."""
    premise = (block.rules, len(block.inputs))
    centres = random.uniform(-1, 1, premise)
    consequents = random.uniform(-1, 1, (block.rules, len(degrees)))
    if block.consequent == "constant":
        consequents = 1.5 * evenly(block.rules, random)
    elif not last:
        consequents *= np.where(degrees == 0, 1, (degrees == 1) / math.sqrt(max(1, np.sum(degrees == 1))))
    else:
        consequents *= (degrees == 0) * (0.1 if block.rules > 1 else 0.0)
    # Distances grow with the root of the number of premises, so the widths do too.
    widths = np.full(premise, max(1.0, math.sqrt(len(block.inputs) / 5)))
    return [
        Run("centre", centres, PREMISE_PRIOR),
        Run("width", widths, PREMISE_PRIOR),
        Run("consequent", consequents, 1),
    ]


def detailed(block: DetailedBlock) -> list[Run]:
    try:
        centres = np.array(block.centres).reshape(block.rules, len(block.inputs))
        widths = np.broadcast_to(block.widths, centres.shape)
        starts = [np.broadcast_to(t.start, block.rules * count(t)).reshape(block.rules, count(t)) for t in block.terms]
        priors = [np.broadcast_to(terms.prior, count(terms)) for terms in block.terms]
    except ValueError:
        raise InputError(FIELD, f"the starting values of {block.name!r} do not match its rules and terms") from None
    return [
        Run("centre", centres, block.prior),
        Run("width", widths, block.prior),
        Run("consequent", np.hstack(starts), np.concatenate(priors)),
    ]
