"""`livesysid demo`: a simulated tank, learned while the user watches."""

import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice

import click
import numpy as np

from livesysid.cli.fit import print_fit
from livesysid.client import Client, ConflictError, Session


def tanks() -> Iterator[tuple[float, float]]:
    """A pump (%) fills a tank, which drains into a second, whose level (cm) is measured.

    The pump's flow is quadratic and two samples late, and each tank drains with the root of its level.
    """
    random = np.random.default_rng(0)
    pump, upper, lower = 60.0, 20.0, 20.0
    pipe = deque([pump] * 2)
    while True:
        if random.random() < 0.12:
            pump = round(random.uniform(25, 95), 1)
        yield pump, round(lower + random.normal(0, 0.03), 3)
        pipe.append(pump)
        between = 0.9 * math.sqrt(upper)
        upper += 0.8 + 7.5 * (pipe.popleft() / 100) ** 2 - between
        lower += between - 0.8 * math.sqrt(lower)


def _create(client: Client, session_id: str | None) -> Session:
    for number in count(1):
        name = session_id or ("demo" if number == 1 else f"demo-{number}")
        try:
            return client.create(name, inputs=["pump (%)"], outputs=["level (cm)"], sample_time=1)
        except ConflictError:
            if session_id:
                raise
    raise AssertionError("count() never ends")


def _stream(session: Session, samples: int, rate: float) -> None:
    click.echo("samples  RMS error (cm)  repeating the last value")
    plant, began = tanks(), time.monotonic()
    batch = max(1, min(50, round(rate / 10))) if rate else 500
    errors: list[float] = []
    levels: list[float] = []
    next_report = 50
    while session.next_offset < samples:
        size = min(batch, samples - session.next_offset, next_report - session.next_offset)
        pump, level = np.array(list(islice(plant, size))).T
        errors += list(session.learn(pump, level)["level (cm)"] - level)
        levels += list(level)
        if session.next_offset in (next_report, samples) and len(levels) > 1:
            model, last = math.sqrt(np.nanmean(np.square(errors))), math.sqrt(np.mean(np.diff(levels) ** 2))
            click.echo(f"{session.next_offset:7,}  {model:14.3f}  {last:24.3f}")
            errors, levels = [], levels[-1:]
            next_report = min(2 * next_report, next_report // 500 * 500 + 500)
        if rate:
            time.sleep(max(0, began + session.next_offset / rate - time.monotonic()))


def demo(client: Client, session_id: str | None, samples: int, rate: float) -> None:
    session = _create(client, session_id)
    click.echo(f"Learning two simulated tanks from their pump and level. Watch at {session.page_url}")
    if rate and samples / rate > 90:
        click.echo(f"It runs for {samples / rate / 60:.0f} minutes. Press Ctrl+C to stop sooner.")
    click.echo()
    with suppress(KeyboardInterrupt):
        _stream(session, samples, rate)
    print_fit(session)
