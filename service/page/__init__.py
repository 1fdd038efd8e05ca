"""The page at `/` and the API reference at `/docs`. Neither needs the internet."""

from livesysid.service.page.files import mount

__all__ = ["mount"]
