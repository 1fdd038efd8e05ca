"""Using and inspecting what a session has learned."""

from typing import Annotated

from fastapi import Query, Request, Response

from livesysid.core import Identifier
from livesysid.schema.forecasts import CandidateForecasts, Forecast, ForecastRequest, LinearizeRequest
from livesysid.schema.insight import Diagnostics, Linearization, Rules
from livesysid.schema.process import ProcessModel
from livesysid.schema.sessions import Retrain, Retrained, RetrainList
from livesysid.service.live import asking, retraining
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import IdempotencyKey, Live, Reply
from livesysid.service.store import retrains

router = routing.router("model")

_FORECASTS = examples(
    two_steps={"u": {"heater": [55, 55]}},
    candidates={"candidates": [{"heater": [40, 40, 40]}, {"heater": [55, 55, 55]}], "measured": {"temp": 21.8}},
    from_history={"u": {"heater": [55]}, "history": {"u": {"heater": [40, 40]}, "y": {"temp": [21.3, 21.4]}}},
)
_POINTS = examples(present_point={}, steady_point={"u": {"heater": 50}, "y": {"temp": 21.5}})
_PATH_VALUES = 600
_RULE_VALUES = 100
"""About what one rule weighs in a reply, with its sentence."""


@router.post("/{id}/predict", response_model=Forecast | CandidateForecasts, responses=refusing(409))
async def predict(session: Live, reply: Reply, body: Annotated[ForecastRequest, _FORECASTS]) -> Response:
    """One step for each future input, with a band. Nothing changes."""
    values = await asking.forecast_values(session, body)
    reply.expect(values)
    return await reply.write(await asking.predict(session, body), values)


@router.post("/{id}/linearize", response_model=Linearization, responses=refusing(409))
async def linearize(session: Live, reply: Reply, body: Annotated[LinearizeRequest, _POINTS]) -> Response:
    """A discrete state-space model about the present point, or a given one."""
    model = await asking.linearize(session, body)
    return await reply.write(model, len(model.states) ** 2)


@router.get("/{id}/process", response_model=ProcessModel, responses=refusing(409))
async def get_process(
    session: Live,
    reply: Reply,
    u: Annotated[
        list[str] | None, Query(description="An input at the operating point, as `NAME=VALUE`. By default, its latest.")
    ] = None,
    snapshot: Annotated[int | None, Query(ge=0, le=2**53, description="A saved snapshot's id.")] = None,
) -> Response:
    """Each input's gain, dead time and time constant to each output, with intervals and a grade."""
    model = await asking.process(session, u or [], snapshot)
    return await reply.write(model, _PATH_VALUES * sum(path.step_response is not None for path in model.paths))


@router.get("/{id}/rules", response_model=Rules, responses=refusing(409))
async def get_rules(
    session: Live, reply: Reply, output: Annotated[str | None, Query(description="Only this output's rules.")] = None
) -> Response:
    """Each rule as data and as a sentence, in the signals' own units."""
    found = await asking.rules(session, output)
    return await reply.write(found, len(found.rules) * _RULE_VALUES)


@router.get("/{id}/diagnostics")
async def get_diagnostics(session: Live) -> Diagnostics:
    """Errors beside those of repeating the last value, residual checks, flags and the evidence of stability."""
    return await asking.ask(session, Identifier.diagnostics)


@router.post("/{id}/retrain", responses=refusing(409))
async def retrain(
    request: Request,
    session: Live,
    body: Annotated[Retrain, examples(ten_passes={"passes": 10})],
    idempotency_key: IdempotencyKey = None,
) -> Retrained:
    """More passes over the stored samples, but for frozen periods. Streaming goes on, and the reply comes when done."""
    # After the body, all that a request can still receive is the news that its client has left.
    return await retraining.retrain(session, body.passes, idempotency_key, departure=request.receive)


@router.get("/{id}/retrain")
async def list_retrains(session: Live) -> RetrainList:
    """The retrains that are running or waiting on any replica, the oldest first, with their progress."""
    return await session.backend.database.read(retrains.listing, session.id)


@router.delete("/{id}/retrain", status_code=204)
async def cancel_retrains(session: Live) -> None:
    """Stops them all. The model stays as it is, and their requests get 409."""
    await retraining.cancel(session)
