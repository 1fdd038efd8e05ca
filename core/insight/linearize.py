"""The forecast as a linear state-space model about one point.

An output that the process model describes takes its paths. Any other takes its members' tangents, side by side.
"""

from typing import Any

import numpy as np

from livesysid.core.committee.state import ANCHOR
from livesysid.core.conditioning.scale import per_span
from livesysid.core.insight.grades import grade
from livesysid.core.insight.process import Findings
from livesysid.core.insight.responses import step_responses
from livesysid.core.jit import Floats, Table
from livesysid.core.member import Tangent, side_by_side
from livesysid.core.reduction import balanced, settled
from livesysid.core.runtime.anchor import process_state
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import is_warming_up, run_ahead
from livesysid.schema.insight import Linearization, Pole

MINOR = 0.05
"""In a committee, a member with less of the forecast than this is left out."""
AGREES = 0.1
"""The process model describes an output that others forecast if their gains are within this share of its own."""
CONTRADICTS = 0.2
"""A gain is withheld if the forecast's own answer to a step differs by this share."""
TOLERANCE = 2e-3
"""Of the model that stands for a committee's networks."""
SMALL = 12
"""States for each path, beyond which the process model's are reduced too."""
MOST_BALANCED = 400
"""States beyond which finding that model would take seconds."""
LONGEST_CHECK = 3000


def _gains(system: Tangent, updates: int) -> tuple[Floats, Table]:
    """The steady-state gains, and which of them the data cannot tell from an integrator's.

    Near z = 1 an integrator's gain is K / (z − 1). The updates made so far resolve z to about 1 / their number.
    """
    resolution, identity = 1 / np.clip(updates, 300, 10_000), np.eye(len(system.a))
    steady, near, far = (
        system.c @ np.linalg.solve(identity * (1 + e) - system.a, system.b) + system.d
        for e in (1e-14, resolution, 4 * resolution)
    )
    notable = np.abs(near) > 0.05 * np.abs(near).max(axis=1, keepdims=True, initial=0)
    return steady, (np.abs(near - far) > np.abs(far)) & notable


def _contradicted(engine: Engine, u0: Floats, system: Tangent, gains: Floats) -> Table:
    """Where the forecast does not answer a step as the gain says, once the linear model has had time to."""
    slowest = max((abs(pole) for pole in system.poles), default=0.0)
    steps = LONGEST_CHECK if slowest >= 1 else min(len(system.a) + int(8 / (1 - slowest)), LONGEST_CHECK)
    spans = engine.stream.scales["span"]
    responses = step_responses(engine, u0, steps)
    answers = responses[-1] * spans[: len(u0)] * per_span(spans[len(u0) :, None])
    if slowest < 1:
        remaining = np.linalg.solve(np.eye(len(system.a)) - system.a, system.b)
        answers += system.c @ np.linalg.matrix_power(system.a, len(responses) - 1) @ remaining
    size = np.maximum(np.abs(gains), 0.05 * np.abs(gains).max(axis=1, keepdims=True, initial=0))
    return np.asarray(~(np.abs(answers - gains) <= CONTRADICTS * size + 1e-9))


def _reduced(system: Tangent) -> Tangent:
    """With the same gains, and nearly the same responses to the inputs and from the present state."""
    states = len(system.a)
    if not 0 < states <= MOST_BALANCED or abs(system.poles[0]) >= 1 - 1e-6:
        return system
    # How the state is already moving is one more input, which is always 1.
    moving = system.x_next - system.x0
    inputs = np.column_stack([system.b, moving])
    (down, up), kept = balanced(system.a, inputs, system.c, TOLERANCE)
    direct = np.column_stack([system.d, np.zeros(len(system.d))])
    small = settled(np.block([[down @ system.a @ up, down @ inputs], [system.c @ up, direct]]), len(down), kept)
    a, b, c, d = small[:kept, :kept], small[:kept, kept:-1], small[kept:, :kept], small[kept:, kept:-1]
    names, zeros = [f"balanced {n}" for n in range(1, kept + 1)], np.zeros(kept)
    return Tangent(names, a, b, c, d, zeros, small[:kept, -1], zeros, zeros + 1, np.linalg.eigvals(a).tolist())


