"""How a column of text reads as times."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from livesysid.client.files.numbers import NumberColumn, is_number, line_of, plain, tidied
from livesysid.client.files.options import FileError, FileOptions
from livesysid.readings import Spelling
from livesysid.readings.series import FARTHEST, SECOND, Floats, Mask, Whole

DAY = 86_400
UNITS = {
    "ns": (1, 10**9),
    "us": (1, 10**6),
    "ms": (1, 1_000),
    "s": (1, 1),
    "min": (60, 1),
    "h": (3_600, 1),
    "d": (DAY, 1),
}
"""In seconds, as a fraction, since 0.001 has no exact float."""
EXCEL_EPOCH = 25_569
"""1970-01-01 as a spreadsheet's day number."""
RECENT = 10**9
"""Seconds from 1970 to 2001. A logger that counts more began counting in 1970."""

_UNIT_IN_NAME = re.compile(
    r"(?:^|[\W_]|time|stamp)(?:(ns|nsec|nanos\w*)|([uμ]s|[uμ]sec|micros\w*)|(ms|msec|millis\w*)|(secs?|seconds?|(?<![a-z])s)"
    r"|(mins?|minutes?)|(h|hrs?|hours?)|((?<![a-z])d|days?))\W*$"
)
_COMPACT_DATE = re.compile(r"(19[89]|20[0-5])\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?")
_USUAL = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{4})([ T])\d\d?:\d\d(:\d\d(\.\d+)?)?(Z?)")
_ZONE = r" ?(?P<zone>(?:z|utc|gmt)?(?:[+-]\d\d(?::?\d\d)?)?)$"
_STAMP = rf"^(?P<date>.*?\d)(?:[ ,t_]+(?P<clock>\d\d?[:.]\d\d[\d:.,]*(?: ?[ap]\.?m\.?)?){_ZONE}|$)"
_ELAPSED = rf"^(?:(?P<days>\d+) days?,? )?(?P<hours>\d+)(?P<rest>[:.]\d\d[\d:.,]*(?: ?[ap]\.?m\.?)?){_ZONE}"
_CLOCK_FORMATS = [
    form.replace(":", mark) for mark in ":." for form in ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
]
_DATE_FORMATS = {
    "dmy": ("%d %m %y", "%d %m %Y", "%d %B %y"),
    "mdy": ("%m %d %y", "%m %d %Y", "%d %B %y"),
    "ymd": ("%y %m %d", "%y %B %d"),
}
_CERTAIN_FORMATS = ("%Y %m %d", "%d %B %Y", "%B %d %Y", "%Y %B %d", "%B %d %y")
_ROUNDS: tuple[Literal["earliest", "latest"], ...] = ("earliest", "latest")


def _parsed(cells: pl.Series, formats: Iterable[str], kind: type[pl.Date | pl.Time]) -> Floats:
    """Days since 1970 or seconds since midnight, by the first format that fits each cell. NaN if none does."""
    found = np.full(len(cells), np.nan)
    for form in formats:
        if len(rows := np.flatnonzero(np.isnan(found))):
            count = cells.gather(rows).str.strptime(kind, form, strict=False).cast(pl.Int64).cast(pl.Float64).to_numpy()
            # %Y would take 24 for a year of the first century.
            found[rows] = (
                count / 1e9 if kind is pl.Time else np.where(abs(count) * DAY < FARTHEST / SECOND, count, np.nan)
            )
    return found


def _clocks(cells: pl.Series) -> Floats:
    return _parsed(cells.str.replace(",", ".").str.replace(r" ?([ap])\.?m\.?", "${1}m"), _CLOCK_FORMATS, pl.Time)


def _days(dates: pl.Series, order: str) -> Floats:
    words = dates.str.replace_all(r"[\W_]+", " ").str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
    return _parsed(words, _CERTAIN_FORMATS + _DATE_FORMATS[order], pl.Date)


