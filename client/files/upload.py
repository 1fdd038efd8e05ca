"""The program that reads an uploaded file for the service: python -m livesysid.client.files.upload TASK PATH

The task is `columns` or `samples`. The request comes as JSON on its input, and it prints the reply or a refusal.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from livesysid.client.files.formats import open_source
from livesysid.client.files.options import FileError, FileOptions
from livesysid.client.files.reader import Reader, read_samples
from livesysid.client.files.signals import kinds_of_cells, time_columns
from livesysid.client.files.table import Table
from livesysid.client.files.tagged import Tagged, find_tags
from livesysid.schema import limits, uploads
from livesysid.schema.uploads import REFUSED, TOO_LARGE, ChosenUpload, FileColumn, FileColumns, Upload

BATCH_VALUES = 20_000
"""In one batch, which is one step of a progress bar."""
EXAMPLES = 3
_CLOCK = re.compile(r":|^\d\d?\.\d\d\.00$")
"""With dots, a clock differs from a date by seconds of 00."""


class TooLargeError(Exception):
    pass


def _column(table: Table, index: int, options: FileOptions) -> FileColumn:
    name, cells = table.layout.title(index), table.head[:2_000].column(index)
    numeric, text = kinds_of_cells(cells, options)
    own = table.layout.named(name) == [index] and name.isprintable() and len(name) <= limits.NAME_LENGTH
    return FileColumn(
        name=name[: limits.NAME_LENGTH],
        key=name if own else str(index + 1),
        numeric=bool(numeric.sum() > text.sum()),
        examples=[cell[:40] for cell in cells.filter(cells != "").head(EXAMPLES)],
    )


def _time(columns: list[FileColumn]) -> list[FileColumn]:
    """The first of the likely columns, and with a date the clock that follows it."""
    clocks = [any(map(_CLOCK.search, column.examples)) for column in columns[:2]]
    return columns[: 2 if clocks == [False, True] and not columns[0].numeric else 1]


def columns(path: Path, request: Upload) -> FileColumns:
    options = FileOptions(**dict(request.options))
    with open_source(path, options) as source:
        table = Table(source, [*options.time, *filter(None, [options.tag_column, options.value_column])], options)
        if len(table.layout.names) > uploads.OFFERED:
            raise TooLargeError(f"The file has more than {uploads.OFFERED:,} columns.")
        found = [_column(table, index, options) for index in range(len(table.layout.names))]
        time = [column.key for column in _time([found[index] for index in time_columns(table)])]
        tags = None
        if tagged := find_tags(table, [], options):
            timed = replace(options, time=options.time or time)
            tags = Tagged(table, tagged, [], [], timed, lambda share: None).offered(lambda share: None)
            if len(tags) > uploads.OFFERED:
                raise TooLargeError(f"The file has more than {uploads.OFFERED:,} tags.")
    return FileColumns(columns=found, tags=tags, time=time)


def _batches(reader: Reader) -> Iterator[dict[str, Any]]:
    width, offset = len(reader.inputs + reader.outputs) + reader.timed, 0
    for block in reader:
        if (offset + len(block.y)) * width > limits.VALUES:
            raise TooLargeError(f"The chosen columns hold more than {limits.VALUES:,} values.")
        stamps = block.stamps
        for start in range(0, len(block.y), step := BATCH_VALUES // width):
            rows = slice(start, start + step)
            yield {
                "offset": offset + start,
                "t": None if stamps is None else stamps[rows],
                "u": dict(zip(reader.inputs, block.u[rows].T, strict=True)),
                "y": dict(zip(reader.outputs, block.y[rows].T, strict=True)),
            }
        offset += len(block.y)


def _notes(reader: Reader) -> Iterator[str]:
    if reader.newest_first:
        yield "The newest row is first, so the file was read from its end."
    if reader.resampled:
        yield f"The readings have their own times, and were averaged over periods of {reader.sample_time:g} s."
    for reason, rows in reader.left_out.items():
        yield f"Rows left out ({reason}): {rows.count:,}, from line {rows.lines[0]}."
    for name, count in reader.unmeasured.items():
        yield f"Samples in which {name} was not measured: {count:,}."


def samples(path: Path, request: ChosenUpload) -> dict[str, Any]:
    """A `FileSamples`, with arrays for its columns."""
    with read_samples(path, request.inputs, request.outputs, FileOptions(**dict(request.options))) as reader:
        if reader.empty:
            raise FileError(f"column {reader.empty[0]!r} has no values")
        if reader.timed and reader.sample_time is None:
            raise FileError("one sample does not show the sample time; pass --sample-time")
        found = {"inputs": reader.inputs, "outputs": reader.outputs, "sample_time": reader.sample_time}
        return found | {"batches": list(_batches(reader)), "notes": list(_notes(reader))}


def main(task: str, path: str) -> int:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (uploads.MEMORY, uploads.MEMORY))
    request = sys.stdin.buffer.read()
    try:
        reply = (
            columns(Path(path), Upload.model_validate_json(request))
            if task == "columns"
            else samples(Path(path), ChosenUpload.model_validate_json(request))
        )
    except (FileError, TooLargeError) as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        return REFUSED if isinstance(error, FileError) else TOO_LARGE
    sys.stdout.buffer.write(to_json(reply, inf_nan_mode="null", fallback=np.ndarray.tolist))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
