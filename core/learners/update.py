"""All that a network asks of its learner: how sure it is, and one update."""

import math

from livesysid.core.block import dot
from livesysid.core.conditioning.innovations import Innovations
from livesysid.core.jit import Floats, kernel, view
from livesysid.core.learners.descent import descend
from livesysid.core.learners.kalman import filter_step, noise_of, project
from livesysid.core.learners.state import Lesson, Parameters, Record
from livesysid.core.planning.wiring import NetworkRow, Update, Wiring, Work, own


@kernel
def knows_uncertainty(net: NetworkRow) -> bool:
    return net.learner == Update.KALMAN


@view
def uncertainty_of(parameters: Parameters, work: Work) -> float:
    """gᵀPg, from a learner that knows it. Such a learner must be asked before each update."""
    return project(parameters, work)


@kernel
def unsureness(net: NetworkRow, innovations: Innovations, unit: float, uncertainty: float) -> float:
    return uncertainty / noise_of(net, innovations, unit)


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
    parameters: Parameters,
    innovations: Innovations,
    record: Record,
    lesson: Lesson,
    work: Work,
) -> bool:
    """Learns the error e = ŷ − y along `work.gradient`, or drops it if the result would not be finite."""
    gradient, step, error = work.gradient[: net.parameters], work.step[: net.parameters], lesson.error
    finite = True
    if net.learner == Update.KALMAN:
        finite = filter_step(net, wiring, parameters, innovations, lesson, work)
    else:
        descend(net, wiring, work, lesson.through_estimates)
    length = dot(step, step)
    if not (finite and length * error**2 < math.inf):
        record.dropped += 1
        return False
    record.projections += _move(parameters.theta, step, error, own(net, wiring.floor), own(net, wiring.ceiling))
    innovations.trained += 1
    record.updates += 1
    record.gain = dot(gradient, step)
    record.largest_gain = max(record.largest_gain, record.gain)
    record.rate = math.sqrt(length / max(dot(gradient, gradient), 1e-100))
    return True
