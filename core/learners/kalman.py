"""The `kalman` learner, on the factors of P = U D Uᵀ (Bierman, 1977).

P is symmetric and positive by construction, so a nearly flat prior is safe.
"""

import math

from livesysid.core.block import dot
from livesysid.core.conditioning.innovations import SURPRISE, Innovations, follow_noise, outlier_factor
from livesysid.core.jit import Floats, kernel, summing_kernel
from livesysid.core.learners.descent import HEADROOM
from livesysid.core.learners.state import Lesson, Parameters
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work, own

CAP_EVERY = 16
"""Updates between caps on P. Capping costs about as much as an update."""


@kernel
def project(parameters: Parameters, work: Work) -> float:
    """f = Uᵀg. Returns gᵀPg: the variance that the parameters' uncertainty gives the prediction."""
    factor, variance = parameters.factor, parameters.variance
    gradient, projected = work.gradient, work.projected
    uncertainty = 0.0
    start = 0
    for j in range(len(variance)):
        projected[j] = gradient[j] + dot(factor[start : start + j], gradient)
        uncertainty += variance[j] * projected[j] ** 2
        start += j
    return uncertainty


@kernel
def _sweep(column: Floats, gain: Floats, pull: float, push: float) -> None:
    for i in range(len(column)):
        entry = column[i]
        column[i] = entry - pull * gain[i]
        gain[i] += entry * push


@summing_kernel
def _cap(factor: Floats, variance: Floats, prior: Floats) -> None:
    """Keeps each direction of P within the prior, so that tr(P₀⁻¹P) ≤ n. A cap on D alone would let U carry P away."""
    start = 0
    for j in range(len(variance)):
        column, length = factor[start : start + j], 1 / prior[j]
        for i in range(j):
            length += column[i] ** 2 / prior[i]
        variance[j] = min(variance[j], max(1 / length, 1e-100))
        start += j


@kernel
def noise_of(net: NetworkRow, innovations: Innovations, unit: float) -> float:
    """R."""
    return (net.noise or innovations.noise) * unit**2


@kernel
def _growth(net: NetworkRow, change: float) -> float:
    """By how much P must grow: 1 / λ, unless the plant has changed.

    Samples count in inverse proportion to R, so precise old ones would otherwise outweigh a changed plant for good.
    """
    return change**2 if change and not net.noise and net.forgetting < 1 else 1 / net.forgetting


@kernel
def filter_step(
    net: NetworkRow, wiring: Wiring, parameters: Parameters, innovations: Innovations, lesson: Lesson, work: Work
) -> bool:
    """After `project`: the step for a unit error, Pg / S with S = R + gᵀPg, and P ← (P − PggᵀP / S) / λ.

    Returns False, with nothing changed, if that would not be finite.
    """
    error, uncertainty = lesson.error, lesson.uncertainty
    if not (uncertainty < 1e100 and abs(error) < 1e50):
        return False
    factor, variance, prior = parameters.factor, parameters.variance, own(net, wiring.rate)
    expected = innovations.noise * lesson.unit**2 + uncertainty
    total = noise_of(net, innovations, lesson.unit) * outlier_factor(abs(error) / math.sqrt(expected))
    # Through a run of its own estimates a network is far from linear in θ. Discounting the step keeps P honest.
    total += uncertainty + error**2 if lesson.through_estimates else HEADROOM * uncertainty
    squared_error = min(error**2, SURPRISE**2 * expected) / lesson.unit**2
    growth = _growth(net, follow_noise(innovations, squared_error, net.least_noise, lesson.news))
    inverse = 1 / total
    start = 0
    for j in range(len(variance)):
        push = variance[j] * work.projected[j]
        _sweep(factor[start : start + j], work.step, work.projected[j] * inverse, push)
        work.step[j] = push
        before = total
        total += push * work.projected[j]
        inverse = 1 / total
        # Forgetting stops at the prior, one direction at a time, so the excited ones keep tracking.
        variance[j] = min(max(variance[j] * before * inverse * growth, 1e-100), prior[j])
        start += j
    for j in range(len(variance)):
        work.step[j] *= inverse
    if net.wander:
        variance[0] = min(variance[0] + net.wander * innovations.noise, prior[0])
    if net.forgetting < 1 and (innovations.trained + 1) % CAP_EVERY == 0:
        _cap(factor, variance, prior)
    return True
