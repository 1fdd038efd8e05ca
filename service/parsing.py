"""From a body to a message. Pydantic holds the GIL for all of a text, so it gets a large one in slices."""

import re
import secrets
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from fastapi.exceptions import RequestValidationError
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError

from livesysid.core import InputError
from livesysid.schema import limits
from livesysid.schema.base import Number
from livesysid.schema.check import CheckRequest
from livesysid.schema.forecasts import ForecastRequest, Origin
from livesysid.schema.readings import ReadingBatch
from livesysid.schema.samples import Batch, History, Measurement
from livesysid.service.threads import give_way

M = TypeVar("M", bound=BaseModel)

MANY_FAULTS = 10_000
"""Pydantic lists all of a body's faults or none, and holds the GIL meanwhile."""
SLICE = 4096
"""Bytes of a column that are parsed at a time."""
_LONG_COLUMN = re.compile(rb'\[[^][{}"]{%d,}+\]' % SLICE)
_NUMBERS = TypeAdapter(list[Number | None])


def parse(kind: type[M], body: bytes) -> M:
    """An empty body stands for `{}`."""
    try:
        return kind.model_validate_json(body or b"{}")
    except ValidationError as error:
        if error.error_count() > MANY_FAULTS:
            raise InputError("body", f"has {error.error_count()} faults; send a part of it to see them") from None
        faults = error.errors(include_url=False, include_context=False, include_input=False)
        raise RequestValidationError(faults) from None


def _tables(message: BaseModel | None) -> list[dict[str, Any]]:
    """Those of the message's fields that hold columns by name."""
    if isinstance(message, History):
        return [message.u, message.y]
    if isinstance(message, Measurement):
        return [message.y]
    futures = [message.u or {}, *(message.candidates or ())] if isinstance(message, ForecastRequest) else []
    return futures + _tables(message.history) if isinstance(message, Origin) else []


def _column(body: bytes, opening: int, closing: int) -> NDArray[np.float64]:
    """The list between two brackets."""
    parts, start = [], opening + 1
    while start <= closing:
        stop = comma if (comma := body.find(b",", start + SLICE, closing)) >= 0 else closing
        parts.append(np.array(_NUMBERS.validate_json(b"[%s]" % body[start:stop]), np.float64))
        start = stop + 1
        give_way()
    if not all(map(len, parts)) or sum(map(len, parts)) > limits.BATCH:
        raise ValueError("A comma has no value after it, or the column is too long.")
    return np.concatenate(parts)


def _in_slices(kind: type[M], body: bytes) -> M:
    """Parses the body with a mark in place of each long column, then the columns. Any doubt is a ValueError."""
    mark, outline, end = secrets.randbits(52), [], 0
    spans: dict[float, tuple[int, int]] = {}
    for found in _LONG_COLUMN.finditer(body):
        outline += [body[end : found.start()], b"[%d,%d]" % (mark, len(spans))]
        spans[len(spans)], end = (found.start(), found.end() - 1), found.end()
        give_way()
    message = kind.model_validate_json(b"".join([*outline, body[end:]]))

    def is_mark(column: list[Any]) -> bool:
        return len(column) == 2 and column[0] == mark

    for table in _tables(message):
        for name, column in table.items():
            table[name] = _column(body, *spans.pop(column[1])) if is_mark(column) else np.array(column, np.float64)
    series = list(message.readings.values()) if isinstance(message, ReadingBatch) else []
    for timed in [message] if isinstance(message, Batch | CheckRequest) else series:
        if timed.t and is_mark(timed.t):
            if np.isnan(times := _column(body, *spans.pop(float(timed.t[1])))).any():
                raise ValueError("A time is null.")
            timed.t = times.tolist()
    for own in series:
        if is_mark(own.value):
            own.value = _column(body, *spans.pop(own.value[1] or 0)).tolist()
        if len(own.t) != len(own.value):
            raise ValueError("A reading lacks its time or its value.")
    if spans:
        raise ValueError("A long list is not a column.")
    return message


def parse_large(kind: type[M], body: bytes) -> M:
    """For a thread. Columns come as arrays: lists take four times the memory, and the event loop would free them."""
    if issubclass(kind, History | Measurement | Origin | ReadingBatch):
        # A fault is reported from the whole body, which gives its true place.
        with suppress(ValueError):
            return _in_slices(kind, body)
    return parse(kind, body)
