"""A sampler as a service keeps one: read from bytes for each request, beside a log of earlier readings."""

import numpy as np

from livesysid.readings import Grid, Readings, Sampler, microseconds


class Plant:
    def __init__(self, inputs=("u",), outputs=("y",), sample_time=10, grid=None, **options):
        self.signals = [*inputs, *outputs]
        self.sampler = Sampler(grid or Grid(len(inputs), len(outputs), sample_time, **options))
        self.log = []
        self.rows = np.empty((0, 1 + self.sampler.grid.inputs + self.sampler.grid.outputs))
        """Each sample's time, inputs and outputs."""

    def send(self, flush=False, **series):
        rows = [(self.signals.index(name), *reading) for name, readings in series.items() for reading in readings]
        signal, t, values = np.reshape(rows, (-1, 3)).T
        return self.add(Readings.of(signal, microseconds(t), values), flush=flush)

    def add(self, readings, **how):
        sampler = Sampler.from_bytes(self.sampler.grid, self.sampler.to_bytes())
        past = Readings.joined(*map(Readings.from_bytes, self.log))
        needed = np.searchsorted(sampler.past_needed(readings).ravel(), past.t, "right") % 2 == 1
        outcome = sampler.add(readings, past=past[needed], **how)
        self.sampler = outcome.sampler
        self.log.append(outcome.news.to_bytes())
        self.rows = np.vstack([self.rows, np.column_stack([outcome.samples.t, outcome.samples.u, outcome.samples.y])])
        return outcome
