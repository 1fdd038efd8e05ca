"""The test that would soonest make a path good, within the user's limits. Times are samples until it is described."""

import math
from typing import NamedTuple

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.handoff.asking import check_order, place
from livesysid.core.handoff.design import Experiment, Wave
from livesysid.core.insight.grades import FEWEST_ROWS, GOOD, SETTLINGS
from livesysid.core.insight.process import Findings
from livesysid.core.process.search import GROWTH, LONGEST
from livesysid.core.process.state import INSTALLED
from livesysid.schema.advice import Advice, AdviceRequest, Move, PlantTest
from livesysid.schema.process import ProcessPath

AIM = 0.8 * GOOD
"""A little better than good, since the plan rests on a rough model."""
HOLDS = np.geomspace(0.5, 2, 5)
"""Those that are tried, in settling times. Shorter ones show the gain only if the rough model's form is right."""
FEW_HOLDS = 6
"""A test that must be long anyway has longer holds rather than more than these."""
UNSEEN = 2.0
"""A response that has not been found may be this many times what the record has had time to show of it."""
RESPONSE_POINTS = 200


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
        self.samples = int(self.state.filling[0]["samples"])
        self.share = min(max(self.state.searches["measured"][output], 1) / max(self.samples, 1), 1.0)
        """Of the samples, those with a measurement."""
        self.longest = max((request.longest or math.inf) / findings.period, 2)

    def present(self, signal: int) -> float:
        return float(self.findings.u[signal] if signal == self.input else self.stream.signals["last"][signal])

    def room(self, signal: int) -> tuple[float, float]:
        """How far down and up the signal may go."""
        scale = self.stream.scales[signal]
        seen = (scale["low"], scale["high"]) if scale["span"] else (self.present(signal),) * 2
        low, high = self.request.limits.get(self.names[signal], seen if signal == self.moved else (-math.inf, math.inf))
        return float(low - self.present(signal)), float(high - self.present(signal))

    def _through(self, hold: int) -> float:
        """How far the other signal may go for each unit of the moved one, with the gain at its interval's worst end."""
        path, evidence = self.path, self.findings.evidence(self.output, self.input)
        gains = np.abs([evidence.lower, evidence.upper]) * self.findings.units[self.output, self.input]
        if path is None:
            spans = self.stream.scales["span"]
            largest = UNSEEN * float(max(gains.max(), spans[self.measured] / spans[self.input]))
            return 0.0 if self.feedback else largest
        if self.feedback:
            return math.copysign(1 / max(gains.min(), gains.max() / 10), path.gain) / max(path.integrates * hold / 4, 1)
        # A response that overshoots, or starts the wrong way, goes further than its gain.
        end = path.dead_time + hold / 2 if path.integrates else path.horizon
        travel = np.abs(np.diff(path.step_response(np.linspace(0, end, RESPONSE_POINTS)), prepend=0)).sum()
        return float(gains.max() * max(travel, abs(path.gain) * max(path.integrates * hold / 2, 1)) / path.gain)

    def wave(self, hold: int) -> Wave:
        """The widest that keeps the other signal within its limits too."""
        down, up = self.room(self.moved)
        integrates = bool(self.path and self.path.integrates and not self.feedback)
        if not self.findings.unfit(self.output, self.input) and (through := self._through(hold)):
            low, high = sorted(np.array(self.room(self.input if self.feedback else self.measured)) / through)
            if integrates or self.path is None:
                low, high = max(low, -high), min(high, -low)
            down, up = max(down, low), min(up, high)
        if integrates and down < 0 < up:
            down, up = -min(-down, up), min(-down, up)
        first, second = (down, up) if -down > up else (up, down)
        return Wave(first, second, hold, math.ceil(hold / 2) if integrates else hold) if down < up else Wave(0, 0, 1, 1)

    def explore(self) -> Plan:
        """With no response to go by, it holds as long as the other paths take, or most of the record so far."""
        moved = self.state.activities["energy"][self.input] > 0
        guess = min(self.samples / 1.5, FEWEST_ROWS / self.share * (100 if moved else 10))
        hold = max(self.state.heads["settling"][self.output] or guess, FEWEST_ROWS / self.share / 2)
        hold = math.floor(min(hold, self.longest / 2))
        return Plan(self.wave(hold), 2 * hold, None)

    def plan(self) -> Plan:
        path = self.path
        if path is None or not path.gain or self.findings.unfit(self.output, self.input):
            return self.explore()
        evidence, search = self.findings.evidence(self.output, self.input), self.state.searches[self.output]
        width = max(evidence.upper - evidence.gain, evidence.gain - evidence.lower) / abs(evidence.gain)
        experiment, settling = Experiment(self.state, self.output, path, width, self.share), path.horizon / 1.5
        # A grade also needs a record of some length, some measurements, and a round of the search to see them.
        least = max(
            self.state.structures["duration"][self.output, INSTALLED] * (SETTLINGS / evidence.settlings - 1),
            max(FEWEST_ROWS - evidence.rows, (GROWTH - 1) * min(search["measured"], LONGEST)) / self.share,
        )
        per_unit, plans = 1 / self.state.scales["span"][self.output, INSTALLED, self.input], []
        # A loop takes about a settling time to bring the input to its new level.
        holds = np.maximum(HOLDS * (1 + self.feedback + path.integrates) * settling, least / FEW_HOLDS)
        for hold in np.unique(np.floor(np.clip(holds, 1, self.longest / 2))).astype(int).tolist():
            wave, size = self.wave(hold), per_unit
            if self.feedback:
                size /= path.gain * self.findings.units[self.output, self.input] * (hold if path.integrates else 1)
            # A rough model is not trusted for longer than the record that it came from.
            most = min(max(self.samples, 2 * hold, least + hold), self.longest)
            durations, widths = experiment.outlook(wave._replace(first=wave.first * size, second=wave.second * size))
            durations, widths = durations[durations <= most], widths[durations <= most]
            enough = (widths <= AIM) & (durations >= least)
            end = int(enough.argmax()) if enough.any() else -1
            # Of those that are enough, the shortest is best. Of the rest, the one that learns most in its time.
            pace = (widths[end] ** -2 - width**-2) / durations[end]
            plans.append(((0, durations[end]) if enough[end] else (1, -pace), Plan(wave, durations[end], widths[end])))
        return min(plans)[1]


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
        return f"{text} The response is unknown, so stop if {watched} goes too far. Ask again afterwards."
    text += f" Expect the gain to within about {max(plan.width, 0.01):.0%}."
    return text + " Ask again afterwards. Wider limits would do better." * bool(plan.width > GOOD)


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
