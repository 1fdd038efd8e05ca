"""A path as one transfer function with one dead time. Times are samples."""

import numpy as np
from numpy.polynomial import Polynomial
from scipy.linalg import block_diag

from livesysid.core.jit import Floats
from livesysid.core.process import model as m
from livesysid.core.process.model import Branch
from livesysid.core.process.paths import Path
from livesysid.core.process.tangent import realised
from livesysid.core.reduction import balanced, settled

TOLERANCE = 0.005
S = Polynomial([0, 1])


def _own_form(branch: Branch) -> tuple[Polynomial, Polynomial]:
    gain, lead, lag, shape = *branch.values[: m.LAG], *np.exp(branch.values[[m.LAG, m.SHAPE]])
    if branch.integrates:
        return gain + lead * S, S * (1 + lag * S)
    return gain + lead * lag * S, 1 + lag * S + branch.has_second_lag * shape * (lag * S) ** 2


def _reduced(path: Path, dead_time: float) -> tuple[Polynomial, Polynomial]:
    """The branches with their corrections and their further dead times, in as few lags as match them."""
    period = path.horizon / 2000
    parts, slope = [], 0.0
    for weight, branch in zip(path.weights, path.branches, strict=True):
        modes = branch.modes()
        later = max(modes.dead_time - dead_time, 0)
        # An integrator that starts later is one that starts now, less a constant.
        slope, direct = slope + weight * modes.slope, modes.direct - later * modes.slope
        part = realised(modes._replace(dead_time=later / period, direct=direct, slope=0.0, lags=modes.lags / period))
        parts.append(part._replace(c=weight * part.c, d=weight * part.d))
    a, b, c = block_diag(*(part.a for part in parts)), np.hstack([p.b for p in parts]), np.hstack([p.c for p in parts])
    (down, up), kept = balanced(a, b[:, None], c[None], TOLERANCE)
    system = np.block([[down @ a @ up, down @ b[:, None]], [c[None] @ up, sum(part.d for part in parts)]])
    system, identity = settled(system, len(down), kept), np.eye(kept)
    # Tustin's rule, at a period so short that it is exact.
    inverse = np.linalg.inv(system[:-1, :-1] + identity)
    a, b, c = 2 / period * (identity - 2 * inverse), 4 / period * inverse @ system[:-1, -1], system[-1, :-1] @ inverse
    direct = system[-1, -1] - c @ system[:-1, -1]
    below, closed = (
        Polynomial(np.atleast_1d(np.poly(np.linalg.eigvals(x))).real[::-1]) for x in (a, a - np.outer(b, c))
    )
    above, below = (closed + (direct - 1) * below) / below.coef[0], below / below.coef[0]
    return (above * S + slope * below, below * S) if slope else (above, below)


def transfer_function(path: Path) -> tuple[Floats, Floats]:
    """The numerator and the denominator, from the lowest power up. The dead time is the path's."""
    (branch, *others), weight = path.branches, path.weights[0]
    if others or branch.values[m.CORRECTION].any():
        (above, below), weight = _reduced(path, path.dead_time), 1.0
    else:
        above, below = _own_form(branch)
    return weight * np.array(above.trim().coef, np.float64), np.array(below.trim().coef, np.float64)
