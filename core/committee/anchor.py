"""The share of a forecast that goes to the anchor, at each horizon.

The anchor is the member that holds the plant's dynamics out to the settling time. Forecasts are its own until trials
show, beyond chance, that the others' blend does better. Few trials reach far, so each band of horizons starts from the
share of the band before it, and leaves that only on its own evidence.
"""

import math

import numpy as np

from livesysid.core.committee.blend import TINY, fading
from livesysid.core.committee.state import BANDS, EDGES, Contest, Errors
from livesysid.core.jit import Floats, Table, kernel

DISCOUNT = 0.99
"""Of the evidence, for each trial."""
CHANCE, CERTAIN = 1.5, 3.0
"""Between these numbers of standard deviations, evidence against the anchor alone comes to count in full."""
WORTHWHILE = 0.04
"""The share of the anchor's squared error that the others must remove."""
_MIDDLES = np.log(np.sqrt((EDGES[:-1] + 1.0) * EDGES[1:]))


@kernel
def band_of(step: int) -> int:
    band = 0
    while band < BANDS - 1 and step >= EDGES[band + 1]:
        band += 1
    return band


@kernel
def share_at(shares: Floats, step: int) -> float:
    """It passes smoothly from one band to the next, so that a forecast has no jumps."""
    at, band = math.log(step + 1.0), 0
    while band < BANDS - 2 and at > _MIDDLES[band + 1]:
        band += 1
    along = min(max((at - _MIDDLES[band]) / (_MIDDLES[band + 1] - _MIDDLES[band]), 0.0), 1.0)
    return float(shares[band] + along * (shares[band + 1] - shares[band]))


@kernel
def note(errors: Errors, anchor: float, others: float) -> None:
    errors.anchor += anchor**2
    errors.shared += anchor * (anchor - others)
    errors.apart += (anchor - others) ** 2


@kernel
def enter_trial(contest: Contest, errors: Errors) -> None:
    """Takes in one trial's errors over a band. Each counts by the root of its size, so one rough stretch cannot rule."""
    size = 2 * errors.anchor - 2 * errors.shared + errors.apart
    if not size > TINY:
        return
    discount = fading(DISCOUNT, contest.trials)
    contest.trials += 1
    contest.count = discount * contest.count + 1
    contest.level += (math.sqrt(size) - contest.level) / min(contest.count, 10.0)
    weight = 1 / (math.sqrt(size) * contest.level)
    shared, apart = weight * errors.shared, weight * errors.apart
    contest.anchor = discount * contest.anchor + weight * errors.anchor
    contest.shared = discount * contest.shared + shared
    contest.apart = discount * contest.apart + apart
    contest.shared_shared = discount**2 * contest.shared_shared + shared**2
    contest.shared_apart = discount**2 * contest.shared_apart + shared * apart
    contest.apart_apart = discount**2 * contest.apart_apart + apart**2


@kernel
def _ceded(contest: Contest, presumed: float) -> float:
    """The others' share: the least-squares one, as far as the scatter between trials lets it differ from the presumed."""
    if not contest.apart > TINY:
        return presumed
    best = contest.shared / contest.apart
    scatter = contest.shared_shared - 2 * best * contest.shared_apart + best**2 * contest.apart_apart
    left = max(contest.anchor - best * contest.shared, 0.0)
    variance = max(scatter, 0.0) / contest.apart**2 + left / contest.apart / max(contest.count, 1.0) ** 2 + TINY
    best = min(max(best, 0.0), 1.0)
    distance = abs(best - presumed) / math.sqrt(variance)
    gained = best * (2 * contest.shared - best * contest.apart) / (contest.anchor + TINY)
    certainty = min(max((distance - CHANCE) / (CERTAIN - CHANCE), 0.0), 1.0) * min(
        max(gained / WORTHWHILE - 1, 0.0), 1.0
    )
    # Once the anchor has had to share, there is no more reason to favour either side.
    doubt = min(4 * presumed, 1.0)
    return presumed + (best - presumed) * (doubt * distance**2 / (1 + distance**2) + (1 - doubt) * certainty)


@kernel
def apportion(contests: Table, shares: Floats, presumed: bool) -> None:
    """`presumed` says whether the anchor has the benefit of the doubt."""
    ceded = 0.0 if presumed else 1.0
    for band in range(BANDS):
        ceded = _ceded(contests[band], ceded)
        shares[band] = 1 - ceded if 0 <= ceded <= 1 else 0.0
