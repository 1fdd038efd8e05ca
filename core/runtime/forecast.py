"""Forecasts from future inputs, with their bands and flags."""

from typing import Any, NamedTuple

import numpy as np

from livesysid.core.committee.bands import quantiles, tried_variances
from livesysid.core.committee.freerun import free_run
from livesysid.core.committee.state import BLEND, FORECAST, HORIZON, MEDIAN, OBSERVER, Committee, Tally, member_weights
from livesysid.core.conditioning.scale import is_extrapolating
from livesysid.core.conditioning.state import Purpose
from livesysid.core.errors import NotMeasuredError
from livesysid.core.jit import Floats, Table
from livesysid.core.member import TRAINED
from livesysid.core.runtime.engine import SHARED_PARTS, Engine

WARM = 30
"""Updates of each output that end the warm-up."""


class Forecast(NamedTuple):
    """Each array has a row for each step and a column for each output."""

    y: Floats
    lower: Floats
    upper: Floats
    warming_up: bool
    extrapolating: bool


def is_warming_up(engine: Engine) -> bool:
    updates, unbroken = engine.updates(), engine.clock["unbroken"]
    if updates.max(axis=0).min() < WARM:
        return True
    if unbroken >= engine.plan.depth:
        return False
    used = (member_weights(engine.committee, FORECAST, engine.plan.anchored).T > 0) & (updates >= TRAINED)
    return bool(unbroken < engine.plan.depths[used].max(initial=0))


def _check_measured(engine: Engine) -> None:
    for name, seen in zip(engine.plan.spec.outputs, engine.stream.signals["seen"][engine.inputs :], strict=True):
        if not seen:
            raise NotMeasuredError(f"{name!r} has not been measured yet, so there is nothing to predict from")


def _held(engine: Engine, u: Floats) -> Floats:
    """Each missing input takes the value before it."""
    if not np.isnan(u).any():
        return u
    last = np.broadcast_to(engine.stream.signals["last"][: engine.inputs], (len(u), 1, engine.inputs))
    u = np.concatenate([last, u], axis=1)
    latest = np.maximum.accumulate(np.where(np.isnan(u), 0, np.arange(u.shape[1])[:, None]), axis=1)
    return np.ascontiguousarray(np.take_along_axis(u, latest, axis=1)[:, 1:])


def _wanted(engine: Engine, blend: bool) -> Table:
    """The members, but for the anchor, that a forecast needs."""
    committee, wanted = engine.committee, engine.committee.weights[:, FORECAST].sum(axis=0) > 0
    if not engine.plan.anchored:
        return np.asarray(wanted)
    used = committee.shares.sum(axis=(0, 1)) > 0
    wanted &= blend or used[BLEND] or engine.clock["purpose"] == Purpose.LEAD_UP
    wanted[engine.plan.observer] |= used[OBSERVER]
    return np.asarray(wanted | used[MEDIAN])


def run_ahead(engine: Engine, u: Floats, measured: Floats, blend: bool = False) -> tuple[Floats, Tally]:
    """u and the result go by candidate, step and signal. `measured` holds the first step's outputs, or NaN.

    `blend` runs the other members' blend even if the anchor has all the weight.
    """
    _check_measured(engine)
    plan, y, signals = engine.plan, np.empty((*u.shape[:2], len(measured))), engine.stream.signals.copy()
    np.copyto(signals["last"][engine.inputs :], measured, where=~np.isnan(measured))
    measured = measured[: 0 if np.isnan(measured).all() else None]
    tally = Tally.new(plan.members, plan.outputs)
    tally.seats["wanted"][: plan.blended] = _wanted(engine, blend)[:, None]
    parts = zip(plan.parts[SHARED_PARTS:], engine.parts[SHARED_PARTS:], strict=True)
    roster = engine.roster([part.with_own_run(state) for part, state in parts])
    free_run(engine.stream._replace(signals=signals), engine.committee, roster, tally, measured, u, y)
    # An output that has no scale yet can only be repeated.
    np.copyto(y, signals["last"][engine.inputs :], where=engine.stream.scales["span"][engine.inputs :] == 0)
    return y, tally


def _hold_untold(engine: Engine, u: Floats, measured: Floats, y: Floats) -> Table | bool:
    """Forecasts again, holding the inputs whose effect is untold. Returns which candidates move one."""
    last, moved = engine.stream.signals["last"][: engine.inputs], False
    for kind, state, _ in engine.members():
        if (untold := kind.untold(state)) is not None and engine.committee.anchorings["presumed"].all():
            held, outputs = np.where(untold.any(axis=0), last, u), untold.any(axis=1)
            y[..., outputs] = run_ahead(engine, held, measured)[0][..., outputs]
            moved |= (held != u).any(axis=(1, 2))
    return moved


def forecast(engine: Engine, u: Floats, measured: Floats, level: float, tried: Committee) -> list[Forecast]:
    """`tried` has the errors of past forecasts, which a twin lacks."""
    scales, inputs = engine.stream.scales, engine.inputs
    u, known = _held(engine, u), ~np.isnan(measured)
    y, _ = run_ahead(engine, u, measured)
    untold = _hold_untold(engine, u, measured, y)
    variances = tried_variances(tried, scales[inputs:], u.shape[1])
    if known.any():
        y[:, 0, known] = measured[known]
        variances[1:, known], variances[0, known] = variances[:-1, known], 0.0
    shares = member_weights(engine.committee, FORECAST, engine.plan.anchored).T
    for kind, state, seats in engine.members():
        variances = variances + kind.forecast_variances(state, engine.stream, u, shares[seats]) * (variances > 0)
    widths = np.sqrt(variances) * quantiles(tried, level)
    extrapolating: Any = is_extrapolating(np.concatenate([u, y], axis=2), scales).any(axis=(1, 2))
    extrapolating |= untold
    extrapolating |= u.shape[1] > max(engine.progress["remembered"], HORIZON) or engine.stream.signals["wild"].any()
    paths = zip(y, y - widths, y + widths, extrapolating.tolist(), strict=True)
    warming_up = is_warming_up(engine)
    return [Forecast(path, lower, upper, warming_up, outside) for path, lower, upper, outside in paths]
