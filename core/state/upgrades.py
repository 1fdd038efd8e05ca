"""The chain that brings a stored model of any earlier version to the present one.

A step works on plain data, and must not lean on today's declarations or defaults, which later versions will change.
It may change its `Stored`'s spec and its dict of arrays in place, but an array itself may be read-only.
"""

from collections.abc import Callable

import numpy as np

from livesysid.core.errors import InputError
from livesysid.core.state.stored import Stored
from livesysid.schema import snapshot


def _add_process_model(stored: Stored) -> Stored:
    """`auto` gains a process model, which has no share in forecasts yet. Every kind gains a lane for long trials."""
    arrays, spec = stored.arrays, stored.spec
    for name in "trial_theta", "trial_windows", "trial_origins":
        arrays[name] = np.pad(arrays[name], (0, len(arrays[name]) // 2))
    if spec["model"]["kind"] == "auto":
        spec["members"] = {"process": {}}
    arrays["anchorings.presumed"] = arrays["anchorings.step_share"] = np.zeros(len(spec["outputs"]))
    added = {"process", "anchorings", "bands", "band_grams", "band_weights", "duels", "shares", "products", "tried"}
    added |= {"confidence", "far_trial", "far_weights", "far_spreads"}
    added |= {"repeats", "unrepeated_scores", "offsets", "trial_offsets", "clock.offsetting"}
    added |= {"scales.controlled", "scales.pulsed", "scales.restraint", "signals.spikes", "progress.misled"}
    return stored._replace(blank=stored.blank | added)


STEPS: dict[int, Callable[[Stored], Stored]] = {1: _add_process_model}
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
