"""How much wider a forecast's band is for moving inputs whose gains are in doubt."""

import numpy as np

from livesysid.core.conditioning.scale import per_span
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats
from livesysid.core.process.state import INSTALLED, ProcessState
from livesysid.core.process.uncertainty import POINTS

BEYOND = 0.3
"""Past its range, an input's gain is in doubt by this share of the output's range over its own."""
HELD = 3.0
"""The same for any move in a loop that has only held its set point, and so has kept the output's range small."""
LARGEST = 1e6
"""No move counts as more spans than this."""


def added_variances(state: ProcessState, stream: Stream, u: Floats, shares: Floats) -> Floats | float:
    """By candidate, step and output. The mean move so far stands for what has come through the plant's lags."""
    inputs = u.shape[2]
    if not (inputs and state.searches["ended_at"].any()):
        return 0.0
    low, high, last = stream.scales["low"], stream.scales["high"], stream.signals["last"][:inputs]
    spans, steps = (high - low) / 2, np.arange(1, u.shape[1] + 1)[:, None]
    within = np.clip(u, np.minimum(low[:inputs], last), np.maximum(high[:inputs], last))
    moves = np.cumsum([u - last, u - within], axis=2) * (per_span(spans[:inputs]) / steps)
    moves, beyond = np.minimum(np.abs(moves), LARGEST) ** 2
    # Of an input that has never moved, nothing is known but that it might move the whole output.
    beyond = BEYOND**2 * beyond + (spans[:inputs] == 0) * (u != last).any(axis=1, keepdims=True)

    ready, held = state.heads["ready"][:, None], state.searches["held_since"][:, None] > 0
    moved = state.scales["span"][:, INSTALLED, :-1] > 0
    doubts = np.where(ready, shares[:, None] * moved * state.gain_doubts[:, :, len(POINTS) // 2], HELD * held)
    added = moves @ doubts.T**2 + beyond.sum(axis=2, keepdims=True) / np.sqrt(inputs)
    risen = -np.expm1(-3 * steps / (state.heads["settling"] + 1))
    return np.asarray(added * (risen * spans[inputs:]) ** 2)
