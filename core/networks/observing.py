"""The networks' part in one sample: each predicts it, learns it, and keeps it for later samples to read."""

import math

from livesysid.core.conditioning.innovations import news_in
from livesysid.core.conditioning.scale import confined, scaled
from livesysid.core.conditioning.stage import Sample
from livesysid.core.conditioning.state import Stream, Verdict, count_inputs
from livesysid.core.jit import Table, kernel
from livesysid.core.learners.state import Lesson
from livesysid.core.learners.update import knows_uncertainty, uncertainty_of, unsureness, update
from livesysid.core.member import TRAINED
from livesysid.core.networks.lags import estimated_share, keep, reanchor, safe_share
from livesysid.core.networks.network import backpropagate, respond
from livesysid.core.networks.offsets import follow_offset, forget_offset
from livesysid.core.networks.state import NetworkRecord, NetworkState, parameters_of
from livesysid.core.networks.traces import forget_traces, has_run_away, keep_trace, mend_traces, revise, through_time
from livesysid.core.networks.window import at
from livesysid.core.planning.wiring import NetworkRow, Wiring, Work, unit


@kernel
def is_trained(state: NetworkState) -> bool:
    trained = False
    for innovations in state.innovations:
        trained |= innovations.trained >= TRAINED
    return trained


@kernel
def enter(wiring: Wiring, state: NetworkState, work: Work, stream: Stream, sample: Sample, seats: Table) -> None:
    """Puts the inputs into the windows. After a break, the lags are padded with the latest values."""
    inputs = count_inputs(stream)
    for s in range(len(sample.values)):
        signal = stream.signals[s]
        padding = sample.after_break or signal.seen == 0
        if (s >= inputs and not padding) or (signal.seen == 0 and math.isnan(sample.values[s])):
            continue
        value = scaled(stream.scales[s], sample.values[s] if s < inputs else signal.last)
        for member in range(len(state.windows)):
            window = state.windows[member]
            for lag in range(len(window) if padding else 1):
                window[at(window, sample.tick - lag), s] = value


@kernel
def _carry_on(
    net: NetworkRow,
    record: NetworkRecord,
    state: NetworkState,
    work: Work,
    stream: Stream,
    outcome: tuple[float, float, float],
    left: float,
    learned: bool,
) -> None:
    """Writes the sample into the lags and their traces. `outcome` is the raw output, its confined estimate, and y."""
    (output, estimate, y), clock, window = outcome, stream.clock[0], state.windows[net.member]
    tick, gap = clock.tick, stream.signals[net.signal].unmeasured
    lost = estimate != output or (record.tracing > 0 and has_run_away(net, work))
    keep(net, window, tick, estimate, y, gap, 0.0 if lost else left)
    if record.tracing and lost:
        forget_traces(net, state.traces)
        record.tracing = 0
        if net.trust < 1 and not math.isnan(y):
            reanchor(net, stream.scales[net.signal], stream.recent_used, window, tick, clock.unbroken)
    elif record.tracing:
        estimated = estimated_share(net, y, gap)
        if learned and estimated:
            revise(net, window, state.traces, tick, output - y, work)
        mend_traces(net, state.traces, tick, 0 if math.isnan(y) else gap, work)
        keep_trace(net, state.traces, tick, estimated, work)
        record.tracing -= 1


@kernel
def observe(wiring: Wiring, state: NetworkState, work: Work, stream: Stream, sample: Sample, seats: Table) -> None:
    clock, tick = stream.clock[0], sample.tick
    for index in range(len(wiring.networks)):
        net, innovations, record = wiring.networks[index], state.innovations[index], state.records[index]
        scale, signal, seat = stream.scales[net.signal], stream.signals[net.signal], seats[net.member, net.output]
        theta, window, value = state.theta[net.first_parameter :], state.windows[net.member], sample.values[net.signal]
        y = value if math.isnan(value) else scaled(scale, value)
        filled = clock.unbroken >= net.depth and signal.seen > 0
        informative = not math.isnan(y) and sample.verdicts[net.signal] != Verdict.AT_REST
        learning = sample.learning and informative and filled and clock.clean >= net.depth

        # Predict.
        output = respond(net, wiring, stream, theta, window, tick, work)
        seat.estimate = confined(scale, signal, output) if filled else window[at(window, tick - 1), net.signal]
        seat.ready = innovations.trained >= TRAINED and clock.unbroken >= net.depth

        # Differentiate, as far as anything needs it.
        if net.traced and estimated_share(net, y, signal.unmeasured):
            record.tracing = net.traced + 1
        weighing = knows_uncertainty(net) and (learning or sample.cautious)
        if learning or weighing or record.tracing or net.reads_errors:
            backpropagate(net, wiring, stream, theta, work, record.tracing > 0 or (net.reads_errors and not learning))
        if record.tracing:
            through_time(net, wiring, stream.scales, state.traces, tick, work)
        parameters = parameters_of(net, state)
        uncertainty = uncertainty_of(parameters, work) if weighing else 0.0
        seat.unsureness = unsureness(net, innovations, unit(net, stream.scales), uncertainty)

        # Learn.
        if learning:
            through_estimates = signal.unmeasured > 0 and net.traced > 0
            lesson = Lesson(output - y, unit(net, stream.scales), uncertainty, news_in(signal), through_estimates)
            learning = update(net, wiring, parameters, innovations, record, lesson, work)
        seat.updated = learning

        left = 1 - min(record.gain, 1.0) if learning else safe_share(net, wiring, work)
        _carry_on(net, record, state, work, stream, (output, seat.estimate, y), left, learning)
        if sample.learning:
            forget_offset(state.offsets[index])
        elif clock.offsetting and seat.ready and signal.unmeasured == 0 and not math.isnan(y):
            follow_offset(state.offsets[index], y - seat.estimate, window[at(window, tick), net.errors])
