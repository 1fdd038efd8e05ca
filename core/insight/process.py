"""The process model's paths in the user's units, with their intervals and grades."""

from functools import cached_property

import numpy as np

from livesysid.core.committee.state import ANCHOR
from livesysid.core.conditioning.scale import per_span
from livesysid.core.insight.grades import Evidence, grade
from livesysid.core.insight.responses import step_responses
from livesysid.core.jit import Floats
from livesysid.core.process import model as m
from livesysid.core.process.paths import Path
from livesysid.core.process.state import INSTALLED, ProcessState
from livesysid.core.process.stored import load, scaled_inputs
from livesysid.core.process.transfer import transfer_function
from livesysid.core.process.uncertainty import POINTS, TIMES
from livesysid.core.runtime.anchor import process_state
from livesysid.core.runtime.engine import Engine
from livesysid.schema.limits import MAGNITUDE
from livesysid.schema.process import Curve, Estimate, ProcessModel, ProcessPath, StepResponse, TransferFunction

Z = 1.96
RESPONSE_POINTS = 121
BEYOND = 0.1
"""Each span past an input's range adds this share of the gain to its deviation."""
JITTER = 0.01
"""An input that changes at random, within this share of its level, shows only its sensor's noise."""
HALF_SAMPLE = 0.25
"""Sampling alone leaves a time this deviation, in samples."""
LONGEST_CHECK = 3000


def _listed(values: Floats | float) -> list[float]:
    """JSON has no Infinity, and extreme units can overflow."""
    listed: list[float] = np.clip(np.nan_to_num(np.ravel(values)), -(MAGNITUDE**3), MAGNITUDE**3).tolist()
    return listed


def _estimate(value: float, lower: float, upper: float, unit: float) -> Estimate:
    value, lower, upper = _listed(np.array([value, lower, upper]) * unit)
    return Estimate(value=value, lower=lower, upper=upper)


