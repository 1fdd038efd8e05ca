"""Finds where a plant's dynamics changed, so that its past does not outvote its present.

A load moves the output once, and the disturbance takes it up. A changed plant answers every later move differently.
So each path is tried with another gain, dead time or lag from each time on, and the best trial must hold up without
the stretch that speaks most for it.
"""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from livesysid.core.jit import Floats
from livesysid.core.process.fit import Fit, refit
from livesysid.core.process.loads import LOAD_ODDS, find_loads, without_loads
from livesysid.core.process.model import Model
from livesysid.core.process.state import Aspect
from livesysid.core.process.variants import LEAST_AFTER, LEAST_BEFORE, Trial, Variants

SIZE = 0.25
"""The least change, as a share of the path's response."""
NOTABLE = 0.2
"""A path is watched if its response is this share of the largest."""
HINT, SIGNIFICANCE = 9.0, 12.0
"""Values of χ² that call for a closer look, and that the change needs beside the load that comes with it."""
ODDS = 11.0
"""The log odds against a change, beside the same record with loads alone."""
REPEATED = 3.0
"""Deviations by which the change must show without its best stretch."""
UNUSUAL = 3.5
"""It must be this many times the usual departure of earlier stretches, which a model that is only roughly right has."""
CLEAR, CLEAR_SHARE = 3.0, 0.03
"""An aspect is named if its score leads any other's by this much, and by this share."""
PATIENCE = 1.5
"""Settling times for which a change waits for that."""
AROUND, NEARBY = np.linspace(-1, 1, 13), np.array([-0.5, -0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2, 0.5])
"""In settling times: where a change is tried about its first estimate, and about its second."""


class Change(NamedTuple):
    time: int
    """On the memory's clock: from when the plant has been as it is now."""
    input: int
    aspect: Aspect
    size: float
    """As `Search.changed_size`."""
    likely: bool
    """Only another move is lacking."""
    sure: bool
    """Otherwise it is worth another look soon."""


def _changed(fit: Fit, model: Model, trial: Trial) -> tuple[Fit, Floats]:
    """The fit to the record with the change taken out, and the errors that it would have without that change."""
    record = copy.copy(fit.record)
    record.y = record.y - trial.pattern - trial.jolt
    changed = find_loads(refit(record, replace(model, loads=()), steps=5, afresh=True))
    return changed, changed.scaled((changed.residuals + trial.pattern + trial.jolt)[:, None])[:, 0]


def _without_best_stretch(pattern: Floats, errors: Floats, times: Floats, length: float) -> float:
    """By how many deviations the errors follow the pattern, with the stretch left out that makes it fewest."""
    ends = np.searchsorted(times, times + length, "right")
    pulls, energies = (np.append(0, np.cumsum(pattern * values)) for values in (errors, pattern))
    pull, energy = pulls[-1] - pulls[ends] + pulls[:-1], energies[-1] - energies[ends] + energies[:-1]
    return float(np.min(pull / np.sqrt(np.maximum(energy, 0) + 1)))


def _usual_departure(pattern: Floats, errors: Floats, energy: float) -> float:
    """The root mean square of the pattern's multiples that fit stretches with about this much of its energy."""
    energies = np.cumsum(pattern**2)
    stretches = (energies / (max(min(energy, energies[-1] / 4), energies[-1] / 32) + 1e-9)).astype(int)
    pulls, shares = np.bincount(stretches, pattern * errors), np.bincount(stretches, pattern**2) + 1e-9
    return math.sqrt(np.sum(pulls**2 / shares) / np.sum(shares))


def _odds(fit: Fit, changed: Fit) -> float:
    return fit.cost - changed.cost + LOAD_ODDS * (len(fit.model.loads) - len(changed.model.loads))


def _judged(fit: Fit, changed: Fit, variants: Variants, trial: Trial) -> Change | None:
    times, (aspect, size) = fit.record.starts, variants.kinds[trial.variant]
    row = int(np.searchsorted(times, trial.time))
    if trial.score < HINT or not LEAST_BEFORE <= row <= len(times) - LEAST_AFTER:
        return None
    columns = [
        changed.residuals,
        trial.pattern,
        *variants.columns(trial.time, [0]),
        *variants.columns(0, [trial.variant]),
    ]
    errors, pattern, response, throughout = changed.scaled(np.column_stack(columns)).T
    energy = float(np.sum(pattern**2))
    if not energy > SIZE**2 * np.sum(response**2):
        return None
    likely = trial.score > SIGNIFICANCE and _odds(fit, changed) > ODDS
    likely = likely and UNUSUAL * _usual_departure(trial.amount * throughout[:row], errors[:row], energy) < 1
    shown = _without_best_stretch(pattern[row:], (errors + pattern)[row:], times[row:], variants.settling / 2)
    # The next move often tells what has changed, and afterwards the earlier samples are no longer fitted.
    clear = trial.score - trial.rival > CLEAR + CLEAR_SHARE * trial.score
    sure = likely and shown > REPEATED and (clear or fit.record.now - trial.time > PATIENCE * variants.settling)
    size = {Aspect.GAIN: 1 + trial.amount, Aspect.DEAD_TIME: size * trial.amount}.get(aspect, size)
    aspect, size = aspect if clear else Aspect.UNCLEAR, float(np.clip(size, -1e9, 1e9))
    return Change(trial.time, variants.input, aspect, size, likely, sure)


def _examine(fit: Fit, variants: Variants, time: int, variant: int) -> Change | None:
    """A fit that knew of no change has blamed it on the disturbance, so the change is judged by fits that do."""
    bare, settling = variants.fit, variants.settling
    trial = variants.best(bare.jacobian[:, -1], time + settling * AROUND, sorted({0, variant}))
    changed, errors = _changed(fit, bare.model, trial)
    if _odds(bare, changed) < HINT / 2:
        return None
    variants = Variants(changed, variants.input)
    trial = variants.best(errors, trial.time + settling * NEARBY, range(len(variants.kinds)))
    return _judged(fit, _changed(fit, changed.model, trial)[0], variants, trial)


def find_change(fit: Fit) -> Change | None:
    if not fit.model.branches or len(fit.record) < LEAST_BEFORE + LEAST_AFTER:
        return None
    # Each answer of a changed plant may have passed for a load.
    bare, sizes = without_loads(fit), np.std(fit.responses, axis=1)
    inputs = {fit.model.branches[n].input for n in np.flatnonzero(sizes >= NOTABLE * sizes.max())}
    paths = [Variants(bare, input) for input in sorted(inputs)]
    scans = [(variants.scan(), variants) for variants in paths]
    (score, time, variant), variants = max(scans, key=lambda pair: pair[0], default=((0.0, 0, 0), None))
    return _examine(fit, variants, time, variant) if variants and score > HINT else None
