"""padasip's recursive least squares, at its best."""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from padasip.filters import FilterRLS
from threadpoolctl import threadpool_limits

from benchmarks.speed.rig import Feed, seconds

LAGS = 4


def _regressors(degree, rows):
    """Monomials of four lags of each signal: 9 up to degree 1, and 165 up to degree 3. They are not timed."""
    u, y = ((signal - signal.mean()) / signal.std() for signal in Feed(rows + LAGS).arrays(rows + LAGS))
    lags = np.hstack([np.ones((rows, 1)), *(sliding_window_view(signal[:-1, 0], LAGS) for signal in (u, y))])
    terms = combinations_with_replacement(range(lags.shape[1]), degree)
    return y[LAGS:, 0], np.column_stack([lags[:, term].prod(axis=1) for term in terms])


def _step_by_step(model, targets, regressors):
    for target, x in zip(targets, regressors, strict=True):
        model.predict(x)
        model.adapt(target, x)


def _rate(way, threads, targets, regressors):
    model = FilterRLS(regressors.shape[1], mu=0.9999)
    with threadpool_limits(threads):
        rate = len(targets) / seconds(way, model, targets, regressors)
    assert np.isfinite(model.w).all()
    return rate


def timer(degree, in_batches=True):
    """A job that gives samples a second, with the quickest number of BLAS threads, and in a batch the quicker call."""
    data = _regressors(degree, 20_000 if degree == 1 else 500)
    ways = (_step_by_step, FilterRLS.run) if in_batches else (_step_by_step,)
    jobs = [partial(_rate, way, threads, *data) for way in ways for threads in (1, 2, None)]
    return max(jobs, key=lambda job: max(job(), job()))
