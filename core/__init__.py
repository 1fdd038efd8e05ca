"""Online identification of a plant, usable alone as a library. See docs/library.md."""

from livesysid.core.errors import InputError, NotMeasuredError
from livesysid.core.forecast import Forecast
from livesysid.core.identifier import Identifier, prepare

__all__ = ["Forecast", "Identifier", "InputError", "NotMeasuredError", "prepare"]
