"""Errors as RFC 9457 problem details."""

from livesysid.schema.base import Message


class Fault(Message):
    field: str
    """A dotted path, such as `y.temp`."""
    row: int | None = None
    """Counted from 0, within the request."""
    message: str


class Problem(Message):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] | None = None
    expected_offset: int | None = None
