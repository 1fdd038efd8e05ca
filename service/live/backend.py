"""What all of a process's sessions share."""

import os

from livesysid.service.metrics import Metrics
from livesysid.service.settings import Settings
from livesysid.service.store.appends import Committer
from livesysid.service.store.database import Database
from livesysid.service.threads import Threads


class Backend:
    def __init__(self, settings: Settings, database: Database, metrics: Metrics) -> None:
        self.settings = settings
        self.database = database
        self.metrics = metrics
        self.committer = Committer(database)
        self.work = Threads(8, "work")
        # Retrains take turns, and leave a core for everything else.
        self.retraining = Threads(max(1, min(4, (os.cpu_count() or 1) - 1)), "retrain")

    def close(self) -> None:
        self.work.shutdown(cancel_futures=True)
        self.retraining.shutdown(cancel_futures=True)
        self.committer.close()
