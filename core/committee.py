"""One output's part of one sample: every member predicts, then learns."""

import math

from livesysid.core.blend import is_trained, weigh_step
from livesysid.core.jit import kernel
from livesysid.core.learners import update
from livesysid.core.network import backpropagate, own, respond
from livesysid.core.scale import confined, scaled, unscaled
from livesysid.core.state import Learned, Live
from livesysid.core.traces import keep_trace, mend_traces, mend_window, through_time
from livesysid.core.wiring import Wiring, Work


@kernel
def _advance(wiring: Wiring, learned: Learned, live: Live, index: int, y: float, learning: bool, work: Work) -> float:
    """One network's scaled estimate, made before it learns the scaled measurement y, which may be NaN."""
    net, record, clock = wiring.networks[index], live.records[index], live.clock[0]
    signal, window, theta = live.signals[net.signal], live.windows[net.member], own(net, learned.theta)
    wrap = len(window) - 1
    measured, filled = not math.isnan(y), clock.unbroken >= net.depth and signal.seen > 0
    learning = learning and measured and filled and clock.clean >= net.depth
    if net.traced and not measured:
        record.tracing = net.traced + 1
    output = respond(net, wiring, learned.scales, live.signals, theta, window, clock.tick, work)
    estimate = (
        confined(learned.scales[net.signal], signal, output) if filled else window[(clock.tick - 1) & wrap, net.signal]
    )
    if learning or record.tracing:
        backpropagate(net, wiring, learned.scales, live.signals, theta, work, record.tracing > 0)
    if record.tracing:
        through_time(net, wiring, live.traces, clock.tick, work)
    if learning:
        update(net, wiring, learned, learned.standings[index], record, output - y, work)
    if measured:
        mend_window(window, net.signal, clock.tick, signal.unmeasured, estimate - y)
    if record.tracing:
        mend_traces(net, live.traces, clock.tick, signal.unmeasured if measured else 0, work)
        keep_trace(net, live.traces, clock.tick, not measured and estimate == output, work)
        record.tracing -= 1
    window[clock.tick & wrap, net.signal] = y if measured else estimate
    return estimate


@kernel
def advance(
    wiring: Wiring, learned: Learned, live: Live, output: int, value: float, learning: bool, work: Work
) -> float:
    """The output's prediction in the user's units, or NaN while no member is ready to make one."""
    settings, clock, score = wiring.settings[0], live.clock[0], live.scores[output]
    scale = learned.scales[settings.inputs + output]
    y = value if math.isnan(value) else scaled(scale, value)
    first = output * settings.members
    blended = total = 0.0
    updated = False
    for member in range(settings.members):
        standing = learned.standings[first + member]
        trained = standing.trained
        ready = is_trained(standing) and clock.unbroken >= wiring.networks[first + member].depth
        estimate = _advance(wiring, learned, live, first + member, y, learning, work)
        work.estimate[member] = estimate if ready else math.nan
        updated |= standing.trained > trained
        if ready:
            blended += standing.weight * estimate
            total += standing.weight
    score.updates += updated
    if total == 0:
        return math.nan
    blended /= total
    if updated:
        # A member that could not predict shares the blend's error, and so keeps its standing.
        for member in range(settings.members):
            if math.isnan(work.estimate[member]):
                work.estimate[member] = blended
        weigh_step(learned.standings[first : first + settings.members], work.estimate, y)
    return unscaled(scale, blended)
