"""What a model's errors say: that one is an outlier, or that the plant has changed."""

from typing import Annotated

import numpy as np

from livesysid.core.conditioning.rest import CALM
from livesysid.core.conditioning.state import Signal
from livesysid.core.jit import Floats, kernel
from livesysid.core.state.fields import LARGEST_SQUARE, REFINED, Field

STARTING_NOISE = 0.1
NOISE_MEMORY = 200
OUTLIER = 2.0
"""An error beyond this many standard deviations counts for less, as in Huber's loss."""
SURPRISE = 5.0
"""Beyond this many, it adds no more to the running mean."""
CREEP = 0.2
"""The recent low rises by this share in each `NOISE_MEMORY`, so that a slow growth of the noise is no change."""
CHANGED = 30.0
"""A squared error this many times its recent low means that the plant has changed."""
EVIDENCE = 60
"""It must last for six moves, or for this many calm samples that still answer the inputs."""
MOVE_EVIDENCE = 10

DRIFT_WINDOW = 50
DRIFT = 2.0
"""Errors have drifted if 30% of a window's are this many times what 90% of the earlier ones kept within."""
DRIFT_FLOOR = 2e-3
"""In spans. A nearly exact model's errors can multiply and still not matter."""

_Noise = Annotated[float, Field(REFINED, start=STARTING_NOISE, low=5e-324, high=LARGEST_SQUARE)]


class Innovations:
    """What is known of one predictor's errors."""

    trained: int
    """How many it has learned from."""
    noise: _Noise
    """The running mean of their square."""
    low_noise: _Noise
    """The recent low of that."""
    evidence: Annotated[int, Field(stored="troubled")]
    """Of a changed plant. It builds up while the noise is far above that low."""


@kernel
def outlier_factor(size: float) -> float:
    """What the noise is multiplied by, for an error of `size` standard deviations."""
    return max(size / OUTLIER, 1.0)


@kernel
def news_in(signal: Signal) -> int:
    """A plant that settles to rest under new noise must not pass for a changed one, so only moves count as evidence."""
    return MOVE_EVIDENCE if signal.calm_values == 0 else int(signal.calm_values > CALM)


@kernel
def follow_noise(innovations: Innovations, squared_error: float, least: float, news: int) -> float:
    """Updates the running mean. Returns 0 or, once the plant is found to have changed, by what factor that grew."""
    innovations.noise = max(innovations.noise + (squared_error - innovations.noise) / NOISE_MEMORY, least)
    innovations.low_noise = min(innovations.low_noise * (1 + CREEP / NOISE_MEMORY), innovations.noise)
    excess = innovations.noise / (CHANGED * innovations.low_noise)
    innovations.evidence = innovations.evidence + news if excess > 1 else 0
    if innovations.evidence < EVIDENCE:
        return 0.0
    innovations.evidence, innovations.low_noise = 0, innovations.noise
    return CHANGED * excess


def has_drifted(errors: Floats, span: float, latest: int) -> bool:
    """Whether much of a stretch among the `latest` errors is far above what was usual before it."""
    sizes = np.abs(errors)
    for age in range(0, latest, DRIFT_WINDOW // 2):
        before, stretch = np.split(sizes[: max(len(sizes) - age, 0)], [-DRIFT_WINDOW])
        if len(before) < 2 * DRIFT_WINDOW:
            break
        if np.quantile(stretch, 0.7) > DRIFT * np.quantile(before[-5 * latest :], 0.9) + DRIFT_FLOOR * span:
            return True
    return False
