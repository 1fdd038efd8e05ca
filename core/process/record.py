"""The memory as one output's fit sees it: scaled signals, and a row for each block in which the output was measured."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from livesysid.core.conditioning.spikes import LASTING
from livesysid.core.jit import Floats, Table, table
from livesysid.core.process.coarse import sharpened
from livesysid.core.process.disturbance import Row
from livesysid.core.process.memory import Memory
from livesysid.core.process.modes import POWERS, Modes, Point, sum_response
from livesysid.core.state.fields import Square

WILD_INPUT, WILD_OUTPUT = 100.0, 10.0


class Means:
    """Takes the means of responses over some stretches of the memory's clock."""

    def __init__(self, edges: Table, starts: Table, stops: Table) -> None:
        self._edges, self._times = edges, np.union1d(starts, stops)
        self._starts, self._stops = np.searchsorted(self._times, starts), np.searchsorted(self._times, stops)
        self._shares = 1 / (stops - starts)
        self._points, self._powers = table(Point, len(self._times)), np.empty(POWERS, np.complex128)
        self._totals = self._points["total"]
        self.work = 0
        """What the responses so far have cost, with the fits around them. The unit is about a microsecond."""

    def __call__(self, modes: Modes, u: Floats) -> Floats:
        self.work += 40 + len(u) // 20
        sum_response(self._edges, u, self._times, modes, self._points, self._powers)
        return np.asarray((self._totals.take(self._stops) - self._totals.take(self._starts)) * self._shares)


class Scale:
    """A model sees (value − centre) / span."""

    centre: float
    span: Square
    """Half the range, or 0 for a signal that has not moved."""


def measured_blocks(memory: Memory, output: int, since: int, until: int) -> Table:
    """The blocks in which the output was measured between those times."""
    outputs = memory.outputs[: memory.filling[0]["blocks"], output]
    return np.flatnonzero((outputs["count"] > 0) & (outputs["start"] >= since) & (outputs["start"] < until))


def is_stale(centre: Any, span: Any, new_centre: Any, new_span: Any) -> Any:
    """A curve is laid over its signal's range, so a scale is kept until the range has moved by a twentieth."""
    return abs(new_centre - centre) + abs(new_span - span) > 0.05 * new_span


def _scales(inputs: Floats, output: Floats, former: Table) -> Table:
    low, high = np.append(inputs.min(axis=0), output.min()), np.append(inputs.max(axis=0), output.max())
    scales = former.copy()
    # A range within the rounding of its values is none.
    scales["centre"], scales["span"] = (low + high) / 2, np.where(high - low > 1e-13 * abs(high), (high - low) / 2, 0)
    return np.where(is_stale(former["centre"], former["span"], scales["centre"], scales["span"]), scales, former)


def _glitches(values: Floats, counts: Table, ranges: float) -> Table:
    """One or two short excursions to this many times the range of all else. They got past conditioning by lasting."""
    low, high = np.quantile(values, [0.05, 0.95]) if len(values) >= 20 else (0.0, 0.0)
    wild = (np.abs(values - (low + high) / 2) > ranges * (high - low)) & (high > low)
    brief = counts[wild].sum() <= LASTING and np.sum(np.diff(wild, prepend=False)) <= 4 and not wild[-1]
    return np.asarray(wild & brief)


def without_glitches(inputs: Table, lengths: Table) -> tuple[Floats, Floats]:
    """The inputs' means and variances."""
    means, variances = inputs["mean"].copy(), inputs["variance"].copy()
    middles = np.median(means[:: len(means) // 64 + 1], axis=0)
    distances = np.abs(means - middles)
    for s in np.flatnonzero(distances.max(axis=0) > 10 * distances.mean(axis=0)).tolist():
        wild = _glitches(means[:, s], lengths, WILD_INPUT)
        means[wild, s], variances[wild, s] = middles[s], 0.0
    return means, variances


class Record:
    def __init__(self, memory: Memory, output: int, rows: Table, scales: Table, acts: Table) -> None:
        """`rows` are the blocks to fit, at least one. `scales` are the former ones, by input and then for the output.

        An input that is not among those that `acts` marks is taken never to have moved.
        """
        count, self.now = memory.filling[0]["blocks"], int(memory.filling[0]["samples"])
        blocks, inputs, outputs = memory.blocks[:count], memory.inputs[:count], memory.outputs[:count, output]
        self.edges = np.append(blocks["start"], self.now)
        outputs = outputs.take(rows)
        outputs, rounding = sharpened(outputs[~_glitches(outputs["mean"], outputs["count"], WILD_OUTPUT)])
        self.starts, self.stops, self.counts = outputs["start"].copy(), outputs["stop"].copy(), outputs["count"].copy()
        self._weights = self.counts / self.counts.sum()
        self.duration = int(self.stops[-1] - self.starts[0])
        self.means = Means(self.edges, self.starts, self.stops)

        means, variances = without_glitches(inputs, blocks["length"])
        self.scales = _scales(means * acts, outputs["mean"], scales)
        self.centres, self.spans = self.scales["centre"][:-1], self.scales["span"][:-1]
        spans = np.where(self.spans > 0, self.spans, np.inf)
        self.u = np.ascontiguousarray(((means - self.centres) / spans).T)
        """By input and block, from −1 to 1."""
        self.shares = blocks["length"] / (self.now - self.edges[0])
        self.blur = np.ascontiguousarray((variances / spans / spans).T)
        """By input and block: the variance that the block's mean hides."""
        self.centre, self.span = self.scales[-1].item()
        self.y = (outputs["mean"] - self.centre) / (self.span or 1.0)

        self.rounding = (rounding / (self.span or 1.0)) ** 2
        """By row: the variance that a coarse sensor adds."""
        self.resolution = math.sqrt(12 * self.rounding.max())

        self.known: dict[Hashable, tuple[Floats, Floats]] = {}
        """The responses of held branches: with no gain, and by the gain."""

        beginnings = np.append(self.edges[0], blocks["start"][blocks["after_break"]])
        self.began = beginnings[np.searchsorted(beginnings, self.starts, "right") - 1]
        """For each row, the latest break."""
        gaps = np.append(0, self.starts[1:] - self.stops[:-1])
        self.lengths, places = np.unique(np.append(gaps, self.stops - self.starts), return_inverse=True)
        self.rows = table(Row, len(gaps))
        self.rows["gap"], self.rows["measured"] = places.reshape(2, -1)

    def variance_of(self, values: Floats) -> float:
        """Over the samples, of values that go by row."""
        return float(np.sum(self._weights * (values - np.sum(self._weights * values)) ** 2))

    def __len__(self) -> int:
        return len(self.y)
