"""Readings in, samples out, with the open periods as state."""

import struct
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from livesysid.readings.clock import WITNESSES, Clock
from livesysid.readings.errors import TooManyError
from livesysid.readings.grid import Grid
from livesysid.readings.series import (
    NEVER,
    NO_READINGS,
    SECOND,
    Floats,
    Mask,
    Readings,
    Spelling,
    Whole,
    alike,
    distinct,
    microseconds,
)
from livesysid.schema import limits

LEAP = 3
"""One reading may move time on by `lateness` and this many periods."""
AHEAD = 1_000
"""How many readings from a wrong clock are kept, in case time does reach them."""
CELLS = 4 * limits.VALUES
"""Periods times signals in one call."""

VERSION = 1
_HEAD = struct.Struct(f"<BB?{4 + WITNESSES}q")


class Samples(NamedTuple):
    """Ready for `Identifier.learn`. A period in which all signals were silent has no row."""

    u: Floats
    y: Floats
    t: Floats
    """In seconds."""
    restart: bool
    silent: Whole
    """How many periods have no row, before each."""


class LabResults(NamedTuple):
    """Outputs of closed periods that now have another value, in the order of time."""

    t: Floats
    """The sample's time. It has no row if all signals were silent then."""
    output: Whole
    value: Floats
    """NaN if it is withdrawn."""
    previous: Floats
    """NaN if it was not measured."""


@dataclass(frozen=True)
class Outcome:
    sampler: "Sampler"
    """The state after the readings."""
    samples: Samples
    labs: LabResults
    news: Readings
    """All but the repeats. They are the `past` of later calls."""
    accepted: int
    repeated: int
    late: int
    lab_results: int
    """Those of the accepted that were for closed periods."""
    dropped: int
    """Earlier readings from a wrong clock, for which there is no more room."""

    @property
    def breaks(self) -> int:
        return int((self.samples.silent > self.sampler.grid.longest_gap).sum())

    @property
    def gaps(self) -> int:
        return int(np.count_nonzero(self.samples.silent)) - self.breaks


