"""Readings with their own times, as JSON and as InfluxDB line protocol."""

import time
from http import HTTPStatus
from typing import Annotated

from fastapi import Request, Response
from fastapi.responses import JSONResponse

from livesysid.readings.lines import Precision
from livesysid.schema.readings import IntakeReport, ReadingBatch, Receipt
from livesysid.service import bodies, problems
from livesysid.service.live import sampling
from livesysid.service.replies import count
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples
from livesysid.service.routes.routing import Live, Reply, Sessions

router = routing.router("readings", prefix="")

_READINGS = examples(
    two_tags={
        "readings": {
            "heater": {"t": ["2026-03-14T08:00:03Z"], "value": [40]},
            "temp": {"t": [1773475200, 1773475210], "value": [21.3, None]},
        }
    },
    learn_now={"flush": True},
)


@router.post("/v1/sessions/{id}/readings", response_model=Receipt)
async def post_readings(session: Live, reply: Reply, body: Annotated[ReadingBatch, _READINGS]) -> Response:
    """Each signal with its own times, in any order. They are durable before the reply, and a repeat changes nothing."""
    receipt = await sampling.post(session, body, reply.expect)
    return await reply.acknowledge(receipt, len(receipt.t) + count(receipt.predicted))


@router.get("/v1/sessions/{id}/readings")
async def get_readings(session: Live) -> IntakeReport:
    """How far the readings have come, and what became of them."""
    return await sampling.report(session)


@router.post("/api/v2/write", include_in_schema=False)
async def write_lines(
    request: Request, registry: Sessions, reply: Reply, bucket: str, precision: Precision = "ns"
) -> Response:
    now = time.time()
    try:
        text = await bodies.receive_lines(request.scope, request.receive)
        with registry.use(bucket) as session:
            await sampling.write(session, text, precision, now, reply.expect)
    except problems.EXPECTED as error:
        problem = problems.describe(error)
        # InfluxDB's clients show `code` and `message`.
        content = problem.model_dump(exclude_none=True) | {"code": problem.title.lower(), "message": problem.detail}
        return JSONResponse(content, problem.status, problems.HEADERS.get(problem.status), problems.MEDIA_TYPE)
    return Response(status_code=HTTPStatus.NO_CONTENT)
