"""The cost of the whole trend as the history grows tenfold: python -m benchmarks.trend [DATABASE_URL]"""

import statistics
import sys
import tempfile
import time

import httpx
import numpy as np

from tests.servers import Server

SIZES = (100_000, 1_000_000)
BATCH = 50_000
LOOKS = 30
BAR = 3


def fill(api: httpx.Client, samples: int) -> str:
    spec = {"inputs": ["u"], "outputs": ["y"], "sample_time": 1, "model": {"kind": "arx"}}
    path = f"/v1/sessions/{api.post('/v1/sessions', json=spec).raise_for_status().json()['id']}"
    random = np.random.default_rng(0)
    for start in range(0, samples, BATCH):
        u, noise = random.normal(size=(2, BATCH))
        y = np.convolve(u, [0, 1, 0.5, 0.25])[:BATCH] + 0.1 * noise
        batch = {"t": list(range(start, start + BATCH)), "u": {"u": u.tolist()}, "y": {"y": y.tolist()}}
        api.post(f"{path}/samples", json=batch).raise_for_status()
    return path


def look(api: httpx.Client, path: str) -> float:
    began = time.perf_counter()
    api.get(f"{path}/summary", params={"points": 2_000}).raise_for_status()
    return time.perf_counter() - began


def main() -> int:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        url = sys.argv[1] if len(sys.argv) > 1 else f"sqlite:///{folder}/trend.db"
        with Server(url) as server, httpx.Client(base_url=server.url, timeout=300) as api:
            for samples in SIZES:
                path = fill(api, samples)
                # About what a person takes to open the page.
                time.sleep(1)
                first, *later = (look(api, path) for _ in range(1 + LOOKS))
                api.delete(path)
                costs.append((first, statistics.median(later)))
                print(f"{samples:9,} samples: first {first * 1e3:.1f} ms, later {costs[-1][1] * 1e3:.1f} ms")
    ratios = np.divide(costs[1], costs[0])
    print(f"Ratios: {ratios[0]:.2f} and {ratios[1]:.2f}. Each must be at most {BAR}.")
    return int(ratios.max() > BAR)


if __name__ == "__main__":
    sys.exit(main())
