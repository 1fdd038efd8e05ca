"""Turns readings, which are tags with their own times, into evenly spaced samples. It does no I/O."""

from livesysid.readings.errors import ReadingError, TooManyError
from livesysid.readings.grid import Grid
from livesysid.readings.sampler import LabResults, Outcome, Sampler, Samples
from livesysid.readings.series import Readings, Spelling, microseconds, spelled

__all__ = [
    "Grid",
    "LabResults",
    "Outcome",
    "ReadingError",
    "Readings",
    "Sampler",
    "Samples",
    "Spelling",
    "TooManyError",
    "microseconds",
    "spelled",
]
