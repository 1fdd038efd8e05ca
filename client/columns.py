"""Numbers, arrays, mappings and data frames, as the named columns that the service takes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from livesysid.schema import limits

Signals: TypeAlias = Mapping[str, Any] | ArrayLike | Sequence[float | None] | None
"""By name in a mapping, a data frame or one of its rows; or by position, with a row for each sample."""
Arrays: TypeAlias = dict[str, NDArray[np.float64]]


def _floats(values: Any, field: str) -> NDArray[np.float64]:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, np.nan, values.data)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if array.dtype.kind == "O":
            # pandas' NA, known without importing pandas.
            array = np.reshape([None if type(v).__name__ == "NAType" else v for v in array.flat], array.shape)
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{field} must hold numbers, with None or NaN for those not measured: {error}") from None
    # JSON has no infinity, and it must not pass for a value that was not measured.
    if np.isinf(array).any():
        raise ValueError(f"{field}, row {np.argwhere(np.isinf(np.atleast_1d(array)))[0, 0]}: the value is infinite")
    return array


def to_columns(data: Signals, names: Sequence[str], field: str, *, partial: bool = False) -> Arrays:
    """With `partial`, data that goes by name may leave signals out."""
    table: Any = data
    if data is None:
        table = {}
    elif hasattr(data, "columns"):
        table = {name: table[name] for name in names if name in table.columns}
    elif not isinstance(data, Mapping) and hasattr(data, "keys") and isinstance(next(iter(data.keys()), 0), str):
        table = {name: table[name] for name in names if name in table}
    if not isinstance(table, Mapping):
        array = _floats(table, field)
        if array.ndim < 2:
            array = array.reshape((-1, 1) if len(names) == 1 else (1, -1))
        if array.ndim != 2 or array.shape[1] != len(names):
            raise ValueError(f"{field} has shape {np.shape(table)}, and needs a column for each of {list(names)}")
        return dict(zip(names, array.T, strict=True))
    if unknown := [name for name in table if name not in names]:
        raise ValueError(f"{field} has {unknown[0]!r}, which is not one of {list(names)}")
    absent = [name for name in names if name not in table]
    if absent and not (partial and table):
        raise ValueError(f"{field} lacks {absent[0]!r}")
    columns = {name: np.atleast_1d(_floats(table[name], f"{field}.{name}")) for name in table}
    if nested := [name for name, column in columns.items() if column.ndim > 1]:
        raise ValueError(f"{field}.{nested[0]} must be a number or one column")
    return columns


def count_rows(*columns: NDArray[Any]) -> int:
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise ValueError(f"the columns must have one length, and have {sorted(lengths)}")
    return max(lengths, default=0)


def to_point(point: Signals, names: Sequence[str], field: str) -> dict[str, float]:
    columns = to_columns(point, names, field, partial=True)
    if count_rows(*columns.values()) > 1:
        raise ValueError(f"{field} must have one value for each signal")
    return {name: column.item() for name, column in columns.items()}


def to_lists(columns: Arrays, rows: slice = slice(None)) -> dict[str, list[float]]:
    return {name: column[rows].tolist() for name, column in columns.items()}


def to_arrays(*parts: Mapping[str, Sequence[float | None]]) -> Arrays:
    """The parts end to end, with NaN for null."""
    return {name: np.concatenate([np.array(part[name], np.float64) for part in parts]) for name in parts[0]}


def spell_times(t: NDArray[Any]) -> list[Any]:
    if t.dtype.kind == "M":
        # Each time is spelled alike in any batch, so that a retry matches what is stored.
        text = np.datetime_as_string(t, "s").astype(object)
        fine = t != t.astype("datetime64[s]")
        text[fine] = np.datetime_as_string(t[fine], "us")
        return list(text)
    values = (t / np.timedelta64(1, "s") if t.dtype.kind == "m" else t).tolist()
    return [v.isoformat() if isinstance(v, date) else v for v in values] if t.dtype.kind == "O" else list(values)


@dataclass(frozen=True)
class Batch:
    """Samples on their way to a session."""

    u: Signals
    y: Signals
    """None if no output was measured."""
    t: Any = None
    """Seconds, ISO 8601 text, or datetimes."""
    restart: bool = False

    def messages(
        self, inputs: Sequence[str], outputs: Sequence[str], offset: int, values: int
    ) -> Iterator[tuple[dict[str, Any], int]]:
        """Requests of at most this many values, each with its number of samples."""
        u = to_columns(self.u, inputs, "u")
        t = [] if self.t is None else [np.atleast_1d(np.asarray(self.t))]
        if self.y is None:
            y = dict.fromkeys(outputs, np.full(count_rows(*u.values(), *t) if u or t else 1, np.nan))
        else:
            y = to_columns(self.y, outputs, "y")
        count = count_rows(*u.values(), *y.values(), *t)
        step = min(limits.BATCH, values // (len(u) + len(y) + len(t)))
        for start in range(0, count, step):
            rows = slice(start, start + step)
            message = {"offset": offset + start, "u": to_lists(u, rows), "y": to_lists(y, rows)}
            message |= {"t": spell_times(t[0][rows]) if t else None, "restart": bool(self.restart) and start == 0}
            yield message, min(step, count - start)
