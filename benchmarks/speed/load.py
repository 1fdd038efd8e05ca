"""Streams of single samples, over HTTP from wrk and over a WebSocket."""

import asyncio
import json
import subprocess
import tempfile
import time
from itertools import chain
from pathlib import Path

import uvloop
from websockets.asyncio.client import connect

from benchmarks.speed.rig import SETTLED, Feed

SESSIONS = 64
SECONDS = 1
MOST_A_SESSION = 750
"""Samples that one run of wrk has ready for each."""


class Wrk:
    """Loads the sessions s0 to s63 under a URL. Each run carries their records on."""

    def __init__(self, url, runs):
        self.url = url
        self.feeds = {f"s{n}": Feed(SETTLED + runs * MOST_A_SESSION, n) for n in range(SESSIONS)}

    def _run(self, connections):
        rounds = zip(*(feed.singles(MOST_A_SESSION) for feed in self.feeds.values()), strict=True)
        with tempfile.NamedTemporaryFile() as bodies:
            bodies.write(b"\n".join(chain.from_iterable(rounds)))
            bodies.flush()
            command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}", "-s", Path(__file__).with_suffix(".lua")]
            output = subprocess.check_output([*command, self.url, "--", bodies.name, str(SESSIONS)], text=True)
        requests, microseconds, median, errors = map(float, output.splitlines()[-1].split())
        assert requests, output
        assert not errors, output
        for feed in self.feeds.values():
            feed.at -= MOST_A_SESSION - int(requests) // SESSIONS - 1
        return requests / microseconds * 1e6, median

    def rate(self):
        """Requests a second on 32 connections."""
        return self._run(32)[0]

    def latency(self):
        """The median on one connection, in microseconds."""
        return self._run(1)[1]


def stream_rate(server, id, bodies):
    """Messages a second, sent without waiting for their acknowledgements."""

    async def send(socket):
        for body in bodies:
            await socket.send(body, text=True)

    async def run():
        async with connect(f"ws://127.0.0.1:{server.port}/v1/sessions/{id}/stream", proxy=None, max_queue=None) as ws:
            began, sending = time.perf_counter(), asyncio.create_task(send(ws))
            replies = [await ws.recv(decode=False) for _ in bodies]
            elapsed = time.perf_counter() - began
            await sending
        first, last = (json.loads(replies[n])["next_offset"] for n in (0, -1))
        assert last - first + 1 == len(bodies)
        return len(bodies) / elapsed

    return uvloop.run(run())
