"""The moves of the search for a structure. Each tries a few neighbours of a model, and keeps the most probable."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from livesysid.core.jit import Floats, Table
from livesysid.core.process import model as m
from livesysid.core.process.curves import BENDS
from livesysid.core.process.fit import Fit, refit
from livesysid.core.process.loads import LOAD_ODDS, find_loads, without_loads
from livesysid.core.process.model import Branch, Model
from livesysid.core.process.screen import Screening, screen

MOST_BRANCHES = 16
MOST_IN_A_PATH = 2
FEW = 2
ROWS_A_BRANCH = 8
BRANCH_ODDS = 2.0
"""The log odds against a branch, beyond those of picking its input."""
LEAD_ODDS, CURVE_ODDS = 2.0, 4.0
RELEVANCE = 4.0
"""Users give inputs that they expect to explain the output. So what is left to the disturbance counts against a
structure, as this power of its share of the variance. A smooth enough disturbance could otherwise explain anything."""
BY_ROW = 1e-3
"""All odds grow by this share for each row. No model is exact, so on a long record anything is significant."""
NEAR_MISS = 10.0
RIVAL = 3.0
"""A form that is less probable by no more than this logarithm is not ruled out."""
SHAPE_PRIOR = 1.2
CURVE_PRIORS = [size * decay ** np.arange(BENDS) for decay in (0.2, 0.8) for size in (0.03, 0.1, 0.3)]
CORRECTION_SIZES = np.array([0.0, 0.01, 0.03, 0.1, 0.3])
"""As shares of the branch's gain."""
CORRECTION_ODDS = np.array([0.0, 1.0, 1.5, 2.5, 4.0])
CORRECTION_PROFILE = np.array([0.7, 1.0, 1.0, 1.0, 0.7, 0.4])


def most_branches(inputs: int) -> int:
    return min(MOST_IN_A_PATH * inputs, MOST_BRANCHES)


def _odds(fit: Fit, odds: float) -> float:
    return odds * (1 + BY_ROW * len(fit.record))


def merit(fit: Fit) -> float:
    """The log probability of the structure."""
    model = fit.model
    odds = len(model.branches) * (BRANCH_ODDS + math.log(len(fit.record.u) or 1))
    odds += sum(LEAD_ODDS * bool(branch.priors[m.LEAD]) for branch in model.branches)
    odds += sum(CURVE_ODDS * part.priors[m.BEND].any() for part in model.parts)
    odds = _odds(fit, odds) + LOAD_ODDS * len(model.loads) + RELEVANCE * math.log(fit.unexplained + 0.05)
    return fit.evidence - odds if math.isfinite(fit.evidence) else -math.inf


def _better(fit: Fit, trial: Fit) -> Fit:
    return trial if merit(trial) > merit(fit) + 0.1 else fit


def _focused(fit: Fit, *free: int) -> Fit:
    """Among many branches, a trial moves only the gains of the others."""
    return fit if len(fit.model.branches) <= FEW else refit(fit.record, fit.model.holding(but=free), steps=2)


def _with(fit: Fit, screening: Screening) -> Fit:
    model = fit.model.copy()
    model.branches.append(screening.branch(int(screening.evidence.argmax())))
    first = refit(fit.record, model, afresh=True)
    if merit(first) > merit(fit) or merit(first) < merit(fit) - NEAR_MISS or fit.model.branches:
        return first
    model = first.model.copy()
    model.branches[-1] = next(_other_forms(first, -1, instant=False))
    return refit(fit.record, model, afresh=True)


def _stiffened(fit: Fit) -> Fit:
    """With a disturbance that can only drift. A free one may have taken up a whole path, and then hides it."""
    output, long = fit.model.output.copy(), math.log(fit.record.duration)
    output.values[: m.BLUR] = long, long, -60, 4 - long
    return Fit(fit.problem, replace(fit.model, output=output), fit.responses)


