"""Reading a sensor that logs in a few levels, such as whole degrees.

While it repeats a level, it says only that the value is near there, and says so once. While it passes from one level to
the next, flickering as it may, the value is halfway between the two.
"""

import numpy as np

from livesysid.core.jit import Floats, Table

LONG_RUN = 4
"""Repeats that are more than a flicker. A sensor is coarse if most of its values come in such runs."""


def _passages(blocks: Table) -> tuple[Table, Table, float] | None:
    """If the sensor is coarse: its blocks with each passage as one sample, which those are, and its resolution."""
    low, high, mean, count = blocks["low"], blocks["high"], blocks["mean"], blocks["count"]
    level = low == high
    rises = np.diff(mean, prepend=mean[0])
    follows_level = level & np.roll(level, 1) & (blocks["start"] == np.roll(blocks["stop"], 1))
    run = np.cumsum(~follows_level | (rises != 0))
    steps = np.abs(np.where(follows_level, rises, high - low))
    if 2 * count[level & (np.bincount(run, count)[run] >= LONG_RUN)].sum() < count.sum() or not steps.any():
        return None
    resolution = float(np.quantile(steps[steps > 0], 0.2))
    passing = (steps > 0) & (steps < 1.5 * resolution)

    # Within a block, the shares of the two levels tell when it passed.
    lengths, upper = blocks["stop"] - blocks["start"], (mean - low) / np.where(level, 1, high - low)
    before, after = np.roll(mean, 1) - (low + high) / 2, np.roll(mean, -1) - (low + high) / 2
    into = np.where(level, 0, np.floor(lengths * np.where(before < 0, 1 - upper, upper) + 0.318)).astype(np.int64)
    once = passing & (level | (before * after < 0))
    sharp = blocks.copy()
    sharp["mean"][passing] = np.where(level, low - rises / 2, (low + high) / 2)[passing]
    sharp["mean"][level & ~passing] = low[level & ~passing]
    sharp["start"][once] += np.minimum(into, lengths - 1)[once]
    sharp["stop"][once] = sharp["start"][once] + 1
    return sharp, passing, resolution


def _grouped(blocks: Table, gap: int, resolution: float) -> Table:
    """Neighbours with one value as one measurement."""
    same = (np.abs(np.diff(blocks["mean"])) < resolution / 4) & (blocks["start"][1:] - blocks["stop"][:-1] <= gap)
    firsts = np.flatnonzero(np.append(True, ~same)[: len(blocks)])
    groups = blocks[firsts]
    groups["stop"], groups["count"] = np.maximum.reduceat(blocks["stop"], firsts), 1
    return groups


def sharpened(blocks: Table) -> tuple[Table, Floats]:
    """An output's measurements, and the deviation that rounding gives each."""
    if (found := _passages(blocks)) is None:
        return blocks, np.zeros(len(blocks))
    sharp, passing, resolution = found
    passages, others = _grouped(sharp[passing], LONG_RUN, resolution), sharp[~passing]
    within = others["start"] < np.append(-1, passages["stop"])[np.searchsorted(passages["start"], others["start"])]
    rows = np.concatenate([passages, _grouped(others[~within], 0, resolution)])
    order = np.argsort(rows["start"])
    return rows[order], (order >= len(passages)) * resolution / np.sqrt(12)
