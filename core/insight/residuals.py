"""What the recent samples say about a model: its fit, its residuals, drift, and the inputs' excitation."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from livesysid.core.conditioning.holding import fit
from livesysid.core.jit import Floats
from livesysid.schema.insight import Errors

LATEST = 200
"""Measured values that count as recent."""
ENOUGH = 30
LAGS = 20
WHITENING = 8
"""The order of the autoregression that whitens an input."""
DENSE = 0.9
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

    def spread(self) -> float:
        """The error of the values' mean."""
        return rms(self.values - self.values.mean())

    def correlation(self, signal: Floats, lags: range, whitening: Floats | None = None) -> list[float]:
        """Between the errors and the signal's earlier values, which are NaN where there are none."""
        at, errors = self.at[-5 * LATEST :], _standard(self.errors[-5 * LATEST :])
        if len(at) < ENOUGH:
            return []
        start = max(at[0] - lags[-1], 0)
        signal, spaced = _standard(signal[start:]), np.zeros(len(signal) - start)
        spaced[at - start] = errors
        if whitening is not None:
            signal = _standard(_filtered(signal, whitening))
            # The same filter on both keeps a missing lag's peak in its place, but it needs errors in a row.
            if len(at) > DENSE * (at[-1] - at[0]):
                spaced[at - start] = _standard(_filtered(spaced, whitening)[at - start])
        products = np.correlate(np.pad(spaced, (0, lags[-1])), signal)
        correlations: list[float] = np.clip(products[lags[0] :] / len(at), -1, 1).tolist()
        return correlations

    def input_correlation(self, u: Floats, dead_time: int) -> list[float]:
        """Prewhitened, since a slow input would smear one missing lag over all, and break the bound by chance."""
        return self.correlation(u, range(LAGS + min(dead_time, 5 * LATEST) + 1), _whitening(u))

    def autocorrelation(self, length: int) -> list[float]:
        errors = np.full(length, np.nan)
        errors[self.at] = self.errors
        return self.correlation(errors, range(1, LAGS + 1))

    def bound(self) -> float | None:
        return 2.576 / math.sqrt(min(len(self.at), 5 * LATEST)) if len(self.at) >= ENOUGH else None


def _standard(values: Floats) -> Floats:
    """With a mean of 0 and a deviation of 1, and 0 for NaN."""
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(len(values))
    centred = np.where(known, values - values[known].mean(), 0.0)
    return centred / (rms(centred[known]) or 1.0)


def _whitening(values: Floats) -> Floats:
    """The filter that leaves of a signal what its own past does not predict."""
    if len(values) < ENOUGH:
        return np.ones(1)
    lagged = sliding_window_view(_standard(values), WHITENING + 1)[:, ::-1]
    return np.append(1.0, -fit(lagged[:, 1:], lagged[:, 0]))


def _filtered(values: Floats, taps: Floats) -> Floats:
    return np.pad(np.convolve(values, taps, "valid"), (len(taps) - 1, 0))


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
