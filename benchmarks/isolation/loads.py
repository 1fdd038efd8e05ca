"""Each prepares its sessions, and returns the work to measure beside. All of it is within the limits."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import psycopg
from websockets.sync.client import connect

from benchmarks.speed.rig import SETTLED, Caller, Feed, encode
from livesysid.schema import limits
from livesysid.service.store.database import Database

SPELL = 4
"""Seconds for which a load that has no end of its own goes on."""
ARX = {"model": {"kind": "arx"}}


def _at_once(job, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(job, items))


def _post(server, path, body):
    with closing(Caller(server)) as caller:
        return caller.post(path, body)


def query(server, statement):
    """It only reads, so it takes no turn from the service."""
    with closing(Database(server.database_url)) as database:
        return database.reading(lambda connection: connection.exec_driver_sql(statement).scalar())


def locked(caller):
    """Eight locked sessions, with an append waiting for each"""
    feeds, url = {f"locked{n}": Feed(10, n) for n in range(8)}, caller.server.database_url
    if url.startswith("sqlite"):
        return None
    for id, feed in feeds.items():
        caller.create(id, feed)

    def load():
        with psycopg.connect(url) as holder, ThreadPoolExecutor(len(feeds)) as pool:
            holder.execute("SELECT FROM session_heads JOIN sessions ON key = session WHERE id ^@ 'locked' FOR UPDATE")
            waiting = [pool.submit(_post, caller.server, f"{id}/samples", feed.batch(1)) for id, feed in feeds.items()]
            time.sleep(SPELL)
            holder.rollback()
            for append in waiting:
                append.result()

    return load


def deletion(caller):
    """Deleting a session with 1,000 snapshots"""
    caller.create("hoard", Feed(SETTLED), SETTLED)
    for _ in range(limits.SNAPSHOTS):
        caller.post("hoard/snapshots", {})
    key = query(caller.server, "SELECT key FROM sessions WHERE id = 'hoard'")

    def load():
        caller.call("DELETE", "hoard")
        while query(caller.server, f"SELECT id FROM sessions WHERE key = {key}"):
            time.sleep(0.5)

    return load


def sockets(caller):
    """24 WebSockets, each with a message of 3.8 MB"""
    inputs, random = [f"u{n}" for n in range(18)], np.random.default_rng(0)
    u = {name: random.integers(0, 10, limits.BATCH).tolist() for name in inputs}
    message, ids = encode({"u": u, "y": {"y": np.roll(u["u0"], 1).tolist()}}), [f"socket{n}" for n in range(24)]
    for id in ids:
        caller.post("", {"id": id, "inputs": inputs, "outputs": ["y"], **ARX})

    def send(id):
        with connect(f"ws://127.0.0.1:{caller.port}/v1/sessions/{id}/stream", proxy=None, max_size=None) as socket:
            socket.send(message, text=True)
            assert socket.recv(600).startswith(f'{{"next_offset":{limits.BATCH},')

    return lambda: _at_once(send, ids)


def forecasts(caller):
    """20 unread forecasts of 100,000 steps and 20 outputs"""
    feed = Feed(500, inputs=1, outputs=20)
    caller.create("wide", feed, 500, **ARX, lags={name: [1] for name in feed.inputs + feed.outputs})
    body = encode({"u": {"u0": [0] * limits.HORIZON}})

    def load():
        statuses = []
        with ExitStack() as stack:
            # One after the other, or most would be refused before the first had been written.
            for _ in range(20):
                deaf = stack.enter_context(closing(Caller(caller.server)))
                deaf.request("POST", "/v1/sessions/wide/predict", body)
                statuses.append(stack.enter_context(deaf.getresponse()).status)
        assert set(statuses) <= {200, 503}, statuses
        assert statuses[0] == 200

    return load


def awaiting_lab(caller, id, feed, rows):
    """Posts samples without their outputs. Returns the body that fills them."""
    body = json.loads(feed.batch(rows))
    caller.post(f"{id}/samples", body | {"y": {name: [None] * rows for name in feed.outputs}})
    return encode({"offset": feed.at - rows, "y": body["y"]})


def late(caller):
    """Eight requests of 1,000 late values"""
    requests = []
    for n in range(8):
        caller.create(f"lab{n}", feed := Feed(SETTLED + limits.LATE, n), SETTLED)
        requests.append((f"lab{n}/measurements", awaiting_lab(caller, f"lab{n}", feed, limits.LATE)))
    return lambda: _at_once(lambda request: _post(caller.server, *request), requests)


def gaps(caller):
    """20,000 rows, 500 periods apart, to a frozen `arx` with lag 500"""
    feed = Feed(SETTLED + 20_000)
    caller.create("gaps", feed, SETTLED, **ARX, sample_time=1, lags={"u": [limits.LAG], "y": [1]})
    caller.call("PATCH", "gaps", {"learning": False})
    body = encode(json.loads(feed.batch(20_000)) | {"t": list(range(0, 20_000 * limits.LAG, limits.LAG))})
    return lambda: caller.post("gaps/samples", body)


def retrain(caller):
    """A retrain of 1,000 passes, which its client then leaves"""
    caller.create("long", Feed(50_000), 50_000)

    def load():
        with closing(Caller(caller.server)) as leaving:
            leaving.request("POST", "/v1/sessions/long/retrain", encode({"passes": limits.PASSES}))
            time.sleep(SPELL)
            assert json.loads(caller.get("long/retrain"))["retrains"][0]["progress"] > 0
        time.sleep(1)
        assert json.loads(caller.get("long/retrain"))["retrains"] == []

    return load


LOADS = {load.__name__: load for load in (locked, deletion, sockets, forecasts, late, gaps, retrain)}
