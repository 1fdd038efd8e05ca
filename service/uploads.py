"""Has an uploaded file read by a process of its own, so that no file can stall, swell or crash the service."""

import asyncio
import logging
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from livesysid.core import InputError
from livesysid.schema import uploads
from livesysid.schema.uploads import REFUSED, TOO_LARGE, Upload
from livesysid.service.errors import TooLargeError, UnavailableError

log = logging.getLogger(__name__)

READER = [sys.executable, "-P", "-m", "livesysid.client.files.upload"]
"""It takes a task and a path, and the request on its input. It prints the reply, or else why it refuses."""
QUEUE = 4
_ONE_THREAD = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_CURE = "Send it with `livesysid push`, which has no such limit."


async def _run(task: str, path: Path, request: bytes) -> bytes:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LIVESYSID_", "PG"))}
    pipe = subprocess.PIPE
    reader = await asyncio.create_subprocess_exec(
        *READER, task, path, stdin=pipe, stdout=pipe, stderr=pipe, env=env | _ONE_THREAD
    )
    try:
        reply, trace = await asyncio.wait_for(reader.communicate(request), uploads.SECONDS)
    except TimeoutError:
        raise TooLargeError(f"The file takes more than {uploads.SECONDS} seconds to read. {_CURE}") from None
    finally:
        if reader.returncode is None:
            reader.kill()
            await reader.wait()
    if reader.returncode == REFUSED:
        raise InputError("content", reply.decode())
    if reader.returncode == TOO_LARGE:
        raise TooLargeError(f"{reply.decode()} {_CURE}")
    if reader.returncode:
        log.warning("A file could not be read", extra={"reason": trace[-2_000:].decode(errors="replace")})
        raise InputError("content", f"is damaged, or needs more than {uploads.MEMORY >> 30} GiB of memory to read")
    return reply


class Uploads:
    """One file at a time."""

    def __init__(self) -> None:
        self._turn, self._queued = asyncio.Lock(), 0

    async def read(self, task: str, upload: Upload) -> bytes:
        """The reply, as JSON."""
        if len(upload.content) > uploads.FILE_BYTES:
            raise TooLargeError(f"A file may have at most {uploads.FILE_BYTES >> 20} MiB. {_CURE}")
        if self._queued >= QUEUE:
            raise UnavailableError("Other files are waiting to be read. Send this one again.")
        ending = re.search(r"\.[A-Za-z0-9]{1,10}\Z", upload.name)
        self._queued += 1
        try:
            async with self._turn:
                with TemporaryDirectory(prefix="livesysid-") as folder:
                    path = Path(folder, "upload" + (ending[0] if ending else ""))
                    await asyncio.to_thread(path.write_bytes, upload.content)
                    return await _run(task, path, upload.model_copy(update={"content": b""}).model_dump_json().encode())
        finally:
            self._queued -= 1
