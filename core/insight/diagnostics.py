"""The evidence of a model's stability and accuracy."""

import math
from typing import Any

import numpy as np

from livesysid.core.insight.residuals import EXCITATION_WINDOW, Residuals, poorly_excited
from livesysid.core.jit import Floats
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.forecast import is_warming_up
from livesysid.core.state.tables import FORECAST, HORIZON, RECENT, STEP
from livesysid.schema.insight import Accuracy, Diagnostics, Errors, Member, OutputDiagnostics


def _errors(count: int, model: float, last_value: float, per: int = 1) -> Errors:
    if not count:
        return Errors(model=None, last_value=None)
    return Errors(model=math.sqrt(model / per), last_value=math.sqrt(last_value / per))


def _member(engine: Engine, index: int, measured: int) -> Member:
    net, network = engine.plan.wiring.networks[index], engine.plan.layouts[index].network
    record, (output, member) = engine.live.records[index], divmod(index, engine.plan.members)
    return Member(
        name=network.name,
        learner=network.learner.kind,
        weight=engine.learned.weights[output, STEP, member],
        forecast_weight=engine.learned.weights[output, FORECAST, member],
        updates=record.updates,
        skipped=measured - record.updates - record.dropped,
        dropped=record.dropped,
        projections=record.projections,
        step_gain=record.gain,
        largest_step_gain=record.largest_gain,
        learning_rate=record.rate,
        parameters=net.parameters,
        parameter_norm=math.hypot(*engine.learned.theta[net.first_parameter :][: net.parameters]),
    )


def _output(engine: Engine, output: int, u: Floats, residuals: Residuals) -> OutputDiagnostics:
    score, members = engine.live.scores[output], engine.plan.members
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
        drift=residuals.drifts(engine.learned.scales[engine.inputs + output].span),
        members=[_member(engine, output * members + member, score.measured) for member in range(members)],
    )


def diagnostics(engine: Engine) -> Diagnostics:
    live, spec, inputs = engine.live, engine.plan.spec, engine.inputs
    u, measured, predicted = engine.recent(RECENT)
    outputs = {
        name: _output(engine, n, u, Residuals(measured[:, n], predicted[:, n])) for n, name in enumerate(spec.outputs)
    }
    members = [member for output in outputs.values() for member in output.members]
    poor = poorly_excited(u, engine.learned.scales["span"][:inputs])
    idle = engine.clock.resting and engine.clock.calm > EXCITATION_WINDOW * 0.6
    weak = [name for name, flagged in zip(spec.inputs, poor, strict=True) if flagged or idle]
    updates = int(live.scores["updates"].sum())

    def each(field: str) -> list[Any]:
        return [getattr(member, field) for member in members]

    return Diagnostics(
        next_offset=engine.clock.next_offset,
        learning=bool(engine.clock.learning),
        warming_up=is_warming_up(engine),
        resting=bool(engine.clock.resting),
        updates=updates,
        skipped=max(int(live.scores["measured"].sum()) - updates - sum(each("dropped")), 0),
        dropped=sum(each("dropped")),
        projections=sum(each("projections")),
        step_gain=max(each("step_gain")),
        largest_step_gain=max(each("largest_step_gain")),
        learning_rate=max(each("learning_rate")),
        parameters=sum(each("parameters")),
        parameter_norm=math.hypot(*each("parameter_norm")),
        drift=any(output.drift for output in outputs.values()),
        out_of_range=[name for name, wild in zip(engine.plan.signals, live.signals["wild"], strict=True) if wild],
        under_feedback=[spec.inputs[s] for s in np.flatnonzero(engine.learned.scales["looped"][:inputs])],
        poor_excitation=bool(weak),
        poorly_excited=weak,
        forecast_horizon=HORIZON,
        outputs=outputs,
    )
