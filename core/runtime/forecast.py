"""Forecasts from future inputs, with their bands and flags."""

from typing import NamedTuple

import numpy as np

from livesysid.core.committee.bands import half_widths
from livesysid.core.committee.blend import TRAINED
from livesysid.core.committee.freerun import free_run
from livesysid.core.errors import NotMeasuredError
from livesysid.core.jit import Floats, Table
from livesysid.core.planning.wiring import Work
from livesysid.core.runtime.engine import Engine
from livesysid.core.state.tables import FORECAST, HORIZON

MARGIN = 0.1
"""The share of the range learned from by which a value may leave it before it counts as extrapolating."""
WARM = 30
"""Updates of each output that end the warm-up."""


class Forecast(NamedTuple):
    """Each array has a row for each step and a column for each output."""

    y: Floats
    lower: Floats
    upper: Floats
    warming_up: bool
    extrapolating: bool


def active_members(engine: Engine) -> Table:
    """The members that carry weight in some output's forecast."""
    return np.flatnonzero(engine.learned.weights[:, FORECAST].any(axis=0))


def is_warming_up(engine: Engine) -> bool:
    standings = engine.learned.standings
    trained = standings["trained"].reshape(-1, engine.plan.members).max(axis=1)
    used = (engine.learned.weights[:, FORECAST].ravel() > 0) & (standings["trained"] >= TRAINED)
    return bool(
        trained.min() < WARM or engine.clock.unbroken < engine.plan.wiring.networks["depth"][used].max(initial=0)
    )


def _check_measured(engine: Engine) -> None:
    for name, seen in zip(engine.plan.spec.outputs, engine.live.signals["seen"][engine.inputs :], strict=True):
        if not seen:
            raise NotMeasuredError(f"{name!r} has not been measured yet, so there is nothing to predict from")


def _held(engine: Engine, u: Floats) -> Floats:
    """Each missing input takes the value before it."""
    if not np.isnan(u).any():
        return u
    last = np.broadcast_to(engine.live.signals["last"][: engine.inputs], (len(u), 1, engine.inputs))
    u = np.concatenate([last, u], axis=1)
    latest = np.maximum.accumulate(np.where(np.isnan(u), 0, np.arange(u.shape[1])[:, None]), axis=1)
    return np.ascontiguousarray(np.take_along_axis(u, latest, axis=1)[:, 1:])


def _leaves(values: Floats, scales: Table) -> Table:
    """For each candidate, whether any value leaves the range learned from."""
    margin = MARGIN * (scales["high"] - scales["low"])
    outside = (values < scales["low"] - margin) | (values > scales["high"] + margin)
    return np.asarray(outside.any(axis=(1, 2)))


def run_ahead(engine: Engine, u: Floats, measured: Floats) -> tuple[Floats, Work]:
    """u and the result go by candidate, step and signal. `measured` holds the first step's outputs, or NaN."""
    _check_measured(engine)
    live, y, work = engine.live, np.empty((*u.shape[:2], len(measured))), engine.plan.work()
    signals = live.signals.copy()
    np.copyto(signals["last"][engine.inputs :], measured, where=~np.isnan(measured))
    measured = measured[: 0 if np.isnan(measured).all() else None]
    origin = live.windows, int(engine.clock.tick), active_members(engine)
    free_run(engine.plan.wiring, engine.learned, signals, *origin, measured, u, y, np.empty_like(live.windows), work)
    # An output that has no scale yet can only be repeated.
    np.copyto(y, signals["last"][engine.inputs :], where=engine.learned.scales["span"][engine.inputs :] == 0)
    return y, work


def forecast(engine: Engine, u: Floats, measured: Floats, level: float, spreads: Table) -> list[Forecast]:
    learned, inputs = engine.learned, engine.inputs
    u, known = _held(engine, u), ~np.isnan(measured)
    y, _ = run_ahead(engine, u, measured)
    widths = half_widths(spreads, learned.scales[inputs:], u.shape[1], level)
    if known.any():
        y[:, 0, known] = measured[known]
        widths[1:, known], widths[0, known] = widths[:-1, known], 0.0
    extrapolating = _leaves(u, learned.scales[:inputs]) | _leaves(y, learned.scales[inputs:])
    extrapolating |= u.shape[1] > max(engine.progress["remembered"], HORIZON) or engine.live.signals["wild"].any()
    paths = zip(y, y - widths, y + widths, extrapolating.tolist(), strict=True)
    warming_up = is_warming_up(engine)
    return [Forecast(path, lower, upper, warming_up, outside) for path, lower, upper, outside in paths]
