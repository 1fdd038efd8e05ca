"""Prometheus metrics. No label holds anything that a client chose, so the number of series is bounded."""

from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from livesysid.service.store import fleet, watches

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
        self._states = self._gauge("sessions", "All stored sessions, by the state of their health.", "state")
        self._reasons = self._gauge("sessions_needing_attention", "Sessions that have this reason.", "reason")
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

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"livesysid_{name}", meaning, labels, registry=self.registry)

    def count_sessions(self, tallied: dict[int, int] | None) -> None:
        """Without a tally the series are left out, since old counts would pass for present ones."""
        self._states.clear()
        self._reasons.clear()
        if tallied is not None:
            for state, count in fleet.counts(tallied):
                self._states.labels(state).set(count)
            for reason in watches.REASONS:
                self._reasons.labels(reason).set(sum(n for c, n in tallied.items() if reason in watches.reasons_of(c)))

    def answered(self, method: str, route: str, status: int, seconds: float) -> None:
        self._series(method if method in _METHODS else "other", route, status).observe(seconds)
