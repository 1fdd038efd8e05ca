"""The forecast as a linear state-space model about one point.

Each member runs on its own past outputs, so the state is the inputs' lags and then each member's output lags.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from livesysid.core.committee.blend import TRAINED
from livesysid.core.conditioning.scale import LIMIT
from livesysid.core.errors import InputError
from livesysid.core.insight.probe import probe
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import run_ahead
from livesysid.schema.insight import Linearization, Pole

MOST_STATES = 1_400
INPUTS = -1
"""In place of a member, for the states that all share."""


class Place(NamedTuple):
    """A value in a member's window."""

    member: int
    column: int
    lag: int


class Tangent(NamedTuple):
    """A new value in a window, and its derivatives by the older ones, all scaled."""

    value: float
    slopes: dict[Place, float]


def _estimate(engine: Engine, windows: Floats, index: int) -> Tangent:
    wiring, tick = engine.plan.wiring, engine.clock.tick
    net = wiring.networks[index]
    last = Place(int(net.member), int(net.signal), 1)
    if engine.learned.standings[index].trained < TRAINED:
        return Tangent(_at(windows, tick, last), {last: 1.0})
    output, work = probe(engine, windows, tick, index)
    slopes: dict[Place, float] = defaultdict(float, {last: 1.0} if net.predicts_change else {})
    regressors = wiring.regressors[net.first_regressor :][: net.regressors][["column", "lag", "change"]].tolist()
    steps, is_adaptive = engine.learned.scales["step"], net.adaptive
    for slot, (column, lag, change) in enumerate(regressors, 1):
        shares = {lag: 1.0}
        if change:
            shares = {lag + n: (-1) ** n / steps[column] for n in (0, 1)}
        elif is_adaptive and slot == len(regressors):
            shares = {n + 1: 1 / net.mean_of for n in range(net.mean_of)}
        for back, share in shares.items():
            back = back or int(engine.learned.scales["looped"][column])
            slopes[Place(INPUTS if column < engine.inputs else last.member, column, back)] += share * work.slope[slot]
    if not np.isfinite([output, *slopes.values()]).all():
        raise InputError("u", "the model has no finite slope at this point")
    return Tangent(output, slopes)


def _at(windows: Floats, tick: int, place: Place) -> float:
    return float(windows[max(place.member, 0), (tick - place.lag) % windows.shape[1], place.column])


def _tangents(engine: Engine, windows: Floats, members: list[int]) -> dict[Place, Tangent]:
    tangents = {}
    for index, net in enumerate(engine.plan.wiring.networks):
        if (member := int(net.member)) in members:
            tangents[Place(member, int(net.signal), 0)] = _estimate(engine, windows, index)
            tangents[Place(member, int(net.errors), 0)] = Tangent(0.0, {})
    return tangents


def _states(tangents: dict[Place, Tangent]) -> list[Place]:
    deepest: dict[tuple[int, int], int] = defaultdict(int)
    for member, column, lag in (place for tangent in tangents.values() for place in tangent.slopes):
        deepest[member, column] = max(deepest[member, column], lag)
    if (count := sum(deepest.values())) > MOST_STATES:
        raise InputError("lags", f"the linear model would have {count} states, and the limit is {MOST_STATES}")
    return [Place(*chain, lag) for chain in sorted(deepest) for lag in range(1, deepest[chain] + 1)]


def _poles(a: Floats, states: list[Place]) -> list[complex]:
    """A is block triangular, with a block for each member."""
    poles = [0j for state in states if state.member == INPUTS]
    for member in sorted({state.member for state in states} - {INPUTS}):
        block = [n for n, state in enumerate(states) if state.member == member]
        poles += np.linalg.eigvals(a[np.ix_(block, block)]).tolist()
    return sorted(map(complex, poles), key=abs, reverse=True)


def _gains(a: Floats, b: Floats, c: Floats, d: Floats, updates: int) -> tuple[Floats, Table]:
    """The steady-state gains, and which of them the data cannot tell from an integrator's.

    Near z = 1 an integrator's gain is K / (z − 1). The updates made so far resolve z to about 1 / their number.
    """
    resolution = 1 / np.clip(updates, 300, 10_000)
    steady, near, far = (
        c @ np.linalg.solve(np.eye(len(a)) * (1 + e) - a, b) + d for e in (1e-14, resolution, 4 * resolution)
    )
    return steady, (np.abs(near - far) > np.abs(far)) & (
        np.abs(near) > 0.05 * np.abs(near).max(axis=1, keepdims=True, initial=0)
    )


