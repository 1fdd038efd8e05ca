"""The test that would soonest make a path good, within the user's limits. Times are samples until it is described."""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.handoff.asking import check_order, place
from livesysid.core.handoff.design import MOST_HOLDS, Experiment, Wave
from livesysid.core.insight.grades import FEWEST_ROWS, GOOD, SETTLINGS
from livesysid.core.insight.process import Findings
from livesysid.core.process.state import INSTALLED
from livesysid.schema.advice import Advice, AdviceRequest, Move, PlantTest
from livesysid.schema.process import ProcessPath

AIM = 0.8 * GOOD
"""A little better than good, since the plan rests on a rough model."""
HOLDS = np.geomspace(0.04, 1.5, 12)
"""Those that are tried, as shares of the path's settling time."""
EXPLORING = 4
"""Holds in a test of a path of which nothing is known."""
LONGEST_RESPONSE = 200


class Plan(NamedTuple):
    wave: Wave
    """In the moved signal's units."""
    duration: float
    width: float | None


class _Planner:
    def __init__(self, findings: Findings, request: AdviceRequest, output: int, input: int) -> None:
        self.findings, self.request, self.output, self.input = findings, request, output, input
        self.state, self.path, self.stream = findings.state, findings.paths.get((output, input)), findings.engine.stream
        looped = bool(self.state.loops["answering"][output, input])
        self.feedback = looped if request.feedback is None else request.feedback
        self.names = findings.spec.inputs + findings.spec.outputs
        self.measured = len(findings.u) + output
        self.moved = self.measured if self.feedback else input
        self.longest = max((request.longest or math.inf) / findings.period, 2)

    def present(self, signal: int) -> float:
        return float(self.findings.u[signal] if signal == self.input else self.stream.signals["last"][signal])

    def room(self, signal: int) -> tuple[float, float]:
        """How far down and up the signal may go."""
        scale = self.stream.scales[signal]
        seen = (scale["low"], scale["high"]) if scale["span"] else (self.present(signal),) * 2
        low, high = self.request.limits.get(self.names[signal], seen if signal == self.moved else (-math.inf, math.inf))
        return float(low - self.present(signal)), float(high - self.present(signal))

    def wave(self, hold: int) -> Wave:
        """The widest that keeps the other signal within its limits too, if the gain is at the worst end of its own."""
        down, up = self.room(self.moved)
        integrates = bool(self.path and self.path.integrates and not self.feedback)
        if integrates and down < 0 < up:
            down, up = -min(-down, up), min(-down, up)
        if self.path:
            evidence = self.findings.evidence(self.output, self.input)
            unit = self.findings.units[self.output, self.input] * self.path.gain
            ratios = np.abs([evidence.lower, evidence.upper]) / abs(evidence.gain)
            if self.feedback:
                through = 1 / (unit * max(ratios.min(), 0.1) * (hold / 4 if self.path.integrates else 1))
            else:
                # A response that overshoots, or starts the wrong way, goes further than its gain.
                t = np.linspace(0, hold / 2 + self.path.horizon * (not integrates), LONGEST_RESPONSE)
                travel = np.abs(np.diff(self.path.step_response(t + self.path.dead_time * integrates), prepend=0)).sum()
                through = unit * ratios.max() * max(travel / abs(self.path.gain), hold / 2 * integrates)
            low, high = sorted(np.array(self.room(self.input if self.feedback else self.measured)) / through)
            if integrates:
                low, high = max(low, -high), min(high, -low)
            down, up = max(down, low), min(up, high)
        first, second = (down, up) if -down > up else (up, down)
        return Wave(first, second, hold, math.ceil(hold / 2) if integrates else hold) if down < up else Wave(0, 0, 1, 1)

    def explore(self) -> Plan:
        """With no response to go by, it holds for as long as the output's other paths take, or the record suggests."""
        settling = float(self.state.heads["settling"][self.output])
        samples, measured = self.state.filling[0]["samples"], self.state.searches["measured"][self.output]
        spacing = max(samples, 1) / max(measured, 1)
        hold = max(settling or min(samples / EXPLORING, 10 * FEWEST_ROWS * spacing), FEWEST_ROWS * spacing / 2)
        hold = math.ceil(min(hold, self.longest / 2))
        return Plan(self.wave(hold), min(EXPLORING * hold, self.longest), None)

    def plan(self) -> Plan:
        path = self.path
        if path is None or not path.gain:
            return self.explore()
        evidence, structure = self.findings.evidence(self.output, self.input), self.state.structures[self.output]
        width = max(evidence.upper - evidence.gain, evidence.gain - evidence.lower) / abs(evidence.gain)
        experiment, settling = Experiment(self.state, self.output, path, width), path.horizon / 1.5
        # A grade also needs a record of some length, and some measurements.
        least = max(
            structure["duration"][INSTALLED] * (SETTLINGS / evidence.settlings - 1),
            (FEWEST_ROWS - evidence.rows) / experiment.share,
            path.dead_time + experiment.lag,
        )
        per_unit = 1 / self.state.scales["span"][self.output, INSTALLED, self.input]
        plans = []
        # A loop takes about a settling time to bring the input to its new level.
        holds = np.array([1.0, 2.0]) if self.feedback else HOLDS * (1 + 3 * path.integrates)
        for hold in np.unique(np.ceil(np.minimum(holds * settling, self.longest))).astype(int).tolist():
            wave, size = self.wave(hold), per_unit
            if self.feedback:
                size /= path.gain * self.findings.units[self.output, self.input] * (hold if path.integrates else 1)
            durations, widths = experiment.outlook(wave._replace(first=wave.first * size, second=wave.second * size))
            allowed = max(int(np.sum(durations <= self.longest)), 1)
            enough = (widths <= AIM) & (durations >= min(least, self.longest))
            end = min(int(enough.argmax()) if enough.any() else allowed, allowed - 1)
            # Of those that fall short, the narrowest is best. Of the rest, the shortest, and then the calmest.
            plans.append(((max(widths[end], AIM), not enough[end], durations[end], -hold), wave, widths[end]))
        (_, _, duration, _), wave, width = min(plans)
        return Plan(wave, min(duration, MOST_HOLDS * wave.hold), width)


