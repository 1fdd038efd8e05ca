"""Simulates a record that the model has not learned, from its inputs alone, and scores that beside the last value."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from livesysid.core.columns import as_gaps, check_size
from livesysid.core.conditioning.scale import is_extrapolating
from livesysid.core.errors import InputError, NotIdentifiedError
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.anchor import process_state
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import WARM, run_ahead
from livesysid.core.runtime.loop import BREAK
from livesysid.schema import limits
from livesysid.schema.check import Check, OutputCheck, Score, Trace

PLOTTED = 2000
SIMULATIONS, BREAKS = 5000, 200
"""In one check. Each has a cost of its own, however short it is."""


def _held(values: Floats) -> Floats:
    """Each missing value takes the one before it."""
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    return np.take_along_axis(values, latest, axis=0)


def _on_grid(engine: Engine, samples: Floats, t: Any) -> tuple[Floats, Table, list[int]]:
    """The samples with their gaps filled, each one's place there, and the places at which unbroken runs begin."""
    gaps = np.zeros(len(samples), np.int64)
    if t is not None:
        gaps = as_gaps(t, len(samples), engine.plan.spec.sample_time, None, engine.plan.depth)[0]
    places = np.cumsum(np.maximum(gaps, 0) + 1) - 1
    if places[-1] >= len(samples) and (places[-1] + 1) * samples.shape[1] > limits.VALUES:
        raise InputError("t", f"has gaps that would fill more than {limits.VALUES:,} values; check the sample time")
    if np.sum(gaps == BREAK) > BREAKS:
        raise InputError("t", f"has more than {BREAKS} breaks; check the sample time")
    grid = np.full((places[-1] + 1, samples.shape[1]), np.nan)
    grid[places] = samples
    return grid, places, [0, *places[gaps == BREAK].tolist()]


def _simulate(engine: Engine, samples: Floats, lead_in: int, horizon: int) -> Floats:
    """One unbroken run: the model's outputs and the last values, which are NaN until every output has been measured."""
    inputs, held = engine.inputs, _held(samples)
    results, known = np.full((2, len(samples), engine.plan.outputs), np.nan), ~np.isnan(held[:, inputs:]).any(axis=1)
    if not known.any():
        return results
    twin, done = engine.twin(), 0
    u = np.where(np.isnan(held[:, :inputs]), engine.stream.signals["last"][:inputs], held[:, :inputs])
    for start in range(max(lead_in, int(known.argmax()) + 1), len(samples), horizon):
        twin.run(samples[done:start])
        rows, done = slice(start, start + horizon), start
        results[0, rows] = run_ahead(twin, u[None, rows].copy(), np.full(engine.plan.outputs, np.nan))[0][0]
        results[1, rows] = held[start - 1, inputs:]
    return results


def _score(measured: Floats, simulated: Floats) -> Score | None:
    if not len(measured):
        return None
    error, deviation = float(np.sqrt(np.mean((simulated - measured) ** 2))), float(measured.std())
    varies = np.ptp(measured) > 0 and error < limits.MAGNITUDE * deviation
    return Score(rms_error=error, fit=100 * (1 - error / deviation) if varies else None)


def _report(measured: Floats, results: Floats) -> OutputCheck:
    rows = np.flatnonzero(~np.isnan(measured))
    scored, shown = rows[~np.isnan(results[0, rows])], rows[:: (len(rows) - 1) // PLOTTED + 1]
    model, last_value = ([None if math.isnan(x) else x for x in row] for row in results[:, shown].tolist())
    return OutputCheck(
        scored=len(scored),
        model=_score(measured[scored], results[0, scored]),
        last_value=_score(measured[scored], results[1, scored]),
        plot=Trace(row=shown.tolist(), measured=measured[shown].tolist(), model=model, last_value=last_value),
    )


def check(engine: Engine, u: Floats, y: Floats, t: Any, horizon: int | None, lead_in: int | None) -> Check:
    outputs, state = engine.plan.spec.outputs, process_state(engine)
    check_size("u", u, engine.plan.spec.inputs)
    check_size("y", y, outputs)
    if (absent := np.isnan(y).all(axis=0)).any():
        raise InputError(f"y.{outputs[absent.argmax()]}", "needs at least one value")
    grid, places, starts = _on_grid(engine, np.hstack([u, y]), t)
    if horizon is not None and horizon * SIMULATIONS < len(grid):
        raise InputError("horizon", f"must be at least {-(-len(grid) // SIMULATIONS)} for a record this long")
    if lead_in is not None and not 0 < lead_in < len(grid):
        raise InputError("lead_in", f"must be at least 1, and shorter than the record's {len(grid)} samples")
    if engine.updates().max() < WARM:
        raise NotIdentifiedError("The model has learned too few samples to be checked.")
    runs = list(pairwise([*starts, len(grid)]))
    if lead_in is None:
        settling = 0 if state is None else int(state.heads["settling"].max())
        lead_in = max(min(max(settling, engine.plan.depth), max(end - start for start, end in runs) // 4), 1)
    parts = [_simulate(engine, grid[start:end], lead_in, horizon or len(grid)) for start, end in runs]
    results = np.concatenate(parts, axis=1)[:, places]
    return Check(
        next_offset=int(engine.clock["next_offset"]),
        lead_in=lead_in,
        horizon=horizon,
        extrapolating=bool(is_extrapolating(grid, engine.stream.scales).any()),
        outputs={name: _report(y[:, n], results[:, :, n]) for n, name in enumerate(outputs)},
    )
