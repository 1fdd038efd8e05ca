"""A stand-in for the service's readings routes, on loopback. It keeps what it acknowledges, and learns nothing.

Only the `service` fixture knows of it.
"""

import gzip
import json
import pickle
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from pydantic_core import to_json

from livesysid.readings import Grid, Readings, Sampler, Spelling, spelled
from livesysid.readings.lines import from_lines
from livesysid.readings.messages import from_batch, receipt
from livesysid.schema.readings import LATENESS, ReadingBatch
from tests.deploy.programs import ROOT, answers, wait_until
from tests.servers import free_port


class StandIn:
    """As much of `tests.servers.Server` as the tests use."""

    def __init__(self, file):
        self.file, self.port = file, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen([sys.executable, "-m", __name__, self.file, str(self.port)], cwd=ROOT)
        wait_until(lambda: answers(self.url), "the stand-in")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


def add(session, readings, spelling, flush=False):
    spec = session["spec"]
    grid = Grid(len(spec["inputs"]), len(spec["outputs"]), spec["sample_time"], spec.get("lateness", LATENESS))
    sampler = Sampler.from_bytes(grid, session["open"]) if session["open"] else Sampler(grid)
    outcome = sampler.add(readings, spelling=spelling, past=Readings.joined(*session["past"]), flush=flush)
    samples = outcome.samples
    session["open"] = outcome.sampler.to_bytes()
    session["past"].append(outcome.news)
    session["t"] += spelled(samples.t, outcome.sampler.spelling).tolist()
    session["rows"] += np.hstack([samples.u, samples.y]).tolist()
    return receipt(outcome, len(session["t"]), dict(zip(spec["outputs"], samples.y.T.tolist(), strict=True)))


def answer(sessions, method, path, query, body):
    if (method, path) == ("POST", "/v1/sessions"):
        spec = json.loads(body)
        sessions[spec["id"]] = {"spec": spec, "open": None, "past": [], "t": [], "rows": []}
        return 201, spec
    name, _, route = path.removeprefix("/v1/sessions/").partition("/")
    if (session := sessions.get(query.get("bucket", name))) is None:
        return 404, {"title": "Not Found", "status": 404, "detail": f"There is no session {name!r}."}
    spec = session["spec"]
    signals = spec["inputs"] + spec["outputs"]
    if path == "/api/v2/write":
        add(session, from_lines(body, signals, query.get("precision", "ns"), time.time()).readings, Spelling.INSTANT)
        return 204, None
    if route == "readings":
        batch = ReadingBatch.model_validate_json(body)
        return 200, add(session, *from_batch(batch, signals), batch.flush)
    if route == "samples":
        columns = {signal: [row[k] for row in session["rows"]] for k, signal in enumerate(signals)}
        u, y = ({signal: columns[signal] for signal in spec[kind]} for kind in ("inputs", "outputs"))
        return 200, {"t": session["t"], "u": u, "y": y}
    return 200, spec


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file, url = Path(sys.argv[1]), urlsplit(self.path)
        sessions = pickle.loads(file.read_bytes()) if file.exists() else {}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        status, reply = answer(sessions, self.command, url.path, dict(parse_qsl(url.query)), body)
        file.with_suffix(".new").write_bytes(pickle.dumps(sessions))
        file.with_suffix(".new").replace(file)
        content = b"" if reply is None else to_json(reply, inf_nan_mode="null")
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
