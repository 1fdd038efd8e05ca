"""Everything else that users call, at a usual size and at ten times that."""

import json
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import count

import numpy as np

from benchmarks.speed.report import Table, figure
from benchmarks.speed.rig import SETTLED, Feed, encode, forget_peak, megabytes, seconds, service

REPEATS = 25
PATIENCE = 0.5
"""Seconds after which a call is repeated no more."""
PLANTS = {1: (2, 1), 10: (20, 10)}
"""Inputs and outputs. Ten times the signals is a hundred times the pairs of an input and an output."""


def _measure(caller, job):
    """The median in milliseconds, and how far the service's memory rose, in MB."""
    forget_peak(caller.server)
    before, times, deadline = megabytes(caller.server), [], time.monotonic() + PATIENCE
    while len(times) < REPEATS and time.monotonic() < deadline:
        times.append(seconds(job))
    return np.median(times) * 1e3, max(0, megabytes(caller.server, "VmHWM") - before)


def _future(feed, steps):
    return dict(zip(feed.inputs, feed.arrays(steps)[0].T.tolist(), strict=True))


def _posting(caller, id, feed, rows):
    bodies = iter([feed.batch(rows) for _ in range(REPEATS)])
    return lambda: caller.post(f"{id}/samples", next(bodies))


def _pushing(caller, folder, rows):
    file, numbers = f"{folder}/{rows}.csv", count()
    np.savetxt(file, np.hstack(Feed(rows).arrays(rows)), "%.6f", ",", header="u,y", comments="")
    command = [sys.executable, "-m", "livesysid.cli", "push", file, "-u", "u", "-y", "y", "--url", caller.server.url]
    return lambda: subprocess.run([*command, "-s", f"push{rows}-{next(numbers)}"], check=True, capture_output=True)


def _narrow_jobs(caller, folder, times):
    """For a default session with one input and one output. Its history grows with the calls."""
    id, feed = f"narrow{times}", Feed(100_000 * times)
    caller.create(id, feed, 10_000 * times)

    def predict(**body):
        return partial(caller.post, f"{id}/predict", encode(body))

    for steps in (1, 20, 10_000):
        yield f"Forecast, {steps:,} step{'s' * (steps > 1)}", predict(u=_future(feed, steps * times))
    yield "200 candidates of 20 steps", predict(candidates=[_future(feed, 20) for _ in range(200 * times)])
    yield "Read 1,000 samples", partial(caller.get, f"{id}/samples?start=5000&limit={1_000 * times}")
    yield "Download 10,000 samples as CSV", partial(caller.get, f"{id}/samples.csv")
    yield "Retrain on 10,000 samples", partial(caller.post, f"{id}/retrain", {})
    with caller.learning(id):
        yield "Post 1,000 samples", _posting(caller, id, feed, 1_000 * times)
    yield "`push` a file of 10,000 rows", _pushing(caller, folder, 10_000 * times)


def _wide_jobs(caller, _, times):
    id, numbers, feed = f"wide{times}", count(), Feed(10_000, 0, *PLANTS[times])
    yield "Create a session", lambda: caller.create(f"{id}-{next(numbers)}", feed)
    caller.create(id, feed, SETTLED)
    with caller.learning(id):
        yield "Post one sample", _posting(caller, id, feed, 1)
        yield "Post 100 samples", _posting(caller, id, feed, 100)
    yield "Forecast, 20 steps", partial(caller.post, f"{id}/predict", encode({"u": _future(feed, 20)}))
    yield "Linearise", partial(caller.post, f"{id}/linearize", {})
    yield "Diagnostics", partial(caller.get, f"{id}/diagnostics")
    yield "Rules", partial(caller.get, f"{id}/rules")
    yield "Save a snapshot", partial(caller.post, f"{id}/snapshots", {})
    saved = f"{id}/snapshots/{json.loads(caller.post(f'{id}/snapshots', {}))['id']}"
    yield "Download it", partial(caller.get, saved)
    yield "Restore it", partial(caller.post, f"{saved}/restore", {})
    yield "Create a session from it", partial(caller.post, "", b'{"snapshot":%b}' % caller.get(saved))
    yield "The page's files, and its data for the session", partial(_page, caller, id, feed.outputs[0])


def _page(caller, id, output):
    """What a first visit fetches, but for the small scripts that main.js imports. A browser's drawing is not timed."""
    for file in re.findall(r'"(static/[^"]+)"', caller.get("/").decode()):
        caller.get(f"/{file}")
    for path in ("", "/samples", "/diagnostics", f"/rules?output={output}", "/snapshots"):
        caller.get(id + path)


def _table(databases, title, jobs):
    """Each size has a new process, in which no memory is left over from the other."""
    found = {}
    for database in databases:
        for times in (1, 10):
            with service(database) as caller, tempfile.TemporaryDirectory() as folder:
                for name, job in jobs(caller, folder, times):
                    found.setdefault(name, {})[database, times] = _measure(caller, job)
    columns = [f"{database}, {column}" for database in databases for column in ("ms", "× 10", "growth", "MB")]
    table = Table(title, *columns)
    for name, figures in found.items():
        cells = []
        for database in databases:
            (usual, memory), (larger, more_memory) = figures[database, 1], figures[database, 10]
            cells += [usual, larger, figure(round(larger / usual, 1)), f"{memory:.0f}, {more_memory:.0f}"]
        table.add(name, *cells)
    return table


def calls(databases):
    """Median times of default sessions, and how far the service's memory rose at each size."""
    yield _table(databases, "One input and one output", _narrow_jobs)
    yield _table(databases, "2 inputs and 1 output, then 20 and 10", _wide_jobs)
