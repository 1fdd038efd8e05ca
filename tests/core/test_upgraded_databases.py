"""The databases that releases have stored, opened by a later version than today's."""

import pytest

from livesysid.core import Identifier
from livesysid.schema.snapshot import VERSION
from tests.core.test_upgrades import add_versions, and_back, into_another_layout
from tests.service import test_formats
from tests.service.harness import sql


@pytest.mark.parametrize("release", test_formats.RELEASES, ids=lambda folder: folder.name)
def test_a_stored_database_opens_whole_in_a_later_version(release, database_url, tmp_path, monkeypatch):
    add_versions(monkeypatch, into_another_layout, and_back)
    for module in "store.sessions", "store.heads", "live.state":
        monkeypatch.setattr(f"livesysid.service.{module}.VERSION", VERSION + 2)
    monkeypatch.setattr(test_formats, "VERSION", VERSION + 2)
    test_formats.test_a_stored_database_opens_whole_and_carries_on(release, database_url, tmp_path)
    for (data,) in sql(database_url, "SELECT data FROM snapshots"):
        assert Identifier.from_bytes(bytes(data)).spec.seed == 7
