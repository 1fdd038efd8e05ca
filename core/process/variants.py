"""A path with other dynamics from some time on, and how well each such variant fits a model's errors."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table
from livesysid.core.process import model as m
from livesysid.core.process.fit import Fit, gram_of
from livesysid.core.process.model import Branch
from livesysid.core.process.state import Aspect

DEAD_TIMES, LAGS = (-1.2, -0.6, -0.3, 0.3, 0.5, 0.8, 1.2, 1.8, 2.7), (0.4, 2.5)
"""The variants beside another gain: shifts in time constants, and ratios."""
CURVE_PRIORS = np.array([0.15, 0.08, 0.04])
JOLT = 0.5
"""The prior deviation of the load that comes with a change, in the input's spans."""
SLIGHT = 0.12
"""A scan passes over what is less than this share of the path's response."""
LEAST_BEFORE, LEAST_AFTER, TIMES_SCANNED = 24, 3, 128
"""The first two are rows."""


class Trial(NamedTuple):
    """One variant of a path, from one time on."""

    score: float
    """A χ² with one degree of freedom."""
    rival: float
    """The best score of another aspect."""
    time: int
    variant: int
    amount: float
    """The multiple of the variant's difference that fits best."""
    pattern: Floats
    """By row: what that adds to the output."""
    jolt: Floats
    """And what the change adds by moving the level, as a load on the input would."""


