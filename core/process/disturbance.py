"""What the inputs do not explain, as a state-space model with its Kalman filter.

    d(k) = level + load + white noise        level ← level + ramp
    load ← b·load + drive + noise            drive ← a·drive + noise

The level and the ramp are unknown constants, and only an integrating plant has a ramp. The filter takes the exact mean
over any number of samples as one measurement, so the same step serves a block of the memory and a live sample.
"""

import math
from typing import NamedTuple

from livesysid.core.jit import Floats, Table, entry, kernel

STATES = 4
LEVEL, RAMP, DRIVE, LOAD = range(STATES)
Vector = tuple[float, float, float, float]
Matrix = tuple[Vector, Vector, Vector, Vector]


class Stretch(NamedTuple):
    """What some samples do to the drive and the load, and to the load's sum over them."""

    length: float
    drive_kept: float
    load_kept: float
    drive_to_load: float
    drive_to_sum: float
    load_to_sum: float
    drive_drive: float
    """This and the rest are the covariances that the noise adds."""
    drive_load: float
    load_load: float
    drive_sum: float
    load_sum: float
    sum_sum: float


STRETCH_FIELDS = len(Stretch._fields)


class Row:
    """A measurement of the mean over some samples, after a gap. Variances are multiples of the white noise's."""

    gap: int
    """This and `measured` are places in a list of lengths."""
    measured: int
    variance: float
    shift: float
    """The variance of a jump in the level before it."""


@kernel
def one_sample(drive_time: float, load_time: float, drive_noise: float, load_noise: float) -> Stretch:
    a, b = math.exp(-1 / drive_time), math.exp(-1 / load_time)
    return Stretch(1.0, a, b, 1.0, 0.0, 1.0, drive_noise, 0.0, load_noise, 0.0, 0.0, 0.0)


@kernel
def _then(first: Stretch, second: Stretch) -> Stretch:
    a, b, c = second.drive_kept, second.load_kept, second.drive_to_load
    g, h = second.drive_to_sum, second.load_to_sum
    drive_sum = g * first.drive_drive + h * first.drive_load + first.drive_sum
    load_sum = g * first.drive_load + h * first.load_load + first.load_sum
    drive_load = c * first.drive_drive + b * first.drive_load
    return Stretch(
        first.length + second.length,
        a * first.drive_kept,
        b * first.load_kept,
        c * first.drive_kept + b * first.drive_to_load,
        g * first.drive_kept + h * first.drive_to_load + first.drive_to_sum,
        h * first.load_kept + first.load_to_sum,
        a * a * first.drive_drive + second.drive_drive,
        a * drive_load + second.drive_load,
        c * drive_load + b * (c * first.drive_load + b * first.load_load) + second.load_load,
        a * drive_sum + second.drive_sum,
        c * drive_sum + b * load_sum + second.load_sum,
        g * (drive_sum + first.drive_sum) + h * (load_sum + first.load_sum) + first.sum_sum + second.sum_sum,
    )


@kernel
def _repeated(stretch: Stretch, count: int) -> Stretch:
    whole = Stretch(0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    while count:
        if count & 1:
            whole = _then(whole, stretch)
        stretch, count = _then(stretch, stretch), count >> 1
    return whole


@kernel
def vector(x: Floats) -> Vector:
    return x[0], x[1], x[2], x[3]


@kernel
def store(target: Floats, x: Vector) -> None:
    target[0], target[1], target[2], target[3] = x


@kernel
def plus(x: Vector, factor: float, y: Vector) -> Vector:
    return x[0] + factor * y[0], x[1] + factor * y[1], x[2] + factor * y[2], x[3] + factor * y[3]


@kernel
def carried(stretch: Stretch, x: Vector) -> Vector:
    """The state after the stretch."""
    load = stretch.drive_to_load * x[2] + stretch.load_kept * x[3]
    return x[0] + stretch.length * x[1], x[1], stretch.drive_kept * x[2], load


@kernel
def shown(stretch: Stretch, x: Vector) -> float:
    """The mean disturbance over the stretch."""
    share = 1 / stretch.length
    return x[0] + (stretch.length - 1) / 2 * x[1] + share * (stretch.drive_to_sum * x[2] + stretch.load_to_sum * x[3])


@kernel
def advance(stretch: Stretch, covariance: Floats, variance: float) -> tuple[Vector, float]:
    """Takes the covariance past a stretch whose mean is measured with this variance, which may be infinite.

    Returns the gain K and the innovation's variance. The state then becomes `carried` + K × innovation.
    """
    p = vector(covariance[0]), vector(covariance[1]), vector(covariance[2]), vector(covariance[3])
    share = 1 / stretch.length
    seen = shown(stretch, p[0]), shown(stretch, p[1]), shown(stretch, p[2]), shown(stretch, p[3])
    total = max(shown(stretch, seen), 0.0) + stretch.sum_sum * share**2 + variance
    shared = plus(carried(stretch, seen), share, (0.0, 0.0, stretch.drive_sum, stretch.load_sum))
    gain = plus((0.0, 0.0, 0.0, 0.0), 1 / total, shared)
    q = carried(stretch, p[0]), carried(stretch, p[1]), carried(stretch, p[2]), carried(stretch, p[3])
    for i in range(STATES):
        row = plus(carried(stretch, (q[0][i], q[1][i], q[2][i], q[3][i])), -gain[i], shared)
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = row[j]
    covariance[DRIVE, DRIVE] += stretch.drive_drive
    covariance[DRIVE, LOAD] = covariance[LOAD, DRIVE] = covariance[LOAD, DRIVE] + stretch.drive_load
    covariance[LOAD, LOAD] += stretch.load_load
    return gain, total


@kernel
def _filter_columns(stretch: Stretch, gain: Vector, weight: float, values: Floats, states: Floats) -> None:
    level, ramp, drive, load = states[0], states[1], states[2], states[3]
    for j in range(len(values)):
        x = level[j], ramp[j], drive[j], load[j]
        innovation = values[j] - shown(stretch, x)
        level[j], ramp[j], drive[j], load[j] = plus(carried(stretch, x), innovation, gain)
        values[j] = innovation * weight if weight else values[j]


@kernel
def _read(s: Floats) -> Stretch:
    return Stretch(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], s[9], s[10], s[11])


@entry
def whiten(
    dynamics: Floats,
    lengths: Table,
    rows: Table,
    columns: Floats,
    covariance: Floats,
    states: Floats,
    stretches: Floats,
) -> float:
    """Replaces each column by its innovations over their deviations. Returns the sum of the log variances.

    `dynamics` holds the arguments of `one_sample`. `covariance`, and `states` by state and column, end as they are
    after the last row. `stretches` is scratch space.
    """
    one = one_sample(dynamics[0], dynamics[1], dynamics[2], dynamics[3])
    for n in range(len(lengths)):
        stretch = _repeated(one, lengths[n])
        for field in range(STRETCH_FIELDS):
            stretches[n, field] = stretch[field]
    logarithm, product = 0.0, 1.0
    for i in range(len(columns)):
        row = rows[i]
        covariance[LEVEL, LEVEL] += row.shift
        for measured in range(lengths[row.gap] == 0, 2):
            stretch = _read(stretches[row.measured if measured else row.gap])
            gain, total = advance(stretch, covariance, row.variance if measured else math.inf)
            _filter_columns(stretch, gain, 1 / math.sqrt(total), columns[i], states)
            product *= total if total < math.inf else 1.0
        if not 1e-100 < product < 1e100:
            logarithm, product = logarithm + math.log(product), 1.0
    return logarithm + math.log(product)
