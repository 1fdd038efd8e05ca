"""The forecast as a linear state-space model about one point.

Each member runs on its own past outputs, so the state is the inputs' lags and then each member's output lags.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from livesysid.core.blend import TRAINED
from livesysid.core.engine import Engine
from livesysid.core.errors import InputError
from livesysid.core.forecast import active_members, check_measured
from livesysid.core.jit import Floats
from livesysid.core.probe import probe
from livesysid.core.scale import LIMIT
from livesysid.schema.insight import Linearization, Pole

MOST_STATES = 1_400
INPUTS = -1
"""In place of a member, for the states that all share."""


class Place(NamedTuple):
    member: int
    signal: int
    lag: int


class Tangent(NamedTuple):
    """One network's output and its derivatives, in the user's units."""

    value: float
    slopes: dict[Place, float]


def _tangent(engine: Engine, windows: Floats, index: int) -> Tangent:
    layout, net, scales = engine.plan.layouts[index], engine.plan.wiring.networks[index], engine.learned.scales
    member, signal, tick = int(net.member), int(net.signal), engine.clock.tick
    slopes: dict[Place, float] = defaultdict(float)
    if engine.learned.standings[index].trained < TRAINED:
        output = float(windows[member, (tick - 1) % windows.shape[1], signal])
        slopes[Place(member, signal, 1)] = 1.0
    else:
        output, work = probe(engine, windows, tick, index)
        for slot, regressor in enumerate(layout.regressors, 1):
            s = engine.plan.signals.index(regressor.signal)
            slope = work.slope[slot] * scales[signal].span / scales[s].span if scales[s].span else 0.0
            lags = range(1, layout.mean_of + 1) if net.adaptive and slot == len(layout.regressors) else [regressor.lag]
            for lag in lags:
                slopes[Place(INPUTS if s < engine.inputs else member, s, lag)] += slope / len(lags)
        if net.predicts_change:
            slopes[Place(member, signal, 1)] += 1.0
    tangent = Tangent(scales[signal].centre + scales[signal].span * output, slopes)
    if not np.isfinite([tangent.value, *slopes.values()]).all():
        raise InputError("u", "the model has no finite slope at this point")
    return tangent


def _states(tangents: dict[Place, Tangent]) -> list[Place]:
    deepest: dict[tuple[int, int], int] = defaultdict(int)
    for member, signal, lag in (place for tangent in tangents.values() for place in tangent.slopes):
        deepest[member, signal] = max(deepest[member, signal], lag)
    if (count := sum(deepest.values())) > MOST_STATES:
        raise InputError("lags", f"the linear model would have {count} states, and the limit is {MOST_STATES}")
    return [Place(*chain, lag) for chain in sorted(deepest) for lag in range(1, deepest[chain] + 1)]


def _modes(engine: Engine, a: Floats, c: Floats, states: list[Place]) -> tuple[list[complex], set[int]]:
    """The poles, and the outputs that integrate. A is block triangular, with a block for each member."""
    # A pole is taken for an integrator if the samples learned from are too few to tell it from one.
    tolerance = 3 / np.clip(engine.learned.standings["trained"].max(), 300, 10_000)
    spans = engine.learned.scales["span"]
    spans = np.where(spans > 0, spans, 1.0)
    poles, integrating = [0j for state in states if state.member == INPUTS], set()
    for member in sorted({state.member for state in states} - {INPUTS}):
        block = [n for n, state in enumerate(states) if state.member == member]
        units = spans[[states[n].signal for n in block]]
        values, vectors = np.linalg.eig(a[np.ix_(block, block)] * units / units[:, None])
        poles += values.tolist()
        for vector in vectors.T[np.abs(values - 1) < tolerance]:
            reach = np.abs((c[:, block] * units) @ vector) / spans[engine.inputs :]
            integrating |= set(np.flatnonzero(reach > 0.02 * np.abs(vector).max()).tolist())
    return sorted(map(complex, poles), key=abs, reverse=True), integrating


def linearize(engine: Engine, u0: Floats, next_offset: int) -> Linearization:
    check_measured(engine)
    plan, spec, scales, inputs = engine.plan, engine.plan.spec, engine.learned.scales, engine.inputs
    windows, tick = engine.live.windows.copy(), engine.clock.tick
    spans = np.where(scales["span"] > 0, scales["span"], np.inf)
    windows[:, tick % windows.shape[1], :inputs] = np.clip(
        (u0 - scales["centre"][:inputs]) / spans[:inputs], -LIMIT, LIMIT
    )
    tangents = {
        Place(member, inputs + output, 0): _tangent(engine, windows, output * plan.members + member)
        for member in active_members(engine).tolist()
        for output in range(len(spec.outputs))
    }
    states = _states(tangents)
    column = {place: n for n, place in enumerate([*states, *(Place(INPUTS, s, 0) for s in range(inputs))])}
    past = [windows[max(p.member, 0), (tick - p.lag) % windows.shape[1], p.signal] for p in states]
    x0 = [scales[p.signal].centre + scales[p.signal].span * value for p, value in zip(states, past, strict=True)]
    point = np.array([*x0, *u0])

    def row(place: Place) -> tuple[float, Floats]:
        """The value at `place` now, and its derivatives by the states and the inputs."""
        slopes = np.zeros(len(column))
        value, by_place = tangents[place] if place in tangents else (point[column[place]], {place: 1.0})
        slopes[[column[source] for source in by_place]] = list(by_place.values())
        return value, slopes

    x_next, ab = np.zeros(len(states)), np.zeros((len(states), len(column)))
    for n, state in enumerate(states):
        x_next[n], ab[n] = row(state._replace(lag=state.lag - 1))
    y0, cd = np.zeros(len(spec.outputs)), np.zeros((len(spec.outputs), len(column)))
    for place in tangents:
        output, (value, slopes) = place.signal - inputs, row(place)
        weight = engine.learned.standings[output * plan.members + place.member].forecast_weight
        y0[output] += weight * value
        cd[output] += weight * slopes
    (a, b), (c, d) = np.hsplit(ab, [len(states)]), np.hsplit(cd, [len(states)])
    poles, integrating = _modes(engine, a, c, states)
    # The nudge lets the other outputs' gains be found when one has a pole at exactly 1.
    gains = c @ np.linalg.solve(np.eye(len(states)) * (1 + 1e-14) - a, b) + d
    members = [layout.network.name for layout in plan.layouts[: plan.members]]
    return Linearization(
        next_offset=next_offset,
        inputs=spec.inputs,
        outputs=spec.outputs,
        states=[
            f"{plan.signals[s]}@{lag}" + (f" ({members[member]})" if member != INPUTS and plan.members > 1 else "")
            for member, s, lag in states
        ],
        dt=spec.sample_time or 1.0,
        A=a.tolist(),
        B=b.tolist(),
        C=c.tolist(),
        D=d.tolist(),
        x0=x0,
        x_next=x_next.tolist(),
        u0=u0.tolist(),
        y0=y0.tolist(),
        poles=[Pole(real=pole.real, imag=pole.imag) for pole in poles],
        stable=not integrating and all(abs(pole) < 1 for pole in poles),
        gain={
            name: dict(zip(spec.inputs, [None] * inputs if n in integrating else gains[n].tolist(), strict=True))
            for n, name in enumerate(spec.outputs)
        },
    )
