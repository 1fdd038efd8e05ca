"""Streams with holes: sparse and late lab results, missing inputs and gaps in time."""

import numpy as np
import pytest

from livesysid.core import InputError, NotMeasuredError
from tests.core.plants import KINDS, errors, lag, new, noise, rms, steps, trained, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


def sparse(y, every):
    return np.where(np.arange(len(y)) % every == 0, y, np.nan)


@every_kind
def test_predictions_are_missing_only_until_the_output_is_measured(kind):
    model = new(kind)
    assert np.isnan(model.learn([None, 1, 2], [None, None, 21.3])).all()
    assert model.learn([2, 2], [21.4, None])[:, 0].tolist() == [21.3, 21.4]
    with pytest.raises(NotMeasuredError):
        new(kind).predict([1.0])


@every_kind
@pytest.mark.parametrize(("every", "n"), [(10, 10_000), (100, 30_000)])
def test_a_soft_sensor_beats_holding_the_last_lab_result(kind, every, n):
    u = steps(n, 15)
    y = lag(u, pole=0.8, gain=0.2)
    lab = sparse(y + noise(n, 0.01), every)
    error = errors(new(kind), u, lab, truth=y)
    held = np.repeat(lab[::every], every)[:-1] - y[1:]
    assert rms(error[n // 2 :]) < (0.1 if kind in ("auto", "arx") else 0.7) * rms(held[n // 2 :])


@every_kind
def test_lab_results_that_all_come_late_are_learned(kind):
    n, delay = 4000, 25
    u = steps(n, 15)
    y, model, error = lag(u, pole=0.8, gain=0.2), new(kind), []
    for k in range(0, n, 10):
        error += list(errors(model, u[k : k + 10], np.full(10, np.nan), truth=y[k : k + 10]))
        if k >= delay:
            model.measure(k - delay, [y[k - delay]])
    assert rms(error[n // 2 :]) < (0.1 if kind in ("auto", "arx") else 0.6) * rms(y[delay + 5 :] - y[: -delay - 5])
    assert model.diagnostics().updates > 380


@every_kind
def test_a_late_result_is_learned_once_against_its_own_regressor(kind):
    options = {"lags": {"y": [1], "u": [1]}, "ranges": {"u": (-1, 1), "y": (-2, 2)}}
    (prompt, y), (late, _) = trained(kind, 300, **options), trained(kind, 300, **options)
    prompt.learn([0.3, -1, 1], [y + 0.1, None, None])
    late.learn([0.3, -1, 1], [None, None, None])
    assert late.measure(300, [y + 0.1]) == 1
    if kind != "dafm":  # Its statistics have moved on by then.
        np.testing.assert_allclose(late.snapshot().state["theta"], prompt.snapshot().state["theta"], atol=1e-4)
    np.testing.assert_allclose(late.predict([0, 0]).y, prompt.predict([0, 0]).y, atol=0.02)
    with pytest.raises(InputError, match="already measured"):
        late.measure(300, [0.0])


def test_a_late_result_must_be_within_the_window():
    model, _ = trained("arx", 100)
    model.learn(np.zeros(1002), np.full(1002, np.nan))
    for offset, reason in (100, "behind the newest"), (1102, "before 1102"):
        with pytest.raises(InputError, match=reason):
            model.measure(offset, [0.0])
    assert model.measure(101, [0.0]) == 1


@every_kind
def test_a_missing_input_holds_its_last_value(kind):
    u = steps(500, 5)
    y = lag(u)
    gappy = np.where(np.arange(500) % 5 == 3, np.nan, u)
    ranges = {"u": (-1, 1), "y": (-2, 2)}
    held, given = (new(kind, ranges=ranges).learn(inputs, y) for inputs in (gappy, u))
    np.testing.assert_allclose(held[100:], given[100:], atol=1e-4 if kind == "auto" else 0, rtol=0)


@every_kind
def test_a_short_gap_in_time_counts_as_unmeasured_samples(kind):
    u = steps(400, 10)
    y, kept = lag(u), np.arange(400) % 50 != 25
    ranges = {"u": (-1, 1), "y": (-2, 2)}
    timed, padded = new(kind, sample_time=2.0, ranges=ranges), new(kind, ranges=ranges)
    predicted = timed.learn(u[kept], y[kept], t=(2 * np.arange(400) + 0.4 * uniform(400))[kept])
    np.testing.assert_array_equal(predicted, padded.learn(np.where(kept, u, np.nan), np.where(kept, y, np.nan))[kept])
    assert timed.next_offset == kept.sum()


def test_time_may_go_back_only_at_a_break():
    model = new("arx", sample_time=1.0)
    model.learn([0, 0], [0, 0], t=[10, 11])
    for t, row in ([11, 12], 0), ([12, 12], 1), ([13, 12], 1):
        with pytest.raises(InputError) as refusal:
            model.learn([0, 0], [0, 0], t=t)
        assert (refusal.value.field, refusal.value.row) == ("t", row)
    model.learn([0], [0], t=[0], restart=True)
    assert model.next_offset == 3
    with pytest.raises(InputError, match="sample_time"):
        new("arx").learn([0], [0], t=[0])


def test_is_quick_counts_the_periods_that_gaps_fill():
    model = new("arx", sample_time=2, lags={"u": [500]})
    model.learning = False
    rows = np.arange(100.0)
    assert model.is_quick(100)
    assert model.is_quick(100, 2 * rows)
    assert not model.is_quick(100, 1000 * rows)
    assert model.is_quick(100, 5000 * rows), "a break fills nothing"
    assert model.is_quick(3, [5.0, None, 1.0]), "bad times are for `learn` to refuse"


@pytest.mark.parametrize(("every", "seed"), [(5, 1), (20, 0), (50, 0)])
def test_the_default_hfnn_does_not_ring_between_sparse_results(every, seed):
    u = steps(20_000, 40, seed)
    y = lag(u, pole=0.97, gain=0.03)
    error = errors(new("hfnn"), u, sparse(y + noise(20_000, 0.02), every), truth=y)
    assert rms(error[10_000:]) < 0.2 * y.std()
