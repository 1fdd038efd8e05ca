"""Readings of many signals, as two flat arrays."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from livesysid.readings.errors import ReadingError

Floats = NDArray[np.float64]
Whole = NDArray[np.int64]
Mask = NDArray[np.bool_]

SECOND = 1_000_000
"""Times are whole microseconds, so that one instant is the same however it was spelled."""
FARTHEST = 2**53
"""The largest size of a time: 285 years, which a float still holds exactly."""
NEVER = -(2**54)
"""Earlier than any time or period."""
_TIME_BITS = 55


class Spelling(IntEnum):
    """What the times mean."""

    SECONDS = 0
    """Numbers, which fit either of the others."""
    INSTANT = 1
    """Dates with a zone."""
    LOCAL = 2
    """Dates without one: the plant's own clock."""

    def joined(self, other: "Spelling") -> "Spelling":
        if self and other and self != other:
            raise ReadingError("t", "times with a zone and times without one cannot be compared; keep to one kind")
        return self or other


def microseconds(seconds: ArrayLike, field: str = "t") -> Whole:
    seconds = np.asarray(seconds, np.float64)
    if (wrong := ~(np.abs(seconds) < FARTHEST / SECOND)).any():
        message = "lies more than 285 years from 1970; a number counts seconds, not milliseconds"
        raise ReadingError(field, message, int(wrong.argmax()))
    ticks: Whole = np.rint(seconds * SECOND).astype(np.int64)
    return ticks


def spelled(seconds: Floats, spelling: Spelling) -> NDArray[Any]:
    """Times as a session stores them: numbers, or ISO 8601 that ends in Z only if it is an instant."""
    if spelling == Spelling.SECONDS:
        return seconds
    ticks = np.rint(seconds * SECOND).astype(np.int64)
    moments, zone = ticks.view("datetime64[us]"), "UTC" if spelling == Spelling.INSTANT else "naive"
    # Each time is spelled alike in any batch.
    text: NDArray[Any] = np.datetime_as_string(moments, "s", zone).astype(object)  # type: ignore[call-overload]
    fine = ticks % SECOND != 0
    text[fine] = np.datetime_as_string(moments[fine], "us", zone)  # type: ignore[call-overload]
    return text


def key(signal: Any, t: Any) -> Whole:
    """One number that sorts by signal and then by time, so that one search or sort serves all signals."""
    return (np.asarray(signal, np.int64) << _TIME_BITS) + (np.asarray(t, np.int64) - NEVER)


@dataclass(frozen=True, eq=False)
class Readings:
    """Signals are numbered with the inputs first. A value of NaN is a reading of bad quality."""

    keys: Whole
    values: Floats

    @classmethod
    def of(cls, signal: ArrayLike, t: ArrayLike, values: ArrayLike) -> Self:
        """`t` is in microseconds."""
        return cls(key(signal, t), np.asarray(values, np.float64))

    @classmethod
    def joined(cls, *parts: "Readings") -> Self:
        keys = np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)])
        return cls(keys, np.concatenate([np.empty(0), *(part.values for part in parts)]))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        keys, values = np.frombuffer(data, "<i8").reshape(2, -1)
        return cls(keys, values.view("<f8"))

    def to_bytes(self) -> bytes:
        """16 bytes a reading."""
        return self.keys.astype("<i8").tobytes() + self.values.astype("<f8").tobytes()

    @property
    def signal(self) -> Whole:
        return self.keys >> _TIME_BITS

    @property
    def t(self) -> Whole:
        t: Whole = (self.keys & (2**_TIME_BITS - 1)) + NEVER
        return t

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Mask | Whole | slice) -> "Readings":
        return Readings(self.keys[which], self.values[which])

    def settled(self) -> "Readings":
        """In the order of their keys. Of those for one signal and time, the last one counts."""
        if (self.keys[1:] > self.keys[:-1]).all():
            return self
        ordered = self[np.argsort(self.keys, kind="stable")]
        return ordered[np.append(ordered.keys[1:] != ordered.keys[:-1], True)]

    def holds(self, others: "Readings") -> Mask:
        """Which of the others are among these settled readings, with the same value."""
        if not len(self):
            return np.zeros(len(others), bool)
        near = self[np.minimum(np.searchsorted(self.keys, others.keys), len(self) - 1)]
        held: Mask = (near.keys == others.keys) & alike(near.values, others.values)
        return held


NO_READINGS = Readings.joined()


def alike(a: Floats, b: Floats) -> Mask:
    same: Mask = (a == b) | (np.isnan(a) & np.isnan(b))
    return same


def distinct(numbers: Whole) -> Whole:
    """In order. Unlike `np.unique`, it is quick on the sorted runs that readings come in."""
    ordered = np.sort(numbers, kind="stable")
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered
