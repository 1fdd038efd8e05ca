"""The networks' forecast as a linear state-space model about one point.

Each member runs on its own past outputs, so the state is the inputs' lags and then each member's output lags.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.scale import LIMIT, per_span
from livesysid.core.conditioning.state import Stream
from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, in_python
from livesysid.core.member import TRAINED, Tangent
from livesysid.core.networks.probe import probe
from livesysid.core.networks.state import NetworkState
from livesysid.core.networks.window import at, value_at
from livesysid.core.planning.assembly import Assembly

MOST_STATES = 1_400
INPUTS = -1
"""In place of a member, for the states that all share."""


class Place(NamedTuple):
    """A value in a member's window."""

    member: int
    column: int
    lag: int


class Estimate(NamedTuple):
    """A new value in a window, and its derivatives by the older ones, all scaled."""

    value: float
    slopes: dict[Place, float]


def _value(state: NetworkState, stream: Stream, place: Place) -> float:
    return value_at(state.windows[max(place.member, 0)], stream.clock["tick"][0] - place.lag, place.column)


def _estimate(assembly: Assembly, state: NetworkState, stream: Stream, index: int) -> Estimate:
    net, inputs = assembly.wiring.networks[index], len(assembly.spec.inputs)
    last = Place(int(net.member), int(net.signal), 1)
    if state.innovations[index].trained < TRAINED:
        return Estimate(_value(state, stream, last), {last: 1.0})
    found = probe(assembly, stream, state.theta, state.windows, index)
    if not (np.isfinite(found.output) and np.isfinite(found.slopes).all()):
        raise InputError("u", "the model has no finite slope at this point")
    slopes: dict[Place, float] = {}
    for column, reach in enumerate(found.reach.tolist()):
        member, first = (INPUTS, 0) if column < inputs else (last.member, 1)
        slopes |= {Place(member, column, lag): found.slopes[column, lag] for lag in range(first, reach + 1)}
    return Estimate(found.output, slopes)


def _states(estimates: dict[Place, Estimate]) -> list[Place]:
    deepest: dict[tuple[int, int], int] = defaultdict(int)
    for member, column, lag in (place for estimate in estimates.values() for place in estimate.slopes):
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
    return poles


def _system(assembly: Assembly, state: NetworkState, stream: Stream, shares: Floats) -> tuple[list[Place], Floats]:
    """The states, and a row for each next state and each output: its value, then its slopes by states and inputs."""
    used = [(index, net) for index, net in enumerate(assembly.wiring.networks) if shares[net.member].any()]
    estimates = {}
    for index, net in used:
        estimates[Place(int(net.member), int(net.signal), 0)] = _estimate(assembly, state, stream, index)
        estimates[Place(int(net.member), int(net.errors), 0)] = Estimate(0.0, {})
    states = _states(estimates)
    places = [*states, *(Place(INPUTS, s, 0) for s in range(len(assembly.spec.inputs)))]
    position = {place: n for n, place in enumerate(places, 1)}
    rows = np.zeros((len(states) + shares.shape[1], 1 + len(places)))

    def add(row: int, weight: float, place: Place) -> None:
        value, slopes = estimates.get(place) or (_value(state, stream, place), {place: 1.0})
        rows[row, [0, *(position[source] for source in slopes)]] += weight * np.array([value, *slopes.values()])

    for row, place in enumerate(states):
        add(row, 1.0, place._replace(lag=place.lag - 1))
    for _, net in used:
        add(len(states) + int(net.output), shares[net.member, net.output], Place(int(net.member), int(net.signal), 0))
    return states, rows


def _name(assembly: Assembly, place: Place, members: int) -> str:
    spec = assembly.spec
    if place.member == INPUTS:
        return f"{spec.inputs[place.column]}@{place.lag}"
    is_error, output = divmod(place.column - len(spec.inputs), len(spec.outputs))
    name = f"{spec.outputs[output]}@{place.lag}{':error' * is_error}"
    return f"{name} ({assembly.layouts[place.member].network.name})" if members > 1 else name


def tangent_of(assembly: Assembly, state: NetworkState, stream: Stream, u: Floats, shares: Floats) -> Tangent:
    # By column of a window.
    spans = np.concatenate([stream.scales["span"], stream.scales["span"][len(u) :]])
    centres = np.pad(stream.scales["centre"], (0, shares.shape[1]))
    state = state._replace(windows=state.windows.copy())
    now = np.clip((u - centres[: len(u)]) * per_span(spans[: len(u)]), -LIMIT, LIMIT)
    state.windows[:, in_python(at)(state.windows[0], stream.clock["tick"][0]), : len(u)] = now
    states, rows = _system(assembly, state, stream, shares)
    n, columns = len(states), [place.column for place in states]
    return Tangent(
        states=[_name(assembly, place, len(shares)) for place in states],
        a=rows[:n, 1 : n + 1],
        b=rows[:n, n + 1 :],
        c=rows[n:, 1 : n + 1],
        d=rows[n:, n + 1 :],
        x0=np.array([_value(state, stream, place) for place in states]),
        x_next=rows[:n, 0],
        centres=centres[columns],
        spans=spans[columns],
        poles=_poles(rows[:n, 1 : n + 1], states),
    )
