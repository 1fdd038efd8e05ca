"""All that is done to a part of the state, as its fields declare it."""

from collections.abc import Callable, Container, Iterator, MutableMapping
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, Table, dtype_of
from livesysid.core.state.fields import LARGEST_VALUE, MOST_COUNT, Field, Life, Merge, Rescale, keep, share, take

State = Any
"""A named tuple of arrays."""


class Item(NamedTuple):
    """An array, or one column of a table."""

    array: int
    column: str | None
    name: str | None
    """In a snapshot."""
    field: Field
    life: Life

    def of(self, state: State) -> Table:
        array: Table = state[self.array]
        return array if self.column is None else array[self.column]


@cache
def _fields(declaring: type) -> dict[str, Field]:
    hints = get_type_hints(declaring, include_extras=True)
    return {name: next((x for x in get_args(hint) if isinstance(x, Field)), Field()) for name, hint in hints.items()}


def _stored_name(name: str, field: Field) -> str | None:
    return field.stored if isinstance(field.stored, str) else name if field.stored else None


def _items(declaring: type, prefix: str) -> Iterator[list[Item]]:
    """By array."""
    for index, (name, field) in enumerate(_fields(declaring).items()):
        if field.life is None:
            raise TypeError(f"{declaring.__name__}.{name} must declare its life")
        stored = _stored_name(name, field)
        if not dtype_of(field.of).names:
            yield [Item(index, None, stored and prefix + stored, field, field.life)]
            continue
        items = []
        for column, own in _fields(field.of).items():
            life, suffix = own.life or field.life, _stored_name(column, own)
            if (life.twin is share) != (field.life.twin is share):
                raise TypeError(f"{declaring.__name__}.{name} must be shared whole or not at all")
            label = stored and suffix and f"{prefix}{stored}.{suffix}"
            items.append(Item(index, column, label, own._replace(filled=field.filled), life))
        yield items


def _largest(mine: Table, other: Table) -> None:
    np.maximum(mine, other, out=mine)


def _zeros(like: Table) -> Table:
    return np.zeros(like.shape, like.dtype)


def _empty(like: Table) -> Table:
    """For a ring, whose rows are not read before they are written."""
    return np.empty(like.shape, like.dtype)


class Merges(list[tuple[Item, Merge]]):
    """What one event does to a part."""

    def __call__(self, mine: State, other: State) -> None:
        for item, merge in self:
            merge(item.of(mine), item.of(other))


