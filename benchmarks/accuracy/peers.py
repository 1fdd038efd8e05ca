"""padasip and River, wired to lagged regressors as a user would wire them.

They get two advantages: the record is standardised beforehand, and forecasts are kept near the range seen so far.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple, Protocol

import numpy as np
import padasip
from river import linear_model

from benchmarks.plants import Floats

MOST_TERMS = 170


class Regression(Protocol):
    def predict(self, x: Floats, /) -> float: ...
    def adapt(self, y: float, x: Floats, /) -> None: ...


class Bayesian:
    def __init__(self, terms: int) -> None:
        # The default expects noise as large as the signal.
        self.model = linear_model.BayesianLinearRegression(beta=100)

    def predict(self, x: Floats) -> float:
        return float(self.model.predict_one(dict(enumerate(x.tolist()))))

    def adapt(self, y: float, x: Floats) -> None:
        self.model.learn_one(dict(enumerate(x.tolist())), y)


class Setting(NamedTuple):
    name: str
    lags: int
    degree: int
    regression: Callable[[int], Regression]

    def fits(self, signals: int) -> bool:
        return self.degree == 1 or math.comb(self.lags * signals + self.degree, self.degree) <= MOST_TERMS


def _rls(lags: int, mu: float, eps: float = 1e-3, degree: int = 1) -> Setting:
    name = f"padasip RLS lags={lags} mu={mu}" + f" eps={eps}" * (eps != 1e-3) + f" degree={degree}" * (degree > 1)
    return Setting(name, lags, degree, lambda terms: padasip.filters.FilterRLS(terms, mu=mu, eps=eps, w="zeros"))


def settings() -> Iterator[Setting]:
    yield from (_rls(lags, mu) for lags in (2, 4, 8, 16) for mu in (1.0, 0.999))
    yield from (_rls(4, 0.99), _rls(16, 0.999, 1e-8), _rls(8, 1.0, 1e-8))
    yield from (_rls(lags, 1.0, degree=degree) for lags in (2, 4) for degree in (2, 3))
    yield Setting("River Bayesian lags=4", 4, 1, Bayesian)


class Peer:
    """One regression for each output, on y(k−1..k−L) of every output and u(k..k−L+1) of every input."""

    def __init__(self, setting: Setting, u: Floats, y: Floats) -> None:
        self.lags, self.degree = setting.lags, setting.degree
        self.units = [(signals.mean(axis=0), signals.std(axis=0) + 1e-300) for signals in (u, y)]
        slots = range(1 + self.lags * (u.shape[1] + y.shape[1]))
        self.terms = np.array(list(combinations_with_replacement(slots, self.degree)))
        self.models = [setting.regression(len(self.terms)) for _ in y.T]
        self.u, self.y = list[Floats](), list[Floats]()
        self.low, self.high = np.full(y.shape[1], np.inf), np.full(y.shape[1], -np.inf)

    def _regressor(self, u: list[Floats], y: list[Floats]) -> Floats:
        terms: Floats = np.concatenate([[1.0], *y[-self.lags :], *u[-self.lags :]])[self.terms].prod(axis=1)
        return terms

    def learn(self, u: Floats, y: Floats) -> Floats:
        (u_mean, u_deviation), (y_mean, y_deviation) = self.units
        predicted = np.zeros_like(y)
        for k, (inputs, outputs) in enumerate(zip((u - u_mean) / u_deviation, (y - y_mean) / y_deviation, strict=True)):
            self.u.append(inputs)
            if len(self.y) >= self.lags:
                x = self._regressor(self.u, self.y)
                for n, model in enumerate(self.models):
                    predicted[k, n] = model.predict(x)
                    model.adapt(outputs[n], x)
            self.y.append(outputs)
            self.low, self.high = np.minimum(self.low, outputs), np.maximum(self.high, outputs)
        return y_mean + y_deviation * predicted

    def forecast(self, u: Floats) -> Floats:
        (u_mean, u_deviation), (y_mean, y_deviation) = self.units
        past_u, past_y, width = self.u[-self.lags :], self.y[-self.lags :], self.high - self.low
        for inputs in (u - u_mean) / u_deviation:
            past_u.append(inputs)
            x = self._regressor(past_u, past_y)
            past_y.append(np.clip([model.predict(x) for model in self.models], self.low - width, self.high + width))
        return y_mean + y_deviation * np.array(past_y[self.lags :])
