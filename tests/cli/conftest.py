import uuid

import pytest
from click.testing import CliRunner

from livesysid.cli.main import main
from livesysid.client import Client


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """Runs the command in a scratch folder, and returns all that it printed. A failure must be one line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, env=None, stdin=None):
        env = {"LIVESYSID_URL": server.url, "LIVESYSID_API_KEY": None} | (env or {})
        result = CliRunner().invoke(main, list(map(str, arguments)), stdin, env, catch_exceptions=False)
        assert result.exit_code == int(fails), result.output
        if fails:
            assert result.stderr.startswith("Error: ")
            assert result.stderr.count("\n") == 1
        return result.output

    return run


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture
def name():
    return uuid.uuid4().hex
