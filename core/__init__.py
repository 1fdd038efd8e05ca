"""Online identification of a plant, usable alone as a library. See docs/library.md."""

from livesysid.core.errors import InputError, NotIdentifiedError, NotMeasuredError, TooNewError
from livesysid.core.identifier import Identifier, prepare
from livesysid.core.runtime.forecast import Forecast

__all__ = ["Forecast", "Identifier", "InputError", "NotIdentifiedError", "NotMeasuredError", "TooNewError", "prepare"]
