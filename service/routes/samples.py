"""Posting samples and late measurements, and reading them back."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from livesysid.schema import limits
from livesysid.schema.samples import Advised, Batch, Measured, Measurement, SamplePage
from livesysid.service.live import appending, downloads, measuring
from livesysid.service.replies import count
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples, refusing
from livesysid.service.routes.routing import LeanRoute, Live, Reply

router = routing.router("samples")
hot = routing.router("samples", route_class=LeanRoute)

Start = Annotated[int, Query(ge=0, le=2**53, description="An offset. Reading begins at the oldest stored one from it.")]
Since = Annotated[str | None, Query(alias="from", description="Only samples from this time, in seconds or ISO 8601.")]
Until = Annotated[str | None, Query(alias="to", description="Only samples before this time.")]
_BATCHES = examples(
    three_samples={"offset": 0, "u": {"heater": [40, 40, 55]}, "y": {"temp": [21.3, None, 21.6]}},
    not_measured={"offset": 3, "u": {"heater": 55}, "y": {"temp": [None]}},
    after_a_break={"u": {"heater": 0}, "y": {"temp": 20.9}, "restart": True},
)


@hot.post("/{id}/samples", response_model=Advised, responses=refusing(409, 410))
async def post_samples(session: Live, reply: Reply, body: Annotated[Batch, _BATCHES]) -> Response:
    """Predicts each sample and then learns it. The batch is committed whole before the reply, or not at all."""
    appended = await appending.append(session, body)
    return await reply.acknowledge(appended.acknowledge(0, len(appended.predicted)), appended.predicted.size)


@router.get("/{id}/samples", response_model=SamplePage)
async def get_samples(
    session: Live,
    reply: Reply,
    start: Start = 0,
    limit: Annotated[int, Query(ge=1, le=limits.BATCH)] = 1000,
    since: Since = None,
    until: Until = None,
) -> Response:
    """Stored samples, with the predictions that were made for them."""
    page = await downloads.page(session, start, limit, (since, until))
    return await reply.write(page, count(page.u, page.y, page.predicted))


@router.get(
    "/{id}/samples.csv",
    response_class=Response,
    responses={200: {"description": "One row a sample.", "content": {"text/csv": {"schema": {"type": "string"}}}}},
)
async def download_samples(
    session: Live,
    start: Start = 0,
    limit: Annotated[int, Query(ge=1, le=2**53)] = 2**53,
    since: Since = None,
    until: Until = None,
) -> Response:
    """All stored samples as CSV, or those from `start`."""
    headers = {"Content-Disposition": f'attachment; filename="{session.id}.csv"'}
    pieces = await downloads.as_csv(session, start, limit, (since, until))
    return StreamingResponse(pieces, headers=headers, media_type="text/csv")


@router.post("/{id}/measurements", responses=refusing(410))
async def post_measurements(
    session: Live, body: Annotated[Measurement, examples(lab_result={"offset": 1, "y": {"temp": 21.4}})]
) -> Measured:
    """Fills outputs that were null, and learns each once, against its own sample's regressor."""
    return await measuring.measure(session, body)
