"""The long memory: the whole stream as a bounded number of blocks, each of which holds means over its samples.

A new sample is a block of its own. When the memory is full, the neighbours that differ least for their age are merged.
So a step keeps its exact time, a transient its detail and a month at rest a few blocks.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from livesysid.core.jit import Floats, Table, kernel
from livesysid.core.state.fields import Field, Square

BLOCKS = 2048 + 64
"""The memory is due for merging at `FULL`. The rest is room for a gap in time, which no work interrupts."""
FULL = 2048
KEPT = 1536
"""Blocks that are left after merging."""
NEWEST = 256
"""Blocks that are never merged."""
JITTER = 20.0
"""Neighbours whose squared difference is under this many times the median, three deviations, differ by noise alone."""
REACH = 2000
AGEING = 1.5
"""Detail is worth less as this power of its age."""


class Block:
    start: int
    """On the memory's own clock, which counts the samples that it took."""
    length: int
    tick: int
    """The stream's tick at `start`."""
    after_break: bool


class InputBlock:
    mean: float
    variance: Square


class OutputBlock:
    mean: float
    low: float
    high: float
    count: int
    start: int
    """With `stop`, the stretch over which the output was measured."""
    stop: int


class Filling:
    blocks: Annotated[int, Field(high=BLOCKS)]
    samples: int


class Memory(NamedTuple):
    filling: Table
    blocks: Table
    inputs: Table
    outputs: Table
    """This and `inputs` go by block and signal."""


@kernel
def add_value(block: OutputBlock, at: int, value: float) -> None:
    if block.count == 0:
        block.mean, block.low, block.high, block.start, block.stop = 0.0, value, value, at, at + 1
    block.low, block.high = min(block.low, value), max(block.high, value)
    block.count += 1
    block.mean += (value - block.mean) / block.count
    block.start, block.stop = min(block.start, at), max(block.stop, at + 1)


@kernel
def remember(memory: Memory, sample: Floats, tick: int, after_break: bool) -> None:
    """Adds a block for the sample, which holds the inputs and then the outputs. The memory must not be full."""
    filling, inputs = memory.filling[0], memory.inputs.shape[1]
    at, block = filling.blocks, memory.blocks[filling.blocks]
    if at:
        after_break |= tick != memory.blocks[at - 1].tick + memory.blocks[at - 1].length
    block.start, block.length, block.tick, block.after_break = filling.samples, 1, tick, after_break
    for s in range(inputs):
        memory.inputs[at, s].mean, memory.inputs[at, s].variance = sample[s], 0.0
    for s in range(memory.outputs.shape[1]):
        if not math.isnan(sample[inputs + s]):
            add_value(memory.outputs[at, s], filling.samples, sample[inputs + s])
    filling.blocks, filling.samples = at + 1, filling.samples + 1


@kernel
def forget_repeats(memory: Memory, output: int, value: float) -> None:
    """Takes back the latest values of a sensor that has turned out to be stuck at this one."""
    for at in range(memory.filling[0].blocks - 1, -1, -1):
        block = memory.outputs[at, output]
        if block.count and not block.low == block.high == value:
            return
        block.count = 0


def consistency(memory: Memory) -> dict[str, Table]:
    """What a stored memory must keep to: its blocks follow each other, and hold their measurements."""
    count, samples = memory.filling[0].item()
    starts, lengths, outputs = memory.blocks["start"][:count], memory.blocks["length"][:count], memory.outputs[:count].T
    within = (starts <= outputs["start"]) & (outputs["start"] < outputs["stop"]) & (outputs["stop"] <= starts + lengths)
    return {
        "blocks.length": (lengths > 0) & (starts + lengths == np.append(starts[1:], samples)),
        "output_blocks.count": (outputs["count"] == 0) | within,
    }


def place_of(memory: Memory, ticks: Table) -> tuple[Table, Table]:
    """The block that holds each of the stream's ticks, or −1, and the time on the memory's clock."""
    blocks = memory.blocks[: memory.filling[0]["blocks"]]
    if not len(blocks):
        return np.full(len(ticks), -1), ticks
    # A restore from another stream can set the ticks back, so only those since are searched.
    first = np.flatnonzero(np.diff(blocks["tick"], prepend=blocks["tick"][0] + 1) <= 0)[-1]
    found = first + np.maximum(np.searchsorted(blocks["tick"][first:], ticks, "right") - 1, 0)
    into = ticks - blocks["tick"][found]
    return np.where((into >= 0) & (into < blocks["length"][found]), found, -1), blocks["start"][found] + into


