"""Telling when an input only answers an output, as a controller's does while its set point stands still.

Such data shows the controller's law far more clearly than the plant's, and a fit to it can have any gain.
`feedback` puts this test beside the one for a set point that moves.
"""

import numpy as np

from livesysid.core.jit import Floats

LEAST_ROWS = 40
SMOOTH_ROWS = 400
LAWFUL = 0.02
"""The share of the input's variance that the law may leave. Rounding in the log accounts for that much."""
JITTER_PASSED = 0.5
"""The share of the input's sample-to-sample changes that the law must explain."""
INTEGRAL_NEEDED = 3.0
"""Without its integral, the law would miss by this many times more."""
EXACT = 1e-3
"""The share that an integral-free law may leave. Two real sensors never agree so well."""


def fit(x: Floats, y: Floats) -> Floats:
    """Least squares on columns of about unit size, which may be collinear."""
    return np.asarray(np.linalg.solve(x.T @ x + 1e-9 * np.eye(x.shape[1]), x.T @ y), np.float64)


def _explain(law: Floats, u: Floats) -> tuple[Floats, Floats]:
    """Coefficients by term and input, and the share of each input's variance that is left."""
    law = (law - law.mean(axis=0)) / (law.std(axis=0) + 1e-12)
    u = u - u.mean(axis=0)
    coefficients = fit(law, u)
    return coefficients, np.sum((u - law @ coefficients) ** 2, axis=0) / (np.sum(u**2, axis=0) + 1e-300) + 1e-9


def _jitters(values: Floats) -> bool:
    """Whether the changes tend to undo each other, as those of white noise do."""
    changes = np.diff(values)
    return bool(changes[1:] @ changes[:-1] < -0.2 * changes @ changes)


def answering(u: Floats, y: Floats) -> Floats:
    """For each input, whether it follows a P, PI or PID law of the output about one set point. Values are unbroken."""
    if len(y) < LEAST_ROWS or not np.ptp(y):
        return np.zeros(u.shape[1], bool)
    y, moving = (y - y.mean()) / np.ptp(y), np.ptp(u[3:], axis=0) > 0
    u = ((u - u[-1]) / np.where(moving, np.ptp(u, axis=0), np.inf))[3:]
    recent = np.column_stack([y[3 - lag : len(y) - lag] for lag in range(4)])
    # The ramp stands for the set point's unknown distance from the mean.
    law = np.column_stack([recent, np.arange(len(recent)), np.cumsum(y)[2:-1]])
    coefficients, left = _explain(law, u)
    passes_jitter = _explain(np.diff(law, axis=0)[:, [0, 1, 2, 3, 5]], np.diff(u, axis=0))[1] < 1 - JITTER_PASSED
    integrates = (_explain(law[:, :-1], u)[1] > INTEGRAL_NEEDED * left) & (
        coefficients[:4].sum(axis=0) * coefficients[5] > 0
    )
    # A plant without lag is an exact law too, but its input is not a drift with noise on top.
    noisy_drift = y[1:] @ y[:-1] > 0.3 * y @ y and _jitters(y)
    proportional = noisy_drift & (_explain(recent[:, :1], u)[1] < EXACT)
    # Any two smooth signals are tied by some such law for a while.
    telling = len(y) >= SMOOTH_ROWS or _jitters(np.diff(y))
    return np.asarray(telling & (left < LAWFUL) & passes_jitter & (integrates | proportional) & moving)
