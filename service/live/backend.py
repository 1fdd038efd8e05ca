"""What all of a process's sessions share."""

import os

from livesysid.service.live.pyramid import Builder
from livesysid.service.metrics import Metrics
from livesysid.service.settings import Settings
from livesysid.service.store.appends import Committer
from livesysid.service.store.database import Database
from livesysid.service.threads import Threads

MANY_ROWS = 1_000


class Backend:
    def __init__(self, settings: Settings, database: Database, metrics: Metrics) -> None:
        self.settings = settings
        self.database = database
        self.metrics = metrics
        self.committer = Committer(database)
        self.pyramids = Builder(database)
        self.work = Threads(8, "work")
        self._long_work = Threads(8, "long")
        # These two kinds of work hold the GIL, so more threads would only take it from the event loop more often.
        self.json_work = Threads(1, "json")
        self.late_work = Threads(1, "late")
        # Retrains take turns, and leave a core for everything else.
        self.retraining = Threads(max(1, min(4, (os.cpu_count() or 1) - 1)), "retrain")

    def threads_for(self, rows: float) -> Threads:
        return self._long_work if rows > MANY_ROWS else self.work

    def close(self) -> None:
        for threads in (self.work, self._long_work, self.json_work, self.late_work, self.retraining):
            threads.shutdown(cancel_futures=True)
        self.pyramids.close()
        self.committer.close()
