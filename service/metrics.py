"""Prometheus metrics. No label holds anything that a client chose, so the number of series is bounded."""

from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_METHODS = {"GET", "HEAD", "POST", "PATCH", "DELETE"}
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.samples = self._counter("samples", "Samples learned and committed.")
        meaning = "Readings, by what became of them."
        self.readings = Counter("livesysid_readings", meaning, ["fate"], registry=self.registry)
        self.conflicts = self._counter("write_conflicts", "Writes that lost to another replica and were tried again.")
        self.loads = self._counter("session_loads", "Sessions rebuilt from a snapshot and the log.")
        self.evictions = self._counter("session_evictions", "Sessions that left memory to meet the budget.")
        self.damaged = self._counter("damaged_snapshots", "Snapshots that a recovery could not read.")
        self.live_sessions = self._gauge("live_sessions", "Sessions in memory.")
        self.live_bytes = self._gauge("live_session_bytes", "The memory that they are counted as holding.")
        self.streams = self._gauge("open_streams", "Open WebSockets.")
        requests = Histogram(
            "livesysid_request_seconds",
            "Time to answer a request.",
            ["method", "route", "status"],
            registry=self.registry,
            buckets=_BUCKETS,
        )
        self._series = lru_cache(maxsize=None)(requests.labels)

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"livesysid_{name}", meaning, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"livesysid_{name}", meaning, registry=self.registry)

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        self._series(method if method in _METHODS else "other", route, status).observe(seconds)
