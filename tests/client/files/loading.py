import numpy as np

from livesysid.client.files import FileOptions, read_samples

ALL = object()
"""In place of an input's name: those that the file offers."""


def load(path, u="flow", y="temp", **options):
    """The reader, with all its blocks end to end."""
    with read_samples(path, None if u is ALL else [u] if u else [], [y], FileOptions(**options)) as reader:
        blocks = list(reader)
    reader.values = np.vstack([np.hstack([block.u, block.y]) for block in blocks])
    reader.lines = None if reader.resampled else np.concatenate([block.lines for block in blocks]).tolist()
    reader.t = np.concatenate([block.t for block in blocks]) if reader.timed else None
    reader.stamps = np.concatenate([block.stamps for block in blocks]) if reader.timed else None
    reader.reasons = {reason: entry.lines for reason, entry in reader.left_out.items()}
    return reader
