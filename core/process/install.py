"""Turns a fitted model into live filters, and brings their states up to the latest sample."""

import math

import numpy as np

from livesysid.core.conditioning.scale import per_span
from livesysid.core.conditioning.state import RECENT, Stream, in_order
from livesysid.core.jit import Floats, Table
from livesysid.core.process import model as m
from livesysid.core.process.curves import CONSEQUENTS
from livesysid.core.process.disturbance import DRIVE, LEVEL, LOAD, RAMP
from livesysid.core.process.fit import Fit
from livesysid.core.process.kernels import Work, replay
from livesysid.core.process.memory import place_of
from livesysid.core.process.model import Branch, Model
from livesysid.core.process.modes import Modes
from livesysid.core.process.paths import Path, steady_gain
from livesysid.core.process.record import Means, without_glitches
from livesysid.core.process.state import INSTALLED, LARGE, ProcessState, memory_of
from livesysid.core.process.stored import load, rescaled, save
from livesysid.core.process.uncertainty import POINTS, Doubts

CARRIES = 0.3
"""A gain is carried past its input's range until its doubt alone would be this share of its effect over that range."""
MOST_MULTIPLIER_DEVIATION = 0.3
MATERIAL = 0.2
"""A change of a gain or a settling time by this share."""
SAMPLES_A_NUMBER = 30
CORRELATED, HEAVY_TAILS = 0.1, 4.0
"""An autocorrelation and a kurtosis, beyond chance."""


def _finite(values: Floats | float) -> Floats:
    return np.asarray(np.clip(np.nan_to_num(values, nan=LARGE), -LARGE, LARGE))


def _multiplier_covariance(fit: Fit) -> Floats:
    branches = fit.model.branches
    places = [fit.places.index((n + 1, m.GAIN)) for n in range(len(branches))]
    shares = np.array([b.priors[m.GAIN] / (abs(b.values[m.GAIN]) + abs(b.values[m.LEAD]) + 1e-9) for b in branches])
    shares *= np.sign([branch.values[m.GAIN] for branch in branches])
    # The other numbers stay as they are until the next round, so they are taken as given.
    covariance = np.linalg.inv(fit.information[np.ix_(places, places)]) * np.outer(shares, shares)
    shrinking = np.minimum(MOST_MULTIPLIER_DEVIATION / np.sqrt(np.diag(covariance) + 1e-100), 1)
    return np.asarray(covariance * np.outer(shrinking, shrinking))


def _differ(former: Model, model: Model) -> bool:
    def outline(own: Model) -> Floats:
        return np.array(sorted((branch.input, steady_gain(branch), branch.settling + 3) for branch in own.branches))

    before, now = outline(former), outline(model)
    return before.shape != now.shape or not np.allclose(before, now, rtol=MATERIAL, atol=0)


def _is_strained(fit: Fit) -> bool:
    """Whether the innovations are far from the white and even noise that the right model leaves, or too few to tell."""
    if fit.record.duration < SAMPLES_A_NUMBER * len(fit.places):
        return True
    if fit.record.resolution:
        return False
    errors = fit.innovations / math.sqrt(fit.variance)
    chance = 3 / math.sqrt(len(errors))
    correlated = max(abs(np.mean(errors[lag:] * errors[:-lag])) for lag in range(1, 6)) > CORRELATED + chance
    return bool(correlated or np.mean(errors**4) > HEAVY_TAILS + 5 * chance)


def install(state: ProcessState, output: int, fit: Fit, doubts: Doubts) -> None:
    record, count, covariance = fit.record, len(fit.model.branches), _finite(_multiplier_covariance(fit))
    whitened = fit.problem.whiten(fit.model.output, fit.residuals[:, None].copy())
    former = rescaled(load(state, output, INSTALLED), state.scales[output, INSTALLED], record.scales)
    save(state, output, INSTALLED, fit.model, record.scales)
    state.structures[output, INSTALLED]["revision"] += _differ(former, fit.model)
    state.multipliers[output], state.multiplier_covariances[output] = 1.0, 0.0
    state.multiplier_covariances[output, :count, :count] = covariance
    for name in "absent_gain", "spread", "dead_time", "time_constant":
        doubts.paths[name] = _finite(doubts.paths[name])
    state.doubts[output] = doubts.paths
    state.gain_doubts[output], state.response_doubts[output] = _finite(doubts.gains), _finite(doubts.responses)

    structure, (states, spread) = state.structures[output, INSTALLED], (whitened.states[:, 0], whitened.covariance)
    structure["duration"], structure["rows"] = record.duration, len(record)
    structure["explained"], structure["resolution"] = _finite(1 - fit.unexplained), _finite(record.resolution)
    structure["strained"] = _is_strained(fit)
    structure["level"], structure["ramp"] = _finite(states[[LEVEL, RAMP]])
    structure["level_variance"], structure["ramp_variance"] = np.abs(_finite(np.diag(spread)[[LEVEL, RAMP]]))


