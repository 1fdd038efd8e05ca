import os
import shutil
import subprocess
import sys

import httpx
import pytest

from tests.deploy.programs import wait_until
from tests.servers import Server


@pytest.fixture
def service(tmp_path):
    with Server(f"sqlite:///{tmp_path / 'livesysid.db'}") as running:
        yield running


@pytest.fixture
def samples(service):
    """A session's samples, as columns by name. None if there is no such session."""

    def samples(session, flush=False):
        url = f"{service.url}/v1/sessions/{session}"
        if flush:
            httpx.post(f"{url}/readings", json={"flush": True}, trust_env=False, verify=False)
        reply = httpx.get(f"{url}/samples", trust_env=False, verify=False)
        if reply.status_code == 404:
            return None
        page = reply.raise_for_status().json()
        return {"t": page["t"] or [], **page["u"], **page["y"]}

    return samples


class Feed:
    """The command, in a process of its own."""

    def __init__(self, folder, url):
        self.file, self.url = folder / "feed.toml", url
        self._log = folder / "feed.log"
        self.process = None

    def start(self, text=None, subscribed=True, **env):
        if text:
            self.file.write_text(text)
        command = [sys.executable, "-m", "livesysid.cli", "feed", self.file, "--url", self.url]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log)
        if subscribed:
            self.wait_for("Subscribed")

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text, times=1):
        wait_until(lambda: self.log.count(text) >= times or self.process.poll() is not None, text)
        assert self.log.count(text) >= times, self.log

    def fails(self, text, **env):
        self.start(text, subscribed=False, **env)
        assert self.process.wait(60) == 1, self.log
        assert "Traceback" not in self.log
        return self.log.splitlines()[-1]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture
def feed(tmp_path, service):
    running = Feed(tmp_path, service.url)
    yield running
    running.kill()


@pytest.fixture
def certificate(tmp_path):
    """Makes NAME.pem and NAME-key.pem beside the feed's file."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")

    def certificate(name):
        command = (
            f"openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}-key.pem "
            f"-out {name}.pem -addext subjectAltName=URI:urn:{name},IP:127.0.0.1"
        )
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / f"{name}.pem", tmp_path / f"{name}-key.pem"

    return certificate
