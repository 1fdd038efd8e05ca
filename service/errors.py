"""What the service refuses. `problems.py` gives each its HTTP status."""


class ServiceError(Exception):
    """Its text is meant for the user."""


class UnauthorisedError(ServiceError):
    pass


class ForbiddenError(ServiceError):
    pass


class NotFoundError(ServiceError):
    pass


class ConflictError(ServiceError):
    def __init__(self, message: str, expected_offset: int | None = None) -> None:
        super().__init__(message)
        self.expected_offset = expected_offset


class GoneError(ConflictError):
    """The samples in question are no longer stored."""


class TooLargeError(ServiceError):
    pass


class TooSlowError(ServiceError):
    pass


class UnavailableError(ServiceError):
    """Worth trying again. A write that ends in this may or may not have been committed."""


class DamagedError(ServiceError):
    """Stored data fails its checks, and nothing can stand in for it."""


class StaleError(Exception):
    """Another process changed the session first, and nothing was written."""


class StartError(RuntimeError):
    """The service cannot start. Its text is meant for the operator."""
