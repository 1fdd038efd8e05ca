"""The self-contained document that holds one model."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    Strict,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Offset
from livesysid.schema.spec import Inputs, Outputs, ResolvedSpec

VERSION = 2
"""Raised whenever the state's layout or the arithmetic changes, together with a step in `core/state/upgrades.py`."""

Array = Annotated[list[Annotated[float, Strict()] | None], Field(max_length=limits.STATE, fail_fast=True)]
Packed = Annotated[str, Field(max_length=11 * limits.STATE)]


def _known(version: int) -> int:
    if version > VERSION:
        raise ValueError(f"is {version}, from a newer release; this one reads up to {VERSION}")
    return version


class EarlierSpec(Message):
    """A spec as an earlier version wrote it. It is checked once it has been upgraded."""

    model_config = ConfigDict(extra="allow")

    inputs: Inputs
    outputs: Outputs


def _either_spec(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    """A spec of neither kind gets today's errors, under field names that do not mention the union."""
    try:
        return handler(given)
    except ValidationError:
        return ResolvedSpec.model_validate(given)


class Snapshot(Message):
    format: Literal["livesysid.snapshot"] = "livesysid.snapshot"
    version: Annotated[int, Strict(), Field(ge=1), AfterValidator(_known)]
    """A document from an earlier release is upgraded, and one from a newer release is refused."""
    spec: Annotated[ResolvedSpec | EarlierSpec, Field(union_mode="left_to_right"), WrapValidator(_either_spec)]
    next_offset: Offset
    learning: Flag
    state: dict[str, Annotated[Array | Packed, Field(union_mode="left_to_right")]]
    """Named arrays, flattened row by row. A null is a value that was never measured. A long array of real
    numbers is the base64 text of its little-endian doubles."""
