import os
from contextlib import ExitStack

import pytest

from tests.service.harness import running


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("LIVESYSID_") and not name.startswith("LIVESYSID_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
def replica(database_url):
    """Starts one more service on the test's database. A new one knows only what is stored, as after a crash."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running(database_url, **settings))


@pytest.fixture
def api(replica):
    """A service with the empty session `s`."""
    api = replica()
    api.create()
    return api


@pytest.fixture
def sqlite_url(tmp_path):
    """For what does not depend on the database."""
    return f"sqlite:///{tmp_path / 'livesysid.db'}"
