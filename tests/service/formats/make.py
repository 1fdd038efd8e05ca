"""Writes the stored-format fixtures: `python -m tests.service.formats.make`.

A release adds a folder of its own when it changes a format. A folder that was released is never written again.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from livesysid.schema.snapshot import VERSION
from tests.servers import Server
from tests.service.harness import Api, Y, batch, ok

FUTURE = {"u": {"u": [1, 0, 0, 1, 0]}}


def timed(start, stop, **more):
    return batch(start, stop, t=[f"2026-03-01T{k // 60:02}:{k % 60:02}:00Z" for k in range(start, stop)], **more)


def fill(api):
    """Leaves blocks, a tail, a saved snapshot, automatic ones, and samples to replay."""
    api.create(sample_time=60)
    first = timed(0, 100)
    first["y"]["y"][90] = None
    ok(api.post("samples", json=first))
    saved = ok(api.post("snapshots", json={"label": "first"}))["id"]
    ok(api.post("measurements", json={"offset": 90, "y": {"y": Y[90]}}))
    ok(api.post("samples", json=timed(100, 150, restart=True)))
    ok(api.post("samples", json=timed(150, 160)))
    return ok(api.get(f"snapshots/{saved}")), ok(api.post("predict", json=FUTURE))


def main():
    folder = Path(__file__).parent / f"v{VERSION}"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "livesysid.db"
        with Server(f"sqlite:///{file}") as server, Api(server.url) as api:
            snapshot, forecast = fill(api)
            server.kill()
        (folder / "database.bin").unlink(missing_ok=True)
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "database.bin")])
    for name, content in (("snapshot", snapshot), ("forecast", forecast)):
        (folder / f"{name}.json").write_text(json.dumps(content, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
