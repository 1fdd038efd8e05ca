"""The self-contained document that holds one model."""

from typing import Annotated, Literal

from pydantic import Field, Strict

from livesysid.schema import limits
from livesysid.schema.base import Flag, Message, Offset
from livesysid.schema.spec import ResolvedSpec

VERSION = 1
"""Raised whenever the state's layout or the arithmetic changes."""

Array = Annotated[list[Annotated[float, Strict()] | None], Field(max_length=limits.STATE, fail_fast=True)]


class Snapshot(Message):
    format: Literal["livesysid.snapshot"] = "livesysid.snapshot"
    version: Annotated[int, Strict(), Field(ge=1, le=VERSION)]
    """A document from a newer release is refused."""
    spec: ResolvedSpec
    next_offset: Offset
    learning: Flag
    state: dict[str, Array]
    """Named arrays, flattened row by row. A null is a value that was never measured."""
