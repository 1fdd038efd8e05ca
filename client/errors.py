"""What the client raises when a request fails."""

from livesysid.schema.problem import Problem


class ServiceError(Exception):
    """The service refused a request. The message is its reason."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status
        self.type = problem.type
        """Tells the kinds of conflict apart, as `/problems/offset-gap` does."""
        self.expected_offset = problem.expected_offset
        fault = problem.errors[0] if problem.errors else None
        self.field = fault.field if fault else None
        self.row = fault.row if fault else None
        """Counted from 0 in the caller's data, even where the client split it."""

    def __str__(self) -> str:
        return self.problem.detail


class NotFoundError(ServiceError):
    """404: there is no such session or snapshot."""


class ConflictError(ServiceError):
    """409: the id is taken, the samples do not follow the stored ones, or nothing was measured yet."""


class UnavailableError(ServiceError):
    """The service could not be reached in time. The request may or may not have been carried out."""

    retry_after: float = 0
    """Seconds that the service asked to be left alone."""


def from_problem(problem: Problem) -> ServiceError:
    kinds = {404: NotFoundError, 409: ConflictError} | dict.fromkeys((429, 502, 503, 504), UnavailableError)
    return kinds.get(problem.status, ServiceError)(problem)


def unreachable(url: str, cause: Exception) -> UnavailableError:
    detail = f"no answer from {url}: {str(cause) or type(cause).__name__}"
    return UnavailableError(Problem(title="Unreachable", status=503, detail=detail))
