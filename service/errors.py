"""What the service refuses. `problems.py` gives each its HTTP status."""

from livesysid.schema.problem import ProblemType


class ServiceError(Exception):
    """Its text is meant for the user."""

    type: ProblemType | None = None
    expected_offset: int | None = None


class UnauthorisedError(ServiceError):
    pass


class ForbiddenError(ServiceError):
    pass


class NotFoundError(ServiceError):
    pass


class ConflictError(ServiceError):
    def __init__(self, type: ProblemType, message: str, expected_offset: int | None = None) -> None:
        super().__init__(message)
        self.type, self.expected_offset = type, expected_offset


class GoneError(ServiceError):
    """The samples in question are no longer stored."""

    def __init__(self, message: str, expected_offset: int | None = None) -> None:
        super().__init__(message)
        self.expected_offset = expected_offset


class TooLargeError(ServiceError):
    pass


class TooSlowError(ServiceError):
    pass


class UnavailableError(ServiceError):
    """Worth trying again. A write that ends in this may or may not have been committed."""


class LockedError(UnavailableError):
    """Another transaction was in the way, and nothing was written."""

    def __init__(self) -> None:
        super().__init__("Another process holds a lock that this request needs. Send it again.")


class NewerReleaseError(UnavailableError):
    """What is stored is sound, and only a newer release can use it."""

    type = ProblemType.TOO_NEW


class BrokenError(ServiceError):
    """The database is not as the service left it, and an operator must mend it."""


class DamagedError(ServiceError):
    """Stored data fails its checks, and nothing can stand in for it."""

    type = ProblemType.DAMAGED


class StaleError(Exception):
    """Another process changed the session first, and nothing was written."""


class StartError(RuntimeError):
    """The service cannot start. Its text is meant for the operator."""
