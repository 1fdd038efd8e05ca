"""Models that releases have stored open whole, today and through a later version."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from livesysid.core import Identifier, InputError, TooNewError
from livesysid.core.planning.resolve import KINDS
from livesysid.core.state import upgrades
from livesysid.schema import snapshot
from livesysid.schema.snapshot import VERSION, Snapshot

FILES = {}
for version in range(1, VERSION + 1):
    with zipfile.ZipFile(Path(__file__).parent / "formats" / f"v{version}.zip") as archive:
        FILES |= {f"v{version}/{name}": archive.read(name) for name in archive.namelist()}
NAMES = [name.removesuffix(".bin") for name in FILES if name.endswith(".bin")]
OPENERS = {
    "bytes": lambda name: Identifier.from_bytes(FILES[f"{name}.bin"]),
    "document": lambda name: Identifier.from_snapshot(json.loads(FILES[f"{name}.json"])),
    "upload": lambda name: Identifier.from_snapshot(Snapshot.model_validate_json(FILES[f"{name}.json"])),
}
every_fixture = pytest.mark.parametrize(("name", "form"), [(name, form) for name in NAMES for form in OPENERS])


def add_versions(patch, *steps):
    patch.setattr(snapshot, "VERSION", VERSION + len(steps))
    patch.setattr(upgrades, "STEPS", upgrades.STEPS | dict(enumerate(steps, VERSION)))


def into_another_layout(stored):
    """Neither the spec nor the arrays of this version fit today's declarations."""
    stored.spec["nets"] = stored.spec.pop("networks")
    stored.arrays["halves"] = stored.arrays.pop("theta") / 2
    return stored


def and_back(stored):
    stored.spec["networks"], stored.spec["seed"] = stored.spec.pop("nets"), 7
    stored.arrays["theta"] = 2 * stored.arrays.pop("halves")
    return stored


def assert_carries_on(model, name):
    """To within the rounding of another kind of processor."""
    after = json.loads(FILES[f"{name}.after"])
    np.testing.assert_allclose(model.predict(after["u"])[:3], after["forecast"], rtol=1e-9)
    if name.startswith(f"v{VERSION}/"):
        np.testing.assert_allclose(model.learn(after["u"], after["y"]), after["learned"], rtol=1e-7)


def test_every_version_has_its_step_and_every_kind_its_fixture():
    assert list(upgrades.STEPS) == list(range(1, VERSION))
    assert {f"v{VERSION}/{kind}" for kind in KINDS} <= set(NAMES)


@every_fixture
def test_a_stored_model_opens_whole(name, form):
    model, stored = OPENERS[form](name), json.loads(FILES[f"{name}.json"])
    if stored["version"] == VERSION:
        assert json.loads(model.snapshot().model_dump_json()) == stored
    assert_carries_on(model, name)


@every_fixture
def test_it_passes_through_each_later_version_once(name, form, monkeypatch):
    state = OPENERS[form](name).snapshot().state
    add_versions(monkeypatch, into_another_layout, and_back)
    model = OPENERS[form](name)
    assert (model.spec.seed, model.snapshot().version, model.snapshot().state) == (7, VERSION + 2, state)
    assert_carries_on(Identifier.from_bytes(model.to_bytes()), name)


def test_an_upload_need_not_fit_the_present_schema(monkeypatch):
    document = OPENERS["bytes"]("v1/arx").snapshot().model_dump(mode="json") | {"version": VERSION + 1}
    document["spec"]["nets"] = document["spec"].pop("networks")
    document["state"]["halves"] = [value / 2 for value in document["state"].pop("theta")]
    add_versions(monkeypatch, into_another_layout, and_back)
    assert_carries_on(Identifier.from_snapshot(Snapshot.model_validate_json(json.dumps(document))), "v1/arx")


def test_what_a_step_cannot_read_is_damaged(monkeypatch):
    add_versions(monkeypatch, into_another_layout, and_back)
    document = json.loads(FILES["v1/arx.json"])
    del document["state"]["theta"]
    with pytest.raises(InputError, match="damaged"):
        Identifier.from_snapshot(document)


def test_a_later_release_is_too_new_and_not_damaged(monkeypatch):
    with monkeypatch.context() as patch:
        add_versions(patch, lambda stored: stored)
        model = OPENERS["bytes"]("v1/arx")
        data, document = model.to_bytes(), model.snapshot()
    with zipfile.ZipFile(only_header := io.BytesIO(), "w") as archive:
        archive.writestr("header.json", json.dumps({"version": VERSION + 1}))
    for given in data, only_header.getvalue(), document, {"version": VERSION + 1, "all": "else"}:
        with pytest.raises(TooNewError, match="newer release") as refusal:
            (Identifier.from_bytes if isinstance(given, bytes) else Identifier.from_snapshot)(given)
        assert refusal.value.version == VERSION + 1
