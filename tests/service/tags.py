"""Sessions with a sample time of 10 s, and the harness's plant as readings for them."""

import numpy as np

from tests.service.harness import U, Y, ok


def timed(api, id="s", **options):
    return api.create(id, **{"sample_time": 10} | options)


def with_times(start, stop):
    return {"t": [10 * k for k in range(start, stop)]}


def on_grid(start, stop):
    t = with_times(start, stop)["t"]
    return {"u": (t, U[start:stop]), "y": (t, Y[start:stop])}


def send(api, tags, id="s", **more):
    series = {name: {"t": np.asarray(t).tolist(), "value": list(values)} for name, (t, values) in tags.items()}
    return ok(api.post(f"/v1/sessions/{id}/readings", json={"readings": series, **more}))


def stored(api, id="s", **query):
    return ok(api.get(f"/v1/sessions/{id}/samples", params={"limit": 100_000} | query))
