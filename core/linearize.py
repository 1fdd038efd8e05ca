"""The forecast as a linear state-space model about one point.

Each member runs on its own past outputs, so the state is the inputs' lags and then each member's output lags.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from livesysid.core.blend import TRAINED
from livesysid.core.engine import Engine
from livesysid.core.errors import InputError
from livesysid.core.forecast import run_ahead
from livesysid.core.jit import Floats
from livesysid.core.probe import probe
from livesysid.core.scale import LIMIT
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
    for slot, regressor in enumerate(wiring.regressors[net.first_regressor :][: net.regressors], 1):
        column, lag = int(regressor.column), int(regressor.lag)
        shares = {lag: 1.0}
        if regressor.change:
            shares = {lag + n: (-1) ** n / engine.learned.scales[column].step for n in (0, 1)}
        elif net.adaptive and slot == net.regressors:
            shares = {n + 1: 1 / net.mean_of for n in range(net.mean_of)}
        for lag, share in shares.items():
            slopes[Place(INPUTS if column < engine.inputs else last.member, column, lag)] += share * work.slope[slot]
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


def _modes(engine: Engine, a: Floats, c: Floats, states: list[Place]) -> tuple[list[complex], set[int]]:
    """The poles, and the outputs that integrate. A is block triangular, with a block for each member."""
    # A pole is taken for an integrator if the samples learned from are too few to tell it from one.
    tolerance = 3 / np.clip(engine.learned.standings["trained"].max(), 300, 10_000)
    poles, integrating = [0j for state in states if state.member == INPUTS], set()
    for member in sorted({state.member for state in states} - {INPUTS}):
        block = [n for n, state in enumerate(states) if state.member == member]
        values, vectors = np.linalg.eig(a[np.ix_(block, block)])
        poles += values.tolist()
        for vector in vectors.T[np.abs(values - 1) < tolerance]:
            integrating |= set(np.flatnonzero(np.abs(c[:, block] @ vector) > 0.02 * np.abs(vector).max()).tolist())
    return sorted(map(complex, poles), key=abs, reverse=True), integrating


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
    poles, integrating = _modes(engine, a, c, places[:n])
    # The nudge lets the other outputs' gains be found when one has a pole at exactly 1.
    gains = c @ np.linalg.solve(np.eye(n) * (1 + 1e-14) - a, b) + d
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
        stable=not integrating and all(abs(pole) < 1 for pole in poles),
        gain={
            name: dict(zip(spec.inputs, [None] * inputs if output in integrating else row, strict=True))
            for output, (name, row) in enumerate(zip(spec.outputs, converted(gains, y, u), strict=True))
        },
    )
