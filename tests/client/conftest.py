import numpy as np
import pytest

from livesysid.client import Client


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


@pytest.fixture
def session(client):
    return client.create(inputs=["u"], outputs=["y"], model="arx")


@pytest.fixture
def plant():
    """400 samples of y(k) = 0.5 y(k−1) + u(k−1)."""
    u, y = np.random.default_rng(0).uniform(-1, 1, 400), np.zeros(400)
    for k in range(1, 400):
        y[k] = 0.5 * y[k - 1] + u[k - 1]
    return u, y
