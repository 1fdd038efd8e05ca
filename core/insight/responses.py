"""What the forecast itself makes of a small step in each input, against which reported gains are held."""

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import run_ahead

STEP = 0.02
"""In spans, towards the middle of the input's range."""
BUDGET = 1e9
"""Arithmetic steps, counted as learning's, that a check may take. It shortens the horizon of a large model."""
SHORTEST = 20


def step_responses(engine: Engine, u: Floats, steps: float) -> Floats:
    """By step, output and input, for each unit of the input. There may be fewer steps than were asked for."""
    scales = engine.stream.scales[: engine.inputs]
    sizes = np.where(u > scales["centre"], -STEP, STEP) * scales["span"]
    steps = int(max(min(steps, BUDGET / (engine.plan.cost * (len(u) + 1))), SHORTEST))
    futures = np.repeat(np.vstack([u, u + np.diag(sizes)])[:, None], steps, axis=1)
    y, _ = run_ahead(engine, futures, np.full(engine.plan.outputs, np.nan))
    return np.asarray((y[1:] - y[0]).transpose(1, 2, 0) / np.where(sizes, sizes, np.inf))
