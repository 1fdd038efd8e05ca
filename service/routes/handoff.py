"""From a model to a working loop. None of these routes changes the session."""

from typing import Annotated

from fastapi import Query, Response

from livesysid.core import Identifier
from livesysid.core.handoff.sources import identifier
from livesysid.schema.advice import Advice, AdviceRequest
from livesysid.schema.check import Check, CheckRequest
from livesysid.schema.export import Format
from livesysid.schema.samples import Batch
from livesysid.schema.tuning import Pairing, PairingRequest, Tuning, TuningRequest
from livesysid.service.live.asking import ask
from livesysid.service.live.backend import MANY_ROWS
from livesysid.service.live.batches import as_table
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import Live, Reply

router = routing.router("hand-off")

_LONG = MANY_ROWS + 1
"""Work that may take seconds goes to the threads for long requests."""
_FILES = {"fmu": ("fmu", "application/zip"), "c": ("zip", "application/zip"), "json": ("json", "application/json")}
_LOOPS = examples(
    default={"input": "heater", "output": "temp"},
    beside_the_present={"controller": "pid", "speed": 0.5, "present": {"gain": 2, "integral_time": 120}},
)
_RECORDS = examples(three_samples={"u": {"heater": [40, 55, 55]}, "y": {"temp": [21.3, 21.4, 21.6]}})


@router.post("/{id}/advice", response_model=Advice, responses=refusing(409))
async def advise(
    session: Live,
    reply: Reply,
    body: Annotated[AdviceRequest, examples(within_limits={"limits": {"heater": [30, 60], "temp": [15, 40]}})],
) -> Response:
    """The test to run for each path that is `rough` or `unknown`. It only advises."""
    options = body.model_dump(exclude={"snapshot"})
    advice = await ask(session, lambda model: model.advise(**options), body.snapshot, _LONG)
    return await reply.write(advice, sum(2 * len(test.steps) + 50 for test in advice.tests))


@router.post("/{id}/tuning", responses=refusing(409))
async def tune(session: Live, body: Annotated[TuningRequest, _LOOPS]) -> Tuning:
    """PI or PID settings for one path, with their margins and simulated responses."""
    return await ask(session, lambda model: model.tune(**body.model_dump(exclude={"snapshot"})), body.snapshot)


@router.post("/{id}/pairing", responses=refusing(409))
async def pair(session: Live, body: Annotated[PairingRequest, examples(all_signals={})]) -> Pairing:
    """The relative gain array, and the input that should control each output."""
    return await ask(session, lambda model: model.pair(body.inputs, body.outputs, body.u), body.snapshot, _LONG)


@router.post("/{id}/check", response_model=Check, responses=refusing(409))
async def check(session: Live, reply: Reply, body: Annotated[CheckRequest, _RECORDS]) -> Response:
    """Simulates a record that the model has not learned, and scores that beside the last value."""

    def question(model: Identifier) -> Check:
        table = as_table(model, Batch.model_construct(u=body.u, y=body.y, t=body.t))
        return model.check(table.u, table.y, table.t, body.horizon, body.lead_in)

    checked = await ask(session, question, body.snapshot, _LONG)
    return await reply.write(checked, sum(4 * len(output.plot.row) for output in checked.outputs.values()))


@router.get(
    "/{id}/export",
    response_class=Response,
    responses={200: {"description": "A file.", "content": {kind: {} for _, kind in _FILES.values()}}} | refusing(409),
)
async def export(
    session: Live,
    format: Annotated[Format, Query(description="An FMU for co-simulation, a zip of C, or plain numbers.")] = "fmu",
    snapshot: Annotated[int | None, Query(ge=0, le=2**53, description="A saved snapshot's id.")] = None,
) -> Response:
    """The process model, with its curves and its present state, to run elsewhere."""
    content = await ask(session, lambda model: model.export(format, session.id), snapshot, _LONG)
    suffix, media_type = _FILES[format]
    headers = {"Content-Disposition": f'attachment; filename="{identifier(session.id)}.{suffix}"'}
    return Response(content, headers=headers, media_type=media_type)