def _is_described(findings: Findings, output: int) -> bool:
    engine, inputs = findings.engine, range(len(findings.u))
    if not findings.state.heads["ready"][output]:
        return bool(findings.state.searches["held_since"][output])
    if not engine.plan.anchored or engine.committee.shares[output, -1, ANCHOR] >= 0.5:
        return True
    gains = [abs(path.gain) for (own, _), path in findings.paths.items() if own == output]
    disputes = [abs(findings.dispute(output, input)) for input in inputs]
    return bool(gains and engine.committee.anchorings[output]["presumed"] and max(disputes) <= AGREES * max(gains))


def _others(engine: Engine, u0: Floats, shares: Floats) -> tuple[Tangent, Floats, bool]:
    """The tangent of the members with these shares, its gains in the user's units or NaN, and whether it is stable."""
    if engine.plan.anchored:
        shares = np.where(shares >= np.minimum(MINOR, shares.max(axis=0)), shares, 0)
        shares *= per_span(shares.sum(axis=0))
    used = [(kind, state, shares[seats]) for kind, state, seats in engine.members() if shares[seats].any()]
    parts = [kind.tangent(state, engine.stream, u0, own) for kind, state, own in used]
    system = side_by_side(parts, len(u0), engine.plan.outputs)
    gains, integrating = _gains(system, engine.updates().max())
    stable = not integrating.any() and all(abs(pole) < 1 for pole in system.poles)
    unknown = integrating | (shares.sum(axis=0) == 0)[:, None]
    if parts and len(u0):
        unknown |= _contradicted(engine, u0, system, gains)
    u, y = np.split(engine.stream.scales["span"], [len(u0)])
    gains = np.where(unknown | (u == 0), np.nan, y[:, None] * gains * per_span(u))
    return _reduced(system) if engine.plan.anchored else system, gains, stable


def _linearize(engine: Engine, u0: Floats) -> tuple[Tangent, Floats, Floats, bool]:
    outputs, state = engine.plan.outputs, process_state(engine)
    findings = None if state is None else Findings(engine, state, u0)
    described = np.array([findings is not None and _is_described(findings, output) for output in range(outputs)])
    y0, tally = run_ahead(engine, u0[None, None], np.full(outputs, np.nan), blend=not described.all())
    system, gains, stable = _others(engine, u0, tally.shares.T * ~described)
    if findings is None:
        return system, y0, gains, stable
    kind, state, _ = list(engine.members())[-1]
    paths = kind.tangent(state, engine.stream, u0, described[None] * 1.0)
    small = len(paths.a) <= SMALL * sum(described[output] for output, _ in findings.paths)
    system = side_by_side([system, paths if small else _reduced(paths)], len(u0), outputs)
    for output, input in np.ndindex(gains.shape):
        path = findings.paths.get((output, input))
        if described[output]:
            gains[output, input] = (np.nan if path.integrates else path.gain) if path else 0.0
            gains[output, input] *= findings.units[output, input]
            stable &= not (path and path.integrates)
        # A process model that joined a running committee may know less than the others do.
        judged = engine.committee.anchorings[output]["presumed"] or state.searches["held_since"][output]
        if judged or is_warming_up(engine):
            unfit = findings.unfit(output, input)
            if unfit or grade(findings.evidence(output, input), "")[0] == "unknown":
                gains[output, input] = np.nan
    return system, y0, gains, stable


def linearize(engine: Engine, u0: Floats, next_offset: int) -> Linearization:
    spec = engine.plan.spec
    with np.errstate(all="ignore"):
        system, y0, gains, stable = _linearize(engine, u0)
    x, u, y = system.spans, *np.split(engine.stream.scales["span"], [len(u0)])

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
        stable=stable,
        gain={
            name: {source: gain if np.isfinite(gain) else None for source, gain in zip(spec.inputs, row, strict=True)}
            for name, row in zip(spec.outputs, gains.tolist(), strict=True)
        },
    )