def _text(planner: _Planner, plan: Plan, steps: list[Move]) -> str:
    findings, name = planner.findings, planner.names[planner.moved]
    unit, period = "s" if findings.spec.sample_time else "samples", findings.period
    if not steps:
        given = planner.request.limits.keys() & {planner.names[planner.input], planner.names[planner.measured]}
        return "The limits leave no room to move." if given else f"Give limits for {name}, which has not moved yet."
    what = f"With the loop closed, step the set point of {name}" if planner.feedback else f"Step {name}"
    text = f"{what} to {steps[0].value:.4g}"
    if len(steps) > 2:
        text += f". After {steps[1].t:g} {unit}, go to {steps[1].value:.4g}"
    if len(steps) > 3:
        text += f", and then switch between the two every {plan.wave.hold * period:g} {unit}"
    text += f". At {steps[-1].t:g} {unit}, go back to {steps[-1].value:.4g}."
    text += " Hold the other inputs still." * (len(findings.u) > 1)
    if plan.width is None:
        watched = planner.names[planner.input if planner.feedback else planner.measured]
        return f"{text} Nothing is known of the response yet, so watch {watched}, and ask again afterwards."
    text += f" Expect the gain to within about {max(plan.width, 0.01):.0%}."
    return text + " To do better, allow wider limits or more time." * bool(plan.width > GOOD)


def _test(planner: _Planner, described: ProcessPath) -> PlantTest:
    plan, period, present = planner.plan(), planner.findings.period, planner.present(planner.moved)
    steps, moves = [], plan.wave.first != plan.wave.second
    if moves:
        times, levels = plan.wave.moves(plan.duration)
        low, high = planner.request.limits.get(planner.names[planner.moved], (-math.inf, math.inf))
        values = np.clip(present + np.append(levels, 0), low, high)
        steps = [Move(t=t * period, value=value) for t, value in zip([*times, plan.duration], values, strict=True)]
    return PlantTest(
        input=described.input,
        output=described.output,
        grade=described.grade,
        reason=described.reason,
        move="set_point" if planner.feedback else "input",
        steps=steps,
        duration=plan.duration * period * moves,
        expected_width=plan.width if moves else None,
        text=_text(planner, plan, steps),
    )


def advise(findings: Findings, request: AdviceRequest, next_offset: int) -> Advice:
    spec, tests = findings.spec, []
    for name, bounds in request.limits.items():
        place(f"limits.{name}", name, spec.inputs + spec.outputs)
        check_order(f"limits.{name}", bounds)
    if request.longest is not None and request.longest < 2 * findings.period:
        raise InputError("longest", "must be at least two samples")
    inputs = range(len(spec.inputs)) if request.input is None else [place("input", request.input, spec.inputs)]
    outputs = range(len(spec.outputs)) if request.output is None else [place("output", request.output, spec.outputs)]
    for output in outputs:
        for input in inputs:
            described = findings.describe(output, input)
            # No test can bring in an input that the session's lags leave out.
            if described.grade in ("rough", "unknown") and spec.lags[described.input]:
                tests.append(_test(_Planner(findings, request, output, input), described))
    return Advice(next_offset=next_offset, time_unit="s" if spec.sample_time else "samples", tests=tests)
