"""How much a square wave in one input would narrow a path's gain. Everything is scaled, and times are samples.

The wave's information on the gain, the lags and the dead time is that of its response's slopes, whitened by the
disturbance's own filter. So a drifting load favours short holds, and a slow plant long ones.
"""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.insight.process import Z
from livesysid.core.jit import Floats, table
from livesysid.core.process.disturbance import STATES, STRETCH_FIELDS, Row, whiten
from livesysid.core.process.paths import Path
from livesysid.core.process.state import ProcessState
from livesysid.core.process.uncertainty import WIDENING

MOST_HOLDS = 40
ROWS_A_HOLD = 12
NUDGE = 0.02


class Wave(NamedTuple):
    """It starts at `first`, and then alternates between `second` and `first`. Both are changes from the present."""

    first: float
    second: float
    hold: int
    opening: int
    """The first hold, which is half as long for an integrator, so that the output swings about where it is."""

    def moves(self, duration: float) -> tuple[Floats, Floats]:
        """Their times, and the levels that they go to."""
        times = np.append(0.0, np.arange(self.opening, duration, self.hold))
        return times, np.where(np.arange(len(times)) % 2, self.second, self.first)


class Experiment:
    def __init__(self, state: ProcessState, output: int, path: Path, width: float, share: float) -> None:
        """`width` is half the gain's interval over the gain, and `share` that of the samples that are measured."""
        self.path, self.head, self.covariance = path, state.heads[output], state.covariances[output]
        self.share = share
        doubt, self.lag = state.doubts[output, path.input], max(path.time_constant, 1.0)
        deviations = width / Z, doubt["time_constant"] / self.lag + NUDGE, doubt["dead_time"] / self.lag + NUDGE
        self.known = np.diag(np.array(deviations) ** -2.0)

    def _slopes(self, since: Floats) -> Floats:
        """Of the step response: by the gain's and the lags' logarithms, and by the dead time over the lag."""
        path, dead_time = self.path, self.path.dead_time
        response = path.step_response(since)
        slower = path.step_response(dead_time + (since - dead_time) / (1 + NUDGE)) * (1 + NUDGE * path.integrates)
        later = path.step_response(since - NUDGE * self.lag)
        return np.array([response, (slower - response) / NUDGE, (later - response) / NUDGE])

    def outlook(self, wave: Wave) -> tuple[Floats, Floats]:
        """Durations of two or more whole holds, and half the gain's interval after each, over the gain."""
        head, length = self.head, math.ceil(wave.hold / ROWS_A_HOLD)
        count = MOST_HOLDS * wave.hold // length
        times, levels = wave.moves(count * length)
        slopes, columns = self._slopes((np.arange(count) + 0.5) * length - 0.5).T, np.zeros((count, 3))
        for start, size in zip((times // length).astype(int), np.diff(levels, prepend=0), strict=True):
            columns[start:] += size * slopes[: count - start]
        variance, rows = head["variance"] + 1e-12, table(Row, count)
        rows["measured"] = 1
        rows["variance"] = 1 / (length * self.share) + head["resolution"] ** 2 / 12 / variance
        noise = np.array([head[name] for name in ("drive_time", "load_time", "drive_noise", "load_noise")])
        scratch = np.zeros((STATES, 3)), np.empty((2, STRETCH_FIELDS))
        whiten(noise, np.array([0, length]), rows, columns, self.covariance.copy(), *scratch)
        gained = np.cumsum(columns[:, :, None] * columns[:, None], axis=0) / (variance * WIDENING**2)
        widths = Z * np.sqrt(np.abs(np.linalg.pinv(self.known + gained, hermitian=True)[:, 0, 0]))
        durations = times[2:]
        return durations, widths[(durations // length).astype(int) - 1]
