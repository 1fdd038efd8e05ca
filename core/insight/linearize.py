"""The forecast as a linear state-space model about one point: the members' tangents, side by side."""

from typing import Any

import numpy as np

from livesysid.core.conditioning.scale import per_span
from livesysid.core.jit import Floats, Table
from livesysid.core.member import Tangent
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import run_ahead
from livesysid.schema.insight import Linearization, Pole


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


def _side_by_side(tangents: list[Tangent], inputs: int, outputs: int) -> Tangent:
    states = [state for tangent in tangents for state in tangent.states]
    n, end = len(states), 0
    a, b, c, d = (np.zeros((rows, columns)) for rows in (n, outputs) for columns in (n, inputs))
    x0, x_next, centres, spans = np.zeros((4, n))
    for tangent in tangents:
        own = slice(end, end := end + len(tangent.states))
        a[own, own], b[own], c[:, own] = tangent.a, tangent.b, tangent.c
        d += tangent.d
        x0[own], x_next[own], centres[own], spans[own] = tangent.x0, tangent.x_next, tangent.centres, tangent.spans
    poles = sorted((complex(pole) for tangent in tangents for pole in tangent.poles), key=abs, reverse=True)
    return Tangent(states, a, b, c, d, x0, x_next, centres, spans, poles)


def linearize(engine: Engine, u0: Floats, next_offset: int) -> Linearization:
    spec, stream = engine.plan.spec, engine.stream
    y0, tally = run_ahead(engine, u0[None, None], np.full(len(spec.outputs), np.nan))
    shares = tally.shares.T
    used = [(kind, state, shares[seats]) for kind, state, seats in engine.members() if shares[seats].any()]
    tangents = [kind.tangent(state, stream, u0, own) for kind, state, own in used]
    system = _side_by_side(tangents, len(u0), len(spec.outputs))
    gains, integrating = _gains(system.a, system.b, system.c, system.d, engine.updates().max())
    x, u, y = system.spans, *np.split(stream.scales["span"], [len(u0)])

    def converted(matrix: Floats, to: Floats, source: Floats) -> Any:
        return (to[:, None] * matrix * per_span(source)).tolist()

    return Linearization(
        next_offset=next_offset,
        inputs=spec.inputs,
        outputs=spec.outputs,
        states=system.states,
        dt=spec.sample_time or 1.0,
        A=converted(system.a, x, x),
        B=converted(system.b, x, u),
        C=converted(system.c, y, x),
        D=converted(system.d, y, u),
        x0=(system.centres + x * system.x0).tolist(),
        x_next=(system.centres + x * system.x_next).tolist(),
        u0=u0.tolist(),
        y0=y0.ravel().tolist(),
        poles=[Pole(real=pole.real, imag=pole.imag) for pole in system.poles],
        stable=not integrating.any() and all(abs(pole) < 1 for pole in system.poles),
        gain={
            name: {source: None if ramps else gain for source, gain, ramps in zip(spec.inputs, *row, strict=True)}
            for name, *row in zip(spec.outputs, converted(gains, y, u), integrating, strict=True)
        },
    )