def _system(engine: Engine, windows: Floats, shares: Floats) -> tuple[list[Place], Floats]:
    """The states and then the inputs, and a row for each next state and each output: its value, then its slopes."""
    members = np.flatnonzero(shares.any(axis=0)).tolist()
    tangents = _tangents(engine, windows, members)
    states = _states(tangents)
    places = [*states, *(Place(INPUTS, s, 0) for s in range(engine.inputs))]
    position = {place: n for n, place in enumerate(places, 1)}
    rows = np.zeros((len(states) + len(engine.plan.spec.outputs), 1 + len(places)))

    def add(row: int, weight: float, place: Place) -> None:
        value, slopes = tangents.get(place) or (_at(windows, engine.clock.tick, place), {place: 1.0})
        rows[row, [0, *(position[source] for source in slopes)]] += weight * np.array([value, *slopes.values()])

    for row, state in enumerate(states):
        add(row, 1.0, state._replace(lag=state.lag - 1))
    for index, net in enumerate(engine.plan.wiring.networks):
        output, member = divmod(index, engine.plan.members)
        if member in members:
            add(len(states) + output, shares[output, member], Place(member, int(net.signal), 0))
    return places, rows


def _name(engine: Engine, state: Place) -> str:
    plan = engine.plan
    kind, output = divmod(state.column - engine.inputs, len(plan.spec.outputs))
    if state.member == INPUTS:
        return f"{plan.signals[state.column]}@{state.lag}"
    name = f"{plan.spec.outputs[output]}@{state.lag}{':error' * kind}"
    return f"{name} ({plan.layouts[state.member].network.name})" if plan.members > 1 else name


def linearize(engine: Engine, u0: Floats, next_offset: int) -> Linearization:
    spec, scales, inputs, tick = engine.plan.spec, engine.learned.scales, engine.inputs, engine.clock.tick
    # By column of a window. A signal that has never moved has no effect, and takes none.
    spans = np.concatenate([scales["span"], scales["span"][inputs:]])
    centres = np.pad(scales["centre"], (0, len(spec.outputs)))
    per_span = 1 / np.where(spans > 0, spans, np.inf)
    windows = engine.live.windows.copy()
    windows[:, tick % windows.shape[1], :inputs] = np.clip((u0 - centres[:inputs]) * per_span[:inputs], -LIMIT, LIMIT)
    y0, work = run_ahead(engine, u0[None, None], np.full(len(spec.outputs), np.nan))
    places, rows = _system(engine, windows, work.shares[: len(engine.plan.layouts)].reshape(len(spec.outputs), -1))
    n = len(places) - inputs
    a, b, c, d = rows[:n, 1 : n + 1], rows[:n, n + 1 :], rows[n:, 1 : n + 1], rows[n:, n + 1 :]
    poles = _poles(a, places[:n])
    gains, integrating = _gains(a, b, c, d, engine.learned.standings["trained"].max())
    x, u, y = [place.column for place in places[:n]], slice(inputs), slice(inputs, len(scales))

    def converted(matrix: Floats, to: Any, source: Any) -> Any:
        return (spans[to, None] * matrix * per_span[source]).tolist()

    return Linearization(
        next_offset=next_offset,
        inputs=spec.inputs,
        outputs=spec.outputs,
        states=[_name(engine, state) for state in places[:n]],
        dt=spec.sample_time or 1.0,
        A=converted(a, x, x),
        B=converted(b, x, u),
        C=converted(c, y, x),
        D=converted(d, y, u),
        x0=(centres[x] + spans[x] * [_at(windows, tick, state) for state in places[:n]]).tolist(),
        x_next=(centres[x] + spans[x] * rows[:n, 0]).tolist(),
        u0=u0.tolist(),
        y0=y0.ravel().tolist(),
        poles=[Pole(real=pole.real, imag=pole.imag) for pole in poles],
        stable=not integrating.any() and all(abs(pole) < 1 for pole in poles),
        gain={
            name: {source: None if ramps else gain for source, gain, ramps in zip(spec.inputs, *row, strict=True)}
            for name, *row in zip(spec.outputs, converted(gains, y, u), integrating, strict=True)
        },
    )
