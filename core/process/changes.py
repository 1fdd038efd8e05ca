"""Finds where a plant's dynamics changed, so that its past does not outvote its present.

A load moves the output once, and the disturbance takes it up. A changed plant answers every later move differently.
"""

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process import model as m
from livesysid.core.process.fit import Fit

SIZE = 0.2
"""The least change, as a share of the path's response."""
SIGNIFICANCE = 40.0
"""Of a χ² with three degrees of freedom. It is far out, since every row is tried at every review."""
EACH_HALF = 3.0
"""Standard deviations by which each half of the evidence must show the change."""
_PLACES = m.GAIN, m.LAG, m.DEAD_TIME


def _is_repeated(fit: Fit, pattern: Floats, row: int, settling: float) -> bool:
    """Whether the misfit after `row` follows this pattern at two separate times."""
    pattern, errors, times = pattern[row:], fit.jacobian[row:, -1], fit.record.starts[row:]
    early, middle, late = np.searchsorted(np.cumsum(pattern**2), np.array([0.2, 0.5, 0.8]) * np.sum(pattern**2))
    halves = slice(middle), slice(middle, None)
    shown = all(np.sum(pattern[h] * errors[h]) > EACH_HALF * np.sqrt(np.sum(pattern[h] ** 2)) for h in halves)
    return shown and times[late] - times[early] > settling / 2


def _change(fit: Fit, n: int) -> tuple[float, int]:
    """The score test of other dynamics for branch n from each row on. Returns the best that counts, and its row."""
    slopes, errors = fit.jacobian[:, [fit.places.index((n + 1, place)) for place in _PLACES]], fit.jacobian[:, -1:]
    rows = np.arange(8, len(slopes) - 8, max(1, len(slopes) // 256))
    pulls = np.cumsum((slopes * errors)[::-1], axis=0)[::-1][rows]
    after = np.cumsum((slopes[:, :, None] * slopes[:, None, :])[::-1], axis=0)[::-1]
    whole, after = after[0] + np.eye(3), after[rows]
    information = after - after @ np.linalg.inv(whole) @ after + np.eye(3)
    shifts = np.linalg.solve(information, pulls[:, :, None])[:, :, 0]
    scores = np.sum(shifts * pulls, axis=1)
    if not len(rows) or scores.max() < SIGNIFICANCE:
        return 0.0, 0
    best, branch = int(scores.argmax()), fit.model.branches[n]
    response = whole[0, 0] * (branch.values[m.GAIN] / branch.priors[m.GAIN]) ** 2
    pattern = np.sum(slopes * shifts[best], axis=1)
    # Whichever side is shorter bears the misfit. A fit that leans on the later rows leaves it in the earlier ones.
    if after[best, 0, 0] > whole[0, 0] / 2:
        repeated = _is_repeated(fit, -pattern * (np.arange(len(pattern)) < rows[best]), 0, branch.settling)
    else:
        repeated = _is_repeated(fit, pattern, rows[best], branch.settling)
    return float(scores[best]) * (np.sum(pattern**2) > SIZE**2 * response and repeated), int(rows[best])


def find_change(fit: Fit) -> tuple[int, int] | None:
    """The time on the memory's clock from which the plant has been as it is now, and the input whose path changed."""
    branches = fit.model.branches
    sizes = [response.std() for response in fit.responses]
    found = [(*_change(fit, n), b.input) for n, b in enumerate(branches) if sizes[n] > 0.2 * max(sizes)]
    score, row, input = max(found, default=(0.0, 0, 0))
    return (int(fit.record.starts[row]), input) if score else None
