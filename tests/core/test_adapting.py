"""Following a changed plant, and freezing, rolling back and retraining."""

import numpy as np
import pytest

from tests.core.plants import KINDS, errors, lag, new, noise, rms, step_response, steps, trained, uniform

every_kind = pytest.mark.parametrize("kind", KINDS)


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


def test_a_long_dead_time_is_found():
    u = steps(3000, 7)
    y = lag(np.roll(u, 50), pole=0.8, gain=0.2)
    (model := new()).learn(u, y + noise(3000, 0.01))
    np.testing.assert_allclose(step_response(model, 80)[[45, 79]], [0, 1], atol=0.05)
