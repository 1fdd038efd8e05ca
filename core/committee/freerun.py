"""Running the members on their own predictions."""

import math

from livesysid.core.committee.blend import FORECAST_BLENDING, confidence, is_trained, restrain
from livesysid.core.conditioning.scale import confined, scaled, unscaled
from livesysid.core.jit import Floats, Table, entry, kernel
from livesysid.core.learners.kalman import noise_of, project
from livesysid.core.networks.lags import keep, safe_share
from livesysid.core.networks.network import backpropagate, respond
from livesysid.core.planning.wiring import KALMAN, Wiring, Work
from livesysid.core.state.tables import FORECAST, HORIZON, Learned

DOUBT_EVERY = 2


@kernel
def copy(target: Floats, source: Floats) -> None:
    into, values = target.flat, source.flat
    for i in range(target.size):
        into[i] = values[i]


@kernel
def trust_all(wiring: Wiring, work: Work) -> None:
    for index in range(len(wiring.networks)):
        work.confidence[index] = 1.0


@kernel
def run_member(
    wiring: Wiring,
    learned: Learned,
    signals: Table,
    theta: Floats,
    windows: Floats,
    member: int,
    tick: int,
    measured: Floats,
    doubting: bool,
    work: Work,
) -> None:
    """Takes one member past a sample. `measured` may hold its outputs. An untrained network repeats its last value."""
    window = windows[member]
    for output in range(len(learned.weights)):
        index = output * wiring.settings[0].members + member
        net, standing = wiring.networks[index], learned.standings[index]
        scale, signal = learned.scales[net.signal], signals[net.signal]
        y = scaled(scale, measured[output]) if len(measured) and not math.isnan(measured[output]) else math.nan
        response, left = window[(tick - 1) & (len(window) - 1), net.signal], 0.0
        if is_trained(standing):
            response = respond(net, wiring, learned.scales, signals, theta[net.first_parameter :], window, tick, work)
            if doubting or len(measured):
                backpropagate(net, wiring, learned.scales, signals, theta[net.first_parameter :], work, not doubting)
                left = safe_share(net, wiring, work)
            if doubting and net.learner == KALMAN:
                unsureness = project(net, learned, work) / noise_of(net, standing, learned.scales)
                work.confidence[index] = min(work.confidence[index], confidence(FORECAST_BLENDING, unsureness))
        estimate = confined(scale, signal, response)
        keep(net, window, tick, estimate, y, signal.unmeasured, left if estimate == response else 0.0)


@kernel
def blend_members(wiring: Wiring, learned: Learned, windows: Floats, output: int, tick: int, work: Work) -> float:
    """The forecast in the user's units. It leaves the members' scaled forecasts in `work.errors`."""
    settings = wiring.settings[0]
    forecasts, weights = work.errors[: settings.members], work.pull[: settings.members]
    total = 0.0
    for member in range(len(forecasts)):
        forecasts[member] = windows[member, tick & (windows.shape[1] - 1), settings.inputs + output]
        weights[member] = (
            learned.weights[output, FORECAST, member] * work.confidence[output * settings.members + member]
        )
        total += weights[member]
    for member in range(len(weights)):
        weights[member] /= total
    deviation = math.sqrt(learned.blends[output, FORECAST].level / HORIZON)
    shares = work.shares[output * settings.members :]
    return unscaled(learned.scales[settings.inputs + output], restrain(weights, forecasts, deviation, shares))


@entry
def free_run(
    wiring: Wiring,
    learned: Learned,
    signals: Table,
    origin: Floats,
    tick: int,
    members: Table,
    measured: Floats,
    u: Floats,
    y: Floats,
    windows: Floats,
    work: Work,
) -> None:
    """Fills y from u, both by candidate, step and signal. It starts from the windows `origin`, and runs `members`.

    `measured` holds the first step's outputs, with NaN for those not known, or is empty.
    """
    for candidate in range(len(u)):
        copy(windows, origin)
        trust_all(wiring, work)
        for step in range(u.shape[1]):
            # Asking a member how sure it is costs several steps' work.
            ahead = step - (len(measured) > 0)
            doubting = len(members) > 1 and ahead >= 0 and ahead % (DOUBT_EVERY if ahead < HORIZON else HORIZON) == 0
            for member in members:
                for s in range(u.shape[2]):
                    value = scaled(learned.scales[s], u[candidate, step, s])
                    windows[member, (tick + step) & (windows.shape[1] - 1), s] = value
                known = measured[: 0 if step else len(measured)]
                run_member(wiring, learned, signals, learned.theta, windows, member, tick + step, known, doubting, work)
            for output in range(y.shape[2]):
                y[candidate, step, output] = blend_members(wiring, learned, windows, output, tick + step, work)
