"""Keeping a session's health while its model learns.

Notes are committed with the samples that led to them, or not at all. So a replay takes none, and no event comes twice.
"""

import time
from typing import Any, Literal

from livesysid.core import Identifier
from livesysid.core.insight.vitals import Change
from livesysid.core.process.state import Aspect
from livesysid.schema.health import Event, EventKind, GainPoint, Reason
from livesysid.service.store.watches import Gain, Held, Report, Watch

Action = Literal["frozen", "thawed", "restored", "retrained", "relearned"]

EVERY, EVERY_AT_FIRST, EVERY_IN_BULK = 128, 16, 1024
"""Samples between looks at the fit and for absent signals: as a rule, in a young session, and within a batch."""
SETTLINGS, SAMPLES, DAY = 20, 1_000, 86_400
"""A change stays a reason for so many settling times, samples and seconds of the plant's time."""
LATE_FOR = 3_600
"""Seconds for which a late input stays one."""
PAUSES = 3
"""A session is silent after this many of its usual pauses."""
_ENDINGS: dict[Reason, str] = {
    "stuck": "{} moves again.",
    "absent": "{} is measured again.",
    "changed": "The model of {} has had time to follow the change.",
    "no_fit": "The model fits {}.",
    "silent": "Data has come again.",
    "late_input": "{} has come in time for an hour.",
}
_MISFITS = {
    "no_fit": "The model predicts {} no better than its mean. An input may be missing, or it may be only noise.",
    "no_effect": "No input explains {}, though they have moved. An input may be missing, or it may be the wrong tag.",
}


def _changed(output: str, change: Change, sample_time: float | None) -> dict[str, Any]:
    path, size = f"from {change.input} to {output}", change.size
    if change.aspect == Aspect.GAIN:
        how = f"is about {size:.0%} of what it was" if size > 0.05 else "has gone or turned: check the sensor too"
        return {"what": "gain", "message": f"The gain {path} {how}."}
    if change.aspect == Aspect.DEAD_TIME:
        way = "grown" if size > 0 else "shrunk"
        by = f"{float(f'{abs(size) * (sample_time or 1):.2g}'):g} {'s' if sample_time else 'samples'}"
        return {"what": "dead_time", "message": f"The dead time {path} has {way} by about {by}."}
    if change.aspect == Aspect.LAG:
        way = "slower" if size > 1 else "quicker"
        return {"what": "time_constant", "message": f"The response {path} has become {way}."}
    return {"message": f"The response {path} has changed."}


class Notes:
    """A watch as one write changes it. `offset` and `t` tell where the stream stands."""

    def __init__(self, watch: Watch, offset: int) -> None:
        self._stored = self.watch = watch
        self.offset = offset
        self.t: float | None = None
        self._events: list[Event] = []
        self._gains: list[Gain] = []

    def _set(self, **fields: Any) -> None:
        former, self.watch = self.watch, self.watch.model_copy(update=fields)
        if self.watch.state != former.state:
            self.watch = self.watch.model_copy(update={"since": time.time()})

    def _tell(self, kind: EventKind, message: str, about: Held | None = None, age: int = 0) -> None:
        fields = about.model_dump(include={"reason", "signal", "input", "what"}) if about else {}
        place = {"offset": self.offset, "t": self.t, "start": max(self.offset - age, 0) if age else None}
        self._events.append(Event(id=0, kind=kind, time=time.time(), message=message, **place, **fields))

    def held(self, reason: Reason) -> dict[str | None, Held]:
        return {finding.signal: finding for finding in self.watch.findings if finding.reason == reason}

    def _hold(self, finding: Held) -> None:
        former = self.held(finding.reason).get(finding.signal)
        self._set(findings=[*(other for other in self.watch.findings if other is not former), finding])

    def find(self, finding: Held, age: int = 0) -> None:
        self._hold(finding)
        self._tell(finding.reason, finding.message, finding, age)

    def clear(self, finding: Held, message: str | None = None) -> None:
        self._set(findings=[other for other in self.watch.findings if other is not finding])
        self._tell("cleared", message or _ENDINGS[finding.reason].format(finding.signal), finding)

    def late_input(self, signal: str) -> None:
        message = f"Readings of {signal} came after their period was learned, and were left out. Raise `lateness`."
        finding = Held(reason="late_input", signal=signal, message=message, until_time=time.time() + LATE_FOR)
        (self._hold if signal in self.held("late_input") else self.find)(finding)

    def hear(self, now: float, heard: float, silence: float) -> None:
        """Data has come, and before that it came at `heard`."""
        watch, pause = self.watch, now - heard
        for finding in watch.findings:
            expired = (finding.until_time or now) < now or (finding.until_offset or self.offset) < self.offset
            if expired or finding.reason == "silent":
                self.clear(finding)
        if heard and pause > silence / PAUSES:
            rhythm = min(pause, watch.pause) if heard - watch.paused_at < min(pause, watch.pause) else 0
            self._set(pause=pause, paused_at=now, rhythm=max(rhythm, watch.rhythm * 0.9))
        elif watch.rhythm and now - watch.paused_at > PAUSES * watch.rhythm:
            self._set(rhythm=0)

    def report(self, silence: float) -> Report | None:
        """None if there is nothing to store."""
        if self.watch is self._stored and not self._events:
            return None
        check_at = None if self.held("silent") else time.time() + silence
        return Report(self.watch, check_at, self._events, self._gains)


