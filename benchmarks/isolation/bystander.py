"""A session that posts a sample every 10 ms, from a process of its own, so that the load's client cannot slow it."""

import multiprocessing
import time
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import numpy as np

from benchmarks.speed.rig import SETTLED, Caller, Feed

PERIOD = 0.01
SAMPLES = 200_000


def _post(port, pipe):
    feed = Feed(SAMPLES)
    with closing(Caller(SimpleNamespace(port=port))) as caller:
        caller.create("bystander", feed, SETTLED)
        pipe.send("ready")
        while pipe.recv():
            latencies = []
            for due in count(time.perf_counter(), PERIOD):
                (body,) = feed.singles(1)
                time.sleep(max(0, due - time.perf_counter()))
                caller.post("bystander/samples", body)
                # From when it was due, so that a stall is charged to every request that it holds up.
                latencies.append(time.perf_counter() - due)
                if pipe.poll():
                    break
            pipe.recv()
            pipe.send(latencies)


class Bystander:
    def __init__(self, server):
        self._pipe, other_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_post, args=(server.port, other_end))
        self._process.start()
        other_end.close()
        self._pipe.recv()

    def during(self, load):
        """The median, 99th percentile and longest of its requests, in ms."""
        self._pipe.send(True)
        try:
            load()
        finally:
            self._pipe.send(None)
            latencies = self._pipe.recv()
        return np.percentile(latencies, [50, 99, 100]) * 1e3

    def close(self):
        self._process.kill()
        self._process.join()
