"""Using and inspecting what a session has learned."""

from typing import Annotated

from fastapi import Header, Query

from livesysid.core import Identifier
from livesysid.schema.forecasts import CandidateForecasts, Forecast, ForecastRequest, LinearizeRequest
from livesysid.schema.insight import Diagnostics, Linearization, Rules
from livesysid.schema.sessions import Retrain, Retrained
from livesysid.service.live import asking, retraining
from livesysid.service.routes import lean
from livesysid.service.routes.lean import Live
from livesysid.service.routes.openapi import examples, refusing

router = lean.router("model")

_FORECASTS = examples(
    two_steps={"u": {"heater": [55, 55]}},
    candidates={"candidates": [{"heater": [40, 40, 40]}, {"heater": [55, 55, 55]}], "measured": {"temp": 21.8}},
    from_history={"u": {"heater": [55]}, "history": {"u": {"heater": [40, 40]}, "y": {"temp": [21.3, 21.4]}}},
)
_POINTS = examples(present_point={}, steady_point={"u": {"heater": 50}, "y": {"temp": 21.5}})
_IDEMPOTENCY_KEY = Header(pattern=r"^[ -~]{1,200}$", description="Repeating a key returns the first result.")


@router.post("/{id}/predict", responses=refusing(409))
async def predict(session: Live, body: Annotated[ForecastRequest, _FORECASTS]) -> Forecast | CandidateForecasts:
    """One step for each future input, with a band. Nothing changes."""
    return await asking.predict(session, body)


@router.post("/{id}/linearize", responses=refusing(409))
async def linearize(session: Live, body: Annotated[LinearizeRequest, _POINTS]) -> Linearization:
    """A discrete state-space model about the present point, or a given one."""
    return await asking.linearize(session, body)


@router.get("/{id}/rules", responses=refusing(409))
async def get_rules(
    session: Live, output: Annotated[str | None, Query(description="Only this output's rules.")] = None
) -> Rules:
    """Each rule as data and as a sentence, in the signals' own units."""
    return await asking.rules(session, output)


@router.get("/{id}/diagnostics")
async def get_diagnostics(session: Live) -> Diagnostics:
    """Errors beside those of repeating the last value, residual checks, flags and the evidence of stability."""
    return await asking.ask(session, Identifier.diagnostics)


@router.post("/{id}/retrain", responses=refusing(409))
async def retrain(
    session: Live,
    body: Annotated[Retrain, examples(ten_passes={"passes": 10})],
    idempotency_key: Annotated[str | None, _IDEMPOTENCY_KEY] = None,
) -> Retrained:
    """More passes over the stored samples, but for frozen periods. Streaming goes on, and the reply comes when done."""
    return await retraining.retrain(session, body.passes, idempotency_key)
