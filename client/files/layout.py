"""Which row names the signals, and which rows are samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby

from livesysid.client.files.chunks import Chunk, Row
from livesysid.client.files.numbers import MISSING, is_number, plain, shown_mark
from livesysid.client.files.options import FileError, FileOptions, NoDataError

HEAD_CELLS = 3_000
"""The layout is decided from the rows that hold about this many cells, and from no fewer than 100 rows."""
HEAD_ROWS = 20_000
"""How far it looks for the first number."""
_TIME = re.compile(r"\d.*\d:\d\d|\d{9}")

_SUMMARY = re.compile(
    r"\W*(grand |sub-?)?(totals?|sum|summe|gesamt|totale|average|avg|mean|median|mittelwert|moyenne|min|minimum"
    r"|max|maximum|count|std ?dev|standard deviation|std|range)( of .*)?\W*"
)


def is_blank(row: Row) -> bool:
    return not "".join(row).strip()


def is_word(cell: str) -> bool:
    """Text that is neither a number, a date nor a marker."""
    text = plain(cell)
    return text not in MISSING and not is_number(text) and not re.match(r"\d|[a-z]{3,9}\.? \d.*\d:\d\d", text)


def is_summary(row: Row) -> bool:
    label = next((cell for cell in row if cell.strip()), "")
    return bool(_SUMMARY.fullmatch(plain(label)))


@dataclass
class Layout:
    names: list[str]
    """The header's cells, with "" for a column that has no name."""
    has_header: bool
    body: int
    """The index, in the first chunk, of the first row that may be a sample."""
    start: int
    """That of the first row that looks like one. Units and the like stand between the two."""
    least: int
    """A row with fewer fields is incomplete."""
    labelled: bool
    """Samples begin with a word."""
    mark: str | None
    """The decimal mark on which all columns agree."""
    top: set[tuple[str, ...]]
    """The rows above the samples, which a logger writes again when it restarts."""
    labels: set[str]
    """The words that begin those rows. What follows them, such as a date, may differ the next time."""

    @classmethod
    def declared(cls, names: list[str]) -> "Layout":
        return cls(names, has_header=True, body=0, start=0, least=0, labelled=True, mark=".", top=set(), labels=set())

    def title(self, column: int) -> str:
        return self.names[column] or f"column{column + 1}"

    def named(self, wanted: str) -> list[int]:
        found = [i for i in range(len(self.names)) if self.title(i) == wanted.strip()]
        return found or [i for i, name in enumerate(self.names) if name and name_key(name) == name_key(wanted)]

    def find(self, wanted: str) -> int:
        """The index of the column with this name, or this number from 1."""
        found = self.named(wanted)
        if len(found) > 1:
            numbers = " and ".join(str(i + 1) for i in found)
            raise FileError(f"columns {numbers} are all named {wanted!r}; choose one by its number")
        if found:
            return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        if not self.has_header:
            raise FileError(
                f"there is no column {wanted!r}, and no line seems to name the columns; choose by a number from 1 "
                f"to {len(self.names)}, or pass --header LINE or --separator"
            )
        listed = ", ".join(f"{i} {name!r}" for i, name in enumerate(self.names, 1) if any(map(str.isalnum, name)))
        raise FileError(f"there is no column {wanted!r}; the columns are {listed}")


@lru_cache(maxsize=4_096)
def name_key(name: str) -> str:
    """What is left of a name without its case and spacing."""
    return re.sub(r"[\s_]", "", plain(name)).lstrip("#")