class Variants:
    """Other dynamics on one input's path, and what they would add to the output. The first doubles the gain."""

    def __init__(self, fit: Fit, input: int) -> None:
        self.fit, self.input, path = fit, input, dict(fit.model.path(input))
        self.branches, self._through = list(path.values()), fit.model.bent_slope(fit.total)
        self.settling, lag = max(b.settling for b in self.branches), min(b.lag for b in self.branches)
        self.dead_time = min(branch.values[m.DEAD_TIME] for branch in self.branches)
        shifts = [max(share * (lag + 1), -self.dead_time) for share in DEAD_TIMES]
        self.kinds = [(Aspect.GAIN, 0.0), *((Aspect.DEAD_TIME, x) for x in shifts), *((Aspect.LAG, x) for x in LAGS)]
        self._modes = [[self._varied(branch, *kind).modes() for branch in self.branches] for kind in self.kinds]
        self._drives = [branch.drive(fit.record.u[input]) for branch in self.branches]
        # A move into a new range may show a curve, so one makes way even if the model has none.
        own = [n for n, (part, _) in enumerate(fit.places) if part == 0 or part - 1 in path]
        bends = fit.slopes([(min(path) + 1, m.BEND.start + n) for n in range(len(CURVE_PRIORS))]) * CURVE_PRIORS
        self._known = np.column_stack([fit.jacobian[:, own], fit.scaled(bends)])
        self._covariance = np.linalg.inv(gram_of(self._known) + np.eye(self._known.shape[1]))

    @staticmethod
    def _varied(branch: Branch, aspect: Aspect, size: float) -> Branch:
        other = branch.copy()
        if aspect == Aspect.DEAD_TIME:
            other.values[m.DEAD_TIME] += size
        elif aspect == Aspect.LAG:
            other.values[m.LAG] += math.log(size)
        return other

    def _respond(self, variant: int, drives: list[Floats]) -> Floats:
        return np.asarray(self._through * sum(map(self.fit.record.means, self._modes[variant], drives)))

    def _block(self, times: Floats | int) -> Table:
        edges = self.fit.record.edges
        return np.asarray(np.clip(np.searchsorted(edges, times), 1, len(edges) - 2))

    def columns(self, time: int, variants: Sequence[int]) -> list[Floats]:
        """For the input's moves from this time on."""
        block = int(self._block(time))
        drives = [(drive - drive[block - 1]) * (np.arange(len(drive)) >= block) for drive in self._drives]
        present = self._respond(0, drives)
        return [self._respond(variant, drives) - present if variant else present for variant in variants]

    def _left(self, errors: Floats) -> Floats:
        """What the path's own numbers cannot account for."""
        fitted = self._covariance @ np.einsum("ij,i", self._known, errors)
        return np.asarray(errors - np.einsum("ij,j", self._known, fitted))

    def scan(self) -> tuple[float, int, int]:
        """A quick score test of every variant from each row on. Returns the best score, its time and its variant."""
        raw, count = self.columns(0, range(len(self.kinds))), len(self._known)
        columns, errors = self.fit.scaled(np.column_stack(raw)), self._left(self.fit.jacobian[:, -1])
        rows = np.arange(count - LEAST_AFTER, LEAST_BEFORE - 1, -max(1, count // TIMES_SCANNED))[::-1]

        def onwards(values: Floats) -> Floats:
            return np.cumsum(np.add.reduceat(values, rows)[::-1], axis=0)[::-1]

        shared, energies = onwards(columns[:, :, None] * self._known[:, None, :]), onwards(columns**2)
        information = energies - np.sum(np.einsum("rck,kl->rcl", shared, self._covariance) * shared, axis=2) + 1
        amounts, scores = _scored(onwards(columns * errors[:, None]), information, np.arange(len(raw)))
        scores *= amounts**2 * energies > SLIGHT**2 * energies[:, :1]
        at, variant = np.unravel_index(scores.argmax(), scores.shape)
        return float(scores[at, variant]), int(self.fit.record.starts[rows[at]] - self.dead_time), int(variant)

    def best(self, errors: Floats, times: Floats, variants: Sequence[int]) -> Trial:
        """Simulates these variants from about these times on. `errors` are scaled, and are those of no change."""
        edges, width = self.fit.record.edges, len(variants) + 1
        blocks, raw = np.unique(self._block(times)).tolist(), list[Floats]()
        for block in blocks:
            step = (np.arange(len(edges) - 1) >= block) * JOLT
            raw += [*self.columns(edges[block], variants), self._respond(0, [step] * len(self.branches))]
        columns = self.fit.scaled(np.column_stack(raw))
        pulls = np.einsum("ij,i", columns, self._left(errors)).reshape(-1, width)
        shared = np.einsum("ij,ik", columns, self._known).reshape(len(blocks), width, -1)
        columns, explained = columns.reshape(len(errors), -1, width), np.einsum("tck,kl->tcl", shared, self._covariance)
        own = np.sum(columns**2, axis=0) - np.sum(explained * shared, axis=2) + 1
        with_jolt = np.einsum("itc,it->tc", columns, columns[..., -1]) - np.sum(explained * shared[:, -1:], axis=2)
        shares = with_jolt[:, :-1] / own[:, -1:]
        amounts, scores = _scored(
            pulls[:, :-1] - shares * pulls[:, -1:], own[:, :-1] - shares * with_jolt[:, :-1], np.array(variants)
        )
        totals = scores + pulls[:, -1:] ** 2 / own[:, -1:]
        at, n = map(int, np.unravel_index(totals.argmax(), totals.shape))
        others = [self.kinds[variant][0] != self.kinds[variants[n]][0] for variant in variants]
        rival = scores[at, n] - totals[at, n] + totals[:, others].max(initial=0)
        jolt = pulls[at, -1] / own[at, -1] - shares[at, n] * amounts[at, n]
        added = amounts[at, n] * raw[at * width + n], jolt * raw[at * width + width - 1]
        return Trial(scores[at, n], rival, int(edges[blocks[at]]), variants[n], amounts[at, n], *added)


def _scored(pulls: Floats, information: Floats, variants: Table) -> tuple[Floats, Floats]:
    """The best amounts and their scores. Another dead time or lag is taken as it is, or nearly."""
    amounts = np.where(variants, np.clip(pulls / information, 0.7, 1.2), pulls / information)
    return amounts, np.nan_to_num(amounts * (2 * pulls - amounts * information))
