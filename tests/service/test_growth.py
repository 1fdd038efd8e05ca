"""What must level off, however long the service runs."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.asyncio.client import connect

from tests.servers import Server
from tests.service.harness import Api, U, Y, ok

MB = 2**20


def series(api):
    return {line.rpartition(" ")[0] for line in api.get("/metrics").text.splitlines() if not line.startswith("#")}


def stream(api):
    messages = [json.dumps({"u": {"u": u}, "y": {"y": y}}) for u, y in zip(U[:500], Y[:500], strict=True)]

    async def run():
        async with connect(api.stream_url(), proxy=None, max_queue=None) as socket:
            for _ in range(80):
                for message in messages:
                    await socket.send(message)
                last = [await socket.recv() for _ in messages][-1]
        return json.loads(last)["next_offset"]

    return asyncio.run(asyncio.wait_for(run(), 300))


def churn(api, id, odd):
    api.create(id)
    api.save(id)
    ok(api.delete(f"/v1/sessions/{id}"))
    api.get(f"/v1/sessions/{id}/samples" if odd else f"/{id}")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, where the metrics include the process's memory")
def test_memory_and_metric_series_level_off(sqlite_url):
    """200,000 messages, and 2,000 rounds of create, snapshot and delete, in fifths."""
    memory, names = [], []
    with Server(sqlite_url) as server, Api(server.url) as api, ThreadPoolExecutor(2) as pool:
        api.create()
        for fifth in range(5):
            rounds = [pool.submit(churn, api, f"s{fifth}-{n}", n % 2) for n in range(400)]
            for one in rounds:
                one.result()
            acknowledged = stream(api)
            memory.append(api.metric("process_resident_memory_bytes"))
            names.append(series(api))
        assert api.metric("livesysid_live_sessions") == 1
        assert acknowledged == api.metric("livesysid_samples_total") == 200_000
    assert names[-1] == names[1]
    assert memory[-1] - memory[1] < 10 * MB
