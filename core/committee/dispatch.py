"""Calls one of the contract's kernels for every kind of member.

The calls are strung together when this module is imported, and inlined. So all specs share one compiled loop, each
kind is compiled once, and a kind that a model lacks costs it one comparison.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from livesysid.core.committee.kinds import KINDS
from livesysid.core.conditioning.state import Stream
from livesysid.core.jit import Table, view
from livesysid.core.member import Kernels


class Seated(NamedTuple):
    """One kind's members as kernels get them."""

    first: int
    end: int
    """They have the seats from `first` up to this one. With none, they take no part."""
    wiring: Any
    state: Any
    work: Any


Roster = tuple[Seated, ...]
"""In the order of `KINDS`."""
Call = Callable[[Roster, Stream, Any, Table], None]
Question = Callable[[Roster], bool]


@view
def _nobody(roster: Roster, stream: Stream, given: Any, seats: Table) -> None:
    pass


@view
def _no(roster: Roster) -> bool:
    return False


def _then(before: Call, kind: tuple[int, Any]) -> Call:
    index, method = kind

    @view
    def call(roster: Roster, stream: Stream, given: Any, seats: Table) -> None:
        before(roster, stream, given, seats)
        own = roster[index]
        if own.first < own.end:
            method(own.wiring, own.state, own.work, stream, given, seats[own.first : own.end])

    return call


def _or_trained(before: Question, kind: tuple[int, Any]) -> Question:
    index, is_trained = kind

    @view
    def ask(roster: Roster) -> bool:
        own = roster[index]
        return before(roster) or (own.first < own.end and is_trained(own.state))

    return ask


def _or_due(before: Question, kind: tuple[int, Any]) -> Question:
    index, due_in = kind

    @view
    def ask(roster: Roster) -> bool:
        own = roster[index]
        return before(roster) or (own.first < own.end and due_in(own.state) <= 0)

    return ask


def _chain(link: Callable[[Any, tuple[int, Any]], Any], end: Any, choose: Callable[[Kernels], Any]) -> Any:
    return reduce(link, [(index, method) for index, kind in enumerate(KINDS) if (method := choose(kind.kernels))], end)


enter: Call = _chain(_then, _nobody, lambda kernels: kernels.enter)
observe: Call = _chain(_then, _nobody, lambda kernels: kernels.observe)
fork: Call = _chain(_then, _nobody, lambda kernels: kernels.fork)
run: Call = _chain(_then, _nobody, lambda kernels: kernels.run)
is_any_trained: Question = _chain(_or_trained, _no, lambda kernels: kernels.is_trained)
is_work_due: Question = _chain(_or_due, _no, lambda kernels: kernels.due_in)
