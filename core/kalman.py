"""The `kalman` learner, on the factors of P = U D Uᵀ (Bierman, 1977).

P is symmetric and positive by construction, so a nearly flat prior is safe.
"""

import math

from livesysid.core.block import dot
from livesysid.core.descent import HEADROOM
from livesysid.core.jit import Floats, kernel
from livesysid.core.network import own
from livesysid.core.state import Learned, Standing
from livesysid.core.wiring import NetworkRow, Wiring, Work

STARTING_NOISE = 1e-2
LEAST_NOISE = 1e-14
NOISE_MEMORY = 100
OUTLIER = 4.0
"""An error beyond this many standard deviations moves θ no further than one of that size."""


@kernel
def _project(factor: Floats, variance: Floats, gradient: Floats, projected: Floats) -> float:
    """f = Uᵀg. Returns gᵀPg."""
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


@kernel
def _noise(standing: Standing, error: float, uncertainty: float) -> float:
    """R for this sample, from a running mean of the part of e² that the parameters' uncertainty does not explain."""
    noise = max(standing.noise, HEADROOM * uncertainty)
    surprise = error**2 / (noise + uncertainty)
    share = 1 / min(standing.trained + 2, NOISE_MEMORY)
    standing.noise = max(standing.noise * (1 + share * (min(surprise, OUTLIER**2) - 1)), LEAST_NOISE)
    return noise + (noise + uncertainty) * max(math.sqrt(surprise) / OUTLIER - 1, 0.0)


@kernel
def filter_step(
    net: NetworkRow, wiring: Wiring, learned: Learned, standing: Standing, error: float, traced: bool, work: Work
) -> bool:
    """The step for a unit error, Pg / S with S = R + gᵀPg, and P ← (P − PggᵀP / S) / λ.

    Returns False, with nothing changed, if that would not be finite.
    """
    factor, variance, prior = learned.factor[net.first_factor :], own(net, learned.variance), own(net, wiring.rate)
    uncertainty = _project(factor, variance, work.gradient, work.projected)
    if not (uncertainty < 1e100 and abs(error) < 1e50):
        return False
    total = _noise(standing, error, uncertainty)
    if traced:
        # Through a long run of its own estimates a network is far from linear in θ. Doubting the step keeps P honest.
        total += uncertainty + error**2
    inverse, growth = 1 / total, 1 / net.forgetting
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
    return True