def _losses(means: Floats, counts: Table) -> Floats:
    """The squared error that merging each block with the next would add, beyond noise, in each signal's own range."""
    known = counts > 0
    spans = means.max(axis=0, where=known, initial=-np.inf) - means.min(axis=0, where=known, initial=np.inf)
    differences = np.diff(means, axis=0) / np.where(spans > 0, spans, np.inf)
    losses = differences**2 * (counts[1:] * counts[:-1] / np.maximum(counts[1:] + counts[:-1], 1))
    noise = np.median(losses[-NEWEST:], axis=0)
    return np.asarray(np.maximum(losses - JITTER * noise, 0).sum(axis=1))


def _nearness(distance: Table) -> Floats:
    """An input's detail tells little long before a measurement, and an output's long after a move."""
    return np.asarray((1 + distance / REACH) ** -2.0)


def _cheapest_pairs(memory: Memory, most: int) -> Table:
    """The first blocks of pairs to merge, which do not overlap."""
    count, samples = memory.filling[0]["blocks"], memory.filling[0]["samples"]
    blocks, inputs, outputs = memory.blocks[:count], memory.inputs[:count], memory.outputs[:count]
    lengths = blocks["length"].astype(np.float64)
    losses = _losses(inputs["mean"], np.broadcast_to(lengths[:, None], inputs.shape))
    starts, measured = blocks["start"][1:], np.append(blocks["start"][outputs["count"].any(axis=1)], samples)
    since_move = starts - np.maximum.accumulate(np.where(losses > 0, starts, 0))
    losses *= _nearness(measured[np.searchsorted(measured, starts)] - starts)
    losses += _losses(outputs["mean"], outputs["count"].astype(np.float64)) * _nearness(since_move)
    # Where nothing shows above the noise, a slow ramp is assumed, which keeps the blocks even.
    losses += lengths[1:] * lengths[:-1] * (lengths[1:] + lengths[:-1]) * (30 / samples) ** 2
    # Whole steps of cost, so that rounding, and with it the units, cannot decide between equals.
    costs = np.floor(2 * np.log(losses / (samples - starts) ** AGEING) + 0.318)
    allowed = np.flatnonzero(~blocks["after_break"][1 : count - NEWEST])
    chosen = np.sort(allowed[np.argsort(costs[allowed], kind="stable")[:most]])
    run_starts = np.maximum.accumulate(np.where(np.diff(chosen, prepend=-2) > 1, chosen, 0))
    return np.asarray(chosen[(chosen - run_starts) % 2 == 0])


def _merge(memory: Memory, first: Table) -> None:
    """Pools each of these blocks with the one after it."""
    lengths, inputs, outputs, second = memory.blocks["length"], memory.inputs, memory.outputs, first + 1
    share = (lengths[second] / (lengths[first] + lengths[second]))[:, None]
    a, b = inputs[first], inputs[second]
    step = b["mean"] - a["mean"]
    inputs["mean"][first] += share * step
    inputs["variance"][first] += share * (b["variance"] - a["variance"] + (1 - share) * step**2)
    a, b = outputs[first], outputs[second]
    a, b = np.where(a["count"] > 0, a, b), np.where(b["count"] > 0, b, a)
    counts = outputs["count"][first] + outputs["count"][second]
    a["mean"] += outputs["count"][second] / np.maximum(counts, 1) * (b["mean"] - a["mean"])
    a["low"], a["high"] = np.minimum(a["low"], b["low"]), np.maximum(a["high"], b["high"])
    a["count"], a["stop"] = counts, b["stop"]
    outputs[first] = a
    lengths[first] += lengths[second]


def _remove(memory: Memory, blocks: Table) -> None:
    filling = memory.filling[0]
    kept = np.delete(np.arange(filling["blocks"]), blocks)
    for table in memory.blocks, memory.inputs, memory.outputs:
        table[: len(kept)] = table.take(kept, axis=0)
        table[len(kept) :].view(np.uint8)[:] = 0
    filling["blocks"] = len(kept)


def make_room(memory: Memory) -> None:
    """Merges blocks. If breaks leave too few that can be merged, the oldest are forgotten."""
    while (excess := memory.filling[0]["blocks"] - KEPT) > NEWEST // 4:
        first = _cheapest_pairs(memory, excess + excess // 2)
        _merge(memory, first)
        _remove(memory, first + 1 if len(first) > excess // 4 else np.union1d(first + 1, np.arange(excess // 2)))
