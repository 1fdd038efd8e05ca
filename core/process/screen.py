"""Finds the lag and dead time at which one more branch would explain most, over all of them at once.

Any impulse response is close to a staircase over windows of delay that widen in proportion. So one regression on those
windows scores every candidate, with the present model's parameters free to make way for it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process import model as m
from livesysid.core.process.fit import Fit
from livesysid.core.process.model import Branch
from livesysid.core.process.modes import Modes

WIDENING = 1.2
_NO_MODES = np.zeros(0, np.complex128)


class Grid(NamedTuple):
    delays: Floats
    """The windows' edges."""
    lags: Floats
    dead_times: Floats
    """By candidate. A dead time of −1 is an effect within the sample."""
    shares: Floats
    """By window and candidate: the part of a unit gain that arrives in it."""


@lru_cache(maxsize=64)
def _grid(windows: int) -> Grid:
    delays = [0.0]
    for _ in range(windows):
        delays.append(max(delays[-1] + 1, round(delays[-1] * WIDENING)))
    edges, candidates = np.array(delays), [(0.05, -1.0)]
    for lag in 0.4 * 1.6 ** np.arange(math.log(delays[-1]) / math.log(1.6)):
        last = -math.inf
        for dead_time in edges[edges <= min(delays[-1] / 2, m.LONGEST_DEAD_TIME)].tolist():
            if dead_time - last >= lag / 4 and dead_time <= 60 * lag:
                candidates.append((lag, last := dead_time))
    lags, dead_times = np.array(candidates).T
    risen = -np.expm1(-np.maximum(edges[:, None] - 1 - dead_times, 0) / lags)
    return Grid(edges, lags, dead_times, np.diff(risen, axis=0))


def _window_count(duration: int) -> int:
    return max(4, min(duration // 2, 8 + int(math.log(max(duration / 16, 1)) / math.log(WIDENING))))


class Screening(NamedTuple):
    """Each array goes by candidate."""

    input: int
    grid: Grid
    evidence: Floats
    """The log of the factor by which it would make the record more probable."""
    gains: Floats
    deviations: Floats
    """Of the gains."""

    def branch(self, candidate: int) -> Branch:
        branch, dead_time = Branch(input=self.input), self.grid.dead_times[candidate]
        branch.values[m.GAIN], branch.values[m.LAG] = self.gains[candidate], math.log(self.grid.lags[candidate])
        branch.values[m.DEAD_TIME] = max(dead_time, 0)
        if dead_time < 0:
            branch.values[m.LEAD], branch.values[m.LAG], branch.priors[m.LEAD] = self.gains[candidate], 1.0, 1.0
        return branch


def screen(fit: Fit, input: int, instant: bool) -> Screening:
    """`instant` allows an effect within the sample."""
    record, grid = fit.record, _grid(_window_count(fit.record.duration))
    u = record.u[input] - np.sum(record.shares * record.u[input])
    integrals = np.array([record.means(Modes(delay - 1, 0.0, 1.0, _NO_MODES, _NO_MODES), u) for delay in grid.delays])
    windows = -np.diff(integrals, axis=0).T / np.diff(grid.delays)
    windows *= fit.model.bent_slope(fit.total)[:, None]
    # A sample of the rows is enough for the priors.
    spreads = np.einsum("rw,wc->rc", windows[:: len(record) // 48 + 1], grid.shares).std(axis=0)
    priors = 1.5 * record.y.std() / (spreads + 1e-3) + 1e-6

    own, pull, _ = fit.regress(np.ascontiguousarray(windows))
    information = np.maximum(np.sum(np.einsum("vw,wc->vc", own, grid.shares) * grid.shares, axis=0), 0) + priors**-2
    gains = pull @ grid.shares / information
    evidence = (gains**2 * information - np.log(information * priors**2)) / 2
    evidence[(grid.dead_times < 0) & (not instant)] = -np.inf
    return Screening(input, grid, evidence, gains, information**-0.5)
