"""The library's one class. It checks what users give it, and leaves the work to the rooms under it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from livesysid.core.columns import Signals, as_array, as_gaps, as_samples, check_size, filled_periods
from livesysid.core.errors import InputError
from livesysid.core.handoff import advice, archives, check, pairing, portable, systems, tuning
from livesysid.core.handoff.asking import findings_of
from livesysid.core.insight.diagnostics import diagnostics
from livesysid.core.insight.linearize import linearize
from livesysid.core.insight.process import Findings, process_model
from livesysid.core.insight.rules import rules
from livesysid.core.insight.vitals import Vitals
from livesysid.core.jit import Floats, Table
from livesysid.core.runtime import snapshots
from livesysid.core.runtime.anchor import adopt_process, process_state
from livesysid.core.runtime.engine import NO_GAPS, Engine
from livesysid.core.runtime.feeding import feed, has_work_within
from livesysid.core.runtime.forecast import Forecast, forecast
from livesysid.core.runtime.loop import BREAK
from livesysid.core.runtime.plan import plan_for
from livesysid.core.runtime.replay import adopt, learn_late
from livesysid.core.runtime.revising import Revision, revise
from livesysid.schema import limits
from livesysid.schema.advice import Advice, AdviceRequest
from livesysid.schema.check import Check
from livesysid.schema.export import ExportedModel, Format
from livesysid.schema.insight import Diagnostics, Linearization, Rules
from livesysid.schema.process import ProcessModel
from livesysid.schema.snapshot import Snapshot
from livesysid.schema.spec import ResolvedSpec, Spec
from livesysid.schema.tuning import Pairing, PairingRequest, Tuning, TuningRequest

History = tuple[Signals, Signals]
QUICK = 1_200_000
"""Arithmetic steps that take about a millisecond."""
WATCHED = 256
"""Samples of a batch between calls to a watcher."""


class Identifier:
    """An online model of a plant: `learn` from samples, and `predict` from future inputs.

    Samples are columns by name, or arrays with a row for each sample; None and NaN are missing values. Results are
    arrays with a column for each output. No call may overlap one that changes the model.
    """

    watcher: Callable[[float | None, bool], None] | None = None
    """Is called as `learn` goes on, with the latest sample's time and whether more are to come."""

    def __init__(self, inputs: Sequence[str], outputs: Sequence[str], **options: Any) -> None:
        """The options are those of a session: `sample_time`, `lags`, `ranges`, `seed` and `model`."""
        self._start(self.from_spec(Spec(inputs=list(inputs), outputs=list(outputs), **options))._engine)

    def _start(self, engine: Engine) -> Self:
        self._engine = engine
        self.spec: ResolvedSpec = engine.plan.spec
        self._u, self._y = np.empty((1, len(self.spec.inputs))), np.empty((1, len(self.spec.outputs)))
        self._u_row, self._y_row = self._u[0], self._y[0]
        self._single = len(self.spec.inputs) == len(self.spec.outputs) == 1 and self.spec.sample_time is None
        return self

    @classmethod
    def _of(cls, engine: Engine) -> Self:
        return cls.__new__(cls)._start(engine)

    @classmethod
    def from_spec(cls, spec: Spec) -> Self:
        return cls._of(Engine.blank(plan_for(spec)))

    @classmethod
    def from_snapshot(cls, document: Snapshot | Mapping[str, Any]) -> Self:
        return cls._of(snapshots.from_document(document))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls._of(snapshots.from_bytes(data))

    def snapshot(self) -> Snapshot:
        return snapshots.to_document(self._engine)

    def to_bytes(self) -> bytes:
        """The snapshot in a compact binary form."""
        return snapshots.to_bytes(self._engine)

    def blank(self, next_offset: int = 0) -> Self:
        """A model of the same spec that has learned nothing, and that numbers its samples from this offset."""
        engine = Engine.blank(self._engine.plan)
        engine.clock.next_offset = next_offset
        return self._of(engine)

    def copy(self) -> Self:
        return self._of(self._engine.copy())

    @property
    def next_offset(self) -> int:
        return int(self._engine.clock["next_offset"])

    @property
    def learning(self) -> bool:
        """False freezes what was learned. Predictions, lags and error tracking carry on."""
        return bool(self._engine.clock["learning"])

    @learning.setter
    def learning(self, on: bool) -> None:
        self._engine.clock.learning = on

    @property
    def nbytes(self) -> int:
        """The memory that the model holds."""
        engine = self._engine
        return sum(array.nbytes for part in (*engine.parts, *engine.plan.wirings) for array in part)

    @property
    def longest_gap(self) -> int:
        """The most periods without a sample that the model fills. More are a break."""
        return self._engine.plan.depth

    def gaps(self, t: Any) -> Table:
        """How many periods the model fills before each of these times."""
        return np.maximum(as_gaps(t, len(t), self.spec.sample_time, None, self.longest_gap)[0], 0)

    def is_quick(self, rows: int, t: Any = None) -> bool:
        """Whether learning or forecasting this many rows takes less than about a millisecond.

        With their times `t`, it also counts the periods that their gaps would fill.
        """
        clock, plan = self._engine.clock, self._engine.plan
        if t is not None and self.spec.sample_time is not None and rows * plan.cost < QUICK:
            rows += filled_periods(t, self.spec.sample_time, clock["time"] if clock["timed"] else None, plan.depth)
        return rows * plan.cost < QUICK and not has_work_within(self._engine, rows)

    def table(self, u: Signals, y: Signals) -> tuple[Floats, Floats]:
        """The samples as arrays, with the signals in the spec's order and NaN for what is missing."""
        return as_samples("", u, y, self.spec.inputs, self.spec.outputs)

    def learn(self, u: Signals, y: Signals, t: Any = None, restart: bool = False) -> Floats:
        """For each sample in turn, predicts it and then learns it. Returns the predictions.

        `t` holds times in seconds. `restart` declares a break before the first sample.
        """
        u, y = self.table(u, y)
        clock, gaps, time = self._engine.clock, NO_GAPS, 0.0
        if not len(y):
            return np.empty(y.shape)
        if t is not None:
            previous = clock["time"] if clock["timed"] and not restart else None
            gaps, time = as_gaps(t, len(y), self.spec.sample_time, previous, self._engine.plan.depth)
        if restart:
            gaps = np.concatenate([[BREAK], gaps[1:]])
        predicted = feed(self._engine, u, y, gaps) if len(y) <= WATCHED else self._feed_watched(u, y, gaps, t)
        if predicted is None:
            check_size("u", u, self.spec.inputs)
            check_size("y", y, self.spec.outputs)
        assert predicted is not None
        if self.spec.sample_time is not None:
            clock["time"], clock["timed"] = time, t is not None
        if self.watcher:
            self.watcher(None if t is None else float(t[-1]), False)
        return predicted

    def _feed_watched(self, u: Floats, y: Floats, gaps: Table, t: Any) -> Floats | None:
        if self.watcher is None:
            return feed(self._engine, u, y, gaps)
        check_size("u", u, self.spec.inputs)
        check_size("y", y, self.spec.outputs)
        predicted = np.empty(y.shape)
        for start in range(0, len(y), WATCHED):
            if start:
                self.watcher(None if t is None else float(t[start - 1]), True)
            rows = slice(start, start + WATCHED)
            predicted[rows] = feed(self._engine, u[rows], y[rows], gaps[rows])
        return predicted

    def step(self, u: Signals, y: Signals) -> Floats:
        """`learn` for one sample. Returns one prediction for each output."""
        if self._single and isinstance(u, float) and isinstance(y, float):
            self._u_row[0], self._y_row[0] = u, y
            if (predicted := feed(self._engine, self._u, self._y, NO_GAPS)) is not None:
                return predicted.ravel()
        u, y = self.table(u, y)
        if len(y) != 1:
            raise InputError("y", f"has {len(y)} samples, and step takes one")
        return self.learn(u, y).ravel()

    def measure(self, offset: int, y: Signals) -> int:
        """Learns outputs that were missing from the samples at `offset` onward. Returns how many caused an update."""
        engine, outputs = self._engine, self.spec.outputs
        y = check_size("y", as_array("y", y, outputs, partial=True), outputs)
        if np.isnan(y).all():
            raise InputError("y", "holds no value")
        if offset + len(y) > self.next_offset:
            raise InputError("offset", f"must name samples before {self.next_offset}, which is the next offset")
        marks = engine.stream.recent_marks[: engine.clock.tick]
        rows = np.flatnonzero((marks["offset"] >= offset) & (marks["offset"] < offset + len(y)))
        rows = rows[np.argsort(marks["offset"][rows])]
        if len(rows) < len(y) or engine.clock.tick - 1 - marks["tick"][rows[0]] > limits.LATE:
            raise InputError("offset", f"is more than {limits.LATE} sample periods behind the newest sample")
        if (taken := ~np.isnan(y) & ~np.isnan(engine.stream.recent[rows, engine.inputs :])).any():
            row, column = np.argwhere(taken)[0]
            raise InputError(f"y.{outputs[column]}", "was already measured", int(row))
        given = ~np.isnan(y).all(axis=1)
        return learn_late(engine, rows[given], y[given])

    def retrain(self, u: Signals, y: Signals, passes: int = 1, t: Any = None) -> None:
        """Makes more passes over samples, without counting them as part of the stream."""
        trainee = self.trainee()
        for _ in range(passes):
            trainee.learn(u, y, t, restart=True)
        self.adopt(trainee)
        if (known := self.process_samples) is not None and known < len(self.table(u, y)[1]):
            (source := self.blank_process()).learn(u, y, t)
            self.adopt_process(source, continued=False)

    def trainee(self) -> Self:
        """A learning copy for more passes. Its process model sits them out, so as not to count evidence twice."""
        engine = self._engine.copy()
        engine.idle, engine.clock.learning = [kind for kind in engine.plan.kinds if kind.rebuilds_itself], True
        return self._of(engine)

    @property
    def process_samples(self) -> int | None:
        """How many samples the process model remembers, or None if this kind has none."""
        state = process_state(self._engine)
        return None if state is None else int(state.filling[0]["samples"])

    def blank_process(self) -> Self:
        """A new model of kind `process` on the same signals, to learn samples for `adopt_process`."""
        spec = self.spec
        options = {name: getattr(spec, name) for name in ("sample_time", "lags", "ranges")}
        return type(self)(spec.inputs, spec.outputs, model={"kind": "process"}, **options)

    def adopt_process(self, source: "Identifier", continued: bool = True) -> None:
        """Takes its process model from a `blank_process`. `continued` says that the two end at the same sample."""
        adopt_process(self._engine, source._engine, continued)

    def adopt(self, other: "Identifier") -> None:
        """Takes what another model of the same spec has learned."""
        if other.spec is not self.spec and other.spec != self.spec:
            raise InputError("snapshot", "belongs to a model with another spec")
        adopt(self._engine, other._engine)

    def revise(self, behind: Any, output: Any, value: Any, previous: Any) -> None:
        """Gives, corrects or withdraws outputs of any age. Each argument has an entry for each value.

        `behind` counts periods back from the newest sample, with those that `gaps` fills. `output` is an index.
        `previous` is what the model was given before. NaN is no value, so as a `value` it withdraws.
        """
        numbers = as_array("value", value, ["value"])[:, 0], as_array("previous", previous, ["previous"])[:, 0]
        given = Revision(np.array(behind, np.int64, ndmin=1), np.array(output, np.int64, ndmin=1), *numbers)
        if len(set(map(len, given))) > 1 or (given.behind < 0).any():
            raise InputError("behind", "needs an entry for each value, and none below 0")
        if not np.isin(given.output, range(len(self.spec.outputs))).all():
            raise InputError("output", f"must count the outputs {self.spec.outputs} from 0")
        check_size("y", np.column_stack(given[2:]), ["value", "previous"])
        revise(self._engine, given, self.measure)

    def _after(self, history: History | None) -> Engine:
        if history is None:
            return self._engine
        u, y = as_samples("history.", *history, self.spec.inputs, self.spec.outputs)
        check_size("history.u", u, self.spec.inputs)
        check_size("history.y", y, self.spec.outputs)
        if (absent := np.isnan(y).all(axis=0)).any():
            raise InputError(f"history.y.{self.spec.outputs[absent.argmax()]}", "needs at least one value")
        twin = self._engine.twin()
        twin.clock["offsetting"] = self._engine.clock["offsetting"] and not self.learning
        twin.run(np.hstack([u, y]))
        return twin

    def _one_row(self, field: str, values: Signals, names: list[str]) -> Floats:
        array = check_size(field, as_array(field, values, names, partial=True), names)
        if len(array) > 1:
            raise InputError(field, "takes one value for each signal")
        return array[0] if len(array) else np.full(len(names), np.nan)

    def predict(
        self,
        u: Signals = None,
        horizon: int | None = None,
        measured: Signals = None,
        history: History | None = None,
        level: float = 0.95,
    ) -> Forecast:
        """Forecasts one step for each row of future inputs, or `horizon` steps if there are no inputs.

        `measured` holds the outputs of the first step, if they are already known. `history` is a pair (u, y) to start
        from, in place of the model's own recent samples. Nothing changes.
        """
        future = check_size("u", as_array("u", u, self.spec.inputs), self.spec.inputs)
        if not self.spec.inputs:
            if horizon is None or horizon < 1:
                raise InputError("horizon", "is needed, since the session has no inputs")
            future = np.empty((horizon, 0))
        if horizon not in (None, len(future)):
            raise InputError("horizon", f"differs from the {len(future)} future inputs")
        return self._forecast("u", future[None], measured, history, level)[0]

    def predict_many(
        self, candidates: Signals, measured: Signals = None, history: History | None = None, level: float = 0.95
    ) -> list[Forecast]:
        """`predict` for each of many input sequences of one length."""
        inputs, futures = self.spec.inputs, list[Floats]()
        for n, candidate in enumerate(candidates):
            futures.append(check_size(f"candidates.{n}", as_array(f"candidates.{n}", candidate, inputs), inputs))
            if len(futures[n]) != len(futures[0]):
                raise InputError(f"candidates.{n}", f"has {len(futures[n])} steps, and the first has {len(futures[0])}")
        return self._forecast("candidates", np.array(futures), measured, history, level)

    def _forecast(
        self, field: str, u: Floats, measured: Signals, history: History | None, level: float
    ) -> list[Forecast]:
        if u.ndim < 3 or not u.shape[1]:
            raise InputError(field, "needs at least one step of future inputs")
        if not 0 < level < 1:
            raise InputError("level", "must lie between 0 and 1")
        first = self._one_row("measured", measured, self.spec.outputs)
        return forecast(self._after(history), u, first, level, self._engine.committee)

    def linearize(
        self, u: Signals = None, y: Signals = None, measured: Signals = None, history: History | None = None
    ) -> Linearization:
        """The forecast as a state-space model about the next sample, at the inputs `u` (by default the latest).

        With `y`, the point is a steady one at those outputs. With `measured`, it is the sample after the measured one.
        """
        engine = self._after(history)
        given = np.concatenate([self._one_row("u", u, self.spec.inputs), self._one_row("y", y, self.spec.outputs)])
        point = np.where(np.isnan(given), engine.stream.signals["last"], given)
        if y is not None:
            engine = engine.twin()
            engine.run(np.tile(point, (engine.plan.depth + 1, 1)))
        if measured is not None:
            engine = engine.copy()
            engine.clock.learning = False
            engine.run(
                np.concatenate([point[: engine.inputs], self._one_row("measured", measured, self.spec.outputs)])[None]
            )
        return linearize(engine, point[: engine.inputs], self.next_offset)

    def process(self, u: Signals = None) -> ProcessModel:
        """Each input's gain, dead time and lag to each output, with intervals, at the inputs `u` or the latest."""
        return process_model(self._engine, self._point(u), self.next_offset)

    def _point(self, u: Signals) -> Floats:
        given = self._one_row("u", u, self.spec.inputs)
        return np.where(np.isnan(given), self._engine.stream.signals["last"][: len(given)], given)

    def _findings(self, u: Signals = None) -> Findings:
        return findings_of(self._engine, self._point(u))

    @np.errstate(all="ignore")
    def advise(self, input: str | None = None, output: str | None = None, u: Signals = None, **options: Any) -> Advice:
        """A test for each path that is rough or unknown. The options are `limits`, `longest` and `feedback`."""
        return advice.advise(self._findings(u), AdviceRequest(input=input, output=output, **options), self.next_offset)

    @np.errstate(all="ignore")
    def tune(self, input: str | None = None, output: str | None = None, u: Signals = None, **options: Any) -> Tuning:
        """PID settings for one path. The options are `controller`, `speed`, `range` and `present`."""
        return tuning.tune(self._findings(u), TuningRequest(input=input, output=output, **options), self.next_offset)

    @np.errstate(all="ignore")
    def pair(self, inputs: list[str] | None = None, outputs: list[str] | None = None, u: Signals = None) -> Pairing:
        """The relative gain array, and the input that should control each output."""
        return pairing.pair(self._findings(u), PairingRequest(inputs=inputs, outputs=outputs), self.next_offset)

    def check(
        self, u: Signals, y: Signals, t: Any = None, horizon: int | None = None, lead_in: int | None = None
    ) -> Check:
        """Simulates a record from its inputs, afresh after each `horizon` samples, and scores that. Nothing changes."""
        return check.check(self._engine, *self.table(u, y), t, horizon, lead_in)

    @np.errstate(all="ignore")
    def exported(self) -> ExportedModel:
        """The process model and its present state, as plain numbers."""
        return portable.portable(self._findings(), self.next_offset)

    def export(self, format: Format = "fmu", name: str = "plant") -> bytes:
        """The process model as an FMU, a zip of C, or JSON. The C's names start with `name`."""
        return archives.archive(self.exported(), format, name)

    def to_control(self) -> systems.ControlModel:
        return systems.to_control(self.exported())

    def to_casadi(self) -> systems.CasadiModel:
        return systems.to_casadi(self.exported())

    @cached_property
    def vitals(self) -> Vitals:
        """What the service keeps a session's health by."""
        return Vitals(self._engine)

    def rules(self) -> Rules:
        return Rules(next_offset=self.next_offset, rules=rules(self._engine))

    def diagnostics(self) -> Diagnostics:
        return diagnostics(self._engine)


def prepare() -> None:
    """Compiles every kernel, or loads it from the cache, so that no later call has to."""
    model = Identifier(["u"], ["y"], model={"kind": "arx"})
    model.learn([0.0, 1.0], [0.0, None])
    model.measure(1, [1.0])
    model.predict([1.0])
    model.rules()
