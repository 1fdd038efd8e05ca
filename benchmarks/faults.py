"""Kills replicas, and restarts and hangs Postgres, under load. Then compares every session with a run without faults.

Run it with `make faults`. It starts its own processes on loopback, and stops by itself.
"""

import json
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import click

from tests.deploy.programs import HAPROXY, POSTGRES, Postgres, Proxy, lasting_port
from tests.faults.writers import EPISODE, FaultError, Streamer, Writer, require
from tests.servers import Server

REPLICAS = 3
SETTINGS = {"LIVESYSID_SNAPSHOT_EVERY": "700"}
"""Snapshots come often, so that kills land on them too."""


def run(folder, kills, restarts, hangs, writers, sqlite=False, proxy=True, timeout=10):
    """Returns the run's counts, or raises FaultError."""
    with ExitStack() as stack:
        postgres = None if sqlite else stack.enter_context(Postgres())
        database = postgres.url if postgres else f"sqlite:///{folder}/faults.db"
        settings = SETTINGS | {"LIVESYSID_DATABASE_TIMEOUT": str(timeout)}
        replicas = [stack.enter_context(Server(database, lasting_port(), settings)) for _ in range(REPLICAS)]
        direct = [replica.url for replica in replicas]
        front = [stack.enter_context(Proxy(replicas, folder / "haproxy.log")).url] if proxy else direct
        # One writer in four goes round the proxy, so that replicas also meet sessions that another has moved on.
        roles = [(Writer, front), (Streamer, front), (Writer, front), (Writer, direct)]
        crowd = []
        for number in range(writers):
            kind, urls = roles[number % len(roles)]
            crowd.append(stack.enter_context(closing(kind(number, urls))))
            crowd[-1].create()

        started = time.monotonic()
        faults = _write_under_faults(crowd, replicas, postgres, kills, restarts, hangs, timeout)
        seconds = round(time.monotonic() - started)
        retries = sum((writer.retries for writer in crowd), Counter())

        quiet = stack.enter_context(Server(f"sqlite:///{folder}/quiet.db"))
        for writer in crowd:
            _check_samples(writer)
            _check_model(writer, direct, quiet.url)
    return {
        "seconds": seconds,
        **faults,
        "samples": _acknowledged(crowd),
        "late values": sum(writer.late for writer in crowd),
        "in the slowest session": min(len(writer.predicted) for writer in crowd),
        **{f"retries, {why}": count for why, count in sorted(retries.items())},
    }


def _acknowledged(crowd):
    return sum(len(writer.predicted) for writer in crowd)


def _write_under_faults(crowd, replicas, postgres, kills, restarts, hangs, timeout):
    stop = threading.Event()
    faults, counting = Counter(kills=0, restarts=0, hangs=0), threading.Lock()

    def wait_for(condition):
        """Needs no deadline: a writer that gets nowhere fails, and that stops the run."""
        while not (condition() or stop.is_set()):
            time.sleep(0.05)

    def write(writer):
        while not stop.is_set():
            writer.write_episode(largest_batch=20)

    def kill(number):
        """Each replica dies on its own schedule, so at times two or all three are down."""
        rng = random.Random(number)
        for _ in range(number, kills, len(replicas)):
            # On a slow machine a clock alone would leave the writers no time between one start and the next kill.
            goal = _acknowledged(crowd) + rng.uniform(0, 30) * len(crowd)
            wait_for(lambda goal=goal: _acknowledged(crowd) >= goal)
            if stop.wait(rng.uniform(0.5, 5)):
                return
            replicas[number].kill()
            with counting:
                faults["kills"] += 1
            replicas[number].start()

    def restart(number):
        postgres.restart(crash=number % 2 == 0)
        faults["restarts"] += 1

    def hang(number):
        """It outlasts the deadline, so what the dropped connections were sent is carried out after its retry."""
        with postgres.hung(server=number % 2 == 1):
            stop.wait(1.5 * timeout)
        faults["hangs"] += 1

    def upset():
        plan = [((n + 1) / (restarts + 1), partial(restart, n)) for n in range(restarts)]
        plan += [((n + 0.5) / hangs, partial(hang, n)) for n in range(hangs)]
        for share, fault in sorted(plan, key=lambda step: step[0]):
            wait_for(lambda share=share: faults["kills"] >= int(kills * share))
            if stop.wait(0.5):
                return
            fault()

    def stop_on_failure(job):
        if job.exception():
            stop.set()

    with ThreadPoolExecutor(len(crowd) + len(replicas) + 1) as pool:
        writing = [pool.submit(write, writer) for writer in crowd]
        breaking = [pool.submit(kill, number) for number in range(len(replicas))] + [pool.submit(upset)]
        for job in writing + breaking:
            job.add_done_callback(stop_on_failure)
        try:
            for job in breaking:
                job.result()
        finally:
            stop.set()
        for job in writing:
            job.result()
    return faults


