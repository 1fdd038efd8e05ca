"""A model's whole state as named arrays, and the checks that stored arrays must pass."""

import io
import json
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from livesysid.core.conditioning.scale import LIMIT
from livesysid.core.errors import InputError, TooNewError
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.plan import Plan, plan_for
from livesysid.schema.limits import MAGNITUDE
from livesysid.schema.snapshot import VERSION, Snapshot
from livesysid.schema.spec import ResolvedSpec

MAY_BE_MISSING = {"memory", "recent", "recent_used", "recent_predicted"}
LEAST = {"clock.clean": -1, "memory_marks.offset": -1, "recent_marks.offset": -1}
"""The counts that may be negative."""
SIGNED = {"centre", "low", "high", "time", "last", "mean", "calm_mean", "calm_trend"}
SIGNED |= {"wild_value", "jump"}
"""The fields of a table that are in the user's units."""


def _arrays(engine: Engine) -> Iterator[tuple[str, Table]]:
    """Views of the state. A ring is cut to its filled rows, by a count that comes earlier."""
    for name, array in (engine.learned._asdict() | engine.live._asdict()).items():
        if name.startswith(("memory", "recent")):
            array = array[: engine.progress.remembered if name.startswith("memory") else engine.clock.tick]
        if array.dtype.names:
            yield from ((f"{name}.{field}", array[field]) for field in array.dtype.names)
        else:
            yield name, array


def _fill(name: str, target: Table, values: Floats) -> None:
    if values.size != target.size:
        raise InputError(f"snapshot.state.{name}", f"has {values.size} values, where the spec needs {target.size}")
    if target.dtype.kind == "f":
        # The other fields of a table are sizes or sums of squares.
        signed = "." not in name or name.rpartition(".")[2] in SIGNED
        valid = np.abs(values) <= 10 * MAGNITUDE if signed else (values >= 0) & (values <= MAGNITUDE**2.5)
        if name in MAY_BE_MISSING:
            valid = ~(np.abs(values) > 10 * MAGNITUDE)
    else:
        most = 1 if target.dtype.kind == "b" else 2**53
        valid = (values >= LEAST.get(name, 0)) & (values <= most) & (values == np.floor(values))
    if not valid.all():
        raise InputError(f"snapshot.state.{name}", "holds a value that is out of range", int(valid.argmin()))
    target[...] = values.reshape(target.shape)


def _check(engine: Engine) -> None:
    """What the kernels rely on, beyond each value's own range."""
    learned, live, wiring = engine.learned, engine.live, engine.plan.wiring
    standings, scales = learned.standings, learned.scales
    ticks = live.recent_marks["tick"][: engine.clock.tick]
    holds = {
        "theta": (learned.theta >= wiring.floor) & (learned.theta <= wiring.ceiling),
        "variance": (learned.variance >= 0) & (learned.variance <= wiring.rate),
        "standings.noise": (standings["noise"] > 0) & (standings["low_noise"] > 0),
        "weights": np.isclose(learned.weights.sum(axis=2, keepdims=True), 1) & (learned.weights >= 0),
        "scales.step": (scales["step"] > 1e-6) & (scales["step"] <= 2),
        "scales.looped": {*np.flatnonzero(scales["looped"])} <= engine.plan.may_loop,
        "scales.low": scales["low"] <= scales["high"],
        "scales.span": scales["span"] <= 10 * MAGNITUDE,
        "records.tracing": live.records["tracing"] <= wiring.networks["traced"],
        "recent_marks.tick": (ticks < engine.clock.tick) & (ticks >= engine.clock.tick - len(ticks)),
        "windows": np.abs(live.windows) <= LIMIT**2,
    }
    for name, held in holds.items():
        if not np.all(held):
            raise InputError(f"snapshot.state.{name}", "holds a value that no model could have")


def _load(plan: Plan, state: Mapping[str, Any]) -> Engine:
    engine, unread = Engine(plan, plan.learned(), plan.live()), dict(state)
    for name, target in _arrays(engine):
        if name not in unread:
            raise InputError(f"snapshot.state.{name}", "is missing")
        _fill(name, target, np.asarray(unread.pop(name), np.float64))
    if unread:
        raise InputError(f"snapshot.state.{min(unread)}", "is not part of a model's state")
    _check(engine)
    return engine


def to_document(engine: Engine) -> Snapshot:
    state: dict[str, Any] = {}
    for name, array in _arrays(engine):
        values = array.astype(np.float64).ravel()
        state[name] = (
            np.where(np.isnan(values), np.array(None), values) if name in MAY_BE_MISSING else values
        ).tolist()
    return Snapshot.model_construct(
        version=VERSION,
        spec=engine.plan.spec,
        next_offset=int(engine.clock.next_offset),
        learning=bool(engine.clock.learning),
        state=state,
    )


def from_document(document: Snapshot) -> Engine:
    engine = _load(plan_for(document.spec), document.state)
    if document.next_offset != engine.clock.next_offset:
        raise InputError("snapshot.next_offset", "does not match the state")
    engine.clock.learning = document.learning
    return engine


def to_bytes(engine: Engine) -> bytes:
    arrays = dict(_arrays(engine))
    header = {"version": VERSION, "sizes": {name: array.size for name, array in arrays.items()}}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        archive.writestr(zipfile.ZipInfo("spec.json"), engine.plan.spec.model_dump_json())
        archive.writestr(zipfile.ZipInfo("state.f8"), np.concatenate([*arrays.values()], None, dtype="<f8").tobytes())
    return buffer.getvalue()


def from_bytes(data: bytes) -> Engine:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            header = json.loads(archive.read("header.json"))
            if header["version"] > VERSION:
                raise TooNewError(header["version"], VERSION)
            spec = ResolvedSpec.model_validate_json(archive.read("spec.json"))
            values = np.frombuffer(archive.read("state.f8"), "<f8")
        parts = np.split(values, np.cumsum(list(header["sizes"].values()))[:-1])
    except (TooNewError, MemoryError):
        raise
    except Exception as error:
        raise InputError("snapshot", f"is damaged: {error}") from error
    return _load(plan_for(spec), dict(zip(header["sizes"], parts, strict=True)))
