"""What the page needs to know of the service, and of its own key."""

from livesysid.schema.base import Message


class Caller(Message):
    read_only: bool
    command: str | None
    """What runs this installation's `livesysid` in a shell. Null for a read-only key."""
