import control
import numpy as np
import pytest

from livesysid.core import Identifier, InputError, NotIdentifiedError
from livesysid.core.handoff import simc
from livesysid.core.handoff.feedback import Family, Pid, Plant, respond
from livesysid.core.process.modes import Modes
from tests.core.process_plants import holds, lagged, learned, steps
from tests.handoff import plants

Z = control.tf([1, 0], [1], dt=1)


def lags(dead_time, *modes, slope=0.0):
    return Plant([Modes(dead_time, 0.0, slope, *np.array(modes, complex).T)])


def textbook(gain, lag, dead_time):
    return gain * (1 - np.exp(-1 / lag)) / (Z - np.exp(-1 / lag)) / Z**dead_time


def controller(gain, integral_time, derivative_time):
    derivative = derivative_time * (Z - 1) / (Z + 0.1 * derivative_time * (Z - 1))
    return gain * (1 + (Z + 1) / (2 * integral_time * (Z - 1)) + derivative)


def peak(loop):
    assert np.abs(control.feedback(loop).poles()).max() < 1
    return np.abs(1 / (1 + loop(np.exp(1j * np.geomspace(1e-3, np.pi, 3000))))).max()


@pytest.mark.parametrize("derivative_time", [0, 4])
def test_margins_and_responses_are_those_of_python_control(derivative_time):
    plant, pid, true = lags(6, (20, 1)), Pid(1.5, 15, derivative_time), textbook(1, 20, 6)
    loop, found = true * controller(*pid), Family([plant], [[1]]).robustness(pid)
    frequencies = np.geomspace(1e-2, 3, 2000)
    gain, phase, _, _, crossover, _ = control.stability_margins(
        control.frd(loop(np.exp(1j * frequencies)), frequencies)
    )
    assert found == pytest.approx((peak(loop), gain, phase, np.radians(phase) / crossover), rel=2e-3)
    for load, system in (False, control.feedback(loop)), (True, control.feedback(true, controller(*pid))):
        response = respond(plant, pid, load, 10)
        assert response.output == pytest.approx(control.step_response(system, response.t).outputs, abs=1e-4)


def test_stability_agrees_with_the_poles():
    random = np.random.default_rng(0)
    for _ in range(60):
        dead_time, lag, integrates = int(random.integers(12)), random.uniform(1, 20), random.random() < 0.4
        pid = Pid(random.choice([-1, 1, 1, 1]) * 10 ** random.uniform(-1, 1), 10 ** random.uniform(0, 2), 0)
        true = textbook(1, lag, dead_time) + (0.05 / (Z - 1) / Z**dead_time if integrates else 0)
        stable = np.abs(control.feedback(true * controller(*pid)).poles()).max() < 1
        family = Family([lags(dead_time, (lag, 1), slope=0.05 * integrates)], [[1]])
        assert np.isfinite(family.sensitivity_peak(pid)) == stable


@pytest.mark.parametrize(
    ("plant", "derivative", "expected"),
    [
        (lags(99.5, (400, 1)), False, (2, 400, 0)),
        (lags(9.5, (400, 1)), False, (20, 80, 0)),
        (lags(1999.5, (100, 1)), False, (0.025, 100, 0)),
        (lags(19.5, (200, 1.25), (40, -0.25)), False, (2.75, 220, 0)),
        (lags(49.5, (200, 1.25), (40, -0.25)), True, (2.4, 240, 100 / 3)),
        (lags(19.5, (40, -40), slope=1), False, (1 / 80, 320, 0)),
    ],
    ids=["one lag", "a slow lag", "a long dead time", "the half rule", "PID", "an integrator"],
)
def test_the_rule_gives_its_textbook_settings(plant, derivative, expected):
    model = simc.reduce(plant)
    assert model.settings(model.effective_dead_time(derivative), derivative) == pytest.approx(expected, rel=0.03)


def test_a_slow_loops_response_ends_where_it_must():
    response = respond(lags(2000, (50_000, 1)), Pid(10, 16_000, 0), True, 1e5)
    assert response.input[-1] == pytest.approx(-1, abs=1e-3)
    assert response.output.sum() * response.t[1] == pytest.approx(16_000 / 10, rel=0.01)


