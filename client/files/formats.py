"""Workbooks, Parquet and MATLAB files as chunks, and the choice of format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import python_calamine

from livesysid.client.files import chunks
from livesysid.client.files.chunks import Cells, Chunk, Row, Source
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.text import Text

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@contextmanager
def open_source(path: Path, options: FileOptions) -> Iterator[Source]:
    ending = path.suffix.lower()
    kind = Sheet if ending in WORKBOOKS else {".parquet": Parquet, ".pq": Parquet, ".mat": Matlab}.get(ending)
    if kind and options.follow:
        raise FileError("only a text file can be followed; leave out --follow")
    with path.open("rb") as file:
        if not file.seekable():
            raise FileError("this is a pipe; save its content to a file first")
        yield kind(path, options) if kind else Text(path, file, options)


class Sheet(Source):
    def __init__(self, path: Path, options: FileOptions) -> None:
        self._decimal = options.decimal or "."
        try:
            with python_calamine.CalamineWorkbook.from_path(path) as book:
                self._sheet = _chosen_sheet(book, options.sheet)
        except python_calamine.CalamineError as error:
            raise FileError(f"this is not a readable workbook ({error}); give a text file the ending .csv") from None

    def _text(self, cell: object) -> str:
        if type(cell) is float:
            return repr(cell).removesuffix(".0").replace(".", self._decimal)
        return cell.value if isinstance(cell, python_calamine.CellError) else str(cell)

    def chunks(self) -> Iterator[Chunk]:
        sheet, done = self._sheet, 0
        if sheet.start is None:
            return
        margin = [""] * sheet.start[1]
        cells = (margin + list(map(self._text, row)) for row in sheet.iter_rows(preserve_errors=True))
        while rows := list(islice(cells, _rows_in_chunk(sheet.total_width + 1))):
            first, done = done + 1, done + len(rows)
            yield Cells.of(rows, np.arange(first, done + 1), done / (sheet.total_height + 1))


def _rows_in_chunk(width: int) -> int:
    return max(200, chunks.CHUNK_CELLS // max(1, width))


def _chosen_sheet(book: python_calamine.CalamineWorkbook, wanted: str | None) -> python_calamine.CalamineSheet:
    load, names = partial(book.get_sheet_by_name, load_merged_cells=False), book.sheet_names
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


class Typed(Chunk):
    """Typed columns. Those that are asked for become text without loss, so that one reader serves all formats."""

    def __init__(self, frame: pl.DataFrame, start: int, total: int) -> None:
        end = start + frame.height
        super().__init__(np.full(frame.height, frame.width), np.arange(start + 1, end + 1), end / total)
        self._frame = frame

    def column(self, index: int) -> pl.Series:
        return _as_text(self._frame.to_series(index))

    def rows(self, start: int, end: int) -> list[Row]:
        columns = (_as_text(column).to_list() for column in self._frame.slice(start, end - start))
        return list(map(list, zip(*columns, strict=True)))


def _as_text(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if isinstance(kind, pl.Datetime):
        zoned = column.dt.convert_time_zone("UTC") if kind.time_zone else column
        column = zoned.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "Z" * bool(kind.time_zone))
    elif kind == pl.Duration:
        column = (column.dt.total_microseconds() / 1e6).cast(pl.String) + " s"
    elif kind == pl.Time:
        column = column.dt.to_string("%H:%M:%S%.f")
    elif kind.is_nested() or kind == pl.Binary:
        return pl.repeat(f"<{kind}>", len(column), eager=True)
    # Unlike an empty row of text, a row of nulls is a sample.
    return column.cast(pl.String).str.strip_chars().fill_null("NaN" if kind.is_numeric() else "")


@contextmanager
def _unless_damaged() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise FileError(f"this is not a readable Parquet file ({str(error).splitlines()[0]})") from None


class Parquet(Source):
    names: list[str]

    def __init__(self, path: Path, options: FileOptions) -> None:
        with _unless_damaged():
            self._table = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
            self.names = self._table.collect_schema().names()
            self._height = self._table.select(pl.len()).collect().item()

    def chunks(self) -> Iterator[Chunk]:
        # Each slice decodes its row groups again, so it is larger than a chunk.
        step = _rows_in_chunk(len(self.names))
        for start in range(0, self._height, 16 * step):
            with _unless_damaged():
                frame = self._table.slice(start, 16 * step).collect()
            yield from (Typed(frame.slice(k, step), start + k, self._height) for k in range(0, frame.height, step))


class Matlab(Source):
    """Each vector is a column, a matrix `m` gives `m(1)`, `m(2)` and so on, and a struct's field is `s.field`."""

    names: list[str]

    def __init__(self, path: Path, options: FileOptions) -> None:
        from scipy.io import loadmat

        try:
            variables = loadmat(path, simplify_cells=True)
        except NotImplementedError:
            raise FileError("this is a MATLAB 7.3 file; save it with -v7, or as Parquet or text") from None
        except Exception as error:  # SciPy raises many kinds for a damaged file.
            raise FileError(f"this is not a readable MATLAB file ({error})") from None
        self._columns = dict(_vectors(variables, ""))
        if not self._columns:
            raise FileError("it holds no numeric arrays; write a table or a timeseries with writetable or parquetwrite")
        self.names = list(self._columns)
        self._height = max(map(len, self._columns.values()))

    def choose(self, columns: list[int]) -> None:
        lengths = {self.names[i]: len(self._columns[self.names[i]]) for i in columns}
        if len(set(lengths.values())) > 1:
            raise FileError(f"the chosen arrays must have one length, and have {lengths}")
        self._height = max(lengths.values())

    def chunks(self) -> Iterator[Chunk]:
        step, start = _rows_in_chunk(len(self.names)), 0
        while start < self._height:
            # An array of another length is another record, and its column is left empty.
            rows = slice(start, min(start + step, self._height))
            blank = pl.repeat("", rows.stop - start, eager=True)
            columns = {name: v[rows] if len(v) == self._height else blank for name, v in self._columns.items()}
            yield Typed(pl.DataFrame(columns), start, self._height)
            start += step


def _vectors(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiub" and value.size > 1 and name[:2] != "__":
            value = value.astype(value.dtype.newbyteorder("="))
            if value.ndim == 1:
                yield prefix + name, value
            elif value.ndim == 2:
                # Time runs along the longer side.
                columns = value.T if value.shape[0] >= value.shape[1] else value
                yield from ((f"{prefix}{name}({k})", column) for k, column in enumerate(columns, 1))
