"""The chain that brings a stored model of any earlier version to the present one.

A step works on plain data, and must not lean on today's declarations or defaults, which later versions will change.
It may change its `Stored`'s spec and its dict of arrays in place, but an array itself may be read-only.
"""

from collections.abc import Callable

from livesysid.core.errors import InputError
from livesysid.core.state.stored import Stored
from livesysid.schema import snapshot

STEPS: dict[int, Callable[[Stored], Stored]] = {}
"""By the version that each step leads from."""


def upgrade(stored: Stored) -> Stored:
    for version in range(stored.version, snapshot.VERSION):
        step = STEPS[version]
        try:
            stored = step(stored)._replace(version=version + 1)
        except InputError:
            raise
        # Nothing has checked the data yet, so a step may well find a part missing or misshapen.
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError("snapshot", f"is damaged, and is no model of version {version}: {error!r}") from error
    return stored
