"""A block's parameters: where they start, how fast they may move, and the box that holds them."""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats
from livesysid.core.planning.layout import FIELD, AnyBlock, Layout, count
from livesysid.schema import limits
from livesysid.schema.models import Block, DetailedBlock, Gradient, Kalman, Learner, Rates

BOXES = {"centre": (-100.0, 100.0), "width": (0.05, 100.0), "consequent": (-1e4, 1e4)}
"""What the projection keeps each kind of parameter within, on scaled signals."""
PREMISE_PRIOR = 0.1


class Run(NamedTuple):
    """Parameters of one kind, rule by rule. A block has centres, widths, consequents and, in a `dafm`, w2."""

    kind: str
    start: Floats
    prior: Floats | float

    @property
    def is_fixed(self) -> bool:
        return not np.any(self.prior)

    def columns(self, learner: Learner) -> Floats:
        """The starting values, rates, floors and ceilings."""
        floor, ceiling = BOXES[self.kind]
        if isinstance(learner, Gradient):
            # The papers' baseline has no projection, only the floor that keeps a width a width.
            floor, ceiling = floor if self.kind == "width" else -limits.MAGNITUDE, limits.MAGNITUDE
        columns = np.empty((4, *self.start.shape))
        columns[0], columns[2], columns[3] = self.start, floor, ceiling
        if isinstance(learner, Kalman):
            columns[1] = np.maximum(learner.prior * self.prior, 1e-30)
        else:
            columns[1] = getattr(learner.rate, self.kind) if isinstance(learner.rate, Rates) else learner.rate
            columns[1] *= np.asarray(self.prior) > 0
        return columns.reshape(4, -1)


def _evenly(count: int, random: np.random.RandomState) -> Floats:
    """Values spread evenly over −1 to 1, in a random order. Independent draws can fall too close to tell apart."""
    return (2 * random.permutation(count) + 1) / count - 1


def _plain(layout: Layout, block: Block, random: np.random.RandomState) -> list[Run]:
    """Unequal consequents give the premises a gradient."""
    premise, degrees = (block.rules, len(block.inputs)), np.array([len(term) for term in layout.terms(block)])
    centres = random.uniform(-1, 1, premise)
    consequents = random.uniform(-1, 1, (block.rules, len(degrees)))
    if block.consequent == "constant":
        consequents = 1.5 * _evenly(block.rules, random)
    elif block is not layout.blocks[-1]:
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


def _adaptive(layout: Layout, block: Block, random: np.random.RandomState) -> list[Run]:
    """v, w1, u and w2. Centred rules start by tiling the signals' range, and by concluding about ȳ."""
    premise, terms, least = (block.rules, len(block.inputs)), len(layout.terms(block)), BOXES["width"][0]
    if layout.published:
        v, w1, w2 = random.uniform(least, 1, (3, *premise))
        u = random.uniform(0, 1, (block.rules, terms))
    else:
        # On a signal that fills −1 to 1 evenly, s² is 1/3. The outer rules must reach its ends, at ±1.73 s.
        v = 2 * np.array([_evenly(block.rules, random) for _ in block.inputs]).T
        spread = max(len(block.inputs), 5) / block.rules ** (2 / max(len(block.inputs), 1))
        w2 = np.full(premise, 0.1)
        w1 = np.clip(spread / (1 / 3 + w2), *BOXES["width"])
        u = np.zeros((block.rules, terms))
        u[:, 0], u[:, 1] = random.uniform(-0.1, 0.1, block.rules), 1.0
    premises = [Run(kind, start, PREMISE_PRIOR) for kind, start in (("centre", v), ("width", w1), ("width", w2))]
    return [*premises[:2], Run("consequent", u, 1), premises[2]]


def _detailed(block: DetailedBlock) -> list[Run]:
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


def runs(layout: Layout, block: AnyBlock, random: np.random.RandomState) -> list[Run]:
    if isinstance(block, Block):
        return (_adaptive if layout.network.adaptation else _plain)(layout, block, random)
    return _detailed(block)
