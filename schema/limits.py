"""Limits on what one session or one request may ask for."""

INPUTS = 64
OUTPUTS = 32
NAME_LENGTH = 200
LAG = 500
"""The largest lag, in samples."""
REGRESSORS = 2_000
"""Lags of all signals together."""
BLOCKS = 200
RULES = 200
"""Rules in one block."""
MEMBERS = 32
"""Networks for one output."""
PARAMETERS = 20_000
"""Parameters of one network."""
KALMAN_PARAMETERS = 1_000
"""Parameters of one network under the `kalman` learner, whose cost grows with their square."""
STATE = 3_000_000
"""Numbers in a session's whole state."""
MAGNITUDE = 1e100
"""The largest size of a value, which leaves room to square and sum it."""
BATCH = 100_000
"""Samples in one request."""
HORIZON = 100_000
CANDIDATES = 5_000
VALUES = 2_000_000
"""Rows times columns in one batch, one page of samples or one forecast."""
PASSES = 1_000
LATE = 1_000
"""How many sample periods behind the newest sample a measurement may arrive."""
LAB_AGE = 30 * 86_400
"""How many seconds behind the newest reading a lab result may lie."""
OPEN_READINGS = 100_000
"""Readings that may wait in a session's open periods. Beyond it, the oldest periods close early."""
EXCLUSIONS = 1_000
"""Bad stretches of one session."""
BODY = 64 * 2**20
"""Bytes in one request."""
MESSAGE = 4 * 2**20
"""Bytes in one WebSocket message."""
RETRAIN = 200_000_000
"""Passes times stored samples in one retrain."""
SNAPSHOTS = 1_000
"""Saved snapshots of one session."""
SESSION_PAGE = 1_000
IDEMPOTENCY_KEYS = 100
"""How many of a session's latest retrains are remembered by their keys."""
