"""Saving a whole model, and opening one: upgraded first, and then checked against today's declarations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from livesysid.core.committee import state as committee
from livesysid.core.conditioning import state as conditioning
from livesysid.core.errors import InputError
from livesysid.core.jit import Table
from livesysid.core.runtime.engine import Engine
from livesysid.core.runtime.plan import plan_for
from livesysid.core.state.stored import Stored, as_document, read_bytes, read_document, write_bytes, write_document
from livesysid.core.state.upgrades import upgrade
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import ResolvedSpec


def _arrays(engine: Engine) -> dict[str, Table]:
    parts = zip(engine.plan.parts, engine.parts, strict=True)
    return {name: array for part, state in parts for name, array, _ in part.stored(state)}


def _spec(stored: Stored) -> ResolvedSpec:
    try:
        return ResolvedSpec.model_validate(stored.spec)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(".".join(map(str, ["snapshot.spec", *first["loc"]])), first["msg"]) from error


def _check(engine: Engine) -> None:
    holds = conditioning.consistency(engine.stream) | committee.consistency(engine.committee)
    for kind, state, _ in engine.members():
        holds |= {kind.prefix + name: held for name, held in kind.consistency(state).items()}
    for name, held in holds.items():
        if not np.all(held):
            raise InputError(f"snapshot.state.{name}", "holds a value that no model could have")


def _open(stored: Stored, uploaded: bool) -> Engine:
    stored = upgrade(stored)
    plan, unread = plan_for(_spec(stored)), dict(stored.arrays)
    parts = [part.load(unread, uploaded, stored.blank) for part in plan.parts]
    if unread:
        raise InputError(f"snapshot.state.{min(unread)}", "is not part of a model's state")
    _check(engine := Engine(plan, parts))
    return engine


def to_document(engine: Engine) -> Snapshot:
    return write_document(engine.plan.spec, _arrays(engine), int(engine.clock.next_offset), bool(engine.clock.learning))


def from_document(given: Snapshot | Mapping[str, Any]) -> Engine:
    document = as_document(given)
    engine = _open(read_document(document), uploaded=True)
    if document.next_offset != engine.clock.next_offset:
        raise InputError("snapshot.next_offset", "does not match the state")
    engine.clock.learning = document.learning
    return engine


def to_bytes(engine: Engine) -> bytes:
    return write_bytes(engine.plan.spec, _arrays(engine))


def from_bytes(data: bytes) -> Engine:
    return _open(read_bytes(data), uploaded=False)
