"""Many sessions, and an old one."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np

from benchmarks.speed.report import Table
from benchmarks.speed.rig import Caller, Feed, megabytes, require_learned, seconds, service

SAMPLES = 50
CALLERS = 2
REPEATS = 50
FORECAST = {"u": {"u": [0.5] * 20}}


def _median(job, arguments):
    return np.median([seconds(job, argument) for argument in arguments]) * 1e3


def _populate(server, numbers):
    feed = Feed(SAMPLES * len(numbers), numbers[0])
    with closing(Caller(server)) as caller:
        for number in numbers:
            caller.create(f"s{number:05}", feed, SAMPLES)


def _among(caller, first, total):
    with ThreadPoolExecutor(CALLERS) as pool:
        shares = [range(first + n, total, CALLERS) for n in range(CALLERS)]
        list(pool.map(partial(_populate, caller.server), shares))
    ids, feed = [f"s{number:05}" for number in range(REPEATS)], Feed(SAMPLES)
    return {
        "Create, ms": _median(lambda id: caller.create(f"{total}-{id}", feed), ids),
        "List 100, ms": _median(caller.get, [f"/v1/sessions?after=s{total // 2:05}"] * REPEATS),
        "Forecast from one of the longest idle, ms": _median(lambda id: caller.post(f"{id}/predict", FORECAST), ids),
    }


def _columns(table, figures):
    for name in figures[0]:
        table.add(name, *(column[name] for column in figures))
    return table


def sessions(databases):
    """Default sessions that have each taken 50 samples, under the default memory budget."""
    stages = {1_000: 0, 10_000: 1_000}
    table, figures = Table("Among", *(f"{n:,}, {database}" for database in databases for n in stages)), []
    for database in databases:
        with service(database) as caller:
            for total, first in stages.items():
                figures.append(_among(caller, first, total))
                peak = megabytes(caller.server, "VmHWM")
                figures[-1]["Peak memory, MB (must stay under 2,000)"] = table.judged(peak, peak < 2_000)
    yield _columns(table, figures)


def _aged(caller, feed, total, table):
    while feed.at < total:
        # The last batches are small, so that as in a stream the newest snapshot is behind, and a replay is needed.
        caller.post("old/samples", feed.batch(45_000 if total - feed.at > 45_000 else 1_000))
    caller.close()
    caller.server.kill()
    caller.server.start()
    first = seconds(caller.post, "old/predict", FORECAST)
    found = json.loads(caller.get("old/diagnostics"))
    assert found["next_offset"] == total
    require_learned(found["updates"], total)
    return {
        "First forecast after `kill -9`, ms (must stay under 1,000)": table.judged(first * 1e3, first < 1),
        "Read 1,000 samples from the middle, ms": _median(caller.get, [f"old/samples?start={total // 2}"] * REPEATS),
        "Download all as CSV, ms": _median(caller.get, ["old/samples.csv"]),
        "Peak memory since the restart, MB": megabytes(caller.server, "VmHWM"),
    }


def million(databases):
    """One default session as it ages."""
    ages = 100_000, 1_000_000
    table, figures = Table("Samples", *(f"{n:,}, {database}" for database in databases for n in ages)), []
    for database in databases:
        with service(database) as caller:
            caller.create("old", feed := Feed(max(ages)))
            figures += [_aged(caller, feed, total, table) for total in ages]
    yield _columns(table, figures)
