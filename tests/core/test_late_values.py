"""Many late values at once."""

import numpy as np
import pytest

from livesysid.core import Identifier
from livesysid.core.runtime.engine import Engine
from tests.core.plants import KINDS, lag, new, noise, step_response, steps

every_kind = pytest.mark.parametrize("kind", KINDS)
U = steps(1300, 5)
Y = lag(U) + noise(1300, 0.01)


def waiting(kind, late):
    (model := new(kind)).learn(U, np.where(late, np.nan, Y))
    return model


@every_kind
@pytest.mark.parametrize("every", [1, 7])
def test_each_late_value_is_learned_once_and_the_others_not_again(kind, every):
    late = (np.arange(1300) >= 300) & (np.arange(1300) % every == 0)
    model = waiting(kind, late)
    again = Identifier.from_bytes(model.to_bytes())
    for each in model, again:
        assert each.measure(300, np.where(late, Y, np.nan)[300:]) == late.sum()
    assert model.to_bytes() == again.to_bytes()
    (prompt := new(kind)).learn(U, Y)
    tolerance = 0.02 if kind in ("auto", "arx") else 0.2
    np.testing.assert_allclose(step_response(model), step_response(prompt), atol=2 * tolerance)


def test_a_batch_of_late_values_takes_one_pass(monkeypatch):
    model, passed, run = waiting("auto", np.arange(1300) >= 300), [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda self, rows, gaps: (passed.append(len(rows)), run(self, rows, gaps)))
    model.measure(300, Y[300:])
    assert 1000 < sum(passed) < 1200


def test_an_output_that_came_in_time_is_not_learned_again():
    model = Identifier(["u"], ["y", "z"], model={"kind": "arx"})
    model.learn(U, {"y": Y, "z": np.where(np.arange(1300) < 300, -Y, np.nan)})
    before = model.diagnostics().outputs["y"].members
    assert model.measure(300, {"z": -Y[300:]}) == 1000
    assert model.diagnostics().outputs["y"].members == before
