"""How sessions share a process."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import numpy as np

from benchmarks.speed.report import Table
from benchmarks.speed.rig import SETTLED, Caller, Feed, in_turns, seconds, service

PERIOD = 0.01
ROUNDS = 3
LARGE = 100_000


def _post_all(server, path, bodies):
    with closing(Caller(server)) as caller:
        for body in bodies:
            caller.post(path, body)


def _latencies(caller, feed, job, *arguments):
    """Each counts from when its request was due, so a stall is charged to every request that it holds up."""
    found = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job, *arguments)
        for due in count(time.perf_counter(), PERIOD):
            (body,) = feed.singles(1)
            time.sleep(max(0, due - time.perf_counter()))
            caller.post("small/samples", body)
            found.append(time.perf_counter() - due)
            if running.done():
                break
        running.result()
    return np.percentile(found, [50, 99, 100]) * 1e3


def _beside(caller):
    small, large, server = Feed(50_000), Feed(4 * LARGE + SETTLED, 1), caller.server
    caller.create("small", small, SETTLED)
    caller.create("large", large, SETTLED)
    with caller.learning("small", "large"):
        yield "Nothing", _latencies(caller, small, time.sleep, 2)
        for rows, batches in ((LARGE // 10, 10), (LARGE, 1)):
            bodies = [large.batch(rows) for _ in range(batches)]
            yield f"Batches of {rows:,}", _latencies(caller, small, _post_all, server, "large/samples", bodies)
    yield "A retrain", _latencies(caller, small, _post_all, server, "large/retrain", [{}])


def _both_cores(caller):
    """Two batches' time one after the other, over their time at once."""
    feeds = {id: Feed(SETTLED + ROUNDS * LARGE, seed) for seed, id in enumerate(("left", "right"))}
    for id, feed in feeds.items():
        caller.create(id, feed, SETTLED)

    def post(threads):
        paths, bodies = [f"{id}/samples" for id in feeds], [[feed.batch(LARGE // 4)] for feed in feeds.values()]
        with ThreadPoolExecutor(threads) as pool:
            return seconds(lambda: list(pool.map(_post_all, [caller.server] * 2, paths, bodies)))

    with caller.learning(*feeds):
        found = in_turns(ROUNDS, {"in turn": lambda: post(1), "at once": lambda: post(2)})
    return np.median(found["in turn"] / found["at once"])


def sharing(databases):
    """One session posts a sample every 10 ms while another is busy. Then two sessions post large batches."""
    latency = Table("Beside", "Median, ms", "99th percentile", "Longest")
    cores = Table("Two batches of 25,000", "Speed at once, over that in turn")
    for database in databases:
        with service(database) as caller:
            for work, figures in _beside(caller):
                latency.add(f"{work}, {database}", *figures)
            cores.add(database, _both_cores(caller))
    return latency, cores
