"""Line protocol as InfluxDB's own client writes it."""

import httpx
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS


def test_points_become_samples(service, samples):
    spec = {"id": "oven", "inputs": ["heater, left"], "outputs": ["oven 1.temp"], "sample_time": 10}
    httpx.post(f"{service.url}/v1/sessions", json=spec, trust_env=False).raise_for_status()
    points = [
        Point("oven 1").tag("line", 'a "b",c').field("heater, left", k).field("temp", k / 4).field("note", 'x="1"\ny')
        .time(f"2026-03-14T08:00:{k}0Z")
        for k in range(5)
    ]  # fmt: skip
    with InfluxDBClient(service.url, token="unused", org="unused", enable_gzip=True) as client:
        client.write_api(SYNCHRONOUS).write("oven", record=points)
    found = samples("oven", flush=True)
    assert (found["heater, left"], found["oven 1.temp"]) == ([0, 1, 2, 3, 4], [0, 0.25, 0.5, 0.75, 1])
    assert found["t"][-1] == "2026-03-14T08:00:40Z"
