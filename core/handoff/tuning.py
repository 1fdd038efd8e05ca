"""PID settings for one path, checked against the model's intervals and over the input's range."""

import itertools
import math

import numpy as np

from livesysid.core.errors import InputError, NotIdentifiedError
from livesysid.core.handoff import simc
from livesysid.core.handoff.asking import check_order, place
from livesysid.core.handoff.feedback import Family, Pid, Plant, noise_gain, respond
from livesysid.core.insight.process import Findings
from livesysid.core.jit import Floats
from livesysid.core.process.paths import Path
from livesysid.core.process.state import INSTALLED
from livesysid.schema.process import Estimate, ProcessPath
from livesysid.schema.tuning import Loop, LoopResponse, Margins, Settings, Tuning, TuningRequest

RANGE_POINTS = 21
PLOTTED = 240
LEAST_GAIN = 0.05
"""Where the gain's interval reaches zero, no settings are robust, so it is taken to stop at this share of the gain."""
MOST_STRETCH = 3.0
"""A time constant near zero has an interval that is many times itself, which says nothing of the other lags."""
TOGETHER = 3**-0.5
"""Three figures are as likely to be off by this share of their intervals at once as one is by all of its own."""
WILDEST = 1e12
"""Present settings lie within this factor of the plant's own scale, which keeps the arithmetic finite."""


def plant_of(path: Path, gain: float) -> Plant:
    """The path at its operating point, over a gain."""
    weighted = zip(np.array(path.weights) / gain, (branch.modes() for branch in path.branches), strict=True)
    return Plant([b._replace(direct=w * b.direct, slope=w * b.slope, residues=w * b.residues) for w, b in weighted])


def _ends(estimate: Estimate | None) -> Floats:
    """How far the interval reaches down and up."""
    return np.array([estimate.lower, estimate.upper]) - estimate.value if estimate else np.zeros(2)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


