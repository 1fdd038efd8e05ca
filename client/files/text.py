"""A text file as chunks. Libraries decode the bytes and split the fields."""

import codecs
import csv
import io
import os
import re
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import chardet
import clevercsv
import numpy as np
import polars as pl

from livesysid.client.files.chunks import Cells, Chunk, Row, Source
from livesysid.client.files.options import FileError, FileOptions

CHUNK_BYTES = 2**22
SAMPLE = 32_768
"""How much of the file the libraries see to find its encoding and separator."""
LINE_LENGTH = 1_000_000
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""A header has too few letters to tell the other code pages apart: `°C` is also a Chinese character."""
QUIET = 1.0
"""Seconds for which a file must not have grown, before a last line with no line end is read."""


class Text(Source):
    separator: str

    def __init__(self, path: Path, file: BinaryIO, options: FileOptions) -> None:
        self._path, self._file, self._follow = path, file, options.follow
        start = file.read(SAMPLE)
        encoding = options.encoding or chardet.detect(start, include_encodings=ENCODINGS)["encoding"]
        if encoding is None:
            hint = "give a workbook the ending .xlsx" if zipfile.is_zipfile(path) else "if it is, pass --encoding"
            raise FileError(f"this is not a text file; {hint}")
        self._encoding = encoding
        try:
            sample = io.TextIOWrapper(io.BytesIO(start), encoding, errors="replace").read().replace("\0", "")
        except LookupError:
            raise FileError(f"--encoding {encoding} is not a known text encoding") from None
        if len(start) == SAMPLE or options.follow:
            sample = sample.rpartition("\n")[0] or sample
        # Spreadsheets' own way to name the separator.
        given = options.separator or "".join(re.findall(r'\A"?sep=([^"\n])"?\n', sample))
        dialect = clevercsv.Detector().detect(sample, delimiters=given or ",;\t| ")
        self.separator = given or (dialect and dialect.delimiter) or "\t"
        # An apostrophe before a minus sign only keeps a spreadsheet from seeing a formula.
        apostrophes = dialect and dialect.quotechar == "'" and re.search(r"'(?!-[\d.,])", sample)
        self._quote = "'" if apostrophes else '"'

    def chunks(self) -> Iterator[Chunk]:
        self._file.seek(0)
        # A stray byte in a column that is not read must not stop the file. In one that is, it is not a number.
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(self._encoding)("replace"), True)
        self._rest, self._line = "", 1
        return self._read()

    def more(self) -> Iterator[Chunk]:
        now = self._path.stat()
        if not os.path.samestat(now, os.fstat(self._file.fileno())) or now.st_size < self._file.tell():
            raise FileError("the file was replaced or cut short; run the command again for the new one")
        return self._read()

    def _read(self) -> Iterator[Chunk]:
        # What is written meanwhile is left for the next time, or else a quick logger could keep this going for ever.
        size = os.fstat(self._file.fileno()).st_size
        while data := self._file.read(min(CHUNK_BYTES, size - self._file.tell())):
            text, unended = self._rest + self._decoder.decode(data), False
            if last := self._file.tell() == size and not self._follow:
                text += self._decoder.decode(b"", final=True)
                if unended := not text.endswith("\n") and self._is_quiet(size):
                    text += "\n"
            whole, ended, self._rest = text.rpartition("\n")
            if len(self._rest) > LINE_LENGTH:
                raise _too_long()
            if ended and len(chunk := self._split(whole, self._file.tell() / size, last=last)):
                chunk.unended = unended
                yield chunk

    def _is_quiet(self, size: int) -> bool:
        age = time.time() - os.fstat(self._file.fileno()).st_mtime
        time.sleep(QUIET - age if -QUIET < age < QUIET else 0)
        return os.fstat(self._file.fileno()).st_size == size

    def _split(self, text: str, progress: float, *, last: bool) -> Chunk:
        separator, quote = self.separator, self._quote
        lines = pl.Series([text]).str.split("\n").explode()
        if (lines.str.len_chars() > LINE_LENGTH).any():
            raise _too_long()
        if separator == " ":
            # Between columns that are aligned with white space, a tab is one more space.
            lines = lines.str.strip_chars().str.replace_all(r"[ \t]{2,}|\t", " ")
        if quote in text:
            between = f"[^{quote}{pl.escape_regex(separator)}]"
            field = f" *(?:{quote}{between}*{quote} *|{between}*)"
            if not lines.str.contains(f"^{field}(?:{pl.escape_regex(separator)}{field})*$").all():
                return self._split_quoted(lines.to_list(), progress, last=last)
            lines = lines.str.replace_all(quote, "", literal=True)
        rows = lines.str.split(separator)
        first, self._line = self._line, self._line + len(rows)
        return Cells(rows.explode(), rows.list.len().to_numpy().astype(int), np.arange(first, self._line), progress)

    def _split_quoted(self, lines: list[str], progress: float, *, last: bool) -> Chunk:
        """For quotes that hold separators or line ends, or that stand alone, which Polars' reader does not allow."""
        # The empty line at the end is a row of its own unless a quote is still open.
        ended = [f"{line}\n" for line in (*lines, "")]
        reader = csv.reader(ended, delimiter=self.separator, quotechar=self._quote, skipinitialspace=True)
        try:
            rows = list(reader)
        except csv.Error as error:
            line = self._line + reader.line_num - 1
            raise FileError(f"line {line}: {error}; look above it for a quote that never closes") from None
        starts = np.arange(len(rows)) if len(rows) == len(ended) else np.array(list(self._starts(rows)))
        first, self._line = self._line, self._line + int(starts[-1])
        if not (rows[-1] and last):
            self._rest = "".join(ended[starts[-1] : -1]) + self._rest
            rows.pop()
        return Cells.of(rows, first + starts[: len(rows)], progress)

    def _starts(self, rows: list[Row]) -> Iterator[int]:
        """Where each row starts, if quoted cells run over several lines."""
        line = 0
        for row in rows:
            yield line
            below = [part for cell in row for part in cell.split("\n")[1:]]
            if any(self.separator in part and any(map(str.isdigit, part)) for part in below):
                where = f"line {self._line + line}"
                raise FileError(f"{where}: a quote opens here and takes in the rows below; close or remove it")
            line += 1 + len(below)


def _too_long() -> FileError:
    return FileError(f"a line is longer than {LINE_LENGTH:,} characters; a table has a line for each sample")
