"""The memory that large requests, messages and replies share."""

import asyncio

from livesysid.service.errors import UnavailableError

BUDGET = 400 * 2**20
WAITING = 100 * 2**20
"""Bytes of WebSocket messages that have arrived, and wait for their share of the budget."""
SMALL = 64 * 1024
"""Bytes that are quicker to parse than to hand to a thread, and too few to count against the budget."""
BYTES_PER_VALUE = 100
"""About what a value costs on its way through, however briefly it was written."""
SILENCE = 30
"""Seconds for which a client may stop sending or reading while it holds some of the budget."""

_SPENT = "Too many large requests and replies are in flight. Send this one again."


class Budget:
    def __init__(self) -> None:
        self.free = BUDGET
        self.waiting = 0
        self.freed = asyncio.Event()


class Claim:
    """One request's share."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.held = 0

    def hold(self, size: int) -> None:
        """Grows or shrinks the share. What is within the limits always fits once it is alone."""
        more = min(size, BUDGET) - self.held
        if more > self._budget.free:
            raise UnavailableError(_SPENT)
        self._budget.free -= more
        self.held += more
        if more < 0:
            self._budget.freed.set()

    def shrink(self, size: int) -> None:
        self.hold(min(size, self.held))

    def release(self) -> None:
        if self.held:
            self.hold(0)

    async def wait_to_hold(self, size: int, meanwhile: int) -> None:
        """For what has already arrived, and takes `meanwhile` bytes as it is."""
        budget = self._budget
        if budget.waiting + meanwhile > WAITING:
            raise UnavailableError(_SPENT)
        budget.waiting += meanwhile
        try:
            while min(size, BUDGET) - self.held > budget.free:
                budget.freed.clear()
                await budget.freed.wait()
        finally:
            budget.waiting -= meanwhile
        self.hold(size)
