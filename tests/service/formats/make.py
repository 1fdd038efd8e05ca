"""Writes a release's fixtures: `python -m tests.service.formats.make`, with that release's Python.

Each release adds a folder of its own. A folder that was released is never written again.
"""

import json
import lzma
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.servers import Server
from tests.service.harness import Api, U, Y, batch, ok

KINDS = ["auto", "hfnn", "fnn", "dafm", "arx"]
SESSIONS = [*KINDS, *(f"{kind}-frozen" for kind in KINDS)]
SETTINGS = {"LIVESYSID_RETENTION": "150", "LIVESYSID_SNAPSHOT_EVERY": "100"}
LATE, STOP = 190, 260
FUTURE = {"u": {"u": [1, 0, 0, 1, 0]}}
FROM_HISTORY = FUTURE | {"history": {"u": {"u": U[:30]}, "y": {"y": Y[:30]}}}
RETRAIN = {"json": {"passes": 1}, "headers": {"Idempotency-Key": "first"}}


def timed(start, stop, **more):
    body = batch(start, stop, t=[f"2026-03-01T{k // 60:02}:{k % 60:02}:00Z" for k in range(start, stop)], **more)
    if start <= LATE < stop:
        body["y"]["y"][LATE - start] = None
    return body


def fill(api, id):
    """Leaves pruned samples, blocks, a tail to replay, a late value, a retrain, and snapshots of both sorts."""
    path, (kind, _, frozen) = f"/v1/sessions/{id}", id.partition("-")
    api.create(id, sample_time=60, model={"kind": kind})
    ok(api.post(f"{path}/samples", json=timed(0, 100)))
    saved = ok(api.post(f"{path}/snapshots", json={"label": "first"}))["id"]
    retrained = ok(api.post(f"{path}/retrain", **RETRAIN))
    ok(api.post(f"{path}/samples", json=timed(100, 200, restart=True)))
    ok(api.post(f"{path}/measurements", json={"offset": LATE, "y": {"y": Y[LATE]}}))
    ok(api.patch(path, json={"learning": not frozen}))
    for start, stop in ((200, 250), (250, STOP)):
        ok(api.post(f"{path}/samples", json=timed(start, stop)))
    document = ok(api.get(f"{path}/snapshots/{saved}"))
    ok(api.post("/v1/sessions", json={"id": "upload", "snapshot": document}))
    uploaded = ok(api.post("/v1/sessions/upload/predict", json=FUTURE))
    ok(api.delete("/v1/sessions/upload"))
    return {
        "session": ok(api.get(path)),
        "samples": ok(api.get(f"{path}/samples")),
        "snapshots": ok(api.get(f"{path}/snapshots"))["snapshots"],
        "retrained": retrained,
        "saved": saved,
        "document": document,
        "forecast": ok(api.post(f"{path}/predict", json=FUTURE)),
        "pinned forecast": ok(api.post(f"{path}/predict", json=FROM_HISTORY | {"snapshot": saved})),
        "uploaded forecast": uploaded,
    }


def main():
    folder = Path(__file__).parent / version("livesysid")
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        file, compact = Path(scratch) / "livesysid.db", Path(scratch) / "compact.db"
        with Server(f"sqlite:///{file}", env=SETTINGS) as server, Api(server.url) as api:
            answers = {id: fill(api, id) for id in SESSIONS}
            server.kill()
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("VACUUM INTO ?", [str(compact)])
        (folder / "database.xz").write_bytes(lzma.compress(compact.read_bytes()))
    (folder / "answers.json.xz").write_bytes(lzma.compress(json.dumps(answers).encode()))


if __name__ == "__main__":
    main()