@dataclass(frozen=True)
class Sampler:
    """It never changes: `add` returns the next one, to be used once the outcome is stored."""

    grid: Grid
    waiting: Readings = NO_READINGS
    """Those of the open periods, and the one that each input held when they began. They are settled."""
    clock: Clock = field(default_factory=Clock)
    first: int = NEVER
    """The period of the first sample."""
    last: int = NEVER
    """That of the latest."""
    open: int = NEVER
    """The earliest period that is not closed. All are open until there is a sample."""
    spelling: Spelling = Spelling.SECONDS
    restart: bool = False
    """The next sample follows a declared break."""

    @classmethod
    def from_bytes(cls, grid: Grid, data: bytes) -> Self:
        version, spelling, restart, first, last, opened, newest, *witnesses = _HEAD.unpack_from(data)
        if version != VERSION:
            raise ValueError(f"the open periods were stored in version {version}, and this release reads {VERSION}")
        clock = Clock(newest, tuple(t for t in witnesses if t != NEVER))
        waiting = Readings.from_bytes(data[_HEAD.size :])
        return cls(grid, waiting, clock, first, last, opened, Spelling(spelling), restart)

    def to_bytes(self) -> bytes:
        witnesses = (self.clock.witnesses + (NEVER,) * WITNESSES)[:WITNESSES]
        periods = self.first, self.last, self.open
        head = _HEAD.pack(VERSION, self.spelling, self.restart, *periods, self.clock.newest, *witnesses)
        return head + self.waiting.to_bytes()

    @property
    def ahead(self) -> int:
        """How many readings are held back because their clock may be wrong."""
        return int((self.waiting.t > self.clock.newest).sum()) if self.clock.newest != NEVER else 0

    @property
    def unlearned(self) -> int:
        """How many readings wait in open periods, apart from those that are ahead."""
        return int((self.grid.periods(self.waiting) >= self.open).sum()) - self.ahead

    def after(self, first: float, last: float) -> "Sampler":
        """To go on from samples that came as rows, from time `first` to `last`. No period may be open before `last`."""
        begin, end = self.grid.nearest(microseconds([first, last])).tolist()
        clock = Clock(max(self.clock.newest, int(self.grid.start(end))))
        begin = begin if self.first == NEVER else min(begin, self.first)
        return replace(self, clock=clock, first=begin, last=end, open=max(self.open, end + 1), restart=False)

    def restarted(self) -> "Sampler":
        """After a declared break, time starts afresh. Flush first, since the open periods are let go."""
        return Sampler(self.grid, restart=self.restart or self.last != NEVER)

    def past_needed(self, readings: Readings) -> Whole:
        """The stretches of time, as rows [from, before) in microseconds, whose earlier `news` `add` needs as `past`."""
        periods = self.grid.periods(self.grid.snapped(readings))
        closed = distinct(periods[periods < self.open])
        # A sample takes readings from half a period before it to a whole one after.
        runs = np.flatnonzero(np.diff(closed) > 2)
        begins, ends = np.append(closed[:1], closed[runs + 1]), np.append(closed[runs], closed[-1:])
        return np.column_stack([self.grid.start(begins - 0.5) - 1, self.grid.start(ends + 1)])

    def add(
        self,
        readings: Readings,
        *,
        spelling: Spelling = Spelling.SECONDS,
        past: Readings = NO_READINGS,
        flush: bool = False,
        trusted: bool = False,
    ) -> Outcome:
        """Takes readings in the order of their arrival, and closes the periods that are due.

        `past` holds earlier `news`, oldest first, for at least the stretches that `past_needed` names. Without it, a
        repeat for a closed period passes for a late input or a lab result. `trusted` believes every time at once.
        """
        grid, spelling = self.grid, self.spelling.joined(spelling)
        known = Readings.joined(past, self.waiting).settled()
        news = grid.snapped(readings).settled()
        news = news[~known.holds(news)]
        periods, is_input = grid.periods(news), grid.is_input(news)
        closed = periods < self.open
        self._check_size(periods)

        is_lab = closed & ~is_input & (periods >= self.first) & (news.t >= self.clock.newest - limits.LAB_AGE * SECOND)
        late = int(closed.sum() - is_lab.sum())
        leap = 2**62 if trusted else round(grid.lateness * SECOND + LEAP * grid.period)
        clock = self.clock.advanced(news[~closed], leap, flush=flush)
        if trusted and len(self.waiting):
            clock = Clock(max(clock.newest, int(self.waiting.t.max())))
        kept = self._with_room(clock)
        # A late input changes no closed period, but it may be the value that the input has held since.
        waiting = Readings.joined(kept, news[~closed | is_input]).settled()
        sampler, samples = replace(self, waiting=waiting, clock=clock, spelling=spelling)._close(flush)
        return Outcome(
            sampler=sampler,
            samples=samples,
            labs=self._lab_results(known, news[is_lab]),
            news=news[~closed | is_input | is_lab],
            accepted=len(news) - late,
            repeated=len(readings) - len(news),
            late=late,
            lab_results=int(is_lab.sum()),
            dropped=len(self.waiting) - len(kept),
        )

    def _check_size(self, periods: Whole) -> None:
        most = CELLS // (self.grid.inputs + self.grid.outputs)
        if len(periods) > most and len(distinct(periods)) > most:
            raise TooManyError("readings", f"fall in more than {most:,} periods; send them in parts, oldest first")

    def _with_room(self, clock: Clock) -> Readings:
        """The waiting readings, less the farthest of those that time has now gone on behind."""
        t = self.waiting.t
        ahead = t[t > clock.newest]
        if len(ahead) <= AHEAD or clock.newest == self.clock.newest or clock.newest in self.clock.witnesses:
            return self.waiting
        return self.waiting[t < np.partition(ahead, AHEAD)[AHEAD]]

    def _due(self, periods: Whole, flush: bool) -> int:
        """The earliest period that stays open."""
        due, newest = self.open, self.clock.newest
        if newest != NEVER:
            due = max(due, int(self.grid.containing(newest - round(self.grid.lateness * SECOND))))
            if flush:
                due = int(np.max(periods[self.waiting.t <= newest] + 1, initial=due))
        if (excess := len(periods) - self.grid.inputs - limits.OPEN_READINGS) > 0:
            due = max(due, int(np.partition(periods, excess)[excess]) + 1)
        return due

    def _close(self, flush: bool) -> tuple["Sampler", Samples]:
        grid, waiting = self.grid, self.waiting
        own, is_input = grid.periods(waiting), grid.is_input(waiting)
        due = self._due(own, flush)
        closing = own < due
        # An input that changes within a period reaches its new value only in the next, so that is a sample too.
        between = is_input & (waiting.t != grid.start(own))
        periods = distinct(np.concatenate([own[closing], own[closing & between] + 1]))
        periods = periods[(periods >= self.open) & (periods < due)]
        rest = replace(self, waiting=waiting[~closing | self._last_of_each(closing & is_input)])
        if not len(periods):
            nothing = Samples(np.empty((0, grid.inputs)), np.empty((0, grid.outputs)), np.empty(0), False, periods)
            return replace(rest, open=NEVER if self.open == NEVER else due), nothing
        samples = Samples(
            u=grid.input_means(waiting[closing & is_input], periods),
            y=grid.output_means(waiting[closing & ~is_input & (own >= self.open)], periods),
            t=grid.start(periods) / SECOND,
            restart=self.restart,
            silent=np.diff(periods, prepend=periods[0] - 1 if self.last == NEVER else self.last) - 1,
        )
        first = int(periods[0]) if self.first == NEVER else self.first
        return replace(rest, first=first, last=int(periods[-1]), open=due, restart=False), samples

    def _last_of_each(self, among: Mask) -> Mask:
        """Of these waiting readings, each signal's latest."""
        signal, last = self.waiting.signal, among.copy()
        last[:-1] &= ~(among[1:] & (signal[1:] == signal[:-1]))
        return last

    def _lab_results(self, known: Readings, results: Readings) -> LabResults:
        grid = self.grid
        if not len(results):
            return LabResults(np.empty(0), np.empty(0, np.int64), np.empty(0), np.empty(0))
        periods = distinct(grid.periods(results))
        known = known[~grid.is_input(known) & np.isin(grid.periods(known), periods)]
        before = grid.output_means(known, periods)
        after = grid.output_means(Readings.joined(known, results).settled(), periods)
        changed = ~alike(before, after)
        # A null also withdraws a value that came as a row, which is not among the readings.
        cells = np.searchsorted(periods, grid.periods(results)), results.signal - grid.inputs
        changed[cells] |= np.isnan(after[cells])
        rows, outputs = np.nonzero(changed)
        return LabResults(grid.start(periods[rows]) / SECOND, outputs, after[changed], before[changed])
