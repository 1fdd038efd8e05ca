"""The evidence of a model's stability and accuracy."""

import math
from typing import Any, Literal

import numpy as np

from livesysid.core.committee.state import FORECAST, HORIZON, STEP, Score, member_weights
from livesysid.core.conditioning.innovations import has_drifted
from livesysid.core.conditioning.state import RECENT
from livesysid.core.insight.residuals import ENOUGH, EXCITATION_WINDOW, LATEST, Residuals, poorly_excited
from livesysid.core.jit import Floats
from livesysid.core.process.members import Process
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import is_warming_up
from livesysid.schema.insight import Accuracy, Diagnostics, Errors, Member, OutputDiagnostics

FEW = 5
"""Fewer recent values than this say too little of the fit."""


def _errors(count: int, model: float, last_value: float, per: int = 1) -> Errors:
    if not count:
        return Errors(model=None, last_value=None)
    return Errors(model=math.sqrt(model / per), last_value=math.sqrt(last_value / per))


def _members(engine: Engine, output: int) -> list[Member]:
    reports = [kind.report(state, n, output) for kind, state, _ in engine.members() for n in range(kind.count)]
    weights = np.array([member_weights(engine.committee, n, engine.plan.anchored)[output] for n in (STEP, FORECAST)])
    measured = engine.committee.scores[output].measured
    return [
        Member(
            **report._asdict(),
            weight=weights[STEP, member],
            forecast_weight=weights[FORECAST, member],
            skipped=measured - report.updates - report.dropped,
        )
        for member, report in enumerate(reports)
    ]


def _ratio(errors: Errors) -> float:
    return (errors.model or 0.0) / errors.last_value if errors.last_value else math.inf


def _beyond_chance(count: int) -> float:
    return 1.02 + 1 / math.sqrt(count)


def _verdict(
    score: Score, one_step: Accuracy, forecast: Accuracy, residuals: Residuals, span: float
) -> Literal["too_early", "no_fit", "no_gain", "useful"]:
    """From the recent figures that stand beside it. Where results are too sparse for those, from the overall ones."""
    if score.steps < ENOUGH:
        return "too_early"
    count = min(len(residuals.at), LATEST)
    latest = one_step.recent if count >= FEW else one_step.overall
    spread = residuals.spread() if count >= ENOUGH else span / math.sqrt(3)
    if (latest.model or 0.0) * _beyond_chance(max(count, ENOUGH)) >= spread:
        return "no_fit"
    if _ratio(latest) >= 1 or (count and _ratio(one_step.recent) >= 1):
        return "no_gain"
    if score.forecasts < HORIZON:
        return "too_early"
    return "useful" if _ratio(forecast.recent) * _beyond_chance(min(score.forecasts, LATEST)) < 1 else "no_gain"


def _dead_times(engine: Engine, output: int) -> list[int]:
    """By input: the longest that the process model has found, in samples."""
    found = np.zeros(engine.inputs, np.int64)
    for kind, state, _ in engine.members():
        if isinstance(kind, Process):
            filters = state.filters[output, : state.heads["branches"][output]]
            np.maximum.at(found, filters["input"], filters["delay"])
    return [int(delay) for delay in found]


def _output(engine: Engine, output: int, u: Floats, residuals: Residuals) -> OutputDiagnostics:
    score, span = engine.committee.scores[output], engine.stream.scales[engine.inputs + output].span
    one_step = Accuracy(
        recent=residuals.recent(), overall=_errors(score.steps, score.step_error, score.step_baseline, score.steps)
    )
    forecast = Accuracy(
        recent=_errors(score.forecasts, score.recent_forecast_error, score.recent_forecast_baseline),
        overall=_errors(score.forecasts, score.forecast_error, score.forecast_baseline, score.forecasts),
    )
    inputs = zip(engine.plan.spec.inputs, u.T, _dead_times(engine, output), strict=True)
    return OutputDiagnostics(
        one_step=one_step,
        forecast=forecast,
        verdict=_verdict(score, one_step, forecast, residuals, span),
        autocorrelation=residuals.autocorrelation(len(u)),
        input_correlation={name: residuals.input_correlation(values, dead_time) for name, values, dead_time in inputs},
        correlation_bound=residuals.bound(),
        drift=has_drifted(residuals.errors, span, LATEST),
        members=_members(engine, output),
    )


def diagnostics(engine: Engine) -> Diagnostics:
    stream, scores, spec, inputs = engine.stream, engine.committee.scores, engine.plan.spec, engine.inputs
    u, measured, predicted = engine.recent(RECENT)
    outputs = {
        name: _output(engine, n, u, Residuals(measured[:, n], predicted[:, n])) for n, name in enumerate(spec.outputs)
    }
    members = [member for output in outputs.values() for member in output.members]
    poor = poorly_excited(u, stream.scales["span"][:inputs])
    idle = engine.clock.resting and engine.clock.calm > EXCITATION_WINDOW * 0.6
    weak = [name for name, flagged in zip(spec.inputs, poor, strict=True) if flagged or idle]
    controlled = stream.scales["looped"] | stream.scales["controlled"]
    updates = int(scores["updates"].sum())

    def each(field: str) -> list[Any]:
        return [getattr(member, field) for member in members]

    return Diagnostics(
        next_offset=engine.clock.next_offset,
        learning=bool(engine.clock.learning),
        warming_up=is_warming_up(engine),
        resting=bool(engine.clock.resting),
        updates=updates,
        skipped=max(int(scores["measured"].sum()) - updates - sum(each("dropped")), 0),
        dropped=sum(each("dropped")),
        projections=sum(each("projections")),
        step_gain=max(each("step_gain")),
        largest_step_gain=max(each("largest_step_gain")),
        learning_rate=max(each("learning_rate")),
        parameters=sum(each("parameters")),
        parameter_norm=math.hypot(*each("parameter_norm")),
        drift=any(output.drift for output in outputs.values()),
        out_of_range=[name for name, wild in zip(engine.plan.signals, stream.signals["wild"], strict=True) if wild],
        stuck=[engine.plan.signals[s] for s in np.flatnonzero(stream.signals["stuck"])],
        under_feedback=[spec.inputs[s] for s in np.flatnonzero(controlled[:inputs])],
        poor_excitation=bool(weak),
        poorly_excited=weak,
        forecast_horizon=HORIZON,
        outputs=outputs,
    )
