"""What the core refuses. Each is raised before any state changes."""


class InputError(ValueError):
    """A spec, sample or snapshot that cannot be used."""

    def __init__(self, field: str, message: str, row: int | None = None) -> None:
        super().__init__(f"{field}{'' if row is None else f', row {row}'}: {message}")
        self.field = field
        self.row = row
        self.message = message


class TooNewError(InputError):
    """A snapshot from a later release. It is not damaged, and that release can open it."""

    def __init__(self, version: int, known: int) -> None:
        super().__init__("snapshot.version", f"is {version}, from a newer release; this one reads up to {known}")
        self.version = version


class NotMeasuredError(RuntimeError):
    """There is nothing to predict from, since an output has never been measured."""


class NotIdentifiedError(RuntimeError):
    """The data has not shown enough of the plant for what was asked. Its text gives the reason."""
