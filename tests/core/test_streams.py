"""Streams as plants send them: sparse, late, gappy, spiky, resting and jumping."""

import numpy as np
import pytest

from livesysid.core import Identifier, InputError, NotMeasuredError
from tests.core.plants import KINDS, errors, lag, new, noise, rms, step_response, steps, trained, uniform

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


@every_kind
@pytest.mark.parametrize("size", [8, 1e4])
@pytest.mark.parametrize("signal", ["u", "y"])
def test_recurring_spikes_spoil_neither_the_scale_nor_the_model(kind, size, signal):
    u = uniform(6000)
    truth = lag(u)
    y = truth + noise(6000, 0.02)
    usual = errors(new(kind), u, y, truth)
    {"u": u, "y": y}[signal][5:5800:97] = size
    assert rms(errors(new(kind), u, y, truth)[-150:]) < 1.5 * rms(usual[-150:]) + 0.01


@every_kind
@pytest.mark.parametrize("jump", [3, 30, 1000])
@pytest.mark.parametrize("at", [2000, 6000])
def test_a_real_change_of_level_is_followed(kind, jump, at):
    u = uniform(at + 1000)
    y = lag(u) + noise(len(u), 0.02)
    usual = errors(new(kind), u, y)
    y[at:] += jump
    error = errors(new(kind), u, y)
    assert abs(np.median(error[at + 50 : at + 100])) < 0.5
    assert rms(error[-300:]) < max(3 * rms(usual[-300:]), 0.4 * lag(u).std())


@every_kind
@pytest.mark.parametrize("jitter", [0.0, 1e-3])
def test_a_plant_that_rests_for_a_day_and_then_moves_is_learned(kind, jitter):
    moving = uniform(1500)
    usual = errors(new(kind), moving, lag(moving) + noise(1500, jitter))
    u = np.concatenate([noise(86_400, jitter, seed=5), moving])
    error = errors(new(kind), 40 + 10 * u, 200 + lag(u) + noise(len(u), jitter))
    assert rms(error[-500:]) < 2 * rms(usual[-500:]) + 0.01


def test_an_input_that_wakes_late_is_learned_and_the_others_are_kept():
    u = np.column_stack([uniform(9000), np.where(np.arange(9000) < 8000, 0, uniform(9000, seed=4))])
    y = lag(u @ [1, 0.5]) + noise(9000, 0.01)
    assert rms(errors(Identifier(["a", "b"], ["y"]), u, y)[8200:]) < 0.02


def held_by_pi(model, pole, size, gains, set_point, noisy_training, n=50_000):
    """Trains on a noisy plant of unit gain, and then streams n samples of it under PI control."""
    u = steps(2000, 1 if pole < 0.7 else 5)
    y = lag(np.append(u, 0), pole, 1 - pole)
    model.learn(u, y[:-1] + noise(2000, size * noisy_training))
    state, integral, samples = y[-1], 0.0, []
    for disturbance in noise(n, size, seed=7).tolist():
        measured = state + disturbance
        integral += gains[1] * (set_point - measured)
        samples.append((gains[0] * (set_point - measured) + integral, measured))
        state = pole * state + (1 - pole) * samples[-1][0]
    model.learn(*np.transpose(samples))


@pytest.mark.parametrize(
    ("pole", "size", "gains", "set_point"),
    [
        (0.5, 0.005, (0.4, 0.2), 0.5),
        (0.5, 0.025, (0.6, 0.2), 0.0),
        (0.5, 0.05, (1, 0.4), 0.25),
        (0.9, 0.02, (2, 0.2), 0.3),
    ],
)
@pytest.mark.parametrize("noisy_training", [True, False])
def test_a_set_point_held_by_feedback_does_not_erase_the_model(pole, size, gains, set_point, noisy_training):
    held_by_pi(model := new(), pole, size, gains, set_point, noisy_training)
    np.testing.assert_allclose(step_response(model, 60, 0.5), 1 - pole ** np.arange(60), atol=0.1)
    diagnostics = model.diagnostics()
    assert diagnostics.poor_excitation
    assert not diagnostics.drift


@every_kind
@pytest.mark.parametrize("size", [0.0, 0.01])
def test_a_changed_plant_is_relearned(kind, size):
    u = uniform(4000)
    y = np.concatenate([first := lag(u[:3001]), lag(u[3000:], pole=0.8, gain=0.5, start=first[-1])[1:]])
    assert rms(errors(new(kind), u, y + noise(4000, size))[3400:]) < (0.03 if kind == "auto" else 0.1)


@every_kind
def test_freezing_holds_what_was_learned_while_the_stream_goes_on(kind):
    model, y = trained(kind, 500)
    model.learning, before = False, model.snapshot().state
    u = 3 * uniform(200, seed=2)
    model.learn(u, lag(u, start=y))
    after = model.snapshot().state
    assert all(before[name] == after[name] for name in ("theta", "variance", "scales.span", "weights"))
    assert model.next_offset == 700
    assert model.diagnostics().skipped >= 200


@every_kind
def test_adopting_rolls_the_model_back_and_keeps_the_lags(kind):
    model, y = trained(kind, 1000)
    saved, frozen = model.copy(), model.copy()
    frozen.learning = False
    u = uniform(1500, seed=2)
    y = lag(u, gain=-1.5, start=y)
    model.learn(u, y)
    frozen.learn(u, y)
    model.adopt(saved)
    assert model.next_offset == 2500
    np.testing.assert_allclose(model.predict([1, 0, 0]).y, frozen.predict([1, 0, 0]).y, atol=1e-3)


def test_retraining_lowers_the_error_and_takes_no_offsets():
    u = uniform(600)
    y = lag(np.sin(3 * u))
    (once := new("fnn")).learn(u[:300], y[:300])
    (often := once.copy()).retrain(u[:300], y[:300], passes=30)
    assert often.next_offset == 300
    assert rms(errors(often, u[300:], y[300:])) < 0.6 * rms(errors(once, u[300:], y[300:]))


@every_kind
def test_a_stuck_sensor_is_not_learned(kind):
    u = uniform(3000)
    truth = lag(u)
    y = truth + noise(3000, 0.02)
    usual = errors(new(kind), u, y, truth)
    y[2000:2500] = -9999
    error = errors(new(kind), u, y, truth)
    assert rms(error[2000:2500]) < truth.std()
    assert rms(error[2550:2700]) < 1.5 * rms(usual[2550:2700]) + 0.01


@pytest.mark.parametrize("gain", [1.3, -1])
def test_small_moves_are_still_learned(gain):
    model, y = trained(size=0.002)
    u = 0.1 * uniform(3000, seed=2)
    model.learn(u, lag(u, gain=gain, start=y) + noise(3000, 0.002))
    assert step_response(model, size=0.05)[-1] == pytest.approx(2 * gain, rel=0.05)
