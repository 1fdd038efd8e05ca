"""Smaller linear models that respond as a larger one does."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import solve_discrete_lyapunov

from livesysid.core.jit import Floats, Table


class Projection(NamedTuple):
    """The small state is `down` × the large one, and the large one is about `up` × the small one."""

    down: Floats
    up: Floats


def delay_line(length: int, order: int) -> Projection:
    """A line of past values, the newest first, as the polynomial through them. Its dynamics are close to Padé's."""
    if order >= length:
        return Projection(np.eye(length), np.eye(length))
    basis = np.linalg.qr(legvander(np.linspace(-1, 1, length), order - 1))[0]
    basis *= np.sign(basis[-1])
    return Projection(basis.T / np.sqrt(length), basis * np.sqrt(length))


def _root(gramian: Table) -> Floats:
    sizes, directions = np.linalg.eigh(gramian)
    return np.asarray(directions * np.sqrt(np.maximum(sizes, 0)))


def balanced(a: Floats, b: Floats, c: Floats, tolerance: float) -> tuple[Projection, int]:
    """Balanced states of a stable discrete system, the weightiest first, and how many of them matter.

    Leaving out the rest changes no frequency response by more than about `tolerance` times the largest.
    """
    reached, seen = _root(solve_discrete_lyapunov(a, b @ b.T)), _root(solve_discrete_lyapunov(a.T, c.T @ c))
    left, sizes, right = np.linalg.svd(seen.T @ reached)
    real = sizes > 1e-8 * sizes.max(initial=1e-300)
    roots = np.sqrt(sizes[real])
    projection = Projection((seen @ left[:, real] / roots).T, reached @ right[real].T / roots)
    return projection, int(np.sum(np.cumsum(sizes[real][::-1]) > tolerance * sizes.max(initial=0)))


def settled(system: Floats, states: int, kept: int) -> Floats:
    """[[A, B], [C, D]] with all but the first `kept` states taken to have settled, which keeps the gains exactly."""
    rows, columns = (np.delete(np.arange(size), np.s_[kept:states]) for size in system.shape)
    rest = np.linalg.solve(np.eye(states - kept) - system[kept:states, kept:states], system[kept:states, columns])
    return np.asarray(system[np.ix_(rows, columns)] + system[rows, kept:states] @ rest)
