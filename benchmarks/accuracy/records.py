"""Records on disk: CSV files whose columns are u1..um and then y1..yp."""

from pathlib import Path

import numpy as np

from benchmarks.plants import Record


def read(path: Path, start: int = 0, end: int | None = None) -> Record | None:
    """None if the file holds something else."""
    with path.open() as file:
        names = file.readline().strip().split(",")
    if not all(name[:1] in ("u", "y") and name[1:].isdigit() for name in names):
        return None
    rows = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)[start:end]
    inputs = sum(name.startswith("u") for name in names)
    return rows[:, :inputs].copy(), rows[:, inputs:].copy()
