"""Why readings are refused. A refusal changes nothing."""


class ReadingError(ValueError):
    def __init__(self, field: str, message: str, row: int | None = None) -> None:
        super().__init__(f"{field}{'' if row is None else f', row {row}'}: {message}")
        self.field, self.message, self.row = field, message, row


class TooManyError(ReadingError):
    """The same readings would be taken in smaller parts."""
