"""One update of one network: a learner's step, then the projection."""

import math

from livesysid.core.block import dot
from livesysid.core.jit import Floats, kernel
from livesysid.core.learners.descent import descend
from livesysid.core.learners.kalman import filter_step
from livesysid.core.planning.wiring import KALMAN, NetworkRow, Wiring, Work, own
from livesysid.core.state.tables import Learned, Record, Signal, Standing


@kernel
def _move(theta: Floats, step: Floats, error: float, floor: Floats, ceiling: Floats) -> bool:
    """θ ← θ − e·step, projected onto the box. Returns whether the projection acted."""
    held = 0
    for i in range(len(theta)):
        proposed = theta[i] - error * step[i]
        theta[i] = min(max(proposed, floor[i]), ceiling[i])
        held += theta[i] != proposed
    return held > 0


@kernel
def update(
    net: NetworkRow,
    wiring: Wiring,
    learned: Learned,
    standing: Standing,
    record: Record,
    signal: Signal,
    error: float,
    uncertainty: float,
    work: Work,
) -> bool:
    """Learns the error e = ŷ − y along `work.gradient`, or drops it if the result would not be finite."""
    gradient, step = work.gradient[: net.parameters], work.step[: net.parameters]
    finite = True
    if net.learner == KALMAN:
        finite = filter_step(net, wiring, learned, standing, signal, error, uncertainty, work)
    else:
        descend(net, wiring, work)
    length = dot(step, step)
    if not (finite and length * error**2 < math.inf):
        record.dropped += 1
        return False
    record.projections += _move(own(net, learned.theta), step, error, own(net, wiring.floor), own(net, wiring.ceiling))
    standing.trained += 1
    record.updates += 1
    record.gain = dot(gradient, step)
    record.largest_gain = max(record.largest_gain, record.gain)
    record.rate = math.sqrt(length / max(dot(gradient, gradient), 1e-100))
    return True
