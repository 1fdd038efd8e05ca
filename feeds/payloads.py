"""An MQTT message as a time and a value."""

import json
from datetime import datetime
from typing import Any

from livesysid.feeds.config import Tag
from livesysid.readings import microseconds
from livesysid.schema import limits

PAYLOAD = 2**20
"""Bytes."""
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_WORDS = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0} | dict.fromkeys(["", "null", "unavailable", "unknown"])
_ABSENT = object()


def as_value(given: object) -> float | None:
    """None is a reading of bad quality."""
    if isinstance(given, str) and given.strip().lower() in _WORDS:
        return _WORDS[given.strip().lower()]
    if given is None:
        return None
    try:
        value = float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{str(given)[:60]!r} is not a number") from None
    return value if abs(value) <= limits.MAGNITUDE else None


def _field(document: Any, path: str) -> Any:
    """`a.b.0` goes into objects and lists, unless a key is spelled just so."""
    if isinstance(document, dict) and path in document:
        return document[path]
    first, _, rest = path.partition(".")
    if isinstance(document, list):
        document = {str(k): item for k, item in enumerate(document)}
    if not isinstance(document, dict) or first not in document:
        return _ABSENT
    return _field(document[first], rest) if rest else document[first]


def _seconds(given: Any, tag: Tag) -> float:
    if isinstance(given, str) and not given.replace(".", "", 1).isdecimal():
        moment = datetime.fromisoformat(given)
        if not (moment.tzinfo or tag.time_zone):
            raise ValueError(f"the time {given!r} has no zone; give the tag a time_zone")
        seconds = moment.replace(tzinfo=moment.tzinfo or tag.time_zone).timestamp()
    elif given is _ABSENT or isinstance(given, bool) or (number := as_value(given)) is None:
        raise ValueError(f"there is no time in the field {tag.time!r}")
    else:
        seconds = number / PER_SECOND[tag.time_unit]
    try:
        microseconds(seconds)
    except ValueError:
        raise ValueError(f"the time {given!r} is over 285 years from 1970; check the tag's time_unit") from None
    return seconds


def read(payload: bytes | bytearray, tag: Tag) -> tuple[float | None, float | None] | None:
    """The time, if the tag has its own, and the value. None if the message lacks the tag's field."""
    if len(payload) > PAYLOAD:
        raise ValueError(f"it has more than {PAYLOAD:,} bytes")
    if tag.field is None:
        return None, as_value(payload.decode())
    try:
        document = json.loads(payload)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if (value := _field(document, tag.field)) is _ABSENT:
        return None
    quality = _ABSENT if tag.quality is None else _field(document, tag.quality)
    good = quality is _ABSENT or str(quality).casefold() in {str(code).casefold() for code in tag.good}
    return None if tag.time is None else _seconds(_field(document, tag.time), tag), as_value(value) if good else None
