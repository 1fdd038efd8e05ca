"""The blend that depends on the horizon, for a committee with an anchor.

The anchor holds the plant's dynamics out to the settling time, and forecasts are its own while it is not beaten. Even
a small share for a member that has the gain wrong would spoil a step response. Once trials show, beyond chance, that a
blend does clearly better, forecasts pass to that blend. It is made of four forecasts, and each band of horizons has
its own weights.
"""

import math

import numpy as np

from livesysid.core.block import dot
from livesysid.core.committee.blend import TINY, fading, move_weight, restrain
from livesysid.core.committee.state import (
    ANCHOR,
    BANDS,
    BLEND,
    EDGES,
    HORIZON,
    MEDIAN,
    OBSERVER,
    SOURCES,
    Committee,
    Duel,
    Tally,
    Tried,
)
from livesysid.core.jit import Floats, kernel
from livesysid.core.member import Seat

DISCOUNT = 0.95
"""Of a band's errors, for each trial."""
RIDGE = 0.3
"""Spreads the weight over forecasts that are nearly alike."""
NEIGHBOURS = 0.6
"""Few trials reach far, so a band's errors also count in the next, by this much."""
SHORT = 0.3
"""Short trials overlap and are many, so each counts by this much."""
MOVES = 6
FEW = 4
DUEL_DISCOUNT = 0.9995
CHANCE = 1.5
"""Standard deviations that are taken off the blend's lead. A strained anchor has no such benefit of the doubt, and once
it has lost, the blend has it."""
FAR_CHANCE = 3.0
"""The bands of one long trial go together, so their scatter understates chance."""
LEEWAY = 3.0
"""How many standard deviations a source may lie from the weighted median."""
CLEAR, DECISIVE = 0.04, 0.12
"""Between these shares of the anchor's squared error, that lead takes forecasts from the anchor to the blend."""
_MIDDLES = np.log(np.sqrt((EDGES[:-1] + 1.0) * EDGES[1:]))


@kernel
def band_of(step: int) -> int:
    band = 0
    while band < BANDS - 1 and step >= EDGES[band + 1]:
        band += 1
    return band


