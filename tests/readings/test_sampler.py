"""The rules that turn readings into samples."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from livesysid.readings import Grid, ReadingError, Readings, Sampler, Spelling, TooManyError, microseconds, spelled
from tests.readings.plant import Plant

NAN = np.nan
EPOCH = 1_773_475_200
YEAR = 31_536_000


def steady(start, end, step=10):
    times = range(start, end, step)
    return {"u": [(t, 1.0) for t in times], "y": [(t, 2.0) for t in times]}


def test_an_input_is_the_mean_of_what_it_held_and_an_output_of_the_nearest():
    plant = Plant()
    plant.send(u=[(0, 1), (12, 6), (17, 2)], y=[(4, 10), (5, 20), (14, 30), (31, 7)], flush=True)
    assert_array_equal(plant.rows, [[0, 1, 10], [10, 3.8, 25], [20, 2, NAN], [30, 2, 7]])


def test_bad_quality_is_left_out_of_a_mean():
    plant = Plant()
    plant.send(u=[(0, 4), (2, NAN), (8, 6), (10, NAN)], y=[(0, 1), (1, NAN), (10, NAN), (20, 3)], flush=True)
    assert_array_equal(plant.rows, [[0, 5, 1], [10, NAN, NAN], [20, NAN, 3]])


@pytest.mark.parametrize("period", [10, 0.1, 0.004, 1 / 3, 3.90625e-5, 86_400])
@pytest.mark.parametrize("origin", [0, -1_000, EPOCH])
def test_readings_on_the_grid_give_the_same_samples(period, origin):
    t = (origin // period + np.delete(np.arange(500), [7, 8, 100])) * period
    u, y = np.random.default_rng(0).normal(size=(2, len(t)))
    u[3] = y[5] = NAN
    plant = Plant(sample_time=period)
    outcome = plant.send(u=zip(t, u, strict=True), y=zip(t, y, strict=True), flush=True)
    assert plant.rows[:, 1:].tobytes() == np.column_stack([u, y]).tobytes()
    assert_allclose(plant.rows[:, 0], t, rtol=0, atol=2e-6)
    assert outcome.gaps == 2


def test_a_period_closes_once_the_newest_reading_is_lateness_past_its_end():
    plant = Plant(lateness=25)
    plant.send(**steady(0, 40))
    assert len(plant.send(y=[(34.999, 2)]).samples.t) == 0
    assert plant.send(y=[(35, 2)]).samples.t.tolist() == [0]
    assert plant.send(flush=True).samples.t.tolist() == [10, 20, 30, 40]


def test_a_silence_is_a_gap_and_a_long_one_a_break():
    plant = Plant(longest_gap=5)
    plant.send(**steady(0, 30))
    plant.send(**steady(80, 110))
    outcome = plant.send(**steady(170, 200), flush=True)
    assert plant.rows[:, 0].tolist() == [0, 10, 20, 80, 90, 100, 170, 180, 190]
    assert (outcome.gaps, outcome.breaks) == (1, 1)


def test_repeats_are_known_in_open_and_closed_periods():
    plant = Plant()
    plant.send(u=[(0, 1)], y=[(1, 5)])
    again = steady(0, 200)
    plant.send(**again)
    before = plant.sampler.to_bytes()
    outcome = plant.send(**again)
    assert (outcome.accepted, outcome.repeated, outcome.late, len(outcome.labs.t)) == (0, 40, 0, 0)
    assert plant.sampler.to_bytes() == before


def test_another_value_in_an_open_period_replaces_the_first():
    plant = Plant()
    plant.send(u=[(0, 1)], y=[(0, 5)])
    assert plant.send(u=[(0, 2)], y=[(0, 6), (0, 7)], flush=True).accepted == 2
    assert plant.rows.tolist() == [[0, 2, 7]]


def test_a_lab_result_is_given_corrected_and_withdrawn():
    plant = Plant()
    plant.send(u=steady(0, 500)["u"])
    for value, previous in [(9, NAN), (8, 9), (NAN, 8)]:
        outcome = plant.send(y=[(103, value)])
        assert (outcome.accepted, outcome.lab_results, outcome.late) == (1, 1, 0)
        assert_array_equal(np.ravel(outcome.labs), [100, 0, value, previous])


def test_a_lab_result_joins_the_other_readings_of_its_period():
    plant = Plant()
    plant.send(u=steady(0, 500)["u"], y=[(95, 1)])
    assert_array_equal(np.ravel(plant.send(y=[(104, 3)]).labs), [100, 0, 2, 1])


def test_a_result_from_before_the_first_sample_or_too_long_ago_is_late():
    plant = Plant(sample_time=86_400)
    plant.send(u=steady(0, 40 * 86_400, 86_400)["u"])
    outcome = plant.send(y=[(-86_400, 1), (8 * 86_400, 1), (9 * 86_400, 1)])
    assert (outcome.late, outcome.labs.t.tolist()) == (2, [9 * 86_400])


def test_a_late_input_changes_no_sample_but_may_be_what_is_held_since():
    plant = Plant()
    plant.send(u=[(0, 1), (20, 2)], y=steady(0, 100)["y"], flush=True)
    assert plant.send(u=[(15, 999)], y=[(100, 0)], flush=True).late == 1
    assert plant.send(u=[(50, 3)], y=[(110, 0)], flush=True).late == 1
    assert plant.rows[:, 1].tolist() == [1, 1, *[2] * 9, 3]


@pytest.mark.parametrize("flush", [False, True])
@pytest.mark.parametrize("error", [300, 3_600, 200 * YEAR])
def test_a_wrong_clock_closes_nothing(error, flush):
    plant = Plant()
    for start in range(0, 200, 40):
        plant.send(**steady(start, start + 40))
        outcome = plant.send(u=[(start + error, 9)], y=[(start + error, 9)], flush=flush)
        assert outcome.late == 0
    assert outcome.sampler.ahead == 10
    plant.send(flush=True)
    assert plant.rows.tolist() == [[t, 1, 2] for t in range(0, 200, 10)]


def test_a_wrong_clock_may_come_first():
    plant = Plant()
    plant.send(y=[(50 * YEAR, 9)])
    plant.send(**steady(0, 100))
    plant.send(**steady(100, 200), flush=True)
    assert len(plant.rows) == 20


def test_one_device_of_several_may_stay_wrong_and_the_state_stays_small():
    plant = Plant(inputs=["u", "wrong"])
    for start in range(0, 30_000, 1_000):
        outcome = plant.send(**steady(start, start + 1_000), wrong=steady(YEAR + start, YEAR + start + 1_000)["u"])
        assert outcome.late == 0
    assert plant.rows[-1, 0] == 29_950
    assert (outcome.dropped, outcome.sampler.ahead) == (100, 1_100)


def test_a_real_leap_is_believed_at_its_third_time():
    plant = Plant(lateness=0)
    plant.send(**steady(0, 30))
    assert [len(plant.send(**steady(t, t + 10)).samples.t) for t in (9_000, 9_010, 9_020)] == [0, 0, 3]


def test_after_a_restart_time_starts_afresh():
    plant = Plant()
    plant.send(**steady(1_000, 1_100), flush=True)
    plant.sampler, plant.log = plant.sampler.restarted(), []
    assert not plant.send(**steady(0, 20)).samples.restart
    assert plant.send(**steady(20, 100)).samples.restart
    assert not plant.send(flush=True).samples.restart


def test_it_goes_on_from_samples_that_came_as_rows():
    plant = Plant()
    plant.sampler = plant.sampler.after(0, 100)
    outcome = plant.send(u=[(100, 1), (120, 2)], y=[(50, 7), (120, 3)], flush=True)
    assert (plant.rows.tolist(), outcome.gaps, outcome.late, outcome.labs.t.tolist()) == ([[120, 2, 3]], 1, 1, [50])


def test_memory_does_not_depend_on_the_times():
    t = np.linspace(-280 * YEAR, 280 * YEAR, 1_000)
    tracemalloc.start()
    outcome = Sampler(Grid(1, 1, 1e-3)).add(Readings.of(0, microseconds(t), t), flush=True, trusted=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome.breaks == 999
    assert peak < 2**20


def test_the_oldest_periods_close_early_when_too_many_readings_wait(monkeypatch):
    monkeypatch.setattr("livesysid.schema.limits.OPEN_READINGS", 100)
    plant = Plant(lateness=86_400)
    assert len(plant.send(**steady(0, 5_000)).sampler.waiting) <= 101
    plant.send(flush=True)
    assert plant.rows.tolist() == [[t, 1, 2] for t in range(0, 5_000, 10)]


def test_refusals():
    with pytest.raises(TooManyError, match="in parts"):
        Sampler(Grid(64, 32, 1)).add(Readings.of(0, microseconds(np.arange(90_000)), np.zeros(90_000)))
    with pytest.raises(ReadingError, match=r"row 1: .*not milliseconds"):
        microseconds([EPOCH, EPOCH * 1_000])
    with pytest.raises(ReadingError, match="sample_time"):
        Grid(1, 1, 1e-7)
    local = Sampler(Grid(1, 1, 1)).add(Readings.of([0], [0], [1]), spelling=Spelling.LOCAL).sampler
    with pytest.raises(ReadingError, match="zone"):
        Sampler.from_bytes(local.grid, local.to_bytes()).add(Readings.of([0], [1], [1]), spelling=Spelling.INSTANT)


def test_only_an_instant_is_spelled_with_a_zone():
    t = np.array([EPOCH, EPOCH + 0.25])
    assert spelled(t, Spelling.INSTANT).tolist() == ["2026-03-14T08:00:00Z", "2026-03-14T08:00:00.250000Z"]
    assert spelled(t, Spelling.LOCAL).tolist() == ["2026-03-14T08:00:00", "2026-03-14T08:00:00.250000"]


def scattered(random):
    """Tags that are polled, sent on change or sparse, with bad quality and silences. Rows are signal, time, value."""
    inputs, outputs = int(random.integers(0, 4)), int(random.integers(1, 3))
    period, lateness = random.choice([10, 0.1, 1 / 3, 60]), random.choice([0, 0.5, 3, 20])
    rows = []
    for signal in range(inputs + outputs):
        count = random.choice([2, 20, 200])
        t = np.unique(random.integers(0, 150, count) + random.random(count).round(2) * random.integers(2))
        values = np.where(random.random(len(t)) < 0.1, NAN, random.normal(size=len(t)))
        rows += zip([signal] * len(t), t + 40 * (t > 50) + 1e6 * (t > 120), values, strict=True)
    signal, t, values = np.array(rows).T
    grid = Grid(inputs, outputs, period, lateness * period)
    return grid, grid.snapped(Readings.of(signal, microseconds((t + EPOCH // period) * period), values))


def textbook(grid, readings, time):
    """One sample, in exact arithmetic."""
    begin = round(time * 1e6)
    end = int(grid.start(grid.containing(begin) + 1))
    before = int(grid.start(grid.containing(begin) - 1))
    half, row = int(grid.period // 2), []
    for signal in range(grid.inputs + grid.outputs):
        own = readings[readings.signal == signal]
        t, values = own.t.tolist(), own.values.tolist()
        if signal < grid.inputs:
            weights = [min(b, end) - max(a, begin) for a, b in zip(t, [*t[1:], end], strict=True)]
        else:
            weights = [int(before < a and begin <= a + half < end) for a in t]
        good = [(w, Fraction(v)) for w, v in zip(weights, values, strict=True) if w > 0 and v == v]
        row.append(float(sum(w * v for w, v in good) / sum(w for w, _ in good)) if good else NAN)
    return row


@pytest.mark.parametrize("seed", range(12))
def test_it_agrees_with_exact_arithmetic(seed):
    grid, readings = scattered(np.random.default_rng(seed))
    samples = Sampler(grid).add(readings, flush=True, trusted=True).samples
    expected = [textbook(grid, readings, time) for time in samples.t]
    assert_allclose(np.hstack([samples.u, samples.y]), expected, rtol=0, atol=1e-14)
    assert set(grid.periods(readings)) <= set(grid.containing(microseconds(samples.t)))


@pytest.mark.parametrize("seed", range(60))
def test_order_repeats_splits_and_restarts_change_nothing(seed):
    random = np.random.default_rng(seed)
    grid, readings = scattered(random)
    once = Plant(grid=grid)
    once.add(readings, flush=True)

    # Each reading is up to `lateness` on its way, and some come again at any later time.
    arrival = readings.t + random.uniform(0, grid.lateness * 1e6, len(readings)).astype(int)
    order = np.argsort(arrival).tolist()
    for _ in range(len(order) // 3):
        at = random.integers(len(order))
        order.insert(random.integers(at + 1, len(order) + 1), order[at])
    plant, counts = Plant(grid=grid), np.zeros(3, int)
    for part in np.split(order, np.sort(random.integers(0, len(order), random.choice([2, 20, 150])))):
        outcome = plant.add(readings[random.permutation(part).astype(int)])
        counts += outcome.accepted, outcome.repeated, outcome.late + outcome.lab_results
    plant.add(readings[:0], flush=True)

    assert counts.tolist() == [len(readings), len(order) - len(readings), 0]
    assert len(plant.rows) > 0
    assert plant.rows.tobytes() == once.rows.tobytes()
    assert plant.sampler.to_bytes() == once.sampler.to_bytes()
