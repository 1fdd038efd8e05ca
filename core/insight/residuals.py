"""What the recent samples say about a model: its fit, its residuals, drift, and the inputs' excitation."""

import math
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from livesysid.core.jit import Floats
from livesysid.schema.insight import Errors

LATEST = 200
"""Measured values that count as recent."""
ENOUGH = 30
LAGS = 20
EXCITATION_WINDOW = 500


def rms(values: Floats) -> float:
    largest = float(np.abs(values).max())
    return largest * math.sqrt(np.mean((values / largest) ** 2)) if largest else 0.0


class Residuals:
    """One output's one-step errors. `measured` is NaN where there was no value to believe."""

    def __init__(self, measured: Floats, predicted: Floats) -> None:
        at = np.flatnonzero(~np.isnan(measured))
        scored = ~np.isnan(predicted[at[1:]])
        self.at = at[1:][scored]
        self.values = measured[self.at]
        self.errors = predicted[self.at] - self.values
        self.changes = np.diff(measured[at])[scored]

    def recent(self) -> Errors:
        if not len(self.at):
            return Errors(model=None, last_value=None)
        return Errors(model=rms(self.errors[-LATEST:]), last_value=rms(self.changes[-LATEST:]))

    def verdict(self) -> Literal["too_early", "no_fit", "no_gain", "useful"]:
        """A gain counts only if it is more than chance would give on this many values."""
        errors, values, changes = (column[-5 * LATEST :] for column in (self.errors, self.values, self.changes))
        if len(errors) < ENOUGH:
            return "too_early"
        error = rms(errors) * (1.02 + 1 / math.sqrt(len(errors)))
        if error >= rms(values - values.mean()):
            return "no_fit"
        return "no_gain" if error >= rms(changes) else "useful"

    def correlation(self, signal: Floats, first_lag: int) -> list[float]:
        """Between the errors and the signal's earlier values, which are NaN where there are none."""
        at, errors = self.at[-5 * LATEST :], self.errors[-5 * LATEST :]
        if len(at) < ENOUGH:
            return []
        padded = np.concatenate([np.zeros(LAGS), _standard(signal[max(at[0] - LAGS, 0) :])])
        earlier = padded[(at - max(at[0] - LAGS, 0) + LAGS)[:, None] - np.arange(first_lag, LAGS + 1)]
        correlations: list[float] = np.clip(_standard(errors) @ earlier / len(at), -1, 1).tolist()
        return correlations

    def autocorrelation(self, length: int) -> list[float]:
        errors = np.full(length, np.nan)
        errors[self.at] = self.errors
        return self.correlation(errors, 1)

    def bound(self) -> float | None:
        return 2.576 / math.sqrt(min(len(self.at), 5 * LATEST)) if len(self.at) >= ENOUGH else None


def _standard(values: Floats) -> Floats:
    """With a mean of 0 and a deviation of 1, and 0 for NaN."""
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(len(values))
    centred = np.where(known, values - values[known].mean(), 0.0)
    return centred / (rms(centred[known]) or 1.0)


def poorly_excited(u: Floats, spans: Floats) -> list[bool]:
    """For each input, whether it has lately kept still, been one sine or ramp, or only mirrored the others."""
    u = u[-EXCITATION_WINDOW:]
    if len(u) < ENOUGH or not u.shape[1]:
        return [False] * u.shape[1]
    standard = np.stack([_standard(column) for column in u.T], axis=1)
    unexplained = 1 / np.diag(np.linalg.inv(standard.T @ standard / len(u) + 1e-9 * np.eye(len(spans))))
    poor = []
    for column, values, span, own in zip(standard.T, u.T, spans, unexplained, strict=True):
        known = values[~np.isnan(values)]
        strengths = np.linalg.svd(sliding_window_view(column, 8), compute_uv=False)
        still = not len(known) or np.ptp(known) <= 0.1 * span
        poor.append(bool(still or strengths[3] < 1e-6 * strengths[0] or own < 1e-4))
    return poor