def grow(fit: Fit, instant: Table) -> Fit:
    """Adds the most promising branch, if the record bears it out. `instant` tells which inputs may act at once."""
    record, model = fit.record, fit.model
    if len(model.branches) >= min(most_branches(len(record.u)), len(record) // ROWS_A_BRANCH - 1):
        return fit
    open = [s for s in np.flatnonzero(record.spans).tolist() if len(list(model.path(s))) < MOST_IN_A_PATH]
    present = _focused(fit)
    # What was taken for a load may be the first move of an input with no branch yet.
    for start, view, least in (present, fit, 0.0), (bare := without_loads(present), _stiffened(bare), 10.0):
        screenings = [screen(view, s, instant[s]) for s in open]
        # Of inputs that mirror each other, rounding must not choose.
        screenings.sort(key=lambda screening: -round(screening.evidence.max(), 3))
        for screening in screenings[:2]:
            if screening.evidence.max() > least + _odds(fit, BRANCH_ODDS / 2) * bool(model.branches):
                grown = _better(present, _with(start, screening))
                if grown is not present and (
                    instant[screening.input] or not _overtakes(grown.model, len(model.branches))
                ):
                    return grown
    return fit


def _other_forms(fit: Fit, n: int, instant: bool) -> Iterator[Branch]:
    branch = fit.model.branches[n]
    lag, dead_time = math.exp(branch.values[m.LAG]), branch.values[m.DEAD_TIME]
    has_lead = bool(branch.priors[m.LEAD])

    other = branch.copy()
    if branch.integrates:
        slow = fit.record.duration / 8
        other.integrates, other.priors[m.SHAPE] = False, SHAPE_PRIOR
        other.values[[m.GAIN, m.LAG, m.SHAPE]] = branch.values[m.GAIN] * slow, math.log(slow), math.log(lag / slow)
        other.values[m.LEAD] = 0.0
    elif branch.has_second_lag:
        second = min(math.exp(branch.values[m.SHAPE]), 0.3)
        other.set_prior(m.SHAPE, 0.0)
        other.values[[m.LAG, m.DEAD_TIME]] += math.log(1 - 0.7 * second), 0.7 * second * lag
    else:
        second = min(max(dead_time / 2, 0.03 * lag), 0.4 * lag)
        other.priors[m.SHAPE], other.values[m.SHAPE] = SHAPE_PRIOR, math.log(second / lag)
        other.values[[m.LAG, m.DEAD_TIME]] += math.log(1 + 0.3 * second / lag), -0.7 * second
    yield other

    other = branch.copy()
    other.set_prior(m.LEAD, float(not has_lead))
    if not has_lead and not branch.integrates and dead_time > 0.3 * lag:
        # An inverse response passes for dead time.
        inverse = other.copy()
        inverse.priors[m.SHAPE], inverse.values[m.SHAPE] = SHAPE_PRIOR, math.log(0.2)
        inverse.values[[m.LEAD, m.DEAD_TIME]] = -0.6 * branch.values[m.GAIN] * min(dead_time / lag, 1), 0.2 * dead_time
        yield inverse
    if has_lead or instant or branch.has_second_lag or branch.integrates:
        yield other

    if not branch.integrates and lag > fit.record.duration / 100:
        other = branch.copy()
        second = lag * math.exp(branch.values[m.SHAPE]) if branch.has_second_lag else dead_time / 2 + 0.5
        other.integrates, other.values[m.GAIN], other.values[m.LAG] = (
            True,
            branch.values[m.GAIN] / lag,
            math.log(second),
        )
        other.values[m.DEAD_TIME] /= 1 if branch.has_second_lag else 2
        other.set_prior(m.SHAPE, 0.0)
        other.set_prior(m.LEAD, 0.0)
        yield other


def _joined(model: Model, n: int, other: int) -> Model:
    """Two branches of one path as one with two lags and a lead, which they are if their dead times are equal."""
    (k1, t1), (k2, t2) = ((b.values[m.GAIN], b.lag) for b in (model.branches[n], model.branches[other]))
    model = model.copy()
    branch, total = model.branches[n], t1 + t2
    branch.priors[[m.LEAD, m.SHAPE]] = 1.0, SHAPE_PRIOR
    branch.values[: m.DEAD_TIME] = k1 + k2, (k1 * t2 + k2 * t1) / total, math.log(total), math.log(t1 * t2 / total**2)
    branch.values[m.DEAD_TIME] = min(branch.values[m.DEAD_TIME], model.branches[other].values[m.DEAD_TIME])
    return model.without(other)


def _is_instant(branch: Branch) -> bool:
    """A lead makes part of the response come at once, or nearly so."""
    return (
        bool(branch.values[m.LEAD] * branch.values[m.GAIN] > 0 or branch.modes().direct)
        and branch.values[m.DEAD_TIME] < 2
    )


def _overtakes(model: Model, n: int) -> bool:
    """Whether branch n is quicker than an earlier branch of its path."""
    branch = model.branches[n]
    return any(other < n and branch.settling < first.settling for other, first in model.path(branch.input))


def allowed(model: Model, instant: Table) -> Model:
    """Without what feedback has since ruled out. A quick part of a path would mimic the controller."""
    for n in reversed(range(len(model.branches))):
        model = model.without(n) if not instant[model.branches[n].input] and _overtakes(model, n) else model.copy()
    for branch in model.branches:
        if _is_instant(branch) and not instant[branch.input]:
            branch.set_prior(m.LEAD, 0.0)
    return model


def reshape(fit: Fit, n: int, instant: Table) -> Fit:
    """Tries branch n in other forms, at another lag and dead time, and not at all."""
    record, input = fit.record, fit.model.branches[n].input
    if not record.spans[input]:
        return fit
    fit = _focused(fit, *(n for n, _ in fit.model.path(input)))
    for earlier, sibling in fit.model.path(input):
        joinable = earlier < n and not (sibling.integrates or fit.model.branches[n].integrates)
        if joinable and (joined := _better(fit, refit(record, _joined(fit.model, n, earlier)))) is not fit:
            return joined
    best, tried = fit, [fit]
    for _ in range(2):
        start = best
        for other in _other_forms(start, n, instant[input]):
            model = start.model.copy()
            model.branches[n] = other
            trial = refit(record, model)
            if instant[input] or not _is_instant(trial.model.branches[n]):
                best, tried = _better(best, trial), [*tried, trial]
        if best is start:
            break
    values = best.model.branches[n].values
    rivals = [trial.model.branches[n].values[m.DEAD_TIME] for trial in tried if merit(trial) >= merit(best) - RIVAL]
    values[m.RIVAL_DEAD_TIME] = max(np.array(rivals) - values[m.DEAD_TIME], key=abs, default=0.0)
    bare = refit(record, best.model.without(n), steps=6, afresh=True)
    # A branch may have been fitted to one load, which happened to follow a move.
    if merit(loaded := bare if bare.model.loads else find_loads(bare)) > merit(best):
        return loaded
    screening = screen(bare, input, instant[input])
    found, present = screening.branch(int(screening.evidence.argmax())), best.model.branches[n]
    if abs(found.values[m.DEAD_TIME] - present.values[m.DEAD_TIME]) > present.lag / 2 or found.lag < present.lag / 3:
        moved = _with(bare, screening)
        if _better(best, moved) is moved:
            model = moved.model.copy()
            model.branches.insert(n, model.branches.pop())
            return refit(record, model, steps=0)
    return best


def _evidence_of_priors(fit: Fit, part: int, group: slice, priors: list[Floats]) -> Floats:
    """What each prior on a group of numbers adds to the log evidence, to second order about the fit."""
    own = [(part, place) for place in range(group.start, group.stop)]
    information, pull, _ = fit.regress(fit.slopes(own), apart_from=own)
    pull += information @ fit.model.parts[part].values[group]
    evidence = []
    for prior in priors:
        posterior = information * np.outer(prior, prior) + np.eye(len(own))
        evidence.append(pull * prior @ np.linalg.solve(posterior, pull * prior) - np.linalg.slogdet(posterior)[1])
    return np.array(evidence, np.float64) * 0.5


def bend(fit: Fit) -> Fit:
    """Sizes each curve by its evidence. Tries the two most promising new ones, and drops those that no longer pay."""
    if not fit.model.branches:
        return fit
    model, new = fit.model.copy(), []
    for n, part in enumerate(model.parts):
        evidence = _evidence_of_priors(fit, n, m.BEND, CURVE_PRIORS) - _odds(fit, CURVE_ODDS)
        if part.priors[m.BEND].any():
            part.set_prior(m.BEND, CURVE_PRIORS[evidence.argmax()] * (evidence.max() > 0))
        elif evidence.max() > 0 and (n or not model.integrates):
            new.append((-evidence.max(), n, int(evidence.argmax())))
    if any(np.any(a.priors != b.priors) for a, b in zip(model.parts, fit.model.parts, strict=True)):
        fit = _better(fit, refit(fit.record, model))
    best, gained = fit, 0.0
    for _, n, prior in sorted(new)[:2]:
        start = _focused(fit, n - 1)
        model = start.model.copy()
        model.parts[n].priors[m.BEND] = CURVE_PRIORS[prior]
        trial = refit(fit.record, model, steps=20, afresh=True)
        if merit(trial) - merit(start) > gained:
            best, gained = trial, merit(trial) - merit(start)
    # A curve on a lone input and one on the output are much alike, so the one may have to give way to the other.
    curved = [bool(part.priors[m.BEND].any()) for part in fit.model.parts]
    if best is fit and sorted(curved) == [False, True] and not model.integrates:
        model = fit.model.copy()
        source, target = model.parts if curved[0] else model.parts[::-1]
        target.priors[m.BEND] = source.priors[m.BEND]
        source.set_prior(m.BEND, 0.0)
        best = _better(best, refit(fit.record, model, steps=20))
    return best


def correct(fit: Fit) -> tuple[Fit, Fit]:
    """The fit with a flexible correction to each branch, and the same with priors wide enough for its intervals.

    The evidence weighs the sizes that a correction might have. The first fit takes their median, which is often none.
    """
    likely, wide = fit.model.copy(), []
    for n, branch in enumerate(likely.branches):
        reach = abs(branch.values[m.GAIN]) * (branch.lag if branch.integrates else 1) + abs(branch.values[m.LEAD])
        priors = [size * reach * CORRECTION_PROFILE for size in CORRECTION_SIZES]
        evidence = _evidence_of_priors(fit, n + 1, m.CORRECTION, priors) - CORRECTION_ODDS
        weights = np.exp(evidence - evidence.max())
        weights /= weights.sum()
        branch.priors[m.CORRECTION] = priors[int(np.searchsorted(np.cumsum(weights), 0.5))]
        wide.append(math.sqrt(weights @ CORRECTION_SIZES**2) * reach * CORRECTION_PROFILE)
    if any(branch.priors[m.CORRECTION].any() for branch in likely.branches):
        fit = refit(fit.record, likely, steps=4)
    model = fit.model.copy()
    for branch, priors_ in zip(model.branches, wide, strict=True):
        branch.priors[m.CORRECTION] = np.maximum(branch.priors[m.CORRECTION], priors_)
    return fit, Fit(fit.problem, model, fit.responses)
