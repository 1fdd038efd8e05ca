"""What a new kind of member can count on. `test_checked_build` runs this with the toy registered."""

import numpy as np

from livesysid.core import Identifier
from livesysid.core.state import upgrades
from livesysid.schema import snapshot
from tests.core.test_conformance import record, spec_of, trained


def test_an_upgrade_can_add_the_toy(monkeypatch):
    def add_member(stored):
        stored.spec["members"] = {"toy": {}}
        stored.arrays["weights"] = np.tile([1.0, 0.0], 4)
        stored.arrays["grams"] = np.pad(stored.arrays["grams"][:, None], [(0, 0), (0, 3)]).ravel()
        stored.arrays["trial_errors"] = np.pad(stored.arrays["trial_errors"][:, None], [(0, 0), (0, 1)]).ravel()
        return stored._replace(blank=frozenset(["toy"]))

    old, (u, y) = trained(spec_of("arx"), 120), record()
    data = old.to_bytes()
    monkeypatch.setitem(upgrades.STEPS, snapshot.VERSION, add_member)
    monkeypatch.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
    model = Identifier.from_bytes(data)
    np.testing.assert_array_equal(model.predict(u[:30])[:3], old.predict(u[:30])[:3])
    model.learn(u[120:], y[120:])
    assert model.diagnostics().outputs["y"].members[-1].updates > 0


def test_the_toy_is_absent_from_a_model_without_it():
    assert not [name for name in trained(spec_of("arx")).snapshot().state if name.startswith("toy.")]


def test_the_toy_learns_the_same_alone_as_beside_networks_that_relearn():
    alone, beside = (trained(spec_of(name), 90) for name in ("toy-alone", "toy-beside-auto"))
    assert beside._engine.progress.relearned_at > 0
    one, other = (
        {k: v for k, v in model.snapshot().state.items() if k.startswith("toy.")} for model in (alone, beside)
    )
    assert one["toy.schedule.refitted_at"] == [75]
    assert one | {"toy.runs": None} == other | {"toy.runs": None}
