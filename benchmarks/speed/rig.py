"""A service to measure, lively samples to send it, and clocks."""

import json
import re
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from benchmarks import plants
from tests.deploy.programs import Postgres
from tests.servers import Server

DATABASES = ("sqlite", "postgres")
SETTLED = 3_200
"""Samples after which a session has stopped relearning its first ones."""
LEARNED = 0.95
"""The share of samples that must cause an update. Skipping one is cheaper, and would flatter the figures."""
IDLE = 30
"""Seconds after which a caller connects afresh, since the service closes idle connections."""


def encode(body):
    return json.dumps(body, separators=(",", ":")).encode()


class Feed:
    """One plant's record, handed out in order, so that no value is sent twice."""

    def __init__(self, samples, seed=0, inputs=1, outputs=1):
        random = np.random.default_rng(seed)
        single = inputs == outputs == 1
        record = plants.hammerstein(random, samples) if single else plants.coupled(random, samples, inputs, outputs)
        self.u, self.y = record
        self.inputs = ["u"] if single else [f"u{n}" for n in range(inputs)]
        self.outputs = ["y"] if single else [f"y{n}" for n in range(outputs)]
        self.at = 0

    def arrays(self, rows):
        start, self.at = self.at, self.at + rows
        assert self.at <= len(self.y), "The record is too short."
        return self.u[start : self.at], self.y[start : self.at]

    def batch(self, rows):
        u, y = (array.T.tolist() for array in self.arrays(rows))
        return encode({"u": dict(zip(self.inputs, u, strict=True)), "y": dict(zip(self.outputs, y, strict=True))})

    def singles(self, count):
        """Bodies of one sample each, for a plant with one input and one output."""
        u, y = (array.ravel().tolist() for array in self.arrays(count))
        return [b'{"u":{"u":%r},"y":{"y":%r}}' % pair for pair in zip(u, y, strict=True)]


class Caller(HTTPConnection):
    """One kept connection. The standard library's client adds the least to a figure."""

    def __init__(self, server):
        super().__init__("127.0.0.1", server.port, timeout=300)
        self.server, self._used = server, time.monotonic()

    def call(self, method, path, body=None):
        """A path is under /v1/sessions unless it begins with a slash."""
        url = path if path.startswith("/") else f"/v1/sessions/{path}".rstrip("/")
        if time.monotonic() - self._used > IDLE:
            self.close()
        self.request(method, url, encode(body) if isinstance(body, dict) else body)
        response = self.getresponse()
        content, self._used = response.read(), time.monotonic()
        assert response.status < 300, f"{method} {url}: {response.status} {content[:300]}"
        return content

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body):
        return self.call("POST", path, body)

    def create(self, id, feed, samples=0, **spec):
        self.post("", {"id": id, "inputs": feed.inputs, "outputs": feed.outputs, **spec})
        for start in range(0, samples, 50_000):
            self.post(f"{id}/samples", feed.batch(min(50_000, samples - start)))

    @contextmanager
    def learning(self, *ids):
        """Fails unless the samples that are sent meanwhile cause updates."""

        def counts():
            found = [json.loads(self.get(f"{id}/diagnostics")) for id in ids]
            return np.array([(one["updates"], one["next_offset"] * len(one["outputs"])) for one in found])

        before = counts()
        yield
        for updates, values in counts() - before:
            require_learned(updates, values)


def require_learned(updates, values):
    assert updates >= LEARNED * values > 0, f"Only {updates} of {values} measured values were learned."


@contextmanager
def service(database):
    """A caller of a new service, with the default settings, on a new database."""
    with ExitStack() as stack:
        if database == "postgres":
            url = stack.enter_context(Postgres()).url
        else:
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/speed.db"
        yield stack.enter_context(closing(Caller(stack.enter_context(Server(url)))))


def seconds(job, *arguments):
    began = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began


def in_turns(rounds, jobs):
    """Each job's figure from each round. Taking turns spreads a machine's slow spells over all of them."""
    figures = [[job() for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, np.transpose(figures), strict=True))


def megabytes(server, field="VmRSS"):
    """Resident memory. The field VmHWM is its peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024 / 1e6


def forget_peak(server):
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
