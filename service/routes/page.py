"""What the page needs beyond the other routes: summaries, reading a file, and what its key may do."""

import base64
import shlex
import shutil
import sys
import sysconfig
from typing import Annotated

from fastapi import Query, Request, Response

from livesysid.schema.caller import Caller
from livesysid.schema.summary import POINTS, Summary
from livesysid.schema.uploads import ChosenUpload, FileColumns, FileSamples, Upload
from livesysid.service.live import summarising
from livesysid.service.replies import JSON
from livesysid.service.routes import routing
from livesysid.service.routes.openapi import examples
from livesysid.service.routes.routing import Live, Reply

history = routing.router("samples")
files = routing.router("files", prefix="/v1/files")
caller = routing.router("operations", prefix="/v1")
ROUTERS = [history, files, caller]

_LOG = {"name": "log.csv", "content": base64.b64encode(b"time,heater,temp\n0,40,21.3\n5,55,21.4\n").decode()}
_CHOSEN = _LOG | {"inputs": ["heater"], "outputs": ["temp"], "options": {"time": ["time"]}}


@history.get("/{id}/summary", response_model=Summary)
async def get_summary(
    session: Live,
    reply: Reply,
    start: Annotated[int, Query(ge=0, le=2**53, description="An offset.")] = 0,
    stop: Annotated[int | None, Query(ge=0, le=2**53, description="By default, `next_offset`.")] = None,
    points: Annotated[int, Query(ge=2, le=POINTS, description="At most this many.")] = 1000,
    signal: Annotated[list[str] | None, Query(description="Only these signals.")] = None,
) -> Response:
    """The lowest and highest values over runs of samples. Its cost does not grow with their number."""
    found = await summarising.summary(session, start, 2**53 if stop is None else stop, points, signal or [])
    return await reply.write(found, len(found.offset) * (3 + 2 * len(found.u) + 6 * len(found.y)))


@files.post("/columns", response_model=FileColumns)
async def read_columns(request: Request, body: Annotated[Upload, examples(small_log=_LOG)]) -> Response:
    """The columns or tags that a file offers. Nothing is stored."""
    return Response(await request.state.uploads.read("columns", body), media_type=JSON)


@files.post("/samples", response_model=FileSamples)
async def read_samples(request: Request, body: Annotated[ChosenUpload, examples(small_log=_CHOSEN)]) -> Response:
    """A file's chosen signals as batches, read as `livesysid push` reads them. Nothing is stored."""
    return Response(await request.state.uploads.read("samples", body), media_type=JSON)


@caller.get("/caller")
async def get_caller(request: Request) -> Caller:
    """Whether the request's key may change anything."""
    if getattr(request.state, "read_only", False):
        return Caller(read_only=True, command=None)
    # Its full path, since the environment is seldom activated in the user's other terminal.
    script = shutil.which("livesysid", path=sysconfig.get_path("scripts"))
    return Caller(read_only=False, command=shlex.join([script] if script else [sys.executable, "-m", "livesysid.cli"]))