@kernel
def _median(values: Floats) -> float:
    """It sorts them."""
    for i in range(1, len(values)):
        value, j = values[i], i
        while j > 0 and values[j - 1] > value:
            values[j], j = values[j - 1], j - 1
        values[j] = value
    return float(values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


@kernel
def gather(committee: Committee, tally: Tally, output: int, blended: float) -> None:
    """Fills `tally.sources` for one step, from the members' answers and their blend."""
    sources, anchor, count = tally.sources, tally.seats[len(tally.seats) - 1, output], len(tally.seats)
    for member in range(count):
        seat = tally.seats[member, output]
        tally.pull[member] = seat.estimate if seat.ready else blended
    sources[BLEND], sources[OBSERVER] = blended, tally.pull[committee.anchorings[output].observer]
    # The less the anchor knows of where it starts, the more the blend stands in for it.
    sources[ANCHOR] = blended + (tally.pull[count - 1] - blended) / (1 + anchor.unsureness * anchor.ready)
    sources[MEDIAN] = _median(tally.pull[:count])


@kernel
def mix(committee: Committee, tally: Tally, given: Floats, output: int, step: int, span: float) -> float:
    """The sources' blend. The `given` weights go by band, and pass smoothly from one to the next."""
    at, band = math.log(step + 1.0), 0
    while band < BANDS - 2 and at > _MIDDLES[band + 1]:
        band += 1
    along = min(max((at - _MIDDLES[band]) / (_MIDDLES[band + 1] - _MIDDLES[band]), 0.0), 1.0)
    weights, bands = tally.mixing[0], committee.bands[output]
    for source in range(SOURCES):
        weights[source] = given[band, source] + along * (given[band + 1, source] - given[band, source])
    variance = bands[band].variance + along * (
        max(bands[band + 1].variance, bands[band].variance) - bands[band].variance
    )
    deviation = math.sqrt(variance) / span if variance and span else math.inf
    return restrain(weights, tally.sources, LEEWAY * deviation, tally.mixing[1])


@kernel
def note(tried: Tried, products: Floats, sources: Floats, free: float, value: float, span: float, slack: float) -> None:
    """Adds one step of a trial. `free` is the blend that the anchor is held against. `slack` is not counted in that."""
    for i in range(SOURCES):
        for j in range(SOURCES):
            products[i, j] += (sources[i] - value) * (sources[j] - value) * span**2
    tried.anchor += max(abs(sources[ANCHOR] - value) * span - slack, 0.0) ** 2
    tried.free += max(abs(free - value) * span - slack, 0.0) ** 2


@kernel
def _enter_duel(duel: Duel, tried: Tried) -> None:
    """Each trial counts by the root of its errors, so that one rough stretch cannot rule."""
    size = math.sqrt(tried.anchor + tried.free)
    if not size > 0:
        return
    discount = fading(DUEL_DISCOUNT, duel.trials)
    duel.trials += 1
    lead, whole = (tried.anchor - tried.free) / size, max(tried.anchor, tried.free) / size
    duel.lead, duel.whole = discount * duel.lead + lead, discount * duel.whole + whole
    duel.lead_lead = discount**2 * duel.lead_lead + lead**2
    duel.lead_whole = discount**2 * duel.lead_whole + lead * whole
    duel.whole_whole = discount**2 * duel.whole_whole + whole**2


@kernel
def _ceded(duel: Duel, strained: bool, chance: float) -> float:
    if not duel.whole > 0:
        return 1.0 if strained else 0.0
    share = duel.lead / duel.whole
    scatter = max(duel.lead_lead - 2 * share * duel.lead_whole + share**2 * duel.whole_whole, 0.0) / duel.whole**2
    # A few trials can agree by chance, and then show no scatter.
    deviation = math.sqrt(scatter + (1 - min(share, 1.0)) * (duel.whole_whole / duel.whole**2) ** 2)
    ceded = (share + chance * deviation * (duel.won if strained else -1) - CLEAR) / (DECISIVE - CLEAR)
    duel.won = ceded >= 1
    return min(ceded, 1.0) if ceded > 0 else 0.0


@kernel
def enter_trial(committee: Committee, tally: Tally, lane: int, output: int, band: int) -> None:
    """Takes in one trial's errors over a band, and improves every band's weights."""
    own, tried, products = (
        committee.bands[output, band],
        committee.tried[lane, output],
        committee.products[lane, output],
    )
    grams, weights, size = committee.band_grams[output], committee.band_weights[output], 0.0
    for i in range(SOURCES):
        size += weights[band, i] * dot(products[i], weights[band])
    size = max(size, min(products[ANCHOR, ANCHOR], products[BLEND, BLEND], products[MEDIAN, MEDIAN]))
    if not size > 0:
        return
    if tried.contested:
        _enter_duel(committee.duels[output, int(EDGES[band] >= HORIZON)], tried)
    discount = min(DISCOUNT, (own.trials / (own.trials + 1)) ** 3)
    own.trials, own.count = own.trials + 1, min(discount * own.count + 1, 10.0)
    own.level += (math.sqrt(size) - own.level) / own.count
    own.variance += (size / max(tried.values, 1) - own.variance) / own.count
    factor = (math.sqrt(size) / own.level) ** 1.5 * (SHORT if EDGES[band] < HORIZON else 1.0)
    for i in range(SOURCES):
        for j in range(SOURCES):
            added = min(max(products[i, j] / size, -1e30), 1e30) * (1 + RIDGE * (i == j))
            grams[band, i, j] = discount * grams[band, i, j] + factor * added
    if EDGES[band + 1] < HORIZON:
        return
    pooled, pull = tally.pooled, tally.mixing[0]
    for target in range(BANDS):
        for i in range(SOURCES):
            for j in range(SOURCES):
                pooled[i, j] = TINY * (i == j)
        for other in range(BANDS):
            nearness = NEIGHBOURS ** abs(other - target)
            for i in range(SOURCES):
                for j in range(SOURCES):
                    pooled[i, j] += nearness * grams[other, i, j]
        for i in range(SOURCES):
            pull[i] = dot(pooled[i], weights[target])
        for _ in range(MOVES):
            if not move_weight(pooled, weights[target], pull):
                break


@kernel
def _call_off(committee: Committee, output: int) -> None:
    """The lead over short horizons stays, but as the evidence of a few trials alone. That over long ones goes."""
    short, long = committee.duels[output, 0], committee.duels[output, 1]
    short.trials, short.won, short.whole_whole = min(short.trials, FEW), False, short.whole**2 / FEW
    short.lead_whole, short.lead_lead = short.lead * short.whole / FEW, short.lead**2 / FEW
    long.trials, long.won, long.lead, long.whole = 0, False, 0.0, 0.0
    long.lead_lead = long.lead_whole = long.whole_whole = 0.0
    for lane in committee.tried:
        lane[output].contested = False


@kernel
def apportion(committee: Committee, output: int, anchor: Seat) -> None:
    """Sets the weights that forecasts use. A blend that has won over short horizons has the long ones too."""
    anchoring, duels = committee.anchorings[output], committee.duels[output]
    if anchoring.revision != anchor.revision and not anchor.strained:
        _call_off(committee, output)
    anchoring.revision = anchor.revision
    short = _ceded(duels[0], anchor.strained, CHANCE) if anchoring.presumed and anchor.settling > 0 else 1.0
    long = max(short, _ceded(duels[1], anchor.strained, FAR_CHANCE) if duels[1].trials else 0.0)
    for band in range(BANDS):
        ceded = short if EDGES[band] < HORIZON else long
        for source in range(SOURCES):
            free = committee.band_weights[output, band, source]
            committee.shares[output, band, source] = min(ceded * free + (1 - ceded) * (source == ANCHOR), 1.0)