def _same(left, right):
    """As text, since == takes -0.0 for 0.0."""
    return json.dumps(left) == json.dumps(right)


def _check_samples(writer):
    """The store holds each acknowledged sample and late value once, with the prediction that was acknowledged."""
    count = len(writer.predicted)
    stored = writer.request("GET", writer.path)["next_offset"]
    require(stored == count > 0, f"{writer.id}: {count} samples were acknowledged, and {stored} are stored")
    for start in range(0, count, EPISODE):
        page = writer.request("GET", f"{writer.path}/samples?start={start}&limit={EPISODE}")
        u, posted, late = writer.plant(start // EPISODE)
        y = [first if second is None else second for first, second in zip(posted, late, strict=True)]
        sent = [u, y, writer.predicted[start : start + EPISODE]]
        kept = [page["u"]["u"], page["y"]["y"], page["predicted"]["y"]]
        require(_same(kept, sent), f"{writer.id}: the stored samples from {start} on are not the acknowledged ones")


def _check_model(writer, urls, quiet_url):
    """Every prediction, each replica's forecast and the whole final state equal those of a quiet run."""
    with closing(Writer(writer.number, [quiet_url])) as twin:
        twin.create()
        while len(twin.predicted) < len(writer.predicted):
            twin.write_episode(largest_batch=10 * EPISODE)
        require(_same(writer.predicted, twin.predicted), f"{writer.id}: the predictions differ from a quiet run's")
        forecast = _forecast(twin)
        for url in urls:
            with closing(Writer(writer.number, [url])) as reader:
                require(_same(_forecast(reader), forecast), f"{writer.id}: {url} forecasts from another model")
        require(_same(_state(writer), _state(twin)), f"{writer.id}: the final state differs from a quiet run's")


def _forecast(writer):
    return writer.request("POST", f"{writer.path}/predict", {"u": {"u": [0.5] * 10}})


def _state(writer):
    saved = writer.request("POST", f"{writer.path}/snapshots", {})
    return writer.request("GET", f"{writer.path}/snapshots/{saved['id']}")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--kills", default=100, type=click.IntRange(0), help="How often a replica gets kill -9.")
@click.option("--restarts", default=5, type=click.IntRange(0), help="Restarts of Postgres; every other is a crash.")
@click.option("--hangs", default=4, type=click.IntRange(0), help="Hangs of its connections; every other of all of it.")
@click.option("--writers", default=32, type=click.IntRange(1), help="Each streams a session of its own.")
@click.option("--sqlite", is_flag=True, help="Share one SQLite file, in place of Postgres.")
def main(kills, restarts, hangs, writers, sqlite):
    if not HAPROXY or not (POSTGRES or sqlite):
        raise click.ClickException("The fault run needs the programs haproxy and postgres.")
    click.echo(f"Streaming {writers} sessions through {kills} kills. Each takes a few seconds.")
    with tempfile.TemporaryDirectory() as folder:
        try:
            counts = run(Path(folder), kills, *((0, 0) if sqlite else (restarts, hangs)), writers, sqlite)
        except FaultError as error:
            raise click.ClickException(str(error)) from None
    for name, count in counts.items():
        click.echo(f"{name:<22}{count:>12,}")
    click.echo("No acknowledged sample was lost or doubled, and every session ended bit for bit as in a quiet run.")


if __name__ == "__main__":
    main()