def _set_filter(state: ProcessState, output: int, n: int, model: Model) -> None:
    branch, own, modes = model.branches[n], state.filters[output, n], model.branches[n].modes()
    own["input"], own["delay"] = branch.input, min(math.ceil(max(modes.dead_time, 0)), m.LONGEST_DEAD_TIME)
    own["fraction"] = np.clip(own["delay"] - modes.dead_time, 0, 1)
    own["centre"], own["span"] = state.scales[output, INSTALLED, branch.input].item()
    sizes = np.abs(Path(model, branch.input, np.zeros(state.delayed.shape[1])).gains(POINTS)).max()
    sizes += abs(branch.values[m.LEAD]) * (not branch.integrates)
    own["reach"] = 1.1 + min(CARRIES * _finite(sizes) / (state.gain_doubts[output, branch.input].min() + 1e-30), 1e6)
    own["curved"], own["balance"] = branch.values[m.BEND].any(), branch.values[m.BALANCE]
    own["direct"], own["slope"], own["modes"] = *_finite(np.array([modes.direct, modes.slope])), len(modes.lags)
    rows, poles = state.modes[output, n, : len(modes.lags)], np.exp(-1 / modes.lags)
    rows["pole_real"], rows["pole_imag"] = np.clip(np.nan_to_num([poles.real, poles.imag]), -1, 1)
    rows["residue_real"], rows["residue_imag"] = _finite(modes.residues.real), _finite(modes.residues.imag)


def _set_head(state: ProcessState, output: int, model: Model) -> None:
    head, structure, values = state.heads[output], state.structures[output, INSTALLED], model.output.values
    head["centre"], head["span"] = state.scales[output, INSTALLED, -1].item()
    head["ready"], head["branches"], head["integrates"] = head["span"] > 0, len(model.branches), model.integrates
    head["curved"], head["curve_centre"] = values[m.BEND].any(), values[m.CURVE_CENTRE]
    head["curve_span"], head["variance"] = np.abs(values[[m.CURVE_SPAN, m.VARIANCE]])
    head["settling"] = abs(_finite(max((branch.settling for branch in model.branches), default=0.0)))
    noise = _finite(np.exp(values[m.NOISE]))
    head["drive_time"], head["load_time"], head["drive_noise"], head["load_noise"], _, head["unsettled"] = noise
    head["level"], head["ramp"], head["excess"] = structure["level"], structure["ramp"], 1.0
    head["resolution"], head["reading"], head["strained"] = structure["resolution"], LARGE, structure["strained"]
    # The drive and the load start anywhere in their usual spread, or in what the record was long enough to show of it.
    drive_time, load_time = np.minimum(noise[:2], structure["duration"])
    drive = noise[m.DRIVE_NOISE] * drive_time / 2
    load = (noise[m.LOAD_NOISE] + 2 * drive * drive_time * load_time / (drive_time + load_time)) * load_time / 2
    variances = np.zeros(4)
    variances[[LEVEL, RAMP, DRIVE, LOAD]] = structure["level_variance"], structure["ramp_variance"], drive, load
    state.covariances[output] = np.diag(np.minimum(_finite(variances), 1e10))
    state.consequents[output, : len(model.parts)] = _finite(
        np.array([CONSEQUENTS @ p.values[m.BEND] for p in model.parts])
    )


def _set_states(state: ProcessState, output: int, n: int, branch: Branch, at: Means, u: Floats) -> None:
    """From the memory, which reaches back further than any recent samples do."""
    modes, drive = branch.modes(), branch.drive(u)

    def state_of(lags: Table, weight: complex, slope: float = 0.0) -> Floats:
        return _finite(at(Modes(modes.dead_time, 0.0, slope, lags, np.full(len(lags), weight, complex)), drive)[0])

    for mode, row in enumerate(state.modes[output, n, : len(modes.lags)]):
        lag = modes.lags[mode : mode + 1]
        row["real"], row["imag"] = state_of(lag, 1), state_of(lag, -1j) if lag.imag else 0.0
    state.filters[output, n]["integral"] = state_of(modes.lags[:0], 0, 1.0) if branch.integrates else 0.0


def go_live(state: ProcessState, work: Work, stream: Stream, output: int) -> None:
    """Sets an output's filters to its installed model, and takes them through the recent samples."""
    for array in state.heads, state.filters, state.modes, state.consequents, state.covariances, state.sensitivities:
        array[output : output + 1].view(np.uint8)[:] = 0
    if not state.structures[output, INSTALLED]["rounds"]:
        return
    model, (first, end) = load(state, output, INSTALLED, multiplied=False), state.ring[0].item()
    _set_head(state, output, model)
    rows = in_order(end, RECENT)[max(first - max(end - RECENT, 0), 0) :]
    start, memory = end - len(rows), memory_of(state)
    (block,), time = place_of(memory, np.array([start]))
    count, scales = memory.filling[0]["blocks"], state.scales[output, INSTALLED]
    if block >= 0:
        at = Means(np.append(memory.blocks["start"][:count], memory.filling[0]["samples"]), time, time + 1)
        means = without_glitches(memory.inputs[:count], memory.blocks["length"][:count])[0]
    for n, branch in enumerate(model.branches):
        _set_filter(state, output, n, model)
        if block >= 0:
            centre, span = scales[branch.input].item()
            _set_states(state, output, n, branch, at, (means[:, branch.input] - centre) * per_span(span))
    if state.heads[output]["ready"]:
        state.heads[output]["level"] = _finite(state.heads[output]["level"] - state.heads[output]["ramp"] * len(rows))
        raw, used = stream.recent[rows, len(scales) - 1 + output], stream.recent_used[rows, len(scales) - 1 + output]
        breaks = np.ascontiguousarray(stream.recent_marks["after_break"][rows])
        replay(state, work, output, np.where(raw == used, raw, np.nan), breaks, bool(block < 0))
