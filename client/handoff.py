"""A session's routes from a model to a working loop. None of them changes the session."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from livesysid.client.columns import Batch, Signals, to_point
from livesysid.client.transport import Transport, decode
from livesysid.schema import limits
from livesysid.schema.advice import Advice
from livesysid.schema.check import Check
from livesysid.schema.export import ExportedModel, Format
from livesysid.schema.tuning import Pairing, Settings, Tuning

if TYPE_CHECKING:
    from livesysid.core.handoff.systems import CasadiModel, ControlModel

Bounds = Sequence[float]


class HandOff:
    _transport: Transport
    _path: str
    inputs: list[str]
    outputs: list[str]

    def _at(self, u: Signals, snapshot: int | None) -> dict[str, Any]:
        return {"u": None if u is None else to_point(u, self.inputs, "u"), "snapshot": snapshot}

    def advise(
        self,
        input: str | None = None,
        output: str | None = None,
        u: Signals = None,
        *,
        limits: Mapping[str, Bounds] | None = None,
        longest: float | None = None,
        feedback: bool | None = None,
        snapshot: int | None = None,
    ) -> Advice:
        """A test for each path that is rough or unknown, within `limits` of [low, high] by signal."""
        body = self._at(u, snapshot) | {"input": input, "output": output, "longest": longest, "feedback": feedback}
        body["limits"] = {name: [*map(float, bounds)] for name, bounds in (limits or {}).items()}
        return self._transport.call(Advice, "POST", f"{self._path}/advice", body)

    def tune(
        self,
        input: str | None = None,
        output: str | None = None,
        u: Signals = None,
        *,
        controller: Literal["pi", "pid"] = "pi",
        speed: float = 1.0,
        range: Bounds | None = None,
        present: Settings | Mapping[str, float | None] | None = None,
        snapshot: int | None = None,
    ) -> Tuning:
        """PID settings for one path, with their margins and responses, and those of the `present` settings."""
        body = self._at(u, snapshot) | {"input": input, "output": output, "controller": controller, "speed": speed}
        body["range"] = None if range is None else [*map(float, range)]
        if isinstance(present, Settings):
            present = present.model_dump(include={*Settings.model_fields})
        body["present"] = present
        return self._transport.call(Tuning, "POST", f"{self._path}/tuning", body)

    def pair(
        self,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        u: Signals = None,
        *,
        snapshot: int | None = None,
    ) -> Pairing:
        """The relative gain array, and the input that should control each output."""
        body = self._at(u, snapshot) | {"inputs": inputs, "outputs": outputs}
        return self._transport.call(Pairing, "POST", f"{self._path}/pairing", body)

    def check(
        self,
        u: Signals,
        y: Signals,
        t: Any = None,
        *,
        horizon: int | None = None,
        lead_in: int | None = None,
        snapshot: int | None = None,
    ) -> Check:
        """Simulates a record from its inputs, afresh after each `horizon` samples, and scores that."""
        messages = Batch(u, y, t).messages(self.inputs, self.outputs, 0, limits.VALUES)
        record, count = next(messages, ({}, 0))
        if not count or next(messages, None):
            raise ValueError(f"a check takes 1 to {limits.BATCH:,} samples, and at most {limits.VALUES:,} values")
        body = {name: record[name] for name in "uyt"} | {"horizon": horizon, "lead_in": lead_in, "snapshot": snapshot}
        return self._transport.call(Check, "POST", f"{self._path}/check", body)

    def export(self, format: Format = "fmu", *, snapshot: int | None = None) -> bytes:
        """The process model as an FMU, a zip of C, or JSON."""
        params = {"format": format} | ({} if snapshot is None else {"snapshot": str(snapshot)})
        return self._transport.retry(lambda: self._transport.once("GET", f"{self._path}/export", params=params))

    def exported(self, *, snapshot: int | None = None) -> ExportedModel:
        """The process model and its present state, as plain numbers."""
        return decode(ExportedModel, self.export("json", snapshot=snapshot))

    def to_control(self, *, snapshot: int | None = None) -> "ControlModel":
        """The process model for python-control."""
        # The core takes a second to import, and no other call needs it.
        from livesysid.core.handoff.systems import to_control

        return to_control(self.exported(snapshot=snapshot))

    def to_casadi(self, *, snapshot: int | None = None) -> "CasadiModel":
        """The process model for CasADi."""
        from livesysid.core.handoff.systems import to_casadi

        return to_casadi(self.exported(snapshot=snapshot))
