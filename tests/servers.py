"""A real `livesysid serve` process for tests and benchmarks."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

START_SECONDS = 300
"""The first start compiles the kernels."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`env` adds to the environment, from which the caller's own `LIVESYSID_*` settings are left out."""

    def __init__(self, database_url, port=None, env=None):
        self.database_url = database_url
        self.port = port or free_port()
        self.env = env or {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self.log = ""
        """What the process has written, once it has ended. It grows over restarts."""
        self._log_file = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self, wait=True):
        env = {name: value for name, value in os.environ.items() if not name.startswith("LIVESYSID_")}
        env |= {"LIVESYSID_DATABASE": self.database_url, **self.env}
        with tempfile.NamedTemporaryFile(prefix="livesysid-", suffix=".log", delete=False) as log:
            self._log_file = Path(log.name)
            command = [sys.executable, "-m", "livesysid.cli", "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self.wait() if wait else self

    def wait(self):
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, verify=False) as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    if client.get(f"{self.url}/healthz").is_success:
                        return self
                except httpx.TransportError:
                    time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log}")

    def output(self):
        """All that it has written so far."""
        return self.log + (self._log_file.read_text() if self._log_file else "")

    def kill(self):
        if self.process:
            self.process.kill()
            self._reap()

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.kill()

    def _reap(self):
        self.process.wait()
        self.log = self.output()
        self._log_file.unlink()
        self.process = self._log_file = None
