"""InfluxDB line protocol as readings."""

import io
import re
from array import array
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from line_protocol_parser import LineFormatError, parse_line  # type: ignore[import-untyped]

from livesysid.readings.errors import TooManyError
from livesysid.readings.series import FARTHEST, SECOND, Readings
from livesysid.schema import limits

Precision = Literal["ns", "us", "ms", "s"]
NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
LINE_LENGTH = 2**20

_LINE = re.compile(rb'(?:#[^\n]*+|(?:[^ \n\\]++|\\[^\n])*+(?:[^\n=]++|="(?:[^"\\]++|\\.)*+"|=)*+)\n?', re.DOTALL)
"""A line end within a field's quoted text does not end the line. Before the fields, a quote is only a character."""


class Lines(NamedTuple):
    readings: Readings
    """Their times are instants."""
    skipped: int
    """Fields that are no signal's, or that hold text."""
    refused: int
    """Lines that could not be read. The others stand, as in InfluxDB, since a collector drops a batch that fails."""
    fault: str | None
    """What was wrong with the first of those."""


def from_lines(body: bytes, signals: Sequence[str], precision: Precision, now: float) -> Lines:
    """A field goes to the signal `measurement.field`, or else `field`. A line with no time is from `now`."""
    if body.count(b"\n") > limits.VALUES:
        raise TooManyError("body", f"has more than {limits.VALUES:,} lines; send it in parts")
    routes = {name: signal for signal, name in enumerate(signals)}
    by_measurement: dict[str, dict[str, int]] = {}
    for name, signal in routes.items():
        for dot in re.finditer(r"\.", name):
            by_measurement.setdefault(name[: dot.start()], dict(routes))[name[dot.end() :]] = signal
    unit = NANOSECONDS[precision]
    farthest, untimed, largest = FARTHEST * 1_000 // unit, round(now * 1e9 / unit), limits.MAGNITUDE
    found, times, values = array("b"), array("q"), array("d")
    skipped, refused, fault = 0, 0, None

    lines: Iterable[bytes] = (match[0] for match in _LINE.finditer(body)) if b'="' in body else io.BytesIO(body)
    for number, line in enumerate(lines, 1):
        try:
            if len(line) > LINE_LENGTH:
                raise ValueError(f"It is longer than {LINE_LENGTH:,} bytes.")
            if (point := parse_line(line)) is None:
                continue
            if (time := point["time"]) is None:
                time = untimed
            elif not -farthest < time < farthest:
                raise ValueError(f"With precision={precision}, its time lies more than 285 years from 1970.")
        except (LineFormatError, ValueError) as error:
            if line.strip():
                refused, fault = refused + 1, fault or f"line {number}: {error}"
            continue
        route = by_measurement.get(point["measurement"], routes)
        for name, value in point["fields"].items():
            if name in route and type(value) is not str:
                found.append(route[name])
                times.append(time)
                values.append(value)
            else:
                skipped += 1
        if len(values) > limits.VALUES:
            raise TooManyError("body", f"has more than {limits.VALUES:,} readings; send it in parts")

    t = np.asarray(times, np.int64)
    t = (t + 500) // 1_000 if precision == "ns" else t * (unit * SECOND // 10**9)
    # An instrument's overflow is a reading of bad quality.
    return Lines(Readings.of(found, t, np.where(np.abs(values) > largest, np.nan, values)), skipped, refused, fault)
