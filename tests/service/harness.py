"""A service inside the test's process, on a real socket, and a plant to feed it."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
import uvicorn
from sqlalchemy import text

from livesysid.core import Identifier
from livesysid.service.app import create_app
from livesysid.service.settings import Settings
from livesysid.service.store.database import Database

SMALL = {"inputs": ["u"], "outputs": ["y"], "lags": {"u": [1, 2], "y": [1, 2]}, "model": {"kind": "hfnn"}}


def plant(n, seed=0):
    """y(k) = 0.5 y(k−1) + u(k−1), with a little noise."""
    rng = np.random.default_rng(seed)
    u, y, noise = rng.uniform(-1, 1, n).tolist(), [0.0] * n, rng.normal(0, 0.01, n).tolist()
    for k in range(1, n):
        y[k] = 0.5 * y[k - 1] + u[k - 1] + noise[k]
    return u, y


U, Y = plant(6000)


def batch(start, stop, **more):
    return {"offset": start, "u": {"u": U[start:stop]}, "y": {"y": Y[start:stop]}, **more}


def trained(stop, **options):
    """What the library makes of the first samples."""
    model = Identifier(**SMALL | options)
    model.learn(U[:stop], Y[:stop])
    return model


def state_of(model):
    return model.snapshot().model_dump(mode="json")["state"]


def ok(reply):
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def problem(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()


def sql(database_url, statement, **values):
    def run(connection):
        result = connection.execute(text(statement), values)
        return result.all() if result.returns_rows else None

    database = Database(database_url)
    try:
        return database.writing(run)
    finally:
        database.close()


class Api(httpx.Client):
    """Paths without a leading slash are under the session `s`."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=120, trust_env=False, verify=False, **options)
        self.url = url

    def build_request(self, method, url, **options):
        url = url if url.startswith("/") else f"/v1/sessions/s/{url}".rstrip("/")
        return super().build_request(method, url, **options)

    def create(self, id="s", **options):
        return ok(self.post("/v1/sessions", json={"id": id, **SMALL, **options}))

    def feed(self, start, stop, id="s", **more):
        return ok(self.post(f"/v1/sessions/{id}/samples", json=batch(start, stop, **more)))

    def save(self, id="s"):
        return ok(self.post(f"/v1/sessions/{id}/snapshots"))["id"]

    def document(self, id="s"):
        """The live model's snapshot, with none left behind."""
        path = f"/v1/sessions/{id}/snapshots/{self.save(id)}"
        document = ok(self.get(path))
        ok(self.delete(path))
        return document

    def state(self, id="s"):
        return self.document(id)["state"]

    def metric(self, name):
        lines = self.get("/metrics").text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))

    def stream_url(self, id="s"):
        return f"{self.url.replace('http', 'ws')}/v1/sessions/{id}/stream"


@contextmanager
def running(database_url, **settings):
    """The socket is on loopback whatever `host` the settings name. The client also has the `registry` and `budget`."""
    app = create_app(Settings(database=database_url, **settings))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            until(lambda: server.started or not thread.is_alive())
            assert server.started
            with Api(url) as api:
                api.server = server
                vars(api).update(server.lifespan.state)
                yield api
        finally:
            server.should_exit = True
            thread.join()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def operations(document):
    """Each operation of an OpenAPI document by its name, as (method, path, description)."""
    return {
        operation["operationId"]: (method.upper(), path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
