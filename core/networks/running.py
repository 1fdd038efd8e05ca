"""The networks in a free run, on a copy of their parameters and lags."""

import math

from livesysid.core.conditioning.reach import restrained
from livesysid.core.conditioning.scale import confined, scaled, unscaled
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Table, copy, kernel
from livesysid.core.learners.update import knows_uncertainty, uncertainty_of, unsureness
from livesysid.core.member import TRAINED, Step
from livesysid.core.networks.lags import keep, safe_share
from livesysid.core.networks.network import backpropagate, respond
from livesysid.core.networks.offsets import carry_offset, fork_offset
from livesysid.core.networks.state import NetworkState, parameters_of
from livesysid.core.networks.window import at
from livesysid.core.planning.wiring import Wiring, Work, unit


@kernel
def fork(wiring: Wiring, state: NetworkState, work: Work, stream: Stream, step: Step, seats: Table) -> None:
    copy(state.trial_theta[step.lane], state.theta)
    copy(state.trial_windows[step.lane], state.windows)
    for index in range(len(state.offsets)):
        fork_offset(state.offsets[index], state.trial_offsets[step.lane, index])


@kernel
def run(wiring: Wiring, state: NetworkState, work: Work, stream: Stream, step: Step, seats: Table) -> None:
    """An untrained network repeats its last value."""
    tick, measured = step.tick, step.measured
    for member in range(len(seats)):
        if not seats[member, 0].wanted:
            continue
        window = state.trial_windows[step.lane, member]
        for s in range(len(step.u)):
            value = restrained(stream.scales[s], stream.signals[s], step.u[s])
            window[at(window, tick), s] = 0.0 if math.isnan(step.u[s]) else scaled(stream.scales[s], value)
        for output in range(seats.shape[1]):
            index, seat = output * len(seats) + member, seats[member, output]
            net, innovations = wiring.networks[index], state.innovations[index]
            scale, signal = stream.scales[net.signal], stream.signals[net.signal]
            y = scaled(scale, measured[output]) if len(measured) and not math.isnan(measured[output]) else math.nan
            response, left, seat.unsureness = window[at(window, tick - 1), net.signal], 0.0, 0.0
            if innovations.trained >= TRAINED:
                theta = state.trial_theta[step.lane, net.first_parameter :]
                response = respond(net, wiring, stream, theta, window, tick, work)
                if step.cautious or len(measured):
                    backpropagate(net, wiring, stream, theta, work, not step.cautious)
                    left = safe_share(net, wiring, work)
                if step.cautious and knows_uncertainty(net):
                    uncertainty = uncertainty_of(parameters_of(net, state), work)
                    seat.unsureness = unsureness(net, innovations, unit(net, stream.scales), uncertainty)
            estimate = confined(scale, signal, response)
            within = restrained(scale, signal, unscaled(scale, estimate))
            if within != unscaled(scale, estimate):
                estimate = scaled(scale, within)
            keep(net, window, tick, estimate, y, signal.unmeasured, left if estimate == response else 0.0)
            seat.estimate, seat.ready = window[at(window, tick), net.signal], True
            if state.trial_offsets[step.lane, index, 0] and math.isnan(y):
                seat.estimate = carry_offset(net, state.trial_offsets[step.lane, index], window[at(window, tick)])
