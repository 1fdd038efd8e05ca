"""The Python client. See docs/client.md."""

from livesysid.client.client import Client
from livesysid.client.columns import Batch
from livesysid.client.errors import ConflictError, NotFoundError, ServiceError, UnavailableError
from livesysid.client.results import Forecast, Samples
from livesysid.client.session import Session

__all__ = [
    "Batch",
    "Client",
    "ConflictError",
    "Forecast",
    "NotFoundError",
    "Samples",
    "ServiceError",
    "Session",
    "UnavailableError",
]
