"""Keeping slow work off the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Args = TypeVarTuple("Args")


def give_way() -> None:
    """For a thread, between short steps that hold the GIL.

    A small request gives up the GIL some twenty times, and would otherwise wait a whole switch interval each time.
    """
    time.sleep(0)


class Threads(ThreadPoolExecutor):
    """Each kind of work has its own pool, so that a queue of long jobs never stands before a short one."""

    def run(self, job: Callable[[*Args], T], *args: *Args) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self, job, *args)

    async def run_unless(self, quick: bool, job: Callable[[*Args], T], *args: *Args) -> T:
        """A quick job costs less than the hop to a thread, so it runs in place."""
        return job(*args) if quick else await self.run(job, *args)
