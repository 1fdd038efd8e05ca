"""From the command to the first answer."""

import tempfile

import numpy as np

from benchmarks.speed.report import Table
from benchmarks.speed.rig import megabytes, seconds, service

ROUNDS = 3


def _restart(server):
    server.stop()
    return seconds(server.start)


def startup(databases):
    """Until `livesysid serve` answers. Compiling does not depend on the database, so it is timed once."""
    table = Table("Compile cache", "Seconds", "Memory, MB")
    for database in databases:
        with service(database) as caller, tempfile.TemporaryDirectory() as empty:
            server = caller.server
            table.add(f"Warm, {database}", np.median([_restart(server) for _ in range(ROUNDS)]), megabytes(server))
            if database == databases[-1]:
                server.env = {"NUMBA_CACHE_DIR": empty}
                table.add("Cold", _restart(server), megabytes(server))
    yield table
