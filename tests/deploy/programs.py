"""A real Postgres and a real HAProxy, each as a child process on loopback."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg

from tests.servers import free_port

ROOT = Path(__file__).parents[2]

# Debian keeps both out of an ordinary user's PATH.
_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
HAPROXY = shutil.which("haproxy", path=_PATH)
POSTGRES = shutil.which("postgres", path=_PATH)


_PORTS = iter(random.sample(range(20_000, 32_768), 1_000))


def lasting_port():
    """Below the ports that the system hands out, so that no other program is given it while its server is down."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.05)


def answers(url):
    try:
        httpx.get(f"{url}/healthz", trust_env=False)
    except httpx.TransportError:
        return False
    return True


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Postgres:
    """A new cluster with the default, durable settings, which may be restarted without harm to any other."""

    def __init__(self):
        self.port = lasting_port()
        self.url = f"postgresql://livesysid@127.0.0.1:{self.port}/postgres"
        self._user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        initdb = [Path(POSTGRES).with_name("initdb"), "--no-sync", "--auth=trust", "--username=livesysid"]
        options = ["--encoding=UTF8", "--locale=C", "data"]
        subprocess.run([*initdb, *options], cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
        self._start()
        return self

    def __exit__(self, *_):
        self._stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def restart(self, crash):
        """A crash skips the checkpoint, so that Postgres has to recover from its own log."""
        self._stop(signal.SIGQUIT if crash else signal.SIGINT)
        self._start()

    @contextmanager
    def hung(self, server=False):
        """Stops the processes that serve the present connections, and with `server` the one that takes new ones."""
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        with psycopg.connect(self.url) as connection:
            pids = [pid for (pid,) in connection.execute(f"SELECT pid FROM pg_stat_activity WHERE {others}")]
        pids += [self._process.pid] * server
        try:
            _signal_all(pids, signal.SIGSTOP)
            yield
        finally:
            _signal_all(pids, signal.SIGCONT)

    def _start(self):
        command = [POSTGRES, "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, user=self._user, stderr=log)
        wait_until(self._answers, "Postgres")

    def _stop(self, how):
        self._process.send_signal(how)
        self._process.wait(60)

    def _answers(self):
        if self._process.poll() is not None:
            raise RuntimeError((self.folder / "log").read_text())
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Proxy:
    """HAProxy with deploy/haproxy.cfg as it is shipped, in front of three servers."""

    def __init__(self, replicas, log, **env):
        self.url = f"http://127.0.0.1:{free_port()}"
        urls = {"LISTEN": self.url} | {f"REPLICA_{n}": replica.url for n, replica in enumerate(replicas, 1)}
        self._env = {name: url.removeprefix("http://") for name, url in urls.items()} | env
        self.log = log

    def __enter__(self):
        with self.log.open("w") as log:
            command = [HAPROXY, "-db", "-f", ROOT / "deploy/haproxy.cfg"]
            self._process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        wait_until(self._answers, "HAProxy")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        if self._process.poll() is not None:
            raise RuntimeError(self.log.read_text())
        return answers(self.url)
