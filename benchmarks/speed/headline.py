"""Learning, beside the peers. The bars are set for SQLite, on which the River service runs too."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks.papers.plants import HIERARCHY
from benchmarks.speed import rls
from benchmarks.speed.load import Wrk, stream_rate
from benchmarks.speed.report import Comparison
from benchmarks.speed.rig import SETTLED, Feed, in_turns, require_learned, seconds, service
from livesysid.core import Identifier
from tests.deploy.programs import answers, wait_until
from tests.servers import free_port

ROUNDS = 5
MESSAGES = 20_000
BATCH = 10_000
MODELS = {"hfnn": HIERARCHY, "auto": {"kind": "auto"}}
BATCHES = {"hfnn": 30, "auto": 3}
"""In one round. A round is timed as a whole, so that automatic snapshots count."""
RLS = {"hfnn": "padasip, 9 terms", "auto": "padasip, 165 terms"}


@contextmanager
def _yardsticks():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.speed.yardsticks", str(port), f"{folder}/river.db"]
        with subprocess.Popen(command) as process:
            try:
                wait_until(partial(answers, url := f"http://127.0.0.1:{port}"), "the yardsticks")
                yield url
            finally:
                process.terminate()


def _bars(database, must, goal):
    return (must, goal) if database == "sqlite" else (None, None)


def _stream(caller, feed):
    return stream_rate(caller.server, "stream", feed.singles(MESSAGES))


def samples(databases):
    """One sample at a time to `auto`, durable: 64 sessions over HTTP, and one over a WebSocket."""
    with ExitStack() as stack:
        url = stack.enter_context(_yardsticks())
        river, floor = Wrk(f"{url}/river", 2 * ROUNDS), Wrk(f"{url}/floor", ROUNDS)
        jobs = {"river rate": river.rate, "river latency": river.latency, "floor": floor.rate}
        for database in databases:
            caller = stack.enter_context(service(database))
            wrk, streamed = Wrk(f"{caller.server.url}/v1/sessions", 2 * ROUNDS), Feed(SETTLED + ROUNDS * MESSAGES)
            for id, feed in (wrk.feeds | {"stream": streamed}).items():
                caller.create(id, feed, SETTLED)
            stack.enter_context(caller.learning(*wrk.feeds, "stream"))
            jobs[database, "rate"], jobs[database, "latency"] = wrk.rate, wrk.latency
            jobs[database, "stream"] = partial(_stream, caller, streamed)
        found = in_turns(ROUNDS, jobs)
    table = Comparison()
    for database in databases:
        rate, latency, stream = (found[database, name] for name in ("rate", "latency", "stream"))
        bars, work = partial(_bars, database), f"32 connections, requests a second, {database}"
        table.compare(work, rate, "River service", found["river rate"], *bars(2, 3))
        table.compare(work, rate, "Floor", found["floor"], *bars(None, 0.6))
        work = f"One connection, median µs, {database}"
        table.compare(work, latency, "River service", found["river latency"], *bars(1, 0.5), less_is_better=True)
        table.compare(f"WebSocket, messages a second, {database}", stream, "Our HTTP rate", rate, *bars(2, 5))
    yield table


def _post(caller, kind, feed):
    bodies = [feed.batch(BATCH) for _ in range(BATCHES[kind])]
    return BATCH * len(bodies) / sum(seconds(caller.post, f"{kind}/samples", body) for body in bodies)


def _feed(kind):
    return Feed(SETTLED + ROUNDS * BATCHES[kind] * BATCH)


def batches(databases):
    """Batches of 10,000 over one HTTP connection, durable, in samples a second. padasip runs in-process."""
    with ExitStack() as stack:
        jobs = {"hfnn": rls.timer(1), "auto": rls.timer(3)}
        for database in databases:
            caller = stack.enter_context(service(database))
            for kind, model in MODELS.items():
                caller.create(kind, feed := _feed(kind), SETTLED, model=model)
                jobs[database, kind] = partial(_post, caller, kind, feed)
            stack.enter_context(caller.learning(*MODELS))
        found = in_turns(ROUNDS, jobs)
    table = Comparison()
    for database in databases:
        for kind, bars in {"hfnn": (2, 5), "auto": (4, 10)}.items():
            work = f"`{kind}`, {database}"
            table.compare(work, found[database, kind], RLS[kind], found[kind], *_bars(database, *bars))
    yield table


def _learn(model, u, y):
    return sum(seconds(model.learn, u[n : n + BATCH], y[n : n + BATCH]) for n in range(0, len(y), BATCH))


def _step(model, u, y):
    def run(pairs):
        for pair in pairs:
            model.step(*pair)

    return seconds(run, list(zip(u.ravel().tolist(), y.ravel().tolist(), strict=True)))


def _library_timer(kind, way):
    model, feed, rows = Identifier(["u"], ["y"], model=MODELS[kind]), _feed(kind), BATCHES[kind] * BATCH
    model.learn(*feed.arrays(SETTLED))

    def rate():
        before = model.diagnostics().updates
        elapsed = way(model, *feed.arrays(rows))
        require_learned(model.diagnostics().updates - before, rows)
        return rows / elapsed

    return rate


def library(_):
    """In-process, in samples a second."""
    table = Comparison()
    for work, kind, way, peer, *bars in (
        ("`hfnn`, batches of 10,000", "hfnn", _learn, rls.timer(1), 20, 30),
        ("`hfnn`, one sample a call", "hfnn", _step, rls.timer(1, in_batches=False), 1, 2),
        ("`auto`, batches of 10,000", "auto", _learn, rls.timer(3)),
    ):
        found = in_turns(ROUNDS, {"ours": _library_timer(kind, way), "theirs": peer})
        table.compare(work, found["ours"], RLS[kind], found["theirs"], *bars)
    yield table
