"""How far time has come, by readings of which some may be from a wrong clock.

Closing a period later never changes its sample, so doubt costs only a delay.
"""

from typing import NamedTuple

import numpy as np

from livesysid.readings.series import NEVER, Readings, distinct

WITNESSES = 3
"""A leap in time is believed once there are readings at this many different times beyond it."""


class Clock(NamedTuple):
    newest: int = NEVER
    """The latest time that is believed."""
    witnesses: tuple[int, ...] = ()
    """The latest times beyond a leap, since ordinary readings last moved `newest`."""

    def advanced(self, news: Readings, leap: int, *, flush: bool) -> "Clock":
        """`news` are settled readings. A step of more than `leap` between one time and the next is in doubt."""
        news = news[news.t > self.newest]
        own = distinct(news.t)
        times = distinct(np.concatenate([own, np.array(self.witnesses, np.int64)]))
        newest = self.newest
        if len(times) >= WITNESSES:
            newest = int(times[-WITNESSES])
            if len(news) and not flush:
                # A few signals that run ahead of all the others have a clock of their own.
                latest = np.sort(news.t[np.append(np.diff(news.signal) != 0, True)])
                newest = min(newest, int(latest[len(latest) // 2]))
        elif newest == NEVER and len(times) and (flush or (len(times) > 1 and times[1] - times[0] <= leap)):
            newest = int(times[0])

        chain = np.append(newest, times[times > newest])
        leaps = np.flatnonzero(np.diff(chain) > leap)
        newest = int(chain[leaps[0] if len(leaps) else -1])
        # Where time goes on behind the earlier witnesses, they were wrong, and must not add up over the months.
        ahead = own if newest > self.newest and newest not in self.witnesses else times
        return Clock(newest, tuple(ahead[ahead > newest][-WITNESSES:].tolist()))
