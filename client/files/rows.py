"""A file as chunks of rows of text. Libraries decode the bytes and split the fields."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chardet
import clevercsv
import python_calamine

from livesysid.client.files.options import FileError, FileOptions

CHUNK_ROWS = 20_000
CHUNK_CELLS = 500_000
"""A wide file gets fewer rows in a chunk, so that memory is bounded by cells."""
SAMPLE = 32_768
"""How much of the file the libraries see to find its encoding and separator."""
LINE_LENGTH = 1_000_000
COLUMNS = 20_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""A header has too few letters to tell the other code pages apart: `°C` is also a Chinese character."""
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

Row = list[str]


class Chunk(NamedTuple):
    rows: list[Row]
    lines: list[int]
    """Where each row starts, from 1."""
    progress: float
    """The share of the file that has been read."""


@dataclass
class Source:
    chunks: Iterator[Chunk]
    separator: str | None
    """None for a workbook."""


@contextmanager
def open_rows(path: Path, options: FileOptions) -> Iterator[Source]:
    if path.suffix.lower() in WORKBOOKS:
        yield Source(_sheet_chunks(_sheet(path, options.sheet), options.decimal or "."), None)
        return
    with path.open("rb") as raw:
        if not raw.seekable():
            raise FileError("this is a pipe; save its content to a file first")
        encoding = options.encoding or chardet.detect(raw.read(SAMPLE), include_encodings=ENCODINGS)["encoding"]
        if encoding is None:
            hint = "give a workbook the ending .xlsx" if zipfile.is_zipfile(path) else "if it is, pass --encoding"
            raise FileError(f"this is not a text file; {hint}")
        raw.seek(0)
        try:
            # A stray byte in a column that is not read must not stop the file. In one that is, it is not a number.
            text = io.TextIOWrapper(raw, encoding, errors="replace")
        except LookupError:
            raise FileError(f"--encoding {encoding} is not a known text encoding") from None
        with text:
            sample = text.read(SAMPLE).replace("\0", "")
            sample = sample[: sample.rfind("\n") + 1] if len(sample) == SAMPLE and "\n" in sample else sample
            text.seek(0)
            dialect = clevercsv.Detector().detect(sample, delimiters=options.separator or ",;\t| ")
            separator = options.separator or (dialect and dialect.delimiter) or "\t"
            quote = (dialect and dialect.quotechar == "'" and "'") or '"'
            size = path.stat().st_size or 1
            yield Source(_text_chunks(text, separator, quote, lambda: min(1, raw.tell() / size)), separator)


def _take(rows: Iterator[Row]) -> list[Row]:
    taken = list(islice(rows, 200))
    width = max(map(len, taken), default=1) or 1
    if width > COLUMNS:
        raise FileError(f"a row has more than {COLUMNS:,} columns; a table has a row for each sample")
    taken += islice(rows, max(0, min(CHUNK_ROWS, CHUNK_CELLS // width) - len(taken)))
    return taken


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    def pieces() -> Iterator[io.StringIO]:
        while piece := text.read(SAMPLE):
            if len(rest := text.readline(LINE_LENGTH)) == LINE_LENGTH:
                raise FileError(f"a line is longer than {LINE_LENGTH:,} characters; a table has a line for each sample")
            yield io.StringIO(piece + rest)

    return chain.from_iterable(pieces())


def _text_chunks(text: io.TextIOWrapper, separator: str, quote: str, progress: Callable[[], float]) -> Iterator[Chunk]:
    lines = _lines(text)
    if separator == " ":
        # Between columns that are aligned with white space, a tab is one more space.
        lines = (line.expandtabs().strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    while True:
        first = reader.line_num + 1
        try:
            rows = _take(reader)
        except csv.Error as error:
            raise FileError(f"line {reader.line_num}: {error}; look above it for a quote that never closes") from None
        if not rows:
            return
        starts = list(range(first, reader.line_num + 1))
        if len(starts) != len(rows):
            starts = list(_starts(rows, first, separator))
        yield Chunk(rows, starts, progress())


def _starts(rows: list[Row], line: int, separator: str) -> Iterator[int]:
    """The line of each row, where quoted cells run over several lines."""
    for row in rows:
        yield line
        below = [part for cell in row for part in cell.split("\n")[1:]]
        if any(separator in part and any(map(str.isdigit, part)) for part in below):
            raise FileError(f"line {line}: a quote opens here and takes in the rows below; close or remove it")
        line += 1 + len(below)


def _sheet(path: Path, wanted: str | None) -> python_calamine.CalamineSheet:
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            names = book.sheet_names
            if wanted is None:
                visible = python_calamine.SheetVisibleEnum.Visible
                sheets = (load(s.name) for s in book.sheets_metadata if s.visible == visible)
                filled = list(islice((sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1), 2))
                if len(filled) > 1:
                    raise FileError(f"several sheets hold data; choose one of {names} with --sheet")
                return filled[0] if filled else load(names[0])
            for number, name in enumerate(names, 1):
                if wanted.casefold() == name.casefold() or (wanted == str(number) and wanted not in names):
                    return load(name)
            raise FileError(f"there is no sheet {wanted!r}; the sheets are {names}")
    except python_calamine.CalamineError as error:
        raise FileError(f"this is not a readable workbook ({error}); give a text file the ending .csv") from None


def _sheet_chunks(sheet: python_calamine.CalamineSheet, decimal: str) -> Iterator[Chunk]:
    if sheet.start is None:
        return

    def text(cell: object) -> str:
        if type(cell) is float:
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return cell.value if isinstance(cell, python_calamine.CellError) else str(cell)

    margin = [""] * sheet.start[1]
    cells = (margin + list(map(text, row)) for row in sheet.iter_rows(preserve_errors=True))
    done = 0
    while rows := _take(cells):
        first, done = done + 1, done + len(rows)
        yield Chunk(rows, list(range(first, done + 1)), done / (sheet.total_height + 1))
