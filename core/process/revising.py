"""Changing what the long memory holds of an output, and fitting that output afresh."""

import numpy as np

from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Floats, Table
from livesysid.core.process import kernels
from livesysid.core.process.kernels import Work
from livesysid.core.process.memory import place_of
from livesysid.core.process.search import LEAST_ROWS, Rights, Round
from livesysid.core.process.state import DRAFT, INSTALLED, Move, ProcessState, memory_of

MATTERS = 0.1
"""A change of values is worth a round at once if it could move the fit by this many of its standard errors."""
NEAR_CHANGE = 10
"""A wrong value within this many measured blocks of a change of the plant may have been all of its evidence."""
ABSURD = 1e3
"""A value this many ranges away would swamp the mean of its block beyond repair."""


def _remove(block: np.void, at: int, value: float) -> None:
    count = block["count"] - 1
    mean = block["mean"] + (block["mean"] - value) / max(count, 1)
    low, high = block["low"], block["high"]
    # The next most extreme value is not known, so the other side stands in for it.
    block["low"] = np.clip(2 * mean - high, low, high) if value == low else low
    block["high"] = np.clip(2 * mean - low, low, high) if value == high else high
    block["count"], block["mean"] = count, np.clip(mean, low, high)
    if count == 1 and at == block["start"]:
        block["start"] = block["stop"] - 1
    elif count == 1 and at == block["stop"] - 1:
        block["stop"] = block["start"] + 1


def take_out(state: ProcessState, output: int, ticks: Table, values: Floats) -> Table:
    """Marks the values that the memory held. One that was a spike, or came while frozen, never got there."""
    search, own, held = state.searches[output], state.output_blocks[:, output], np.zeros(len(ticks), bool)
    measured = own["start"][own["count"] > 0]
    for k, (place, at) in enumerate(zip(*place_of(memory_of(state), ticks), strict=True)):
        block = own[place]
        if place < 0 or not (block["count"] and block["start"] <= at < block["stop"]):
            continue
        if block["low"] <= values[k] <= block["high"]:
            _remove(block, at, values[k])
            held[k], search["measured"] = True, max(search["measured"] - 1, 0)
            if search["since"] and np.ptp(np.searchsorted(measured, [at, search["since"]])) <= NEAR_CHANGE:
                search["since"], search["changes"] = 0, max(search["changes"] - 1, 0)
                search["measured"] = own["count"].sum()
    return held


def take_in(state: ProcessState, output: int, ticks: Table, values: Floats) -> Table:
    """Marks the values that were believed."""
    own = state.output_blocks[:, output]
    means, believed = own["mean"][own["count"] > 0], np.ones(len(values), bool)
    if len(means) >= LEAST_ROWS and np.ptp(means):
        believed = np.abs(values - np.median(means)) <= ABSURD * np.ptp(means)
    y = np.full((len(values), len(state.searches)), np.nan)
    y[believed, output] = values[believed]
    kernels.add_late(state, *place_of(memory_of(state), ticks), y)
    return believed


def matters(state: ProcessState, output: int, previous: Floats, values: Floats) -> bool:
    """Whether the installed model should not wait for its next round. A withdrawn value may have been any way off."""
    head = state.heads[output]
    change = np.where(np.isnan(values), head["span"], np.abs(values - previous)).sum()
    noise = head["span"] * np.sqrt(head["variance"] * state.searches[output]["measured"])
    return bool(head["ready"] and len(values) and change > MATTERS * noise)


def start_over(state: ProcessState, work: Work, stream: Stream, rights: Rights, output: int) -> None:
    """A full round from a blank draft. A frozen model leaves it until it learns again."""
    search, rounds = state.searches[output], state.structures[output, INSTALLED]["rounds"]
    state.structures[output, DRAFT : DRAFT + 1].view(np.uint8)[:] = 0
    state.scales[output, DRAFT] = (0, 0)
    search["move"], search["full"] = Move.REFIT, True
    state.schedule["due_at"] = np.minimum(state.schedule["due_at"], state.filling["samples"] + 1)
    if not stream.clock[0]["learning"]:
        return
    with np.errstate(all="ignore"):
        while search["move"] != Move.NONE:
            round = Round(state, work, stream, output, rights)
            try:
                round.step()
            except (ArithmeticError, np.linalg.LinAlgError):
                round.give_up()
    if state.structures[output, INSTALLED]["rounds"] == rounds:
        # What is left bears no model, and the one that is installed rests on what was taken out.
        state.structures[output, INSTALLED : INSTALLED + 1].view(np.uint8)[:] = 0