def find_layout(chunk: Chunk, wanted: Sequence[str], options: FileOptions, separator: str | None) -> Layout:
    count = max(100, HEAD_CELLS // int(chunk.widths.max(initial=1)))
    given = None
    if options.header:
        if options.header not in chunk.lines:
            raise FileError(f"--header {options.header}: no row starts on that line")
        given = int(chunk.lines.searchsorted(options.header))
    first = 0 if given is None else given + 1
    rows: list[Row] = []
    numeric: list[set[int]] = []
    # An export may begin long before its signals were first recorded.
    while len(rows) < min(len(chunk), first + HEAD_ROWS) and not any(numeric[first:]):
        rows += chunk.rows(len(rows), max(first, len(rows)) + count)
        numeric += [{i for i, cell in enumerate(row) if is_number(cell)} for row in rows[len(numeric) :]]

    # The longest run of rows with numbers is the table. Shorter ones may be a preamble.
    filled = [k for k in range(first, len(rows)) if not is_blank(rows[k])]
    runs = [list(run) for has_numbers, run in groupby(filled, lambda k: bool(numeric[k])) if has_numbers]
    if not runs:
        raise (NoDataError if len(rows) < count else FileError)(
            "no row near the top holds numbers; if there are some, pass --separator, --encoding or --header LINE"
        )
    table = max(runs, key=lambda run: (sum(not is_word(rows[k][0]) for k in run), len(run)))
    seen = Counter(i for k in table for i in numeric[k])
    usual = {i for i, times in seen.items() if 2 * times >= max(seen.values())}
    labelled = 2 * sum(is_word(rows[k][0]) for k in table) > len(table)

    def looks_like_sample(k: int) -> bool:
        words = sum(is_word(cell) for i, cell in enumerate(rows[k]) if i in usual)
        return len(numeric[k] & usual) > words and (labelled or not is_word(rows[k][0]))

    start = next((k for k in filled if looks_like_sample(k)), table[0])
    # The first readings of an export may have no number, and are still no header.
    titles = [[] if k < start and _is_timed_like(row, rows[start]) else row for k, row in enumerate(rows)]
    header = given if options.header is not None else _named_header(titles, wanted, max(start, table[0]))
    if header is None and options.header is None:
        header = _likely_header(titles[:start], usual)
    if header is not None and header >= start:
        start = next((k for k in filled if k > header and looks_like_sample(k)), header + 1)

    samples = [rows[k] for k in filled if k >= start and looks_like_sample(k)] or [rows[table[0]]]
    width, agreeing = Counter(map(len, samples)).most_common(1)[0]
    ragged = len(samples) - agreeing > max(1, len(samples) // 50)
    names = [""] * max(map(len, samples)) if ragged else [""] * width
    if header is not None:
        names = _names(rows[header], width, options.row_names)
    if separator == " " and header is not None and len(names) > width and not ragged:
        raise FileError(
            f"line {chunk.lines[header]}: spaces split the header into {len(names)} names, and the rows have {width} "
            "fields; pass --header 0 and choose the columns by number, or pass --separator"
        )
    if separator == " ":
        least = len(names)
    else:
        least = 0 if ragged else min(width, max((i + 1 for i, name in enumerate(names) if name), default=width))
    point_is_usual = separator in (",", " ", None)
    marks = {shown_mark(cell, point_is_usual=point_is_usual) for cell in set(chain(*samples[:50]))} - {None}
    # Under the header, a row with numbers may be a sample that has a word in one cell.
    notes = [
        k
        for k in range(start)
        if header is None or k <= header or not numeric[k] or (not labelled and is_word(rows[k][0]))
    ]
    top = {tuple(rows[k]) for k in notes if any(map(is_word, rows[k]))}
    return Layout(
        names=names,
        has_header=header is not None,
        body=start if header is None else header + 1,
        start=start,
        least=least,
        labelled=labelled,
        mark=marks.pop() if len(marks) == 1 else None,
        top=top,
        labels=set() if labelled else {row[0] for row in top if is_word(row[0])},
    )


def _is_timed_like(row: Row, sample: Row) -> bool:
    """Whether the row has a time where the sample has one."""
    return any(_TIME.match(own.strip()) and _TIME.match(cell.strip()) for own, cell in zip(row, sample, strict=False))


def _named_header(rows: list[Row], wanted: Sequence[str], start: int) -> int | None:
    """The row that has the most of the wanted names. Of equals, the nearest above the samples."""
    keys = {name_key(name) for name in wanted if not name.isdecimal()}
    if not keys:
        return None

    def names_in(k: int) -> int:
        cells = set(map(name_key, rows[k]))
        # Beside a number or a time, a wanted name is a reading's tag.
        return 0 if k >= start and any(re.match(r"-?\d", cell) for cell in cells - keys) else len(keys & cells)

    score, _, header = max((names_in(k), k if k <= start else -k, k) for k in range(len(rows)))
    # A logger that restarts writes its header again.
    return rows.index(rows[header]) if score else None


def _likely_header(above: list[Row], usual: set[int]) -> int | None:
    """Of the full rows of text just above the samples, the one with the most different names.

    Group names repeat or leave gaps, and units come second, so both lose to the names.
    """
    best, header = (1, 0), None
    for k in reversed(range(len(above))):
        row = above[k]
        titles = [cell for i, cell in enumerate(row) if i in usual and cell.strip() and not is_number(cell)]
        if 2 * len(titles) <= len(usual):
            if header is not None and best[0] > len(usual) // 2:
                break
            continue
        score = len({title for title in titles if any(map(str.isalpha, title))}), sum(map(bool, row))
        if score >= best and (header is None or len(row) == len(above[header])):
            best, header = score, k
    return header


def _names(header: Row, width: int, row_names: bool) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    # NumPy and gnuplot write the header as a comment.
    if names[:1] == ["#"] and len(names) == width + 1:
        del names[0]
    elif names:
        names[0] = names[0].removeprefix("# ")
    return [""] * row_names + names
