"""The Gaussian rule block, from which every model is built. See "The block" in docs/models.md."""

import math

from livesysid.core.jit import Floats, kernel, summing_kernel
from livesysid.core.planning.wiring import BlockRow, Wiring, Work


@summing_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def fire(block: BlockRow, wiring: Wiring, theta: Floats, work: Work) -> None:
    """φ_i = z_i / Σz, where z_i = Π_j exp(−((x_j − c_ij) / σ_ij)²)."""
    nearest = math.inf
    for i in range(block.rules):
        distance = 0.0
        for j in range(block.premises):
            at = i * block.premises + j
            x = work.value[wiring.premises[block.first_premise + j]]
            distance += ((x - theta[block.centres + at]) / theta[block.widths + at]) ** 2
        work.firing[block.first_rule + i] = distance
        nearest = min(nearest, distance)
    # Measuring from the nearest rule keeps the sum at 1 or more, however far x is from every centre.
    total = 0.0
    for rule in range(block.first_rule, block.first_rule + block.rules):
        z = 1.0 if work.firing[rule] == nearest else math.exp(nearest - work.firing[rule])
        work.firing[rule] = z
        total += z
    for rule in range(block.first_rule, block.first_rule + block.rules):
        work.firing[rule] /= total


@kernel
def conclude(block: BlockRow, wiring: Wiring, theta: Floats, work: Work) -> None:
    """ŷ = Σ_i φ_i w_i, where w_i is linear in the block's terms."""
    terms = work.term[block.first_value : block.first_value + block.terms]
    for t in range(len(terms)):
        term = wiring.terms[block.first_term + t]
        terms[t] = work.value[term.a] * work.value[term.b] * work.value[term.c]
    output = 0.0
    for i in range(block.rules):
        w = dot(terms, theta[block.consequents + i * block.terms :])
        work.conclusion[block.first_rule + i] = w
        output += work.firing[block.first_rule + i] * w
    work.value[block.slot] = output


@kernel
def differentiate(block: BlockRow, wiring: Wiring, theta: Floats, work: Work, slopes: bool) -> None:
    """Writes the block's part of ∂ŷ/∂θ, and adds its part of ∂ŷ/∂x to the slopes of the slots that it reads.

    The terms' part of the slopes is left out unless `slopes` asks for it.
    """
    terms = work.term[block.first_value : block.first_value + block.terms]
    for i in range(block.rules):
        share = work.slope[block.slot] * work.firing[block.first_rule + i]
        first = block.consequents + i * block.terms
        gradient = work.gradient[first:]
        for t in range(len(terms)):
            gradient[t] = share * terms[t]
        for t in range(len(terms) if slopes else 0):
            term = wiring.terms[block.first_term + t]
            a, b, c = work.value[term.a], work.value[term.b], work.value[term.c]
            work.slope[term.a] += share * theta[first + t] * b * c
            work.slope[term.b] += share * theta[first + t] * a * c
            work.slope[term.c] += share * theta[first + t] * a * b
        pull = 2 * share * (work.conclusion[block.first_rule + i] - work.value[block.slot])
        for j in range(block.premises):
            at = i * block.premises + j
            slot = wiring.premises[block.first_premise + j]
            narrowness = 1 / theta[block.widths + at]
            reach = (work.value[slot] - theta[block.centres + at]) * narrowness
            by_centre = pull * reach * narrowness
            work.gradient[block.centres + at] = by_centre
            work.gradient[block.widths + at] = by_centre * reach
            work.slope[slot] -= by_centre
