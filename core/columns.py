"""Users' samples as arrays, in the spec's order of signals."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.loop import BREAK
from livesysid.schema.limits import MAGNITUDE

Signals = Any
"""Columns by name, as in a dict or a data frame, or an array with a row for each sample. None and NaN are missing."""


def _numbers(field: str, values: Any) -> Floats:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(field, f"must hold numbers: {error}") from None


def _by_name(field: str, given: Mapping[str, Any], names: list[str], partial: bool) -> Floats:
    # One conversion serves the usual case. The rest of this function finds out what else was given.
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        array = np.array([given[name] for name in names], np.float64, order="F").T
        if array.ndim == 2 and len(given) == len(names):
            return array
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"{field}.{unknown[0]}", f"is not one of {names}")
    if not partial and (absent := [name for name in names if name not in given]):
        raise InputError(f"{field}.{absent[0]}", "is missing; send null for a value that was not measured")
    columns = {name: np.atleast_1d(_numbers(f"{field}.{name}", given[name])) for name in names if name in given}
    rows = max(map(len, columns.values()), default=0)
    array = np.full((rows, len(names)), np.nan)
    for name, column in columns.items():
        if column.shape != (rows,):
            raise InputError(f"{field}.{name}", f"has {len(column)} values, where {rows} are needed")
        array[:, names.index(name)] = column
    return array


def as_array(field: str, given: Signals, names: list[str], partial: bool = False) -> Floats:
    if given is None or hasattr(given, "keys"):
        return _by_name(field, {} if given is None else given, names, partial)
    array = _numbers(field, given)
    if array.ndim < 2:
        array = array.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if array.ndim != 2 or array.shape[1] != len(names):
        raise InputError(field, f"needs a column for each of {names}, and has the shape {array.shape}")
    return array if array.flags.c_contiguous and array.flags.writeable else array.copy()


def check_size(field: str, array: Floats, names: list[str]) -> Floats:
    if (large := np.abs(array) > MAGNITUDE).any():
        row, column = np.argwhere(large)[0]
        raise InputError(f"{field}.{names[column]}", f"must be finite, and at most {MAGNITUDE:g} in size", int(row))
    return array


def as_samples(prefix: str, u: Signals, y: Signals, inputs: list[str], outputs: list[str]) -> tuple[Floats, Floats]:
    u, y = as_array(f"{prefix}u", u, inputs), as_array(f"{prefix}y", y, outputs)
    if not inputs:
        u = np.empty((len(y), 0))
    if len(u) != len(y):
        raise InputError(f"{prefix}y.{outputs[0]}", f"has {len(y)} values, where {prefix}u.{inputs[0]} has {len(u)}")
    return u, y


def _gaps(steps: Floats, period: float, depth: int) -> Table:
    gaps = np.maximum(np.rint(np.minimum(steps, period * (depth + 2)) / period) - 1, 0).astype(np.int64)
    return np.where(gaps > depth, BREAK, gaps)


def as_gaps(t: Any, rows: int, period: float | None, previous: float | None, depth: int) -> tuple[Table, float]:
    """The unmeasured periods before each sample, and the last sample's time."""
    if period is None:
        raise InputError("t", "needs the session to have a sample_time")
    times = np.atleast_1d(_numbers("t", t))
    if times.shape != (rows,):
        raise InputError("t", f"has {len(times)} values, where {rows} are needed")
    if (wrong := ~(np.abs(times) <= MAGNITUDE)).any():
        raise InputError("t", "must be finite", int(wrong.argmax()))
    steps = np.diff(times, prepend=times[0] if previous is None else previous)
    if (wrong := steps[int(previous is None) :] <= 0).any():
        message = "must be later than the time before it; after a clock was reset, declare a break with restart"
        raise InputError("t", message, int(wrong.argmax()) + (previous is None))
    return _gaps(steps, period, depth), float(times[-1])


def filled_periods(t: Any, period: float, previous: float | None, depth: int) -> int:
    """How many unmeasured periods lie in the gaps of `t`. It refuses nothing, and leaves that to `as_gaps`."""
    try:
        times = _numbers("t", t).ravel()
    except InputError:
        return 0
    times = times[np.abs(times) <= MAGNITUDE]
    steps = np.diff(times, prepend=times[:1] if previous is None else previous)
    return int(np.maximum(_gaps(np.maximum(steps, 0), period, depth), 0).sum())
