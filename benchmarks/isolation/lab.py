"""What late values cost, beside samples."""

import re
from pathlib import Path

import numpy as np

from benchmarks.isolation.loads import awaiting_lab, query
from benchmarks.speed.rig import SETTLED, Feed, seconds
from livesysid.schema import limits

ROUNDS = 5
SINGLES = 40


def _written(server):
    """Bytes so far in Postgres's log, or in all that a process on SQLite has written."""
    if server.database_url.startswith("sqlite"):
        return int(re.search(r"wchar: (\d+)", Path(f"/proc/{server.process.pid}/io").read_text())[1])
    return int(query(server, "SELECT pg_current_wal_lsn() - '0/0'"))


def _cost(caller, path, body):
    before = _written(caller.server)
    return seconds(caller.post, path, body) * 1e3, (_written(caller.server) - before) / 1e3


def costs(caller):
    """For many and for one, the median ms and kB of an append of measured samples, and of as many late values."""
    feed = Feed(SETTLED + 2 * (ROUNDS * limits.LATE + SINGLES))
    caller.create("lab", feed, SETTLED)
    for rows, rounds in ((limits.LATE, ROUNDS), (1, SINGLES)):
        found = []
        for _ in range(rounds):
            append = _cost(caller, "lab/samples", feed.batch(rows))
            found.append([append, _cost(caller, "lab/measurements", awaiting_lab(caller, "lab", feed, rows))])
        yield rows, *np.median(found, axis=0)
