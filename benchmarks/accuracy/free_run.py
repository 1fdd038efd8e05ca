"""Free-run errors on the splits of Champneys, Beintema, Tóth, Schoukens and Rogers (arXiv:2405.10779)."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.records import read
from benchmarks.accuracy.scoring import new_model

PASSES = 10


class Split(NamedTuple):
    train: tuple[str, int, int | None]
    test: tuple[str, int, int | None]
    history: int
    unit: float
    linear: float
    polynomial: float
    best: float


SPLITS = {
    "silverbox (mV)": Split(("silverbox", 40650, 105712), ("silverbox", 105712, 127400), 50, 1e3, 6.95, 0.640, 0.301),
    "cascaded_tanks": Split(("cascaded_tanks", 0, None), ("cascaded_tanks.test", 0, None), 50, 1, 0.685, 0.413, 0.191),
    "ced_low": Split(("ced_low", 0, 400), ("ced_low", 400, 500), 10, 1, 0.291, 0.100, 0.096),
    "ced_high": Split(("ced_high", 0, 400), ("ced_high", 400, 500), 10, 1, 0.331, 0.141, 0.074),
}


def rows(folder: Path) -> Iterator[list[str]]:
    for name, split in SPLITS.items():
        paths = [(folder / f"{file}.csv", start, end) for file, start, end in (split.train, split.test)]
        train, test = (read(*part) if part[0].exists() else None for part in paths)
        if train is None or test is None:
            continue
        (u, y), past, model = test, split.history, new_model(*train)
        model.learn(*train)
        errors = []
        for passes in 0, PASSES:
            model.retrain(*train, passes=passes)
            forecast = model.predict(u[past:], history=(u[:past], y[:past]))
            errors.append(split.unit * np.sqrt(np.mean((forecast.y - y[past:]) ** 2)))
        yield [name, *(f"{error:.3g}" for error in (*errors, split.linear, split.polynomial, split.best))]
