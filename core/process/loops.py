"""Keeps a loop that only holds its set point out of the fit, so that it cannot wear away what a test has shown."""

import numpy as np

from livesysid.core.conditioning.holding import LEAST_ROWS, answering
from livesysid.core.process.memory import NEWEST
from livesysid.core.process.state import ProcessState

WINDOW = 768
"""The most samples in one test. Tests at each merging overlap, so no set-point step falls between them."""


def fitted_until(state: ProcessState, output: int) -> int:
    """The time on the memory's clock from which the output is left out. The answer to a step is seen to its end."""
    held_since = int(state.searches[output]["held_since"])
    if not held_since:
        return int(state.filling[0]["samples"])
    stepped = held_since > 1 + state.blocks["start"][0]
    return held_since - 1 + int(stepped * max(2 * state.heads[output]["settling"], NEWEST))


def watch_loops(state: ProcessState, output: int) -> None:
    count, search, loops = state.filling[0]["blocks"], state.searches[output], state.loops[output]
    blocks, outputs = state.blocks[:count], state.output_blocks[:count, output]
    first = max(np.flatnonzero((blocks["length"] > 1) | blocks["after_break"]).max(initial=0) + 1, count - WINDOW)
    first -= first == 1
    first += int(np.argmax(np.append(outputs["count"][first:] > 0, True)))
    measured = outputs["count"][first:] > 0
    if measured.sum() < max(LEAST_ROWS, 0.8 * len(measured)) or not len(loops):
        return
    times = blocks["start"][first:]
    y = np.interp(times, times[measured], outputs["mean"][first:][measured])
    loops["answering"] = answering(state.input_blocks["mean"][first:count], y)
    loops["tested"] += 1
    loops["answered"] += loops["answering"]
    search["held_since"] = (search["held_since"] or times[0] + 1) if loops["answering"].any() else 0
    # The newest stay, as the baseline of a step that may be about to come.
    left_out = outputs["start"][: max(count - NEWEST, 0)] >= fitted_until(state, output)
    outputs["count"][: len(left_out)][left_out] = 0
