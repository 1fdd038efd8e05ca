"""Sessions in memory, and every operation on them."""
