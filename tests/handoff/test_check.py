import numpy as np
import pytest

from livesysid.core import Identifier, InputError, NotIdentifiedError
from tests.core.process_plants import first_order, learned
from tests.handoff import plants


@pytest.mark.parametrize("kind", ["auto", "process", "arx"])
def test_it_simulates_as_a_forecast_does_and_changes_nothing(kind):
    model, (u, y) = (
        learned(*first_order(0, 1500, lag=5, dead_time=1, noise=0.01), kind),
        first_order(1, 600, 2, 5, 1, 0.01),
    )
    before, checked = model.to_bytes(), model.check(u, y)
    n, result = checked.lead_in, checked.outputs["y1"]
    expected = model.predict(u[n:], history=(u[:n], y[:n])).y[:, 0]
    assert result.plot.model == [None] * n + expected.tolist()
    assert result.model.rms_error == pytest.approx(np.sqrt(np.mean((expected - y[n:]) ** 2)))
    assert result.last_value.rms_error == pytest.approx(np.sqrt(np.mean((y[n - 1] - y[n:]) ** 2)))
    assert result.model.fit > 85 > 0 > result.last_value.fit
    assert model.to_bytes() == before


def test_another_plant_fits_worse():
    same, other = (plants.oven().check(*first_order(1, gain=gain)).outputs["temp"].model.fit for gain in (2, 4))
    assert same > 85 > 60 > other


def test_a_horizon_starts_afresh_after_a_load():
    u, y = first_order(1, 3000)
    y[500:] += 20
    whole, short = (plants.oven().check(u, y, horizon=horizon).outputs["temp"] for horizon in (None, 30))
    assert short.model.rms_error < whole.model.rms_error / 3
    assert len(whole.plot.row) <= 2000


def test_gaps_and_breaks_count():
    (u, y), t = first_order(1, 1500), 2.0 * np.arange(1500)
    kept = (np.arange(1500) % 10 != 5) & ((t < 1400) | (t > 1800))
    y[::7] = np.nan
    checked = plants.oven().check(u[kept], y[kept], t[kept])
    result = checked.outputs["temp"]
    assert result.model.fit > 80
    assert result.scored == pytest.approx((1300 - 2 * checked.lead_in) * 0.9 * 6 / 7, rel=0.02)


def test_what_cannot_be_checked_is_refused():
    u, y = first_order(1, 6000)
    for options, field in (
        ({"horizon": 1}, "horizon"),
        ({"lead_in": 6000}, "lead_in"),
        ({"t": 1e3 * np.arange(6000)}, "t"),
    ):
        with pytest.raises(InputError, match=f"^{field}:"):
            plants.oven().check(u, y, **options)
    with pytest.raises(InputError, match="at least one value"):
        plants.oven().check(u, y * np.nan)
    with pytest.raises(NotIdentifiedError, match="too few"):
        Identifier(["u"], ["y"]).check(u, y)
