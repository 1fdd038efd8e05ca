"""Simulated plants, and sessions that have learned them."""

import numpy as np


def steps(rng, samples, low, high, hold):
    return np.repeat(rng.uniform(low, high, samples // hold + 1), hold)[:samples]


def lag(drive, pole):
    """y(k) = pole · y(k−1) + drive(k−1), from rest."""
    y = np.full(len(drive), drive[0] / (1 - pole))
    for k in range(1, len(drive)):
        y[k] = pole * y[k - 1] + drive[k - 1]
    return y


def first_order(samples, u="heater", y="temp"):
    """y(k) = 0.5 y(k−1) + u(k−1), whose gain is 2."""
    rng = np.random.default_rng(0)
    drive = steps(rng, samples, 0, 10, 3)
    return {u: drive.tolist()}, {y: (lag(drive, 0.5) + rng.normal(0, 0.01, samples)).tolist()}


def exchanger(samples):
    """A heat exchanger with a curved valve, two lags and a noisy thermometer."""
    rng = np.random.default_rng(3)
    valve, flow = steps(rng, samples, 20, 80, 23).round(), steps(rng, samples, 8, 14, 41).round(1)
    outlet = 20 + lag(0.4 * lag(1.5 * valve**0.8 / flow, 0.85), 0.6) + rng.normal(0, 0.08, samples)
    return {"Steam valve (%)": valve.tolist(), "Feed (m³/h)": flow.tolist()}, {"Outlet (°C)": outlet.tolist()}


def slow(samples):
    """A gain of 2, and a time constant of 100 samples."""
    rng = np.random.default_rng(1)
    drive = steps(rng, samples, 20, 80, 250).round()
    return {"heater": drive.tolist()}, {"temp": (lag(0.02 * drive, 0.99) + rng.normal(0, 0.1, samples)).tolist()}


def wide(samples, inputs, outputs):
    rng = np.random.default_rng(0)
    u = {f"FIC-{n}.OP": steps(rng, samples, 0, 100, 3 + n % 5) for n in range(inputs)}
    y = {f"TI-{n}.PV": lag(u[f"FIC-{n}.OP"] - 0.3 * u[f"FIC-{n + 1}.OP"], 0.7) for n in range(outputs)}
    return tuple({name: column.tolist() for name, column in group.items()} for group in (u, y))


def post(api, session, u, y, **batch):
    api.post(f"/v1/sessions/{session}/samples", json={"u": u, "y": y, **batch}).raise_for_status()


def create(api, session, u, y, t=None, **spec):
    """Creates a session with these signals, and posts their samples if they have any."""
    api.post("/v1/sessions", json={"id": session, "inputs": list(u), "outputs": list(y), **spec}).raise_for_status()
    if any(y.values()):
        post(api, session, u, y, t=t)
