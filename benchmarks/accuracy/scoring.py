"""Streams a record through a model, forecasting each chunk before learning it."""

from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.peers import Peer
from benchmarks.plants import Floats
from livesysid.core import Identifier

CHUNK = 20


class Score(NamedTuple):
    one_step: float
    forecast: float
    coverage: float


def new_model(u: Floats, y: Floats, kind: str = "auto") -> Identifier:
    inputs, outputs = ([f"{letter}{n + 1}" for n in range(a.shape[1])] for letter, a in (("u", u), ("y", y)))
    return Identifier(inputs, outputs, model={"kind": kind})


def score(model: Identifier | Peer, u: Floats, y: Floats) -> Score:
    """Errors are RMSE over the output's deviation, past the first fifth, as a geometric mean over the outputs."""
    first = len(y) // 5
    one_step, forecast, covered = np.zeros_like(y), np.zeros_like(y), np.zeros_like(y)
    for start in range(0, len(y), CHUNK):
        chunk = slice(start, start + CHUNK)
        if chunk.stop > first and isinstance(model, Peer):
            forecast[chunk] = model.forecast(u[chunk])
        elif chunk.stop > first and isinstance(model, Identifier):
            forecast[chunk], lower, upper, *_ = model.predict(u[chunk], horizon=len(y[chunk]))
            covered[chunk] = (lower <= y[chunk]) & (y[chunk] <= upper)
        one_step[chunk] = model.learn(u[chunk], y[chunk])

    def error(predicted: Floats) -> float:
        relative = np.sqrt(np.mean((predicted - y)[first:] ** 2, axis=0)) / y.std(axis=0)
        return float(np.exp(np.log(np.nan_to_num(relative, nan=np.inf)).mean()))

    return Score(error(one_step), error(forecast), float(covered[first:].mean()))
