"""The search for each output's structure, in rounds of small steps.

One step is taken between two samples, and all that it needs is in the state. When a round begins depends on the samples
alone. So no sample waits for a whole search, and neither batching nor a restart can change the result.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Table
from livesysid.core.process import moves
from livesysid.core.process.changes import find_change
from livesysid.core.process.fit import Fit, refit
from livesysid.core.process.install import go_live, install
from livesysid.core.process.kernels import NOTICE, Work
from livesysid.core.process.loads import find_loads, without_loads
from livesysid.core.process.loops import fitted_until, watch_loops
from livesysid.core.process.memory import FULL, make_room
from livesysid.core.process.record import Record, measured_blocks
from livesysid.core.process.state import DRAFT, FIRST_ROUND, INSTALLED, Move, ProcessState, Search, memory_of
from livesysid.core.process.stored import load, rescaled, save
from livesysid.core.process.uncertainty import assess

GROWTH, FULL_GROWTH = 1.16, 1.7
"""A round is due when the measurements have grown this many times, and a full one at the second figure."""
LONGEST, LONGEST_FULL = 4_000, 16_000
"""Or when they have grown by this many."""
PAYMENT, PAYMENT_AN_INPUT = 30, 12
"""The work that each sample pays for. So a plant that is hard to fit is searched less often, and costs no more."""
LEAST_ROWS = 8
NEVER = 2**50


class Rights(NamedTuple):
    """What the spec's lags allow each input."""

    acts: Table
    instant: Table


class Round:
    """One step of one output's round."""

    def __init__(self, state: ProcessState, work: Work, stream: Stream, output: int, rights: Rights) -> None:
        self.state, self.work, self.stream, self.output = state, work, stream, output
        self.search: Search = state.searches[output]
        self.rights = rights

    def step(self) -> None:
        state, search, output = self.state, self.search, self.output
        if search.move == Move.REFIT:
            watch_loops(state, output)
        rows = measured_blocks(memory_of(state), output, search.since, fitted_until(state, output))
        record = (
            Record(memory_of(state), output, rows, state.scales[output, DRAFT], self.rights.acts) if len(rows) else None
        )
        if record is None or len(record) < LEAST_ROWS or not record.span:
            if search.held_since:
                self._forget(INSTALLED)
            self._end()
            return
        loops = state.loops[output]
        looped = self.stream.scales["looped"][: len(loops)] | (5 * loops["answered"] > loops["tested"])
        self.instant = self.rights.instant & ~looped
        model = rescaled(load(state, output, DRAFT), state.scales[output, DRAFT], record.scales)
        model, starting = moves.allowed(model, self.instant), search.move == Move.REFIT
        if starting:
            fit = find_loads(refit(record, replace(model, loads=()), afresh=True))
            search.full |= len(fit.model.loads) > len(model.loads)
        else:
            fit = refit(record, model, steps=1)
        save(state, output, DRAFT, self._moved(fit).model, record.scales)
        paid = record.means.work // (PAYMENT + PAYMENT_AN_INPUT * len(loops))
        search.owed = max(search.owed, state.filling[0].samples) + paid

    def _moved(self, fit: Fit) -> Fit:
        search, count = self.search, len(fit.model.branches)
        if search.move == Move.REFIT:
            search.full |= search.measured >= search.next_full_round
            search.move, search.branch, search.grown = Move.RESHAPE if search.full else Move.INSTALL, count, 0
        elif search.move == Move.RESHAPE and min(search.branch, count):
            search.branch = min(search.branch, count) - 1
            return moves.reshape(fit, search.branch, self.instant)
        elif search.move in (Move.RESHAPE, Move.BEND):
            search.move = Move.GROW
            return moves.bend(fit)
        elif search.move == Move.GROW:
            return self._grown(fit)
        elif not self._cut(fit):
            self._install(fit)
        return fit

    def _grown(self, fit: Fit) -> Fit:
        search = self.search
        grown = moves.grow(fit, self.instant) if search.grown < self.state.kinds.shape[2] else fit
        if grown is fit:
            search.move = Move.INSTALL
            return fit
        search.move, search.grown = Move.BEND, search.grown + 1
        shaped = moves.reshape(grown, len(grown.model.branches) - 1, self.instant)
        if len(shaped.model.branches) < len(grown.model.branches) and moves.merit(shaped) < moves.merit(fit) + 1:
            search.move = Move.INSTALL
        return shaped

    def _cut(self, fit: Fit) -> bool:
        """If the plant has changed, starts again on what came since. Only a full round rules out other causes."""
        search = self.search
        if (change := find_change(without_loads(fit))) is None:
            return False
        if search.full:
            search.since, search.changed_input, search.changes = *change, search.changes + 1
            since = self.state.output_blocks["start"][:, self.output] >= search.since
            search.measured = int(self.state.output_blocks["count"][since, self.output].sum())
        search.move, search.full = Move.REFIT, True
        return True

    def _install(self, fit: Fit) -> None:
        corrected, widened = moves.correct(fit)
        doubts = assess(widened, self.instant)
        if doubts.promising and not (self.search.full or self.search.declined):
            self.search.move, self.search.full = Move.REFIT, True
            return
        self.search.declined = doubts.promising
        install(self.state, self.output, corrected, doubts)
        go_live(self.state, self.work, self.stream, self.output)
        self._end()

    def _end(self) -> None:
        search, now = self.search, self.state.filling[0].samples
        measured, early = search.measured, search.measured < search.next_round
        search.next_round = measured + max(int(min((GROWTH - 1) * measured, LONGEST)), FIRST_ROUND // 2)
        if search.full:
            search.next_full_round = measured + int(min((FULL_GROWTH - 1) * measured, LONGEST_FULL))
        troubled = early and now - search.ended_at < 4 * search.patience
        search.patience = min(2 * search.patience, LONGEST) if troubled else 4 * NOTICE
        search.move, search.full, search.surprise, search.ended_at = Move.NONE, False, 0.0, now
        self.state.activities["energy_known"] = self.state.activities["energy"]

    def _forget(self, which: int) -> None:
        self.state.structures[self.output, which : which + 1].view(np.uint8)[:] = 0
        if which == INSTALLED:
            go_live(self.state, self.work, self.stream, self.output)

    def give_up(self) -> None:
        """The installed model carries on, and the next round starts from nothing."""
        self._forget(DRAFT)
        self._end()
        self.search.next_full_round = 0


def work_off(state: ProcessState, work: Work, stream: Stream, rights: Rights) -> None:
    """Makes room in the memory if it is full, and takes one step of the first round that is due."""
    filling, schedule = state.filling[0], state.schedule[0]
    with np.errstate(all="ignore"):
        if filling.blocks >= FULL:
            for output in range(len(state.searches)):
                watch_loops(state, output)
            make_room(memory_of(state))
        if schedule.due_at > filling.samples:
            return
        waiting = np.flatnonzero(state.searches["move"])
        if len(waiting):
            round = Round(state, work, stream, int(waiting[state.searches["ended_at"][waiting].argmin()]), rights)
            try:
                round.step()
            except (ArithmeticError, np.linalg.LinAlgError):
                round.give_up()
    schedule.due_at = filling.samples + 1 if state.searches["move"].any() else NEVER
