"""The process model's search depends on the samples alone, and its memory stays small."""

from itertools import pairwise

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.core.jit import table
from livesysid.core.process import disturbance
from livesysid.core.process.modes import Modes
from livesysid.core.process.record import Means
from livesysid.core.process.search import Round
from tests.core.process_plants import first_order, lagged, learned, steps


def two_by_two(rows):
    random = np.random.default_rng(0)
    u = np.c_[steps(random, rows, 40), steps(random, rows, 25)]
    y = np.c_[lagged(u[:, 0] ** 2, 1, 10, 3), lagged(u[:, 1], 2, 5) + lagged(u[:, 0], 1, 20, 8)]
    y += 0.05 * random.normal(size=y.shape)
    y[random.random(y.shape) < 0.1] = np.nan
    return u, y


@pytest.mark.parametrize("kind", ["auto", "process"])
def test_any_split_and_any_restart_give_the_same_state(kind):
    """The record is long enough for blocks to merge, and many restarts fall inside a round of the search."""
    u, y = two_by_two(2700)
    whole, pieces = learned(u, y, kind), learned(u[:1], y[:1], kind)
    cuts = np.unique([*range(1, 60), *np.random.default_rng(0).integers(1, len(u), 200), len(u)])
    searching = 0
    for start, stop in pairwise(cuts):
        searching += not pieces.is_quick(1)
        pieces = Identifier.from_bytes(pieces.to_bytes())
        pieces.learn(u[start:stop], y[start:stop])
    assert searching > 20
    assert pieces.to_bytes() == whole.to_bytes()


def test_work_in_python_is_always_announced(monkeypatch):
    (u, y), calls, step = two_by_two(800), [], Round.step
    monkeypatch.setattr(Round, "step", lambda self: (calls.append(1), step(self)))
    model, quick = learned(u[:1], y[:1], "process"), 0
    for start in range(1, len(u), 3):
        announced, before = not model.is_quick(3), len(calls)
        model.learn(u[start : start + 3], y[start : start + 3])
        assert len(calls) - before <= 3 * announced
        quick += not announced
    assert quick > 100


def test_the_units_do_not_matter():
    u, y = first_order(rows=2600)
    plain, scaled = learned(u, y, "process"), learned(1e6 + 1e5 * u, 1e-9 * y, "process")
    assert scaled.process().paths[0].gain.value * 1e14 == pytest.approx(plain.process().paths[0].gain.value, rel=1e-4)


def test_late_results_give_the_model_that_timely_ones_do():
    u, y = first_order(rows=4000)
    y[np.arange(len(y)) % 40 != 39] = np.nan
    model = Identifier(["u1"], ["y1"])
    for start in range(0, len(u), 200):
        model.learn(u[start : start + 200], [None] * 200)
        model.measure(start, y[start : start + 200])
    (late,), (timely,) = model.process().paths, learned(u, y).process().paths
    assert (late.grade, late.gain.value) == ("good", pytest.approx(timely.gain.value, rel=0.02))


def test_retraining_counts_no_sample_twice_and_can_teach_a_new_model():
    u, y = first_order(rows=1200)
    model, new = learned(u, y), Identifier(["u1"], ["y1"])
    before = model.process().paths[0].gain
    model.retrain(u, y, passes=3)
    new.retrain(u, y, passes=3)
    assert model.process_samples == new.process_samples == 1200
    assert (model.process().paths[0].gain.lower, new.process(u[-1]).paths[0].gain.lower) == pytest.approx(
        [before.lower] * 2, rel=0.01
    )


def test_an_old_model_stays_under_a_megabyte():
    u, y = first_order(rows=60_000)
    model = learned(u, y)
    assert max(model.nbytes, len(model.to_bytes()), len(model.snapshot().model_dump_json())) < 1_000_000


def test_a_response_to_blocks_is_the_mean_of_that_to_their_samples():
    random = np.random.default_rng(0)
    lengths, values = random.integers(1, 300, 40), random.normal(size=40)
    edges, u = np.append(0, np.cumsum(lengths)), np.repeat(values, lengths)
    lags, residues = np.array([7, 20 + 30j]), np.array([2, 1 - 1j])
    padded = np.append(np.full(13, u[0]), u)
    drive = 0.75 * padded[1:-12] + 0.25 * padded[:-13]
    states, expected = np.full(2, u[0] + 0j), []
    for k, value in enumerate(drive):
        expected.append(0.5 * value + 0.01 * (drive[:k].sum() - 12.25 * u[0]) + (residues @ states).real)
        states = value + np.exp(-1 / lags) * (states - value)
    found = Means(edges, edges[:-1], edges[1:])(Modes(12.25, 0.5, 0.01, lags, residues), values)
    np.testing.assert_allclose(found, np.add.reduceat(expected, edges[:-1]) / lengths, atol=1e-9)


def test_whitening_gives_the_likelihood_of_the_means():
    """Against the covariance matrix of the samples, written out."""
    drive_time, load_time, drive_noise, load_noise = dynamics = np.array([30, 4, 0.02, 0.5])
    starts, stops, size = np.array([0, 1, 6, 20, 21]), np.array([1, 4, 13, 21, 60]), 60
    since = np.subtract.outer(np.arange(size), np.arange(size)) - 1
    drive, load = (np.where(since >= 0, np.exp(-since / time), 0) for time in (drive_time, load_time))
    samples = 9 + drive_noise * load @ drive @ drive.T @ load.T + load_noise * load @ load.T
    means = np.array(
        [(np.arange(size) >= a) * (np.arange(size) < b) / (b - a) for a, b in zip(starts, stops, strict=True)]
    )
    covariance, y = means @ samples @ means.T + np.diag(1 / (stops - starts)), np.array([1.0, 3, -2, 0.5, 4])

    lengths, places = np.unique(np.concatenate([[0], starts[1:] - stops[:-1], stops - starts]), return_inverse=True)
    rows, columns = table(disturbance.Row, 5), y[:, None].copy()
    (rows["gap"], rows["measured"]), rows["variance"] = places.reshape(2, -1), 1 / (stops - starts)
    scratch = np.empty((len(lengths), disturbance.STRETCH_FIELDS))
    logs = disturbance.whiten(dynamics, lengths, rows, columns, np.diag([9.0, 0, 0, 0]), np.zeros((4, 1)), scratch)
    assert logs == pytest.approx(np.linalg.slogdet(covariance)[1])
    assert np.sum(columns**2) == pytest.approx(y @ np.linalg.solve(covariance, y))
