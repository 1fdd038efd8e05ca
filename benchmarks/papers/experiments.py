"""Each experiment, for one model and one seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from benchmarks.papers import plants
from livesysid.client import Client, Session
from livesysid.core.jit import Floats
from livesysid.schema.insight import Diagnostics

Model = dict[str, Any]
SETTLING = 20
"""Samples at the start of a run that count in neither its largest error nor its RMSE."""


class Run(NamedTuple):
    """A plant's outputs, and their estimates. The first estimate of a session is NaN."""

    y: Floats
    estimates: Floats

    @property
    def errors(self) -> Floats:
        return np.nan_to_num(self.estimates - self.y)

    def cost(self, start: int = 0) -> Floats:
        """J(k) = Σe² / 2k, over the samples from `start` on."""
        errors = self.errors[start:]
        return np.cumsum(errors**2) / (2 * np.arange(1, len(errors) + 1))

    def largest_error(self) -> float:
        return float(np.abs(self.errors[SETTLING:]).max())

    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors[SETTLING:] ** 2)))

    def repeating(self) -> "Run":
        """The same outputs, each estimated by the one before it."""
        return Run(self.y, np.concatenate([[np.nan], self.y[:-1]]))


class Bench(NamedTuple):
    """The seed draws both the model's starting values and the random input."""

    client: Client
    seed: int
    ranged: bool
    """Whether sessions get `ranges` of −1 to 1, and so work in the papers' units. Otherwise they find their scale."""

    @contextmanager
    def session(self, model: Model, lags: dict[str, list[int]]) -> Iterator[Session]:
        ranges = {"u": (-1, 1), "y": (-1, 1)} if self.ranged else None
        session = self.client.create(inputs=["u"], outputs=["y"], lags=lags, ranges=ranges, seed=self.seed, model=model)
        yield session
        session.delete()


def _run(session: Session, u: Floats, y: Floats) -> Run:
    return Run(y, session.learn({"u": u}, {"y": y}, restart=True)["y"])


def _stream(bench: Bench, model: Model, u: Floats, y: Floats) -> tuple[Run, Diagnostics]:
    with bench.session(model, plants.RATIONAL_LAGS) as session:
        return _run(session, u, y), session.diagnostics()


def online(bench: Bench, model: Model, sine: bool = False) -> tuple[Run, Diagnostics]:
    """Yu and Moreno-Armendariz: one pass over 1000 samples of the rational plant."""
    u = 1.05 * np.sin(np.pi * np.arange(1000) / 45) if sine else plants.uniform(bench.seed)
    return _stream(bench, model, u, plants.rational(u))


def example(bench: Bench, number: int, model: Model, passes: int, learning: bool = False) -> list[Run]:
    """Cerrada et al.: 1000 random samples and `passes` more passes over them, then the example's two tests."""
    if number == 1:
        plant, lags, tests = plants.sines, plants.SINES_LAGS, [(700,), (700, 0.5, (250, 500))]
    else:
        plant, lags, tests = plants.rational, plants.RATIONAL_LAGS, [(800,), (1000, 0.2, (500, 800))]
    with bench.session(model, lags) as session:
        training = plants.uniform(bench.seed)
        _run(session, training, plant(training))
        session.retrain(passes)
        session.set_learning(learning)
        return [_run(session, u, plant(u)) for u in (plants.slow_sine(*test) for test in tests)]


def moving_range(bench: Bench, model: Model) -> Run:
    """After 2000 samples, 3 is added to the rational plant's input and output. Returns the 1000 that follow."""
    u, shift = plants.uniform(bench.seed, 3000), 3.0 * (np.arange(3000) >= 2000)
    run, _ = _stream(bench, model, u + shift, plants.rational(u) + shift)
    return Run(run.y[2000:], run.estimates[2000:])


def endurance(bench: Bench, model: Model) -> tuple[Run, Diagnostics]:
    """A million samples of noise, spikes, rests and jumps."""
    with bench.session(model, plants.RATIONAL_LAGS) as session:
        run = _run(session, *plants.hostile(bench.seed, 1_000_000))
        # The service checks every number of an uploaded snapshot.
        bench.client.create_from_snapshot(None, session.download_snapshot()).delete()
        return run, session.diagnostics()
