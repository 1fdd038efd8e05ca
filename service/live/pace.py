"""Whether the times of posted rows keep the sample time."""

import numpy as np

from livesysid.service.live.batches import Floats
from livesysid.service.live.state import State

WINDOW = 64
"""Earlier times that a batch is judged with, since a single row shows nothing."""
FEWEST = 3
NEAR = 10
"""A step of more periods is a gap, whose length says nothing of the pace."""
STRETCH = 0.05
_CURE = "Post such data to /readings, which averages it onto the sample time, or use a session with the right one."


def recent_times(state: State, t: Floats | None, restart: bool) -> Floats | None:
    """A batch's times, after those of the rows just before it. Call it before they are committed."""
    if t is None or restart:
        return t
    offset, earlier = state.times
    if offset != state.head.next_offset:
        tail = np.frombuffer(state.head.records, state.layout)
        begins = np.flatnonzero(tail["restart"] | np.isnan(tail["t"]))
        earlier = tail["t"][begins[-1] + 1 if len(begins) else 0 :]
    return np.concatenate([earlier, t])


def warning(state: State, times: Floats, stop: int) -> str | None:
    """For the times before offset `stop`, which it keeps for the next batch."""
    state.times = stop, times[-WINDOW:].copy()
    if (period := state.model.spec.sample_time) is None or len(times) <= FEWEST:
        return None
    steps = (times[1:] - times[:-1]) / period
    if np.abs(steps - 1).max() <= STRETCH:
        return None
    true = steps[steps < NEAR]
    taken = np.maximum(np.rint(true), 1).sum()
    if 2 * (np.rint(steps) - 1 > state.model.longest_gap).sum() > len(steps):
        effect = "so they count as breaks, and no dynamics can be learned"
    elif abs(true.sum() - taken) > max(1, STRETCH * taken):
        effect = f"so time constants come out {taken / true.sum():.2g} times their true size"
    else:
        return None
    usual = np.median(steps) * period
    return f"t: the rows are about {usual:.3g} s apart and sample_time is {period:g}, {effect}. {_CURE}"
