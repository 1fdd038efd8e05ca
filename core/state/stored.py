"""A stored model of any version, and its two forms: a document, and bytes."""

import io
import json
import zipfile
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from livesysid.core.errors import InputError, TooNewError
from livesysid.core.jit import Floats, Table
from livesysid.schema import snapshot
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import ResolvedSpec

PACKED = 1500
"""Numbers from which a document holds an array as text."""


class Stored(NamedTuple):
    """Plain data, not yet checked, since an earlier version need not fit today's schema or declarations."""

    version: int
    spec: dict[str, Any]
    arrays: dict[str, Floats]
    """By name, flattened row by row."""
    blank: frozenset[str] = frozenset()
    """The kinds of member, the arrays and the columns that an upgrade has added, to begin from their start values."""


def _refuse_newer(version: object) -> None:
    if isinstance(version, int) and version > snapshot.VERSION:
        raise TooNewError(version, snapshot.VERSION)


def as_document(given: Snapshot | Mapping[str, Any]) -> Snapshot:
    """The version is read first, since a later release may have changed all else."""
    _refuse_newer(given.get("version") if isinstance(given, Mapping) else getattr(given, "version", None))
    return Snapshot.model_validate(given)


def _unpacked(name: str, values: list[float | None] | str) -> Floats:
    try:
        return (
            np.frombuffer(b64decode(values, validate=True), "<f8")
            if isinstance(values, str)
            else np.array(values, float)
        )
    except ValueError as error:
        raise InputError(f"snapshot.state.{name}", f"is no base64 text of doubles: {error}") from None


def _packed(array: Table) -> list[float | None] | str:
    """A double takes about 19 characters in decimal, and 11 in base64. Counts are shorter as they are."""
    if array.dtype.kind == "f" and array.size >= PACKED:
        return b64encode(array.astype("<f8").tobytes()).decode()
    missing = np.isnan(values := array.astype(np.float64).ravel())
    return list((np.where(missing, np.array(None), values) if missing.any() else values).tolist())


def read_document(document: Snapshot) -> Stored:
    arrays = {name: _unpacked(name, values) for name, values in document.state.items()}
    return Stored(document.version, document.spec.model_dump(mode="json"), arrays)


def write_document(spec: ResolvedSpec, arrays: Mapping[str, Table], next_offset: int, learning: bool) -> Snapshot:
    state = {name: _packed(array) for name, array in arrays.items()}
    return Snapshot.model_construct(
        version=snapshot.VERSION, spec=spec, next_offset=next_offset, learning=learning, state=state
    )


def read_bytes(data: bytes) -> Stored:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("header.json"))
            _refuse_newer(version := header["version"])
            if version not in range(1, snapshot.VERSION + 1):
                raise ValueError(f"there is no version {version!r}")
            spec, values = json.loads(archive.read("spec.json")), np.frombuffer(archive.read("state.f8"), "<f8")
        parts = np.split(values, np.cumsum(list(header["sizes"].values()))[:-1])
        return Stored(int(version), spec, dict(zip(header["sizes"], parts, strict=True)))
    except (TooNewError, MemoryError):
        raise
    # One flipped bit can send zipfile to any of its decompressors, and each has errors of its own.
    except Exception as error:
        raise InputError("snapshot", f"is damaged: {error}") from error


def write_bytes(spec: ResolvedSpec, arrays: Mapping[str, Table]) -> bytes:
    header = {"version": snapshot.VERSION, "sizes": {name: array.size for name, array in arrays.items()}}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        archive.writestr(zipfile.ZipInfo("spec.json"), spec.model_dump_json())
        archive.writestr(zipfile.ZipInfo("state.f8"), np.concatenate([*arrays.values()], None, dtype="<f8").tobytes())
    return buffer.getvalue()