def test_settings_are_in_the_users_units_and_hold_on_the_true_plant():
    tuning = plants.oven().tune()
    assert (tuning.gain, tuning.integral_time) == pytest.approx((30 / (2 * 21), 60), rel=0.1)
    true = peak(textbook(2, 30, 10) * controller(tuning.gain, tuning.integral_time / 2, 0))
    assert tuning.sensitivity_peak == pytest.approx(true, rel=0.05)
    assert true < tuning.worst_case.sensitivity_peak <= 2
    assert tuning.load_response.integral_error == pytest.approx(tuning.integral_time / tuning.gain, rel=0.05)
    assert tuning.set_point_response.input[-1] == pytest.approx(1 / 2, rel=0.05)
    assert (tuning.time_unit, tuning.notes) == ("s", [])


def test_speed_trades_robustness_for_error():
    slow, usual, quick = (plants.oven().tune(speed=speed) for speed in (0.3, 1, 2))
    assert slow.sensitivity_peak < usual.sensitivity_peak < quick.sensitivity_peak
    assert slow.load_response.peak > usual.load_response.peak > quick.load_response.peak


def test_present_settings_are_judged_too():
    def present(**settings):
        return plants.oven().tune(present=settings).present

    assert present(gain=0.2, integral_time=200).sensitivity_peak < 1.2
    assert present(gain=0.5).set_point_response.output[-1] == pytest.approx(0.5, abs=0.02)
    for wrong in present(gain=5, integral_time=60), present(gain=-0.2, integral_time=60), present(gain=-1):
        assert (wrong.stable, wrong.sensitivity_peak, wrong.load_response) == (False, None, None)
    with pytest.raises(InputError, match="units"):
        present(gain=1e90)


def test_an_integrator_is_tuned():
    tuning = plants.tank().tune()
    true = 0.02 * Z / (Z - 1) * textbook(1, 8, 3)
    assert 1.4 < peak(true * controller(tuning.gain, tuning.integral_time, 0)) < 2


def test_an_inverse_response_with_a_negative_gain_is_tuned():
    random = np.random.default_rng(5)
    u = steps(random, 2000, 80)
    tuning = learned(u, lagged(u, -3, 25) + lagged(u, 2, 6) + 0.02 * random.normal(size=2000), "process").tune()
    assert tuning.gain < 0
    assert 1.3 < peak((textbook(-3, 25, 0) + textbook(2, 6, 0)) * controller(tuning.gain, tuning.integral_time, 0)) < 2


def test_settings_hold_over_a_curved_plants_range_unless_it_is_narrowed():
    whole, narrow = plants.valve().tune(), plants.valve().tune(range=(-0.9, -0.7))
    assert peak(textbook(np.exp(0.9), 15, 5) * controller(whole.gain, whole.integral_time, 0)) < 2
    assert narrow.gain > 2 * whole.gain
    assert "narrower range" in whole.notes[0]


def test_it_refuses_a_path_that_is_unknown_or_has_no_effect():
    random = np.random.default_rng(6)
    u = np.column_stack([steps(random, 1500, 40), steps(random, 1500, 40), np.ones(1500)])
    model = learned(u, lagged(u[:, 0], 1, 10) + 0.02 * random.normal(size=1500), "process")
    for name, reason in ("u2", "graded none"), ("u3", "u3 has not moved"):
        with pytest.raises(NotIdentifiedError, match=reason):
            model.tune(name)
    with pytest.raises(InputError, match="must be one of"):
        model.tune()
    with pytest.raises(NotIdentifiedError, match="no process model"):
        Identifier(["u"], ["y"], model={"kind": "arx"}).tune()


def test_relative_gains_pair_the_loops():
    model = plants.column()
    pairing = model.pair(inputs=["u2", "u1"])
    assert pairing.pairs == {"y1": "u1", "y2": "u2"}
    assert holds(pairing.relative_gains[0][1], 4 / 3)
    assert pairing.relative_gains[0][0].value == pytest.approx(-1 / 3, abs=0.03)
    assert "relative gains" in model.tune("u1", "y1").notes[-1]
    with pytest.raises(InputError, match="as many"):
        model.pair(inputs=["u1"])


def test_outputs_that_move_as_one_have_no_pairing():
    random = np.random.default_rng(7)
    u = np.column_stack([steps(random, 1000, 30), steps(random, 1000, 30)])
    y = lagged(u.sum(axis=1), 1, 8)[:, None] + 0.05 * random.normal(size=(1000, 2))
    with pytest.raises(NotIdentifiedError, match="independently"):
        learned(u, y, "process").pair()
