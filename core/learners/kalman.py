"""The `kalman` learner, on the factors of P = U D Uᵀ (Bierman, 1977).

P is symmetric and positive by construction, so a nearly flat prior is safe.
"""

import math

from livesysid.core.block import dot
from livesysid.core.conditioning.rest import CALM
from livesysid.core.jit import Floats, Table, kernel, summing_kernel
from livesysid.core.learners.descent import HEADROOM
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work, own, unit
from livesysid.core.state.tables import Learned, Signal, Standing

STARTING_NOISE = 0.1
NOISE_MEMORY = 200
OUTLIER = 2.0
"""An error beyond this many standard deviations counts for less, as in Huber's loss."""
SURPRISE = 5.0
"""Beyond this many, it adds no more to the running mean."""
CHANGED = 30.0
"""A squared error this many times its recent low means that the plant has changed."""
EVIDENCE = 60
"""It must last for six moves, or for this many calm samples that still answer the inputs."""
CAP_EVERY = 16
"""Updates between caps on P. Capping costs about as much as an update."""


@kernel
def project(net: NetworkRow, learned: Learned, work: Work) -> float:
    """f = Uᵀg. Returns gᵀPg: the variance that the parameters' uncertainty gives the prediction."""
    factor, variance = learned.factor[net.first_factor :], own(net, learned.variance)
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
def noise_of(net: NetworkRow, standing: Standing, scales: Table) -> float:
    """R. It is kept in the last block's units."""
    return (net.noise or standing.noise) * unit(net, scales) ** 2


@kernel
def _follow_noise(net: NetworkRow, standing: Standing, squared_error: float, news: int) -> float:
    """Updates the running mean of e². Returns by how much P must grow, 1 / λ unless the plant has changed.

    Samples count in inverse proportion to R, so precise old ones would otherwise outweigh a changed plant for good.
    """
    standing.noise = max(standing.noise + (squared_error - standing.noise) / NOISE_MEMORY, net.least_noise)
    standing.low_noise = min(standing.low_noise * (1 + 0.2 / NOISE_MEMORY), standing.noise)
    excess = standing.noise / (CHANGED * standing.low_noise)
    standing.troubled = standing.troubled + news if excess > 1 else 0
    if standing.troubled < EVIDENCE:
        return 1 / net.forgetting
    standing.troubled, standing.low_noise = 0, standing.noise
    return (CHANGED * excess) ** 2 if not net.noise and net.forgetting < 1 else 1 / net.forgetting


@kernel
def filter_step(
    net: NetworkRow,
    wiring: Wiring,
    learned: Learned,
    standing: Standing,
    signal: Signal,
    error: float,
    uncertainty: float,
    work: Work,
) -> bool:
    """After `project`: the step for a unit error, Pg / S with S = R + gᵀPg, and P ← (P − PggᵀP / S) / λ.

    Returns False, with nothing changed, if that would not be finite.
    """
    if not (uncertainty < 1e100 and abs(error) < 1e50):
        return False
    factor, variance, prior = learned.factor[net.first_factor :], own(net, learned.variance), own(net, wiring.rate)
    squared_unit = unit(net, learned.scales) ** 2
    expected = standing.noise * squared_unit + uncertainty
    size = abs(error) / math.sqrt(expected)
    total = noise_of(net, standing, learned.scales) * max(size / OUTLIER, 1.0)
    # Through a run of its own estimates a network is far from linear in θ. Doubting the step keeps P honest.
    total += uncertainty + error**2 if signal.unmeasured and net.traced else HEADROOM * uncertainty
    squared_error = min(error**2, SURPRISE**2 * expected) / squared_unit
    # A plant that settles to rest under new noise must not pass for a changed one, so only moves count as evidence.
    news = 10 if signal.calm_values == 0 else int(signal.calm_values > CALM)
    growth = _follow_noise(net, standing, squared_error, news)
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
        variance[0] = min(variance[0] + net.wander * standing.noise, prior[0])
    if net.forgetting < 1 and (standing.trained + 1) % CAP_EVERY == 0:
        _cap(factor, variance, prior)
    return True