def _offsets(zones: pl.Series) -> Floats:
    """Seconds ahead of UTC, or NaN where no zone is given."""
    offsets = ("1970-01-01 00:00" + zones.str.replace(r"^(z|utc|gmt)$", "+00").str.replace("^[a-z]+", "")).str
    return -offsets.to_datetime("%Y-%m-%d %H:%M%#z", strict=False).dt.epoch("s").cast(pl.Float64).to_numpy()


def looks_like_time(cell: str) -> bool:
    return not is_number(cell) and bool(re.search(r"\d:\d\d|^\d+([-/.])\w+\1\d", cell))


class TimeColumn:
    """Reads one time column, chunk by chunk, as seconds. Dates count from 1970, on the clock that `spelling` names."""

    def __init__(self, numbers: NumberColumn, options: FileOptions) -> None:
        self.name = numbers.name
        self.spelling = Spelling.SECONDS
        self.direction = 0
        """1 if time runs down the file, and -1 if the newest row is first. 0 until two times differ."""
        self._numbers = numbers
        self._options = options
        self._first: str | None = None
        self._unit: str | None = options.time_unit
        self._orders: list[str] = [options.date_order] if options.date_order else list(_DATE_FORMATS)
        self._last = np.empty(0)
        """The last time as it was written."""
        self._midnights = 0
        self._repeated: dict[int, float] = {}
        """Each tag's last time in an hour that the clocks went through twice."""
        try:
            ZoneInfo(options.time_zone or "UTC")
        except (KeyError, ValueError, OSError):
            raise FileError(f"--time-zone {options.time_zone} is not a zone's name, such as Europe/Berlin") from None

    def read(self, cells: pl.Series, lines: Whole, tags: Whole | None = None) -> Floats:
        """Where the rows are of several tags, each tag's times are in order."""
        self._cells, self._lines = cells, lines
        first = self._first = self._first or cells[0]
        if self._options.time_format:
            local, offsets = self._read_formatted(self._options.time_format)
        elif is_number(first):
            seconds = self._read_numbers()
            if self._unit != "excel":
                self._note_direction(seconds)
                return seconds
            # A day number resolves about a microsecond, and spreadsheets show milliseconds.
            local, offsets = np.round((seconds - EXCEL_EPOCH) * DAY, 3), np.full(len(cells), np.nan)
        elif ":" in first and re.match(_ELAPSED, plain(first)) and not re.match(r"\d+\.\d+\.\d+\D+\d+:", first):
            return self._read_clocks()
        else:
            local, offsets = self._read_usual() or self._read_dates()
        self._refuse(~(np.abs(local) < FARTHEST / SECOND))
        self._note_direction(local - np.nan_to_num(offsets))
        return self._in_zone(local, offsets, tags)

    def _where(self, row: int) -> str:
        return f"line {self._lines[row]}, column {self.name!r}: {self._cells[row][:60]!r}"

    def _refuse(self, unreadable: Mask) -> None:
        if unreadable.any():
            raise FileError(
                f"{self._where(int(unreadable.argmax()))} does not read as a time; correct it, "
                "or give its form with --time-format, such as '%d/%m/%Y %H:%M'"
            )

    def _note_direction(self, seconds: Floats) -> None:
        if not self.direction:
            steps = np.sign(np.diff(np.append(self._last, seconds)))
            # In a short file, one step back is more likely a fault than its order.
            self.direction = int(steps.any()) * (-1 if (steps < 0).sum() > max(1, (steps > 0).sum()) else 1)
        self._last = seconds[-1:]

    def _read_numbers(self) -> Floats:
        try:
            values = self._numbers.read(self._cells, self._lines)
        except FileError:
            self._refuse(np.array([not is_number(cell) for cell in self._cells]))
            raise
        self._refuse(np.isnan(values))
        if self._unit is None:
            named = _UNIT_IN_NAME.search(plain(self._numbers.unit or self.name))
            self._refuse(np.array([bool(self._numbers.unit) and not named]))
            self._unit = list(UNITS)[named.lastindex - 1] if named and named.lastindex else self._unnamed_unit(values)
        if self._unit == "excel":
            return values
        seconds = values * UNITS[self._unit][0] / UNITS[self._unit][1]
        if self._unit in ("us", "ns") and seconds[0] > RECENT:
            self.spelling = Spelling.INSTANT
            self._refuse(~(np.abs(seconds) < FARTHEST / SECOND))
        return seconds

    def _unnamed_unit(self, values: Floats) -> str:
        first, step = values[0], abs(np.median(np.diff(values))) if len(values) > 1 else 0
        if first > RECENT * 10**9:
            return "ns"
        if 30_000 < first < 60_000 and (step < 1 or "date" in plain(self.name)):
            doubt = "may be a spreadsheet's date; pass --time-unit excel, or --time-unit s"
        elif _COMPACT_DATE.fullmatch(self._cells[0]):
            doubt = f"may be a date; pass --time-format {'%Y%m%d%H%M%S'[: len(self._cells[0]) - 2]}, or --time-unit s"
        elif first > 100 * RECENT:
            likely = "us" if first > RECENT * 10**6 else "ms"
            doubt = f"is too large for seconds; pass --time-unit {likely} if it counts from 1970, or another unit"
        elif step >= 1_000 and step % 60 and first < RECENT:
            doubt = f"goes on in steps of {step:g}, which may not be seconds; pass --time-unit s, ms, us or ns"
        else:
            return "s"
        raise FileError(f"{self._where(0)} {doubt}")

    def _read_clocks(self) -> Floats:
        """Times of day, which pass midnight, or hours since the start."""
        parts = tidied(self._cells).str.to_lowercase().str.extract_groups(_ELAPSED).struct.unnest()
        days, hours = (parts[name].cast(pl.Float64) for name in ("days", "hours"))
        clocks = _clocks((hours % 24).cast(pl.Int64).cast(pl.String) + parts["rest"])
        seconds: Floats = clocks + DAY * (days.fill_null(0) + hours // 24).to_numpy()
        seconds -= np.nan_to_num(_offsets(parts["zone"]))
        self._refuse(np.isnan(seconds))
        steps = np.diff(seconds, prepend=self._last if len(self._last) else seconds[0])
        self._note_direction(np.unwrap(seconds, period=DAY) if seconds.max() < DAY else seconds)
        self._last = seconds[-1:]
        midnights = self._midnights + self.direction * np.cumsum(steps * self.direction < -DAY / 2)
        self._midnights = int(midnights[-1])
        return seconds + midnights * float(DAY)

    def _read_formatted(self, form: str) -> tuple[Floats, Floats]:
        local, offsets = np.full((2, len(self._cells)), np.nan)
        for row, cell in enumerate(self._cells):
            try:
                moment = datetime.strptime(cell, form)
            except (ValueError, re.error):
                break
            local[row] = moment.replace(tzinfo=UTC).timestamp()
            if (offset := moment.utcoffset()) is not None:
                offsets[row] = offset.total_seconds()
        return local, offsets

    def _read_usual(self) -> tuple[Floats, Floats] | None:
        """The quick way, if all rows are spelled like the first, and the order of day and month is settled."""
        if not (usual := _USUAL.fullmatch(self._cells[0])):
            return None
        mark, between, seconds, fraction, zone = usual.groups("")
        if mark and self._orders not in (["dmy"], ["mdy"]):
            return None
        day = mark.join(f"%{part}" for part in self._orders[0].replace("y", "Y")) if mark else "%Y-%m-%d"
        form = f"{day}{between}%H:%M{seconds and ':%S'}{fraction and '%.f'}{zone}"
        moments = self._cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if moments.has_nulls():
            return None
        return moments.dt.epoch("us").to_numpy() / SECOND, np.full(len(moments), 0 if zone else np.nan)

    def _read_dates(self) -> tuple[Floats, Floats]:
        parts = tidied(self._cells).str.to_lowercase().str.extract_groups(_STAMP).struct.unnest()
        # Meters write the end of a day as 24:00.
        clock, end = parts["clock"].fill_null("0:00"), r"^24([:.]00([:.]00)?)$"
        clocks = _clocks(clock.str.replace(end, "00$1")) + DAY * clock.str.contains(end).to_numpy()
        offsets = _offsets(parts["zone"])
        self._refuse(np.isnan(clocks) | (np.isnan(offsets) & (parts["zone"].fill_null("") != "").to_numpy()))
        return self._read_days(parts["date"].fill_null("")) * DAY + clocks, offsets

    def _read_days(self, dates: pl.Series) -> Floats:
        """Each date's day, in the one order of day, month and year that fits them all."""
        kinds = dates.unique(maintain_order=True)
        if len(self._orders) > 1 and (kinds[0].count(".") == 2 or re.search("[a-z]", kinds[0])):
            # With dots the month never comes first, and a named month follows its day.
            self._orders = [order for order in self._orders if order == "dmy" or (order == "ymd" and "." in kinds[0])]
        readings = {order: _days(kinds, order) for order in self._orders}
        self._orders = [order for order, days in readings.items() if not np.isnan(days).any()]
        if not self._orders:
            furthest = max(int(np.isnan(days).argmax()) for days in readings.values())
            self._refuse((dates == kinds[furthest]).to_numpy())
        days = np.array([readings[order] for order in self._orders])
        if (differing := (days != days[0]).any(axis=0)).any():
            text = kinds[kind := int(differing.argmax())]
            choices = {days[k, kind]: order for k, order in reversed(list(enumerate(self._orders)))}
            either = " and ".join(
                f"{date(1970, 1, 1) + timedelta(day)} with --date-order {order}"
                for day, order in reversed(choices.items())
            )
            raise FileError(f"line {line_of(text, dates, self._lines)}, column {self.name!r}: {text!r} is {either}")
        return dates.replace_strict(kinds, pl.Series(days[0])).to_numpy()

    def _in_zone(self, local: Floats, offsets: Floats, tags: Whole | None) -> Floats:
        bare = np.isnan(offsets)
        if self._options.time_zone:
            self.spelling = Spelling.INSTANT
            return np.where(bare, self._localised(local, bare, tags), local - offsets)
        self.spelling = self.spelling or (Spelling.LOCAL if bare[0] else Spelling.INSTANT)
        if (other := bare != (self.spelling == Spelling.LOCAL)).any():
            row = int(other.argmax())
            raise FileError(
                f"{self._where(row)} has {'no' if bare[row] else 'a'} zone, unlike the rows above; "
                "pass --time-zone for the times that have none"
            )
        return local - np.nan_to_num(offsets)

    def _localised(self, local: Floats, bare: Mask, tags: Whole | None) -> Floats:
        moments = pl.Series(np.rint(local * SECOND).astype(np.int64)).cast(pl.Datetime("us")).dt
        zone, forward = self._options.time_zone, self.direction or 1
        first, second = (
            moments.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("us").to_numpy() / SECOND
            for which in _ROUNDS[::forward]
        )
        if (skipped := np.isnan(first) & bare).any():
            raise FileError(f"{self._where(int(skipped.argmax()))} was skipped by the clocks of {zone}; check the zone")
        # The hour that repeats in autumn: its second round is the one that would otherwise go back.
        for row in np.flatnonzero((first != second) & bare).tolist():
            tag = 0 if tags is None else int(tags[row])
            if tag in self._repeated and (first[row] - self._repeated[tag]) * forward <= 0:
                first[row] = second[row]
            self._repeated[tag] = first[row]
        return np.asarray(first, np.float64)
