"""Running the members on their own predictions."""

import math

from livesysid.core.blend import is_trained
from livesysid.core.jit import Floats, Table, entry, kernel
from livesysid.core.network import own, respond
from livesysid.core.scale import confined, scaled, unscaled
from livesysid.core.state import Learned
from livesysid.core.traces import mend_window
from livesysid.core.wiring import Wiring, Work


@kernel
def copy(target: Floats, source: Floats) -> None:
    into, values = target.flat, source.flat
    for i in range(target.size):
        into[i] = values[i]


@kernel
def run_member(
    wiring: Wiring, learned: Learned, signals: Table, theta: Floats, windows: Floats, member: int, tick: int, work: Work
) -> None:
    """Writes one member's estimates into its window. An untrained network repeats its last value."""
    window = windows[member]
    wrap = len(window) - 1
    for index in range(member, len(wiring.networks), wiring.settings[0].members):
        net = wiring.networks[index]
        estimate = window[(tick - 1) & wrap, net.signal]
        if is_trained(learned.standings[index]):
            estimate = respond(net, wiring, learned.scales, signals, own(net, theta), window, tick, work)
        window[tick & wrap, net.signal] = confined(learned.scales[net.signal], signals[net.signal], estimate)


@kernel
def blend_members(wiring: Wiring, learned: Learned, windows: Floats, output: int, tick: int) -> float:
    settings = wiring.settings[0]
    blended = 0.0
    for member in range(settings.members):
        weight = learned.standings[output * settings.members + member].forecast_weight
        blended += weight * windows[member, tick & (windows.shape[1] - 1), settings.inputs + output]
    return unscaled(learned.scales[settings.inputs + output], blended)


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

    `measured` holds the first step's outputs, or NaN.
    """
    for candidate in range(len(u)):
        copy(windows, origin)
        for step in range(u.shape[1]):
            for member in members:
                for s in range(u.shape[2]):
                    value = scaled(learned.scales[s], u[candidate, step, s])
                    windows[member, (tick + step) & (windows.shape[1] - 1), s] = value
                run_member(wiring, learned, signals, learned.theta, windows, member, tick + step, work)
                for output in range(len(measured) if step == 0 else 0):
                    s, now = u.shape[2] + output, windows[member, tick & (windows.shape[1] - 1)]
                    if not math.isnan(measured[output]):
                        error = now[s] - scaled(learned.scales[s], measured[output])
                        mend_window(windows[member], s, tick, signals[s].unmeasured, error)
                        now[s] -= error
            for output in range(y.shape[2]):
                y[candidate, step, output] = blend_members(wiring, learned, windows, output, tick + step)
