"""The live filters as plain numbers. What runs them computes what `process.kernels.run` does."""

import numpy as np

from livesysid.core.errors import NotIdentifiedError
from livesysid.core.insight.process import Findings
from livesysid.core.jit import Floats
from livesysid.core.process import curves
from livesysid.core.process.model import BEND
from livesysid.core.process.state import DELAYS, INSTALLED, ProcessState
from livesysid.schema import export


def _curve(consequents: Floats, part: Floats) -> export.RuleCurve:
    values = curves.curve(part[BEND], np.array([-2.0, -1.0, 1.0, 2.0]))
    return export.RuleCurve(
        centres=curves.CENTRES.tolist(),
        width=curves.WIDTH,
        constants=consequents[0].tolist(),
        slopes=consequents[1].tolist(),
        end_slopes=(values[1] - values[0], values[3] - values[2]),
    )


def _branch(state: ProcessState, output: int, n: int) -> export.ExportedBranch:
    own, multiplier = state.filters[output, n], float(state.multipliers[output, n])
    modes = [
        export.ExportedMode(
            pole=(mode["pole_real"], mode["pole_imag"]),
            residue=(multiplier * mode["residue_real"], multiplier * mode["residue_imag"]),
            state=(mode["real"], mode["imag"]),
        )
        for mode in state.modes[output, n, : own["modes"]]
    ]
    return export.ExportedBranch(
        **{name: own[name].item() for name in ("input", "centre", "balance", "delay", "integral")},
        span=own["span"] or 1.0,
        reach=own["reach"] if own["span"] else 0.0,
        curve=_curve(state.consequents[output, 1 + n], state.values[output, INSTALLED, 1 + n])
        if own["curved"]
        else None,
        fraction=own["fraction"] if own["delay"] else 0.0,
        direct=multiplier * own["direct"],
        slope=multiplier * own["slope"],
        modes=modes,
    )


def _output(findings: Findings, output: int) -> export.ExportedOutput:
    """One that has no model yet stays at its last value."""
    state, head, inputs = findings.state, findings.state.heads[output], len(findings.u)
    ready = bool(head["ready"])
    curved = ready and head["curved"] and head["curve_span"] > 0
    drive_kept, load_kept = np.exp(-1 / np.array([head["drive_time"], head["load_time"]]))
    parts = {name: head[name] * ready for name in ("level", "ramp", "drive", "load")}
    return export.ExportedOutput(
        name=findings.spec.outputs[output],
        centre=head["centre"] if ready else findings.engine.stream.signals["last"][inputs + output],
        span=head["span"] if ready else 1.0,
        curve=_curve(state.consequents[output, 0], state.values[output, INSTALLED, 0]) if curved else None,
        curve_centre=head["curve_centre"] if curved else 0.0,
        curve_span=head["curve_span"] if curved else 1.0,
        disturbance=export.Disturbance(**parts, drive_kept=drive_kept, load_kept=load_kept),
        branches=[_branch(state, output, n) for n in range(head["branches"] * ready)],
        grades=[findings.describe(output, input).grade for input in range(inputs)],
    )


def portable(findings: Findings, next_offset: int) -> export.ExportedModel:
    state, spec = findings.state, findings.spec
    if not findings.paths:
        reason = findings.describe(0, 0).reason if spec.inputs else "The session has no inputs."
        raise NotIdentifiedError(f"No input has shown an effect, so there is no model to export. {reason}")
    outputs, (first, end) = [_output(findings, n) for n in range(len(spec.outputs))], state.ring[0].item()
    inputs = []
    for s, (name, value) in enumerate(zip(spec.inputs, findings.u.tolist(), strict=True)):
        depth = max((b.delay for output in outputs for b in output.branches if b.input == s), default=0)
        past = state.delayed[np.maximum(end - 1 - np.arange(depth), first) % DELAYS, s]
        past = np.where(np.isnan(past) | (first == end), value, past)
        inputs.append(export.ExportedInput(name=name, value=value, past=past.tolist()))
    return export.ExportedModel(next_offset=next_offset, sample_time=spec.sample_time, inputs=inputs, outputs=outputs)
