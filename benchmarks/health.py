"""How often a fault is named within three settling times, and how often a healthy plant is flagged.

python -m benchmarks.health [FIRST_SEED [SEEDS]]. Sessions are default ones, watched as the service watches them.
"""

import sys
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from livesysid.core import Identifier
from livesysid.service.live.watching import Examination
from livesysid.service.store.watches import Watch

BEFORE, AFTER = 12, 3
"""Settling times before and after a fault."""
FAULTS = {"half the gain": "changed", "more dead time": "changed", "frozen sensor": "stuck"}
ASPECTS = {"half the gain": "gain", "more dead time": "dead_time"}


class Family(NamedTuple):
    lags: tuple[int, int] = (15, 60)
    dead_time: float = 0.3
    """In time constants."""
    drift: float = 0.1
    loads: int = 0
    levels: int = 0
    """Of a coarse sensor."""
    curve: float = 0.0
    looped: bool = False


FAMILIES = {
    "quick": Family(lags=(4, 12)),
    "slow": Family(lags=(100, 300)),
    "long dead time": Family(dead_time=3),
    "drifting load": Family(drift=0.7),
    "sudden loads": Family(loads=4),
    "coarse sensor": Family(levels=8),
    "curved valve": Family(curve=0.55),
    "under PI control": Family(looped=True, loads=2),
}


def lagged(x, lag):
    pole = np.exp(-1 / lag)
    return lfilter([1 - pole], [1, -pole], x)


def simulate(family, seed, fault):
    """Two lags and a dead time, stepped about every 0.7 settling times. Returns u, y and the fault's offset."""
    random = np.random.default_rng(seed)
    lag = int(random.integers(*family.lags))
    dead_time = int(family.dead_time * lag)
    settling = dead_time + 5 * lag
    rows, start = (BEFORE + AFTER) * settling, BEFORE * settling
    holds = (settling * random.uniform(0.3, 1.1, 60)).astype(int)
    moves = np.repeat(np.append(0, random.uniform(0.3, 1, 59) * (-1) ** np.arange(59)), holds)[:rows]
    drift, loads = lagged(np.cumsum(random.normal(size=rows)), lag), np.zeros(rows)
    for at in random.integers(rows // 4, rows, family.loads):
        loads[at:] += random.choice([-0.5, 0.5]) * random.uniform(0.4, 1.5)
    upsets = 0.5 * (family.drift * drift / drift.std() + 0.05 * random.normal(size=rows)) + lagged(loads, lag)
    u, y, first, second, integral = np.zeros(rows), np.zeros(rows), 0.0, 0.0, 0.0
    for k in range(rows):
        y[k] = second + upsets[k]
        integral += (moves[k] - y[k]) / lag
        u[k] = 0.7 * (moves[k] - y[k] + integral) if family.looped else moves[k]
        drive = u[max(k - dead_time - lag * (fault == "more dead time" and k >= start), 0)]
        drive = np.expm1(family.curve * drive) / family.curve if family.curve else drive
        first += (1 - np.exp(-1 / lag)) * (drive * (0.5 if fault == "half the gain" and k >= start else 1) - first)
        second += (1 - np.exp(-4 / lag)) * (first - second)
    if family.levels:
        resolution = np.ptp(y[:start]) / family.levels
        y = np.round(y / resolution) * resolution
    if fault == "frozen sensor":
        y[start:] = y[start - 1]
    return 50 + 10 * u, 200 + 30 * y, start


def events(model, watch, u, y):
    notes = Examination(watch, model)
    model.watcher = notes.look
    model.learn(u, y)
    report = notes.report(silence=600)
    return notes.watch, [event for event in (report.events if report else []) if event.reason]


def run(family, seed):
    u, y, start = simulate(family, seed, None)
    model = Identifier(["u"], ["y"])
    watch, early = events(model, Watch(since=0), u[:start], y[:start])
    counts = Counter(flagged=bool(early + events(model.copy(), watch, u[start:], y[start:])[1]))
    for fault, reason in FAULTS.items():
        u, y, _ = simulate(family, seed, fault)
        named = [event for event in events(model.copy(), watch, u[start:], y[start:])[1] if event.kind == reason]
        counts[fault] += bool(named)
        if named and fault in ASPECTS:
            counts["right" if named[0].what == ASPECTS[fault] else "wrong" if named[0].what else "unclear"] += 1
    return counts


def main(first=0, seeds=10):
    columns, totals = [*FAULTS, "flagged"], Counter()
    print(f"| Plant, of {seeds} runs | {' | '.join(FAULTS)} | healthy, and flagged |\n{'|---' * 5}|")
    for name, family in FAMILIES.items():
        counts = sum((run(family, seed) for seed in range(first, first + seeds)), Counter())
        print(f"| {name} | {' | '.join(str(counts[column]) for column in columns)} |", flush=True)
        totals += counts
    print(f"| All | {' | '.join(f'{totals[column] / seeds / len(FAMILIES):.0%}' for column in columns)} |")
    print("\nWhat changed:", ", ".join(f"{totals[key]} {key}" for key in ("right", "unclear", "wrong")))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
