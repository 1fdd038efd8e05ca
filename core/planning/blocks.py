"""What a spec's blocks read, and the order that this puts them in."""

import math

from livesysid.core.errors import InputError
from livesysid.schema.models import Block, DetailedBlock, Terms

AnyBlock = Block | DetailedBlock
FIELD = "model.blocks"


def groups(block: AnyBlock) -> list[Terms]:
    if isinstance(block, DetailedBlock):
        return block.terms
    inputs = block.inputs if block.consequent_inputs is None else block.consequent_inputs
    degree = {"constant": 0, "linear": 1, "polynomial": block.degree}[block.consequent]
    return [Terms(inputs=inputs if n else [], degree=n, prior=1.0) for n in range(degree + 1)]


def count(terms: Terms) -> int:
    if not terms.degree:
        return 1
    return math.comb(len(terms.inputs) + terms.degree - 1, terms.degree)


def sources(block: AnyBlock) -> list[str]:
    return block.inputs + [source for terms in groups(block) for source in terms.inputs]


def in_order(blocks: list[AnyBlock]) -> list[AnyBlock]:
    """The blocks with each one after those that it reads."""
    waiting = {block.name: block for block in blocks}
    if len(waiting) < len(blocks):
        raise InputError(FIELD, "block names must be unique")
    reads = {block.name: set(sources(block)) & waiting.keys() for block in blocks}
    ordered = []
    while ready := [block for name, block in waiting.items() if not reads[name] & waiting.keys()]:
        ordered += [waiting.pop(block.name) for block in ready]
    if waiting:
        raise InputError(FIELD, f"there is a cycle among the blocks {list(waiting)}")
    if unused := [block.name for block in blocks[:-1] if not any(block.name in read for read in reads.values())]:
        raise InputError(FIELD, f"no block reads {unused[0]!r}, and only the last block gives the prediction")
    return ordered
