"""Writers that retry until they are acknowledged, and remember what they were told."""

import json
import random
import time
from collections import Counter, deque
from functools import partial

import httpx
import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus
from websockets.sync.client import connect

EPISODE = 200
"""Samples between two chances to declare a break, freeze the model or stop."""
LAB = 100
"""Samples between two requests of late values."""
PATIENCE = 120
"""Seconds without an acknowledgement after which the service counts as not having recovered."""
KINDS = ["auto", "hfnn", "auto", "dafm", "auto", "fnn", "arx"]


class FaultError(AssertionError):
    """The service broke a promise."""


class BusyError(Exception):
    """A reply that asks for a retry."""


RETRIED = {
    BusyError: "502 or 503",
    httpx.ConnectError: "refused",
    ConnectionRefusedError: "refused",
    httpx.NetworkError: "cut off",
    httpx.RemoteProtocolError: "cut off",
    ConnectionError: "cut off",
    ConnectionClosed: "cut off",
    InvalidMessage: "cut off",
}


def require(condition, message):
    if not condition:
        raise FaultError(message)


def _check_status(status, text):
    if status in (502, 503):
        raise BusyError(text)
    require(status < 300, f"unexpected {status}: {text}")


class Writer:
    """Streams one session over HTTP. Each attempt goes to one of `urls`, at random."""

    def __init__(self, number, urls):
        self.number, self.urls = number, urls
        self.id = f"plant-{number}"
        self.path = f"/v1/sessions/{self.id}"
        self.predicted = []
        """As acknowledged, so its length is the offset that the session must have reached."""
        self.late = 0
        self.retries = Counter()
        self._random = random.Random(number)
        self._http = httpx.Client(timeout=60, trust_env=False, verify=False)  # Plain HTTP: load no certificates.

    def close(self):
        self._http.close()

    def create(self):
        model = {"kind": KINDS[self.number % len(KINDS)]}
        self.request("POST", "/v1/sessions", {"id": self.id, "inputs": ["u"], "outputs": ["y"], "model": model})

    def plant(self, episode):
        """A nonlinear plant with noise. Of its outputs one in ten is not posted, and some of those come late."""
        rng = np.random.default_rng([self.number, episode])
        u = rng.uniform(-1, 1, EPISODE)
        y = np.convolve(np.tanh(2 * u), [0, 1, 0.5, 0.25])[:EPISODE] + rng.normal(0, 0.01, EPISODE)
        luck = rng.random(EPISODE)
        return u.tolist(), np.where(luck < 0.1, None, y).tolist(), np.where(luck < 0.03, y, None).tolist()

    def write_episode(self, largest_batch):
        """Samples, late values, breaks and freezes depend on the offset alone. Only the batches are random."""
        episode = len(self.predicted) // EPISODE
        self.request("PATCH", self.path, {"learning": episode % 5 != 3})
        u, y, late = self.plant(episode)
        for first in range(0, EPISODE, LAB):
            batches, start = deque(), first
            while start < first + LAB:
                end = min(start + self._random.randint(1, largest_batch), first + LAB)
                batches.append(
                    {
                        "offset": episode * EPISODE + start,
                        "restart": start == 0 and episode % 3 == 2,
                        "u": {"u": u[start:end]},
                        "y": {"y": y[start:end]},
                    }
                )
                start = end
            while batches:
                self._retry(partial(self._send, batches))
            results = late[first : first + LAB]
            if count := LAB - results.count(None):
                body = {"offset": episode * EPISODE + first, "y": {"y": results}}
                self.request("POST", f"{self.path}/measurements", body)
                self.late += count

    def request(self, method, path, body=None):
        return self._retry(partial(self._call, method, path, body))

    def _call(self, method, path, body, url):
        reply = self._http.request(method, url + path, json=body)
        _check_status(reply.status_code, f"{method} {path}: {reply.text[:500]}")
        return reply.json()

    def _send(self, batches, url):
        self._acknowledge(batches, self._call("POST", f"{self.path}/samples", batches[0], url))

    def _acknowledge(self, batches, reply):
        batch = batches.popleft()
        self.predicted += reply["predicted"]["y"]
        end = batch["offset"] + len(batch["y"]["y"])
        require(len(self.predicted) == end <= reply["next_offset"], f"{self.id}: samples up to {end} got {reply}")

    def _retry(self, attempt):
        deadline = time.monotonic() + PATIENCE
        while True:
            acknowledged = len(self.predicted)
            try:
                return attempt(self._random.choice(self.urls))
            except tuple(RETRIED) as error:
                self.retries[next(why for kind, why in RETRIED.items() if isinstance(error, kind))] += 1
                if len(self.predicted) > acknowledged:
                    deadline = time.monotonic() + PATIENCE
                require(time.monotonic() < deadline, f"{self.id}: no acknowledgement for {PATIENCE} s: {error!r}")
            time.sleep(self._random.uniform(0.02, 0.3))


class Streamer(Writer):
    """Pipelines its batches over a WebSocket, and resumes after the last acknowledgement."""

    def _send(self, batches, url):
        try:
            with connect(f"ws{url.removeprefix('http')}{self.path}/stream", proxy=None, open_timeout=60) as socket:
                for batch in batches:
                    socket.send(json.dumps(batch))
                while batches:
                    reply = json.loads(socket.recv(60))
                    _check_status(reply.get("status", 200), f"{self.id}: {reply}")
                    self._acknowledge(batches, reply)
        except InvalidStatus as refusal:
            _check_status(refusal.response.status_code, f"{self.id}: {refusal.response.body}")
            raise