def is_due(watch: Watch, start: int, stop: int) -> bool:
    """Whether a look at the fit falls between these offsets."""
    every = EVERY if watch.ready or start > EVERY_IN_BULK else EVERY_AT_FIRST
    return start // every != stop // every


class Examination(Notes):
    """Notes on a model, which calls `look` as it learns."""

    def __init__(self, watch: Watch, model: Identifier) -> None:
        super().__init__(watch, model.next_offset)
        self._spec, self._model, self._vitals = model.spec, model, model.vitals
        self._pulse, self._looked_at = self._vitals.pulse(), self.offset

    def look(self, t: float | None, more_to_come: bool) -> None:
        former, self._pulse, self.offset, self.t = self._pulse, self._vitals.pulse(), self._model.next_offset, t
        if self._pulse != former:
            self._check_stuck()
            for output, name in enumerate(self._spec.outputs[: len(former.changes)]):
                if self._pulse.changes[output] > former.changes[output]:
                    self._note_change(name, self._vitals.change(output))
                if self._pulse.rounds_ended[output] != former.rounds_ended[output]:
                    self._note_gains(output, name)
        due = is_due(self.watch, self._looked_at, self.offset)
        if due or (self.watch.findings and self.held("absent")):
            self._check_absent()
        if due and not (more_to_come and self.offset - self._looked_at < EVERY_IN_BULK):
            self._looked_at = self.offset
            self._check_stuck()
            self._check_fits()

    def after(self, action: Action, message: str) -> None:
        """Someone has changed the model. All but a freeze shows that they know of a change in the plant."""
        self._tell(action, message)
        if action not in ("frozen", "thawed"):
            for finding in self.held("changed").values():
                self.clear(finding, f"The model of {finding.signal} has been {action} since the change.")
        if action == "restored":
            starts = [self._vitals.remembered] * len(self._spec.inputs)
            self._set(stretches=dict.fromkeys(self._spec.outputs, starts))

    def _keep(self, reason: Reason, present: dict[str, tuple[str, int]]) -> None:
        """`present` holds a message and an age for each signal that the reason is now true of."""
        held = self.held(reason)
        for signal, finding in held.items():
            if signal not in present:
                self.clear(finding)
        for name, (message, age) in present.items():
            if name not in held:
                self.find(Held(reason=reason, signal=name, message=message), age)

    def _check_stuck(self) -> None:
        message = "{} is stuck at {:.6g}, and counts as missing. Check the sensor and its link."
        self._keep("stuck", {name: (message.format(name, value), age) for name, value, age in self._vitals.stuck()})

    def _check_absent(self) -> None:
        message = "{} has had no value for {:,} samples or more, while other data comes."
        absent = self._vitals.absent({name for name in self.held("absent") if name})
        self._keep("absent", {name: (message.format(name, age), age) for name, age in absent})

    def _check_fits(self) -> None:
        held, fits = self.held("no_fit"), dict(zip(self._spec.outputs, self._vitals.fits(), strict=True))
        for name, fit in fits.items():
            if fit == "fits" and name in held:
                self.clear(held[name])
            elif fit in _MISFITS and name not in held:
                self.find(Held(reason="no_fit", signal=name, message=_MISFITS[fit].format(name)))
        if not self.watch.ready and all(fit == "fits" for fit in fits.values()):
            self._set(ready=True)
            self._tell("ready", "The model has learned enough to be of use.")

    def _note_change(self, output: str, change: Change) -> None:
        sample_time = self._spec.sample_time
        until = self.offset + int(min(max(SETTLINGS * change.settling, SAMPLES, DAY / (sample_time or DAY)), 2**40))
        about = _changed(output, change, sample_time)
        self.find(Held(reason="changed", signal=output, input=change.input, until_offset=until, **about), change.age)

    def _note_gains(self, output: int, name: str) -> None:
        starts = list(self.watch.stretches.get(name) or [0] * len(self._spec.inputs))
        for stretch in self._vitals.stretches(output, starts):
            period = (self._spec.sample_time or 1) if stretch.integrating else 1
            value, width, start = stretch.gain / period, stretch.width / period, max(self.offset - stretch.samples, 0)
            estimate = {"value": value, "lower": value - width, "upper": value + width}
            if abs(value) + width < float("inf"):
                point = GainPoint(**estimate, start=start, offset=self.offset, time=time.time(), t=self.t)
                self._gains.append(Gain(output, stretch.input, stretch.integrating, point))
            starts[stretch.input] = self._vitals.remembered
            self._set(stretches=self.watch.stretches | {name: starts})
