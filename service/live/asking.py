"""Questions to a model. None of them changes it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pydantic import TypeAdapter

from livesysid.core import Forecast as Arrays
from livesysid.core import Identifier, InputError
from livesysid.schema import limits
from livesysid.schema.base import Number
from livesysid.schema.forecasts import CandidateForecasts, Forecast, ForecastRequest, LinearizeRequest, Origin, Path
from livesysid.schema.insight import Linearization, Rules
from livesysid.schema.problem import ProblemType
from livesysid.schema.process import ProcessModel
from livesysid.service.errors import ConflictError
from livesysid.service.live import recovery
from livesysid.service.live.batches import by_name
from livesysid.service.live.changes import adopting
from livesysid.service.live.session import LiveSession
from livesysid.service.live.state import State
from livesysid.service.store import snapshots

T = TypeVar("T")
_NUMBER = TypeAdapter[float](Number)


async def _pinned(state: State, id: int) -> Identifier:
    if not (state.pinned and state.pinned[0] == id):
        stored = await state.backend.database.look(snapshots.get, state.head, id)
        if stored.automatic:
            raise ConflictError(
                ProblemType.AUTOMATIC_SNAPSHOT,
                f"Snapshot {id} is automatic and will be pruned. Save one, and pin that.",
            )
        state.pinned = id, await state.backend.work.run(recovery.decode, stored)
    return await adopting(state, state.pinned[1])


async def _model(state: State, snapshot: int | None) -> Identifier:
    return state.model if snapshot is None else await _pinned(state, snapshot)


async def ask(
    session: LiveSession, question: Callable[[Identifier], T], snapshot: int | None = None, rows: int = 0
) -> T:
    """Asks a copy, in a thread, so that samples do not wait for the answer."""

    async def copy(state: State) -> Identifier:
        model = await _model(state, snapshot)
        return model.copy() if model is state.model else model

    async with session.copies:
        return await session.backend.threads_for(rows).run(question, await session.run(copy))


def _history(origin: Origin) -> tuple[object, object] | None:
    return None if origin.history is None else (origin.history.u, origin.history.y)


def _past(origin: Origin) -> int:
    return 0 if origin.history is None else max(map(len, origin.history.y.values()), default=0)


def _steps(request: ForecastRequest) -> int:
    futures = request.candidates or [request.u or {}]
    return sum(max(map(len, u.values()), default=request.horizon or 0) for u in futures)


def _path(outputs: list[str], forecast: Arrays) -> Path:
    return Path.model_construct(
        y=by_name(outputs, forecast.y),
        lower=by_name(outputs, forecast.lower),
        upper=by_name(outputs, forecast.upper),
        extrapolating=forecast.extrapolating,
    )


def _values(request: ForecastRequest, model: Identifier) -> int:
    if (values := _steps(request) * len(model.spec.outputs)) > limits.VALUES:
        field = "candidates" if request.candidates else "u" if request.u else "horizon"
        raise InputError(field, f"asks for more than {limits.VALUES} values, counted as steps times outputs")
    return values


async def forecast_values(session: LiveSession, request: ForecastRequest) -> int:
    """Steps times outputs."""

    async def stored(state: State) -> int:
        return _values(request, state.model)

    if session.state:
        # A refusal must not rest on a session that was deleted elsewhere.
        with suppress(InputError):
            return _values(request, session.state.model)
    return await session.run(stored)


def _forecast(request: ForecastRequest, model: Identifier) -> Forecast | CandidateForecasts:
    outputs, history = model.spec.outputs, _history(request)
    _values(request, model)
    if request.candidates is None:
        one = model.predict(request.u, request.horizon, request.measured, history, request.level)
        path = dict(_path(outputs, one))
        return Forecast.model_construct(next_offset=model.next_offset, warming_up=one.warming_up, **path)
    if request.u is not None or request.horizon is not None:
        raise InputError("candidates", "takes the place of u and horizon")
    many = model.predict_many(request.candidates, request.measured, history, request.level)
    return CandidateForecasts.model_construct(
        next_offset=model.next_offset, warming_up=many[0].warming_up, candidates=[_path(outputs, f) for f in many]
    )


async def predict(session: LiveSession, request: ForecastRequest) -> Forecast | CandidateForecasts:
    async def in_place(state: State) -> Forecast | CandidateForecasts:
        return _forecast(request, await _model(state, request.snapshot))

    rows = _steps(request) + _past(request)
    if session.state and request.candidates is None and session.state.model.is_quick(rows):
        return await session.run(in_place)
    return await ask(session, partial(_forecast, request), request.snapshot, rows)


async def linearize(session: LiveSession, request: LinearizeRequest) -> Linearization:
    def question(model: Identifier) -> Linearization:
        return model.linearize(request.u, request.y, request.measured, _history(request))

    return await ask(session, question, request.snapshot, _past(request))


def _operating_point(given: list[str]) -> dict[str, float]:
    point = {}
    for text in given:
        # A name may itself hold an equals sign.
        name, _, value = text.rpartition("=")
        try:
            point[name] = _NUMBER.validate_python(float(value))
        except ValueError:
            raise InputError("u", f"{text!r} must be NAME=VALUE, with a finite number") from None
    return point


async def process(session: LiveSession, u: list[str], snapshot: int | None) -> ProcessModel:
    point = _operating_point(u)
    return await ask(session, lambda model: model.process(point), snapshot)


async def rules(session: LiveSession, output: str | None) -> Rules:
    def question(model: Identifier) -> Rules:
        if output is not None and output not in model.spec.outputs:
            raise InputError("output", f"is not one of {model.spec.outputs}")
        found = model.rules()
        found.rules = [rule for rule in found.rules if output in (None, rule.output)]
        return found

    return await ask(session, question)