class Findings:
    """The process model at the inputs `u`. Its figures are scaled until a path is described."""

    def __init__(self, engine: Engine, state: ProcessState, u: Floats) -> None:
        self.engine, self.state, self.u, self.spec = engine, state, u, engine.plan.spec
        self.period, self.paths = self.spec.sample_time or 1.0, dict[tuple[int, int], Path]()
        self.points = [scaled_inputs(state, output, u) for output in range(engine.plan.outputs)]
        for output in np.flatnonzero(state.heads["ready"]).tolist():
            model = load(state, output, INSTALLED, multiplied=True)
            self.paths |= {(output, b.input): Path(model, b.input, self.points[output]) for b in model.branches}
        spans = state.scales["span"][:, INSTALLED]
        self.units = spans[:, -1:] * per_span(spans[:, :-1])
        """By output and input: what turns a scaled gain into the user's."""

    def is_shared(self, output: int) -> bool:
        """Whether other members have a part in the output's forecasts."""
        return self.engine.plan.anchored and bool(self.engine.committee.shares[output, -1, ANCHOR] < 1)

    @cached_property
    def _responses(self) -> Floats:
        horizon = max((path.horizon for (output, _), path in self.paths.items() if self.is_shared(output)), default=0)
        return step_responses(self.engine, self.u, min(max(horizon, 100), LONGEST_CHECK))

    def dispute(self, output: int, input: int) -> float:
        """By how much the forecast's gain differs from the process model's."""
        if not (self.is_shared(output) and self.engine.committee.anchorings[output]["presumed"]):
            return 0.0
        path, responses = self.paths.get((output, input)), self._responses[:, output, input]
        t = np.arange(len(responses))[: max(int(path.horizon), 20) if path else None]
        t = t[len(t) * 3 // 4 :]
        apart = responses[t] * per_span(self.units[output, input]) - (path.step_response(t.astype(float)) if path else 0)
        return float(apart.mean() / (max(t.mean() - path.dead_time, 1) if path and path.integrates else 1))

    def _deviations(self, output: int, input: int, at: Floats, gains: Floats) -> Floats:
        beyond = np.maximum(np.abs(at) - 1, 0)
        return np.asarray(
            np.interp(at, POINTS, self.state.gain_doubts[output, input]) + BEYOND * beyond * np.abs(gains)
        )

    def unfit(self, output: int, input: int) -> str | None:
        """Why there are no figures at all, if there are none."""
        state, name, measured = self.state, self.spec.inputs[input], self.spec.outputs[output]
        if not self.spec.lags[name]:
            return f"The session's lags leave {name} out."
        if state.heads["ready"][output] and self.units[output, input]:
            return None
        if state.searches["held_since"][output]:
            looped = self.spec.inputs[int(state.loops["answering"][output].argmax())]
            return f"{looped} only answers {measured}, under feedback at one set point. Step the set point."
        if not state.activities["energy"][input]:
            return f"{name} has not moved."
        if state.searches["ended_at"][output] and not self.engine.stream.scales["span"][len(self.u) + output]:
            return f"{measured} has not moved, so its sensor may be too coarse, or it is too early."
        return "It is too early: there are few measurements since the input moved."

    def evidence(self, output: int, input: int) -> Evidence:
        path, doubt = self.paths.get((output, input)), self.state.doubts[output, input]
        structure, scale = self.state.structures[output, INSTALLED], self.engine.stream.scales[input]
        at, gain = self.points[output][input : input + 1], path.gain if path else 0.0
        width, dispute = Z * float(self._deviations(output, input, at, np.array(gain))[0]), self.dispute(output, input)
        middle = gain if path else float(doubt["absent_gain"])
        lower, upper = min(middle - width, gain + min(dispute, 0)), max(middle + width, gain + max(dispute, 0))
        largest = max(-lower, upper)
        if path:
            reach = np.abs(path.step_response(TIMES * path.horizon)).max() * structure["duration"] ** path.integrates
            largest = max(largest, reach, np.abs(path.gains(POINTS)).max())
        return Evidence(
            gain=gain,
            lower=lower,
            upper=upper,
            effect=float(largest * doubt["spread"]),
            found=path is not None,
            alone=not structure["branches"],
            rows=int(structure["rows"]),
            settlings=structure["duration"] / (path.horizon / 1.5 * (1 + 3 * path.integrates)) if path else np.inf,
            jitters=not path and scale["step"] > 0.3 and scale["span"] < JITTER * abs(scale["centre"]),
            mirrors=self.spec.inputs[doubt["mirrors"] - 1] if doubt["mirrors"] else None,
            disputed=abs(dispute) > width,
            outside=abs(at[0]) > 1.5,
        )

    def _time(self, value: float, deviation: float) -> Estimate:
        width = Z * float(np.hypot(deviation, HALF_SAMPLE))
        return _estimate(max(value, 0), max(value - width, 0), max(value, 0) + width, self.period)

    def _step_response(self, output: int, input: int, evidence: Evidence, end: float) -> StepResponse:
        path, t = self.paths[output, input], np.linspace(0, end, RESPONSE_POINTS)
        value, unit = path.step_response(t), self.units[output, input]
        width = Z * np.interp(t, TIMES * path.horizon, self.state.response_doubts[output, input])
        # The band is no narrower than the gain's interval makes it.
        ends = value * np.array([[evidence.lower], [evidence.upper]]) / (evidence.gain or np.inf)
        ends = ends if evidence.lower * evidence.upper > 0 else value[None]
        lower, upper = np.minimum(value - width, ends.min(axis=0)), np.maximum(value + width, ends.max(axis=0))
        return StepResponse(
            t=_listed(t * self.period),
            value=_listed(value * unit),
            lower=_listed(lower * unit),
            upper=_listed(upper * unit),
        )

    def _curve(self, output: int, input: int, unit: float) -> Curve | None:
        path, at = self.paths[output, input], np.linspace(-1, 1, 41)
        if not any(part.values[m.BEND].any() for part in (path.model.output, *path.branches)):
            return None
        gains, (centre, span) = path.gains(at), self.state.scales[output, INSTALLED, input].item()
        width = Z * self._deviations(output, input, at, gains)
        return Curve(
            input=_listed(centre + span * at),
            output=_listed(path.outcomes(at) * unit * span),
            gain=_listed(gains * unit),
            lower=_listed((gains - width) * unit),
            upper=_listed((gains + width) * unit),
        )

    def describe(self, output: int, input: int) -> ProcessPath:
        name, measured = self.spec.inputs[input], self.spec.outputs[output]
        if reason := self.unfit(output, input):
            return ProcessPath(input=name, output=measured, grade="unknown", reason=reason)
        evidence, path = self.evidence(output, input), self.paths.get((output, input))
        verdict, reason = grade(evidence, name)
        described = ProcessPath(input=name, output=measured, grade=verdict, reason=reason)
        unit = self.units[output, input] / (self.period if path and path.integrates else 1)
        if verdict != "unknown":
            described.gain = _estimate(evidence.gain, evidence.lower, evidence.upper, unit)
        if path is None or verdict == "none" or (verdict == "unknown" and evidence.mirrors):
            return described
        doubt, settling = self.state.doubts[output, input], path.settling_time
        described.step_response = self._step_response(output, input, evidence, max(1.25 * settling, 5))
        described.integrating, described.curve = path.integrates, self._curve(output, input, unit)
        described.dead_time = self._time(path.dead_time, doubt["dead_time"])
        if verdict != "unknown":
            described.time_constant = self._time(path.time_constant, doubt["time_constant"])
            described.settling_time = _listed(settling * self.period)[0]
            above, below = (x * self.period ** np.arange(len(x)) for x in transfer_function(path))
            lowest = below[np.flatnonzero(below)[0]]
            described.transfer_function = TransferFunction(
                numerator=_listed(above[::-1] * self.units[output, input] / lowest),
                denominator=_listed(below[::-1] / lowest),
                dead_time=described.dead_time.value,
            )
        return described


def process_model(engine: Engine, u: Floats, next_offset: int) -> ProcessModel:
    spec, state = engine.plan.spec, process_state(engine)
    if state is None:
        reason = f"A session of kind {spec.model.kind} has no process model. Those of kind auto and process have."
        paths = [
            ProcessPath(input=i, output=o, grade="unknown", reason=reason) for o in spec.outputs for i in spec.inputs
        ]
    else:
        with np.errstate(all="ignore"):
            findings = Findings(engine, state, u)
            paths = [findings.describe(*pair) for pair in np.ndindex(len(spec.outputs), len(spec.inputs))]
    return ProcessModel(
        next_offset=next_offset,
        time_unit="s" if spec.sample_time else "samples",
        operating_point=dict(zip(spec.inputs, u.tolist(), strict=True)),
        paths=paths,
    )
