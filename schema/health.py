"""The answer of the health checks."""

from typing import Literal

from livesysid.schema.base import Message


class Health(Message):
    status: Literal["ok"]