class Part:
    """A declared state, at the sizes that its owner gives it. If it is not `present`, its arrays are empty."""

    def __init__(self, declaring: type, owner: Any, prefix: str = "", present: bool = True) -> None:
        self._type: Any = declaring
        self._owner, fields = owner, _fields(declaring).values()
        shapes = [field.shape(owner) for field in fields]
        self._blanks = [
            (shape if present else (0,) * len(shape), dtype_of(field.of))
            for shape, field in zip(shapes, fields, strict=True)
        ]
        self._arrays = list(_items(declaring, prefix)) if present else []
        self.items = [item for items in self._arrays for item in items]
        starts = [(item, self._value(item.field.start)) for item in self.items]
        self._starts = [(item, start) for item, start in starts if np.any(start)]
        self._per_run = {
            n: ((1, *self._blanks[n][0][1:]), self._blanks[n][1]) for n, x in enumerate(fields) if x.per_run
        }
        # A twin is made for each `history` and late value. Copying a table and mending a few columns is quickest.
        copied = {item.array for item in self.items if item.life.twin is take}
        shared = {item.array for item in self.items if item.life.twin is share}
        self._twin_arrays: list[Callable[[Table], Table]] = [
            np.asarray if n in shared else np.ndarray.copy if n in copied else _empty if field.filled else _zeros
            for n, field in enumerate(fields)
        ]
        self._twin_starts = [
            (item, start)
            for item, start in starts
            if item.life.twin not in (take, share) and (item.array in copied or np.any(start))
        ]
        self._into_twin = self._merges(lambda life: keep if life.twin is take else life.twin)

        def by_rescale(*taken: Rescale) -> Merges:
            merges = dict.fromkeys(taken, take) | {Rescale.LARGEST: _largest}
            return self._merges(lambda life: merges.get(life.rescale, keep))

        self.restore = self._merges(lambda life: life.restore)
        self.take_learned = self._merges(lambda life: take if life.restore is take else keep)
        self.seed = self._merges(lambda life: take if life.rescale is Rescale.REFINE else keep)
        self.refine = by_rescale(Rescale.RELEARN, Rescale.REFINE)
        self.start_over = by_rescale(Rescale.RELEARN, Rescale.REFINE, Rescale.START_OVER)
        self.lend = self._merges(lambda life: take if life.late else keep)
        self.rebuild = self._merges(lambda life: life.rebuild)

    def _value(self, declared: Any) -> Any:
        return declared(self._owner) if callable(declared) else declared

    def _merges(self, choose: Callable[[Life], Merge]) -> Merges:
        """A merge that all of a table's columns share is given the whole table."""
        merges = Merges()
        for items in self._arrays:
            chosen = [(item, choose(item.life)) for item in items]
            if len({merge for _, merge in chosen}) == 1:
                chosen = [(items[0]._replace(column=None), chosen[0][1])]
            merges += [(item, merge) for item, merge in chosen if merge not in (keep, share)]
        return merges

    def start(self) -> State:
        state = self._type(*[np.zeros(*blank) for blank in self._blanks])
        for item, start in self._starts:
            item.of(state)[...] = start
        return state

    def copy(self, state: State) -> State:
        return self._type(*map(np.ndarray.copy, state))

    def twin(self, state: State) -> State:
        twin = self._type(*[make(array) for make, array in zip(self._twin_arrays, state, strict=True)])
        for item, start in self._twin_starts:
            item.of(twin)[...] = start
        self._into_twin(twin, state)
        return twin

    def with_own_run(self, state: State) -> State:
        """The same arrays, but for one new lane in place of the trials'."""
        arrays = list(state)
        for n, blank in self._per_run.items():
            arrays[n] = np.zeros(*blank)
        return self._type(*arrays)

    def learned_alike(self, one: State, other: State) -> bool:
        return all(item.of(one).tobytes() == item.of(other).tobytes() for item, _ in self.take_learned)

    def stored(self, state: State) -> Iterator[tuple[str, Table, Field]]:
        """Views of what a snapshot holds."""
        for item in self.items:
            if item.name:
                array, filled = item.of(state), item.field.filled
                yield item.name, array[: filled(state)] if filled else array, item.field

    def load(self, unread: MutableMapping[str, Floats], uploaded: bool, blank: Container[str]) -> State:
        """Takes this part's arrays out of `unread`, and checks each against its declaration."""
        state = self.start()
        for name, target, field in self.stored(state):
            label = f"snapshot.state.{name}"
            if (values := unread.pop(name, None)) is None:
                if name in blank or name.partition(".")[0] in blank:
                    continue
                raise InputError(label, "is missing")
            if values.size != target.size:
                raise InputError(label, f"has {values.size} values, where the spec needs {target.size}")
            values = values.reshape(target.shape)
            if not (valid := self._in_range(values, target.dtype.kind, field, uploaded)).all():
                raise InputError(label, "holds a value that is out of range", int(valid.argmin()))
            target[...] = values
        return state

    def _in_range(self, values: Floats, kind: str, field: Field, uploaded: bool) -> Table:
        low, high = {"f": (-LARGEST_VALUE, LARGEST_VALUE), "i": (0, MOST_COUNT), "b": (0, 1)}[kind]
        low = low if field.low is None else self._value(field.low)
        high = high if field.high is None else self._value(field.high)
        if kind == "i" and not uploaded:
            # A count that was uploaded at its limit goes on, and its model must still be able to read what it stores.
            high = high + MOST_COUNT * (high >= MOST_COUNT)
        valid: Table = (values >= low) & (values <= high)
        if kind != "f":
            valid &= values == np.floor(values)
        return valid | np.isnan(values) if field.missing else valid
