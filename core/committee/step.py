"""One output's part of one sample: every member predicts, then learns."""

import math

from livesysid.core.committee.blend import STEP_BLENDING, confidence, is_trained, weigh
from livesysid.core.conditioning.scale import confined, scaled, unscaled
from livesysid.core.jit import kernel
from livesysid.core.learners.kalman import noise_of, project
from livesysid.core.learners.update import update
from livesysid.core.networks.lags import doubt, keep, reanchor, safe_share
from livesysid.core.networks.network import backpropagate, respond
from livesysid.core.networks.traces import forget_traces, has_run_away, keep_trace, mend_traces, revise, through_time
from livesysid.core.planning.wiring import KALMAN, Wiring, Work
from livesysid.core.state.tables import STEP, Learned, Live


@kernel
def _advance(
    wiring: Wiring, learned: Learned, live: Live, index: int, y: float, learning: bool, work: Work
) -> tuple[float, float]:
    """One network's scaled prediction and its confidence in it, before it learns the scaled y, which may be NaN."""
    net, standing, record, clock = wiring.networks[index], learned.standings[index], live.records[index], live.clock[0]
    signal, window, tick = live.signals[net.signal], live.windows[net.member], clock.tick
    theta = learned.theta[net.first_parameter :]
    measured, gap, filled = not math.isnan(y), signal.unmeasured, clock.unbroken >= net.depth and signal.seen > 0
    learning = learning and measured and filled and clock.clean >= net.depth

    output = respond(net, wiring, learned.scales, live.signals, theta, window, tick, work)
    estimate = confined(learned.scales[net.signal], signal, output)
    if not filled:
        estimate = window[(tick - 1) & (len(window) - 1), net.signal]
    own_share = doubt(net, y, gap)
    if net.traced and own_share:
        record.tracing = net.traced + 1

    weighing = net.learner == KALMAN and (learning or wiring.settings[0].members > 1)
    if learning or weighing or record.tracing or net.reads_errors:
        to_regressors = record.tracing > 0 or (net.reads_errors and not learning)
        backpropagate(net, wiring, learned.scales, live.signals, theta, work, to_regressors)
    if record.tracing:
        through_time(net, wiring, learned.scales, live.traces, tick, work)
    uncertainty = project(net, learned, work) if weighing else 0.0
    unsureness = uncertainty / noise_of(net, standing, learned.scales)
    learning = learning and update(net, wiring, learned, standing, record, signal, output - y, uncertainty, work)

    left = 1 - min(record.gain, 1.0) if learning else safe_share(net, wiring, work)
    lost = estimate != output or (record.tracing > 0 and has_run_away(net, work))
    keep(net, window, tick, estimate, y, gap, 0.0 if lost else left)
    if record.tracing and lost:
        forget_traces(net, live.traces)
        record.tracing = 0
        if net.trust < 1 and measured:
            reanchor(net, learned.scales[net.signal], live.recent_used, window, tick, clock.unbroken)
    elif record.tracing:
        if learning and own_share:
            revise(net, window, live.traces, tick, output - y, work)
        mend_traces(net, live.traces, tick, gap if measured else 0, work)
        keep_trace(net, live.traces, tick, own_share, work)
        record.tracing -= 1
    return estimate, confidence(STEP_BLENDING, unsureness)


@kernel
def advance(
    wiring: Wiring, learned: Learned, live: Live, output: int, value: float, learning: bool, work: Work
) -> float:
    """The output's prediction in the user's units, or NaN while no member is ready to make one."""
    settings, clock, weights = wiring.settings[0], live.clock[0], learned.weights[output, STEP]
    scale, errors = learned.scales[settings.inputs + output], work.errors[: settings.members]
    y = value if math.isnan(value) else scaled(scale, value)
    blended = total = 0.0
    updated = False
    for member in range(settings.members):
        index = output * settings.members + member
        standing = learned.standings[index]
        trained = standing.trained
        ready = is_trained(standing) and clock.unbroken >= wiring.networks[index].depth
        predicted, sureness = _advance(wiring, learned, live, index, y, learning, work)
        errors[member] = predicted - y if ready else math.nan
        updated |= standing.trained > trained
        if ready:
            blended += (weights[member] + 1e-15) * sureness * predicted
            total += (weights[member] + 1e-15) * sureness
    live.scores[output].updates += updated
    if total == 0 or scale.span == 0:
        return math.nan
    blended /= total
    if updated:
        # A member that could not predict shares the blend's error, and so keeps its standing.
        for member in range(settings.members):
            if math.isnan(errors[member]):
                errors[member] = blended - y
        weigh(
            STEP_BLENDING, learned.blends[output, STEP], learned.grams[output, STEP], weights, errors[None], work.pull
        )
    return unscaled(scale, blended)
