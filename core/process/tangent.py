"""The process model as a small discrete state-space model about one point. The disturbance stays as it is."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from livesysid.core.conditioning.scale import per_span
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats
from livesysid.core.member import Tangent, side_by_side
from livesysid.core.process.modes import Modes
from livesysid.core.process.paths import Path
from livesysid.core.process.state import DELAYS, INSTALLED, ProcessState
from livesysid.core.process.stored import load, scaled_inputs
from livesysid.core.reduction import delay_line
from livesysid.schema.spec import ResolvedSpec

EXACT_DELAY = 8
"""A dead time of up to this many samples has a state for each. A longer one is approximated in up to twice that."""


class Realised(NamedTuple):
    """x⁺ = a x + b u and y = c x + d u. The state is the dead time's, then the modes', then an integrator's."""

    a: Floats
    b: Floats
    c: Floats
    d: float
    line: Floats
    """Gives the dead time's state from the past inputs, the newest first."""


def realised(modes: Modes) -> Realised:
    delay, quickest = math.ceil(modes.dead_time), abs(modes.lags[0]) * (not modes.direct)
    order = min(4 + 2 * math.ceil(delay / (quickest + 1e-3)), 2 * EXACT_DELAY)
    down, up = delay_line(delay, delay if delay <= EXACT_DELAY else order)
    # By the state and then by the input: each value in the line, and what leaves it.
    line = block_diag(up, np.ones((1, 1)))[np.roll(np.arange(delay + 1), 1)]
    drive = line[delay] + (delay - modes.dead_time) * (line[delay - 1] - line[delay])

    blocks, b, c = [np.zeros((0, 0))], [], []
    for pole, residue in zip(np.exp(-1 / modes.lags).tolist(), modes.residues.tolist(), strict=True):
        size = 2 if pole.imag else 1
        blocks.append(np.array([[pole.real, -pole.imag], [pole.imag, pole.real]])[:size, :size])
        b += [1 - pole.real, -pole.imag][:size]
        c += [residue.real, -residue.imag][:size]
    if modes.slope:
        blocks, b, c = [*blocks, np.ones((1, 1))], [*b, 1.0], [*c, modes.slope]
    shifted, driven = down @ line[:-1], np.outer(b, drive)
    a = np.block([[shifted[:, :-1], np.zeros((len(down), len(b)))], [driven[:, :-1], block_diag(*blocks)]])
    output = np.concatenate([modes.direct * drive[:-1], c])
    return Realised(a, np.concatenate([shifted[:, -1], driven[:, -1]]), output, modes.direct * drive[-1], down)


def _branches(spec: ResolvedSpec, state: ProcessState, stream: Stream, u: Floats, output: int) -> Iterator[Tangent]:
    model, scales, head = (
        load(state, output, INSTALLED, multiplied=True),
        state.scales[output, INSTALLED],
        state.heads[output],
    )
    point, (first, end), inputs = scaled_inputs(state, output, u), state.ring[0].item(), len(u)
    to_output = np.eye(len(spec.outputs))[output] * head["span"] * per_span(stream.scales["span"][inputs + output])
    ramp = float(head["ramp"])
    for n, branch in enumerate(model.branches):
        s, modes, path = branch.input, branch.modes(), Path(model, branch.input, point)
        system, live = realised(modes), state.modes[output, n]
        ticks = np.maximum(end - 1 - np.arange(system.line.shape[1]), first)
        past = np.nan_to_num((state.delayed[ticks % DELAYS, s] - scales["centre"][s]) * per_span(scales["span"][s]))
        x0 = [*system.line @ branch.drive(past)]
        names = [f"dead time {k}" for k in range(1, len(x0) + 1)]
        for mode, lag in enumerate(modes.lags):
            x0 += [live["real"][mode], live["imag"][mode]][: 2 if np.exp(-1 / lag).imag else 1]
        names += [f"lag {k}" for k in range(1, len(x0) - len(names) + 1)] + ["integral"] * bool(modes.slope)
        x0 += [state.filters[output, n]["integral"]] * bool(modes.slope)
        x_next = system.a @ x0 + system.b * branch.drive(point[s : s + 1])
        if modes.slope:
            x_next[-1], ramp = x_next[-1] + ramp / modes.slope, 0.0
        by_input = np.eye(inputs)[s] * path.slope_of(branch) * stream.scales["span"][s] * per_span(scales["span"][s])
        yield Tangent(
            states=[f"{name} ({spec.inputs[s]} to {spec.outputs[output]}, branch {n + 1})" for name in names],
            a=system.a,
            b=np.outer(system.b, by_input),
            c=np.outer(to_output * path.through, system.c),
            d=np.outer(to_output * path.through, system.d * by_input),
            x0=np.array(x0),
            x_next=x_next,
            centres=np.zeros(len(x0)),
            spans=np.ones(len(x0)),
            poles=np.linalg.eigvals(system.a).tolist(),
        )


def tangent_of(spec: ResolvedSpec, state: ProcessState, stream: Stream, u: Floats, shares: Floats) -> Tangent:
    outputs = np.flatnonzero((shares[0] > 0) & state.heads["ready"]).tolist()
    parts = [part for output in outputs for part in _branches(spec, state, stream, u, output)]
    return side_by_side(parts, len(u), len(spec.outputs))
