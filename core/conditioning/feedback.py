"""Telling a plant from its controller.

An input that is set from the same sample's output gives that output away. A model that reads it at lag 0 learns the
controller in place of the plant, and forecasts the wrong sign. So does one that learns from a loop at rest.

A loop shows itself in one of two ways. If its set point moves, the input moves alone at those times, which is tested
here. If it stands still, the input follows one law of the output throughout, which `holding` tests.
"""

import numpy as np

from livesysid.core.conditioning.holding import answering, fit
from livesysid.core.jit import Floats

HELD_ROWS = 1000
"""Samples in the test for a loop that holds one set point."""
LAGS = 4
LEAST_ROWS = 60
LAWFUL = 0.15
"""Under a controller, knowing y(k) leaves less than this share of what is not yet known of u(k)."""
SET_POINT_MOVE = 5.0
"""A miss of the controller's law this many times the input's usual surprise is a move of the set point."""
UNSEEN = 0.3
"""The output shows less than this share of such a move at once."""
PREDICTABLE = 0.5
"""Without lag 0 less than this share of the output's deviation may be left, or leaving it out would cost too much."""
ANSWERED = 0.5
"""An output answers the inputs if they leave less than this share of the variance that its own past leaves."""
ROWS_A_LAG = 6
"""Samples for each input lag in that test, so that chance cannot explain as much."""


def _misses(x: Floats, target: Floats) -> Floats:
    """Set-point moves are few, so the fit keeps to the rows that it explains best."""
    kept, share = np.ones(len(target), bool), len(target) * 4 // 5
    for _ in range(5):
        misses = target - x @ fit(x[kept], target[kept])
        kept = np.abs(misses) <= np.partition(np.abs(misses), share)[share]
    return misses


def _is_controlled(u: Floats, y: Floats) -> bool:
    """Whether u(k) follows from y(k), but for set-point moves that y(k) does not yet show. The columns are lags.

    A plant that answers at once also ties the two together, but never lets its input move alone.
    """
    past = np.column_stack([u[:, 1:], y[:, 1:], np.ones(len(u))])
    surprises, misses = _misses(past, u[:, 0]), _misses(np.column_stack([past, y[:, 0]]), u[:, 0])
    surprise, miss = np.median(np.abs(surprises)), np.median(np.abs(misses)) + 1e-6
    moves = np.abs(misses) > max(SET_POINT_MOVE * surprise, np.abs(misses).max() / 2)
    alone = np.abs(surprises - misses)[moves].sum() < UNSEEN * np.abs(misses)[moves].sum()
    return bool(alone and miss < LAWFUL * surprise)


def _step_response(own: Floats, by_input: Floats) -> Floats:
    """Each input's effect on an output after 20 samples. The coefficients go by lag, and then by input."""
    responses = np.zeros((LAGS, by_input.shape[1]))
    for step in range(20):
        responses = np.vstack([own @ responses + by_input[: step + 1].sum(axis=0), responses[:-1]])
    return np.asarray(responses[0])


def _following_moves(samples: Floats, inputs: int) -> set[int]:
    """The inputs that follow an exact law of some output, and that oppose it as negative feedback does."""
    lagged = np.stack([samples[LAGS - lag : len(samples) - lag] for lag in range(LAGS + 1)], axis=1)
    looped = set()
    for output in range(inputs, samples.shape[1]):
        rows = lagged[:, :, [*range(inputs), output]]
        rows = rows[~np.isnan(rows).any(axis=(1, 2))]
        if len(rows) < max(LEAST_ROWS, 3 * LAGS * (inputs + 1)):
            continue
        rows -= rows.mean(axis=(0, 1))
        rows /= np.abs(rows).max(axis=(0, 1)) + 1e-300
        now, past = rows[:, 0], np.column_stack([rows[:, 1:].reshape(len(rows), -1), np.ones(len(rows))])
        coefficients = fit(past, now)
        surprises, dynamics = now - past @ coefficients, coefficients[:-1, -1].reshape(LAGS, -1)
        together = surprises[:, -1] @ surprises[:, :-1]
        opposing = together * np.sign(_step_response(dynamics[:, -1], dynamics[:, :-1])) < 0
        if surprises[:, -1].std() < PREDICTABLE * now[:, -1].std():
            looped |= {s for s in np.flatnonzero(opposing).tolist() if _is_controlled(rows[:, :, s], rows[:, :, -1])}
    return looped


def _holding_still(samples: Floats, inputs: int) -> set[int]:
    """The inputs that have lately held some output at one set point."""
    held = set()
    for y in samples[-HELD_ROWS:, inputs:].T:
        u = samples[-HELD_ROWS:, :inputs]
        start = np.flatnonzero(np.isnan(u).any(axis=1) | np.isnan(y)).max(initial=-1) + 1
        held |= {*np.flatnonzero(answering(u[start:], y[start:])).tolist()}
    return held


def controlled_inputs(samples: Floats, inputs: int) -> set[int]:
    """The inputs that a controller sets, by either test. Signals go inputs first, and may hold NaN."""
    if len(samples) < LEAST_ROWS:
        return set()
    return _following_moves(samples, inputs) | _holding_still(samples, inputs)


def answers(u: Floats, y: Floats, depth: int) -> bool:
    """Whether past inputs explain most of what some output's own past leaves open (Granger's test).

    Under feedback alone they do not, since they only repeat past outputs. Unmeasured outputs are NaN.
    """
    inputs, reach = u.shape[1], min(depth, len(y) // (ROWS_A_LAG * max(u.shape[1], 1)))
    if not inputs or not reach:
        return False
    start = max(reach, LAGS)
    past_inputs = np.hstack([u[start - lag : len(u) - lag] for lag in range(1, reach + 1)])
    for output in y.T:
        own = np.column_stack([output[start - lag : len(y) - lag] for lag in range(LAGS + 1)])
        rows = np.hstack([own, past_inputs])
        rows = rows[~np.isnan(rows).any(axis=1)]
        if len(rows) < 2 * rows.shape[1]:
            continue
        rows -= rows.mean(axis=0)
        rows /= np.abs(rows).max(axis=0) + 1e-300
        left = []
        for x in rows[:, 1 : LAGS + 1], rows[:, 1:]:
            left.append(np.sum((rows[:, 0] - x @ fit(x, rows[:, 0])) ** 2) / (len(x) - x.shape[1]))
        if left[1] + 1e-6 < ANSWERED * left[0]:
            return True
    return False