class _Bench:
    """One path, on a scale on which its gain is 1 and times are samples."""

    def __init__(self, findings: Findings, output: int, input: int, described: ProcessPath) -> None:
        assert described.gain is not None
        self.described, self.path, self.period = described, findings.paths[output, input], findings.period
        self.gain, self.unit = described.gain, self.path.gain * float(findings.units[output, input])
        self.plant = plant_of(self.path, self.path.gain)
        self.at = float(findings.u[input])
        self.centre, self.span = findings.state.scales[output, INSTALLED, input].item()
        head = findings.state.heads[output]
        self.noise = float(head["span"] * math.sqrt(head["variance"] + head["resolution"] ** 2 / 12))
        self.notes: list[str] = []

    def _across(self, low: float, high: float) -> list[tuple[Plant, Floats]]:
        """The plant where its gain may be least and most, with its interval's ends as shares of the gain there."""
        curve, name = self.described.curve, self.described.input
        if curve is None:
            return []
        values = np.linspace(low, high, RANGE_POINTS)
        scaled = (values - self.centre) / self.span
        gains = self.path.gains(scaled) / self.path.gain
        widths = np.interp(values, curve.input, np.subtract(curve.upper, curve.lower)) / abs(2 * self.gain.value)
        if (reversed := gains <= 0).any():
            turn = min(values[reversed], key=lambda value: abs(value - self.at))
            self.notes.append(f"The gain changes sign near {name} = {turn:.4g}, and no settings hold past there.")
        gains, widths, scaled = gains[~reversed], widths[~reversed], scaled[~reversed]
        if not len(gains):
            return []
        if gains.max() > 2 * gains.min():
            self.notes.append(
                f"Over its range, {name} has from {gains.min():.2g} to {gains.max():.2g} times its present gain. "
                "Settings for a narrower range can be quicker."
            )
        found = []
        for n in {int((gains - widths).argmin()), int((gains + widths).argmax())}:
            point = self.path.u.copy()
            point[self.path.input] = scaled[n]
            plant = plant_of(Path(self.path.model, self.path.input, point), self.path.gain)
            found.append((plant, np.array([-1, 1]) * widths[n] / gains[n]))
        return found

    def family(self, low: float, high: float) -> Family:
        """The ends of the intervals of the gain, the dead time and the time constant, singly and together."""
        later, lag = _ends(self.described.dead_time) / self.period, _ends(self.described.time_constant) / self.period

        def slower(change: float) -> float:
            return min(max(change / max(self.path.time_constant, 1e-9), 1 / MOST_STRETCH - 1), MOST_STRETCH - 1)

        # An integrator's ramp shows the sum of the two times well, so more dead time means that much less lag.
        traded = self.path.integrates and self.path.time_constant > later[1]
        delays, lags = [(x, slower(-x) * traded) for x in later], [(0.0, slower(y)) for y in lag]
        both = [(TOGETHER * x, TOGETHER * (y + z), TOGETHER) for (x, y), (_, z) in itertools.product(delays, lags)]
        moves = [(0.0, 0.0, 1.0), *((x, y, 0.0) for x, y in delays + lags), *both]
        points = [(self.plant, _ends(self.gain) / self.gain.value), *self._across(low, high)]
        plants = [plant.varied(x, 1 + y) for plant, _ in points for x, y, _ in moves]
        factors = [np.maximum(1 + share * ends, LEAST_GAIN).tolist() for _, ends in points for *_, share in moves]
        return Family([self.plant, *plants], [[1.0], *factors])

    def scaled(self, settings: Settings) -> Pid:
        gain, integral_time = settings.gain * self.unit, (settings.integral_time or math.inf) / self.period
        pid = Pid(gain, integral_time, settings.derivative_time / self.period)
        if not (1 / WILDEST < abs(gain) < WILDEST and integral_time > 1 / WILDEST and pid.derivative_time < WILDEST):
            raise InputError("present", "is far off this plant's scale, or has no gain; check its units")
        return pid

    def _margins(self, family: Family, pid: Pid) -> Margins:
        peak, gain, phase, delay = family.robustness(pid)
        if math.isinf(peak):
            return Margins(stable=False)
        return Margins(
            stable=True,
            sensitivity_peak=peak,
            gain_margin=_finite(gain),
            phase_margin=_finite(phase),
            delay_margin=_finite(delay * self.period),
        )

    def _response(self, pid: Pid, load: bool) -> LoopResponse:
        t, output, input, settling_time = respond(self.plant, pid, load, 8 * self.path.horizon)
        output, input = (output * self.unit, input) if load else (output, input / self.unit)
        errors, shown = np.abs(output - (not load)), slice(None, None, len(t) // PLOTTED + 1)
        return LoopResponse(
            t=(t[shown] * self.period).tolist(),
            output=output[shown].tolist(),
            input=input[shown].tolist(),
            integral_error=float(errors.sum() * t[1] * self.period),
            peak=float(errors.max() if load else max(output.max() - 1, 0)),
            settling_time=settling_time * self.period,
        )

    def loop(self, pid: Pid, family: Family) -> Loop:
        loop = Loop(
            gain=pid.gain / self.unit,
            integral_time=_finite(pid.integral_time * self.period),
            derivative_time=pid.derivative_time * self.period,
            worst_case=self._margins(family, pid),
            **dict(self._margins(Family([self.plant], [[1.0]]), pid)),
        )
        if loop.stable:
            loop.input_noise = self.noise * noise_gain(self.plant, pid) / abs(self.unit)
            loop.set_point_response, loop.load_response = self._response(pid, False), self._response(pid, True)
        return loop


def _interacts(findings: Findings, output: int, input: int) -> bool:
    """Whether another loop could close a circle through this one."""
    moved = {o for o, i in findings.paths if i == input and o != output}
    return any(o in moved and i != input and (output, i) in findings.paths for o, i in findings.paths)


def tune(findings: Findings, request: TuningRequest, next_offset: int) -> Tuning:
    spec = findings.spec
    input, output = place("input", request.input, spec.inputs), place("output", request.output, spec.outputs)
    check_order("range", request.range)
    described = findings.describe(output, input)
    if described.grade in ("unknown", "none"):
        path = f"The path from {described.input} to {described.output} is graded {described.grade}"
        raise NotIdentifiedError(f"{path}, so there is nothing to tune on. {described.reason}")
    bench, derivative = _Bench(findings, output, input, described), request.controller == "pid"
    low, high = request.range or (bench.centre - bench.span, bench.centre + bench.span)
    family, model, notes = bench.family(low, high), simc.reduce(bench.plant), bench.notes
    time, dead_time = (
        simc.closed_loop_time(model, family, request.speed, derivative),
        model.effective_dead_time(derivative),
    )
    loop = bench.loop(model.settings(time, derivative), family)

    if described.grade == "rough":
        notes.insert(0, f"The model is rough, and a further test would allow better settings. {described.reason}")
    if not loop.worst_case.stable:
        raise NotIdentifiedError(f"No settings are stable on every plant that the data allows. {described.reason}")
    if (slowed := (time + dead_time) / (dead_time / request.speed + dead_time)) > 1.05:
        notes.append(f"To stay robust in the worst case, the loop is {slowed:.1f} times slower than the rule's.")
    if (peak := loop.worst_case.sensitivity_peak or 0) > simc.PEAK:
        notes.append(f"In the worst case the sensitivity peak is {peak:.1f}, so the loop may ring.")
    if max(abs(low - bench.centre), abs(high - bench.centre)) > 1.25 * bench.span:
        notes.append(f"The range goes past the values that {described.input} has had, where the model is a guess.")
    if (loop.input_noise or 0) > 0.2 * bench.span:
        notes.append(f"Noise will move {described.input} by about ±{loop.input_noise:.2g}. A lower speed calms it.")
    if _interacts(findings, output, input):
        notes.append("These settings are for the other loops in manual. The relative gains show how they interact.")
    return Tuning(
        **dict(loop),
        next_offset=next_offset,
        time_unit="s" if spec.sample_time else "samples",
        input=described.input,
        output=described.output,
        grade=described.grade,
        effective_dead_time=dead_time * bench.period,
        closed_loop_time=time * bench.period,
        range=(low, high),
        notes=notes,
        present=bench.loop(bench.scaled(request.present), family) if request.present else None,
    )
