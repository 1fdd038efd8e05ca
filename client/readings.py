"""Signals with their own times, as the requests that the service takes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias

import numpy as np

from livesysid.client.columns import spell_times, to_columns
from livesysid.readings import Spelling
from livesysid.readings.messages import read_times
from livesysid.schema import limits
from livesysid.schema.readings import Receipt

Tags: TypeAlias = Mapping[str, Any]
"""By signal: a pair of times and values, or a pandas series with the times as its index."""
Time: TypeAlias = float | str | date | np.datetime64


def time_text(time: Time) -> str:
    return str(spell_times(np.array([time]))[0])


def _series(name: str, given: Any) -> dict[str, list[Any]]:
    t, values = (given.index, given.array) if hasattr(given, "array") else given
    times, column = spell_times(np.atleast_1d(np.asarray(t))), to_columns({name: values}, [name], "readings")[name]
    if len(times) != len(column):
        raise ValueError(f"readings.{name} has {len(times)} times and {len(column)} values")
    return {"t": times, "value": column.tolist()}


def requests(tags: Tags, flush: bool, restart: bool) -> Iterator[dict[str, Any]]:
    """Many readings go in parts, the oldest first, so that none is late for having been split off."""
    series = {name: _series(name, given) for name, given in tags.items()}
    counts = [len(own["t"]) for own in series.values()]
    if sum(counts) <= limits.BATCH:
        yield {"readings": series, "flush": flush, "restart": restart}
        return
    times = [read_times(own["t"], Spelling.SECONDS, f"readings.{name}.t")[0] for name, own in series.items()]
    ranks = np.argsort(np.argsort(np.concatenate(times), kind="stable"))
    parts, last = np.split(ranks // limits.BATCH, np.cumsum(counts)[:-1]), (sum(counts) - 1) // limits.BATCH
    for part in range(last + 1):
        some = {}
        for (name, own), which in zip(series.items(), parts, strict=True):
            rows = np.flatnonzero(which == part).tolist()
            some[name] = {field: [column[row] for row in rows] for field, column in own.items()}
        yield {"readings": some, "flush": flush and part == last, "restart": restart and part == 0}


def joined(receipts: Sequence[Receipt]) -> Receipt:
    counts = ("accepted", "repeated", "late", "lab_results", "gaps", "breaks")
    whole: dict[str, Any] = {name: sum(getattr(receipt, name) for receipt in receipts) for name in counts}
    whole["t"] = [t for receipt in receipts for t in receipt.t]
    whole["predicted"] = {name: [v for r in receipts for v in r.predicted[name]] for name in receipts[0].predicted}
    return receipts[-1].model_copy(update=whole)
