"""The compose files, as the real compose program reads them. That needs no Docker engine."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from livesysid.service.settings import Settings
from tests.deploy.programs import ROOT

FILES = ["docker-compose.yml", "deploy/replicas.yml"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]) and subprocess.run([*program, "version"], capture_output=True).returncode == 0:
            break
    else:
        pytest.skip("needs docker compose")

    empty = tmp_path_factory.mktemp("compose") / "env"  # In place of the user's own .env.
    empty.touch()

    def services(file, **settings):
        command = [*program, "--env-file", empty, "--file", ROOT / file, "config"]
        env = {name: os.environ[name] for name in ("PATH", "HOME")} | settings
        return yaml.safe_load(subprocess.check_output(command, env=env))["services"]

    return services


@pytest.mark.parametrize("file", FILES)
def test_one_port_is_published_on_loopback_and_postgres_has_no_network(read, file):
    services = read(file)
    [port] = [port for service in services.values() for port in service.get("ports", [])]
    assert "127.0.0.1" in str(port)
    assert services["postgres"]["network_mode"] == "none"
    assert "/var/lib/postgresql/data" in str(services["postgres"]["volumes"])


@pytest.mark.parametrize("file", FILES)
def test_each_server_waits_for_postgres_and_gets_real_settings(read, file):
    servers = [service for service in read(file, LIVESYSID_API_KEY="key").values() if "build" in service]
    assert servers
    for server in servers:
        assert Path(server["build"]["context"]).samefile(ROOT)
        assert server["depends_on"]["postgres"]["condition"] == "service_healthy"
        assert server["environment"]["LIVESYSID_API_KEY"] == "key"
        assert set(server["environment"]) <= {f"LIVESYSID_{name.upper()}" for name in Settings.model_fields}


def test_the_proxy_knows_every_replica(read):
    replicas = [name for name, service in read("deploy/replicas.yml").items() if "build" in service]
    configuration = (ROOT / "deploy/haproxy.cfg").read_text()
    assert len(replicas) == configuration.count("\n    server ") == 3
    assert all(f"-{name}:8000}}" in configuration for name in replicas)
