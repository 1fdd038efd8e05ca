"""The evidence of a model's stability and accuracy."""

import math
from typing import Any

import numpy as np

from livesysid.core.committee.state import FORECAST, HORIZON, STEP, member_weights
from livesysid.core.conditioning.innovations import has_drifted
from livesysid.core.conditioning.state import RECENT
from livesysid.core.insight.residuals import EXCITATION_WINDOW, LATEST, Residuals, poorly_excited
from livesysid.core.jit import Floats
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import is_warming_up
from livesysid.schema.insight import Accuracy, Diagnostics, Errors, Member, OutputDiagnostics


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


def _output(engine: Engine, output: int, u: Floats, residuals: Residuals) -> OutputDiagnostics:
    score = engine.committee.scores[output]
    return OutputDiagnostics(
        one_step=Accuracy(
            recent=residuals.recent(), overall=_errors(score.steps, score.step_error, score.step_baseline, score.steps)
        ),
        forecast=Accuracy(
            recent=_errors(score.forecasts, score.recent_forecast_error, score.recent_forecast_baseline),
            overall=_errors(score.forecasts, score.forecast_error, score.forecast_baseline, score.forecasts),
        ),
        verdict=residuals.verdict(),
        autocorrelation=residuals.autocorrelation(len(u)),
        input_correlation={name: residuals.correlation(u[:, s], 0) for s, name in enumerate(engine.plan.spec.inputs)},
        correlation_bound=residuals.bound(),
        drift=has_drifted(residuals.errors, engine.stream.scales[engine.inputs + output].span, LATEST),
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
        under_feedback=[spec.inputs[s] for s in np.flatnonzero(stream.scales["looped"][:inputs])],
        poor_excitation=bool(weak),
        poorly_excited=weak,
        forecast_horizon=HORIZON,
        outputs=outputs,
    )
