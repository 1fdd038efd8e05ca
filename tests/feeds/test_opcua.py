"""The feed against a real OPC UA server."""

from datetime import UTC, datetime, timedelta

import pytest
from asyncua import sync, ua
from asyncua.crypto.permission_rules import User, UserRole

from tests.deploy.programs import wait_until
from tests.servers import free_port

START = datetime(2026, 3, 14, 8, tzinfo=UTC)
OVEN = """
[sessions.oven]
sample_time = 10
lateness = 1000
inputs.heater = { node = "ns=2;s=Heater" }
outputs.temp = { node = "ns=2;s=Temp" }
"""


class Passwords:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) == ("feed", "s3cret") else None


class Plc:
    def __init__(self):
        self.url = f"opc.tcp://127.0.0.1:{free_port()}"
        self.table = f'[opcua]\nurl = "{self.url}"\ninterval = 0.05\n'
        self.server = None

    def start(self, at, keys=None):
        self.server = server = sync.Server()
        server.set_endpoint(self.url)
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if keys:
            server.tloop.post(server.aio_obj.load_certificate(keys[0]))
            server.tloop.post(server.aio_obj.load_private_key(keys[1]))
            server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
            server.aio_obj.iserver.set_user_manager(Passwords())
        server.register_namespace("urn:plant")
        for name in ("Heater", "Temp"):
            server.nodes.objects.add_variable(f"ns=2;s={name}", f"2:{name}", -1.0)
        self.step(at)
        server.start()

    def write(self, name, k, value, status=ua.StatusCodes.Good):
        data = ua.DataValue(ua.Variant(float(value)), ua.StatusCode(status), START + timedelta(seconds=10 * k))
        self.server.write_attribute_value(ua.NodeId(name, 2), data)

    def step(self, *steps):
        for k in steps:
            self.write("Heater", k, k)
            self.write("Temp", k, 100 + k)

    def stop(self):
        if self.server:
            self.server.stop()
            self.server = None


@pytest.fixture
def plc():
    running = Plc()
    yield running
    running.stop()


def settle(plc, samples, k):
    """Readings far later close the periods up to k, and show that all before them have arrived."""
    plc.step(k + 101, k + 102, k + 103)
    wait_until(
        lambda: len(times := samples("oven")["t"]) and times[-1] >= f"{START + timedelta(seconds=10 * k):%FT%T}",
        "the samples",
    )
    return samples("oven")


def test_source_times_and_status_codes_through_restarts(plc, feed, service, samples):
    plc.start(at=0)
    feed.start(f'{plc.table}security = "none"\n{OVEN}')
    plc.step(1, 2)
    plc.write("Temp", 3, 999, ua.StatusCodes.UncertainLastUsableValue)
    plc.write("Temp", 4, 998, ua.StatusCodes.BadSensorFailure)
    service.kill()
    plc.step(5, 6)
    feed.wait_for("The service is away")
    service.start()
    settle(plc, samples, 6)
    plc.stop()
    plc.start(at=110)
    feed.wait_for("Subscribed", times=2)
    found = settle(plc, samples, 110)
    assert found["t"][0] == "2026-03-14T08:00:00Z"
    assert found["heater"] == [0, 1, 2, 2, 2, 5, 6, 107, 108, 109, 110]
    assert found["temp"] == [100, 101, 102, None, None, 105, 106, 207, 208, 209, 210]
    feed.process.terminate()
    assert feed.process.wait(20) == 0


def test_after_it_had_to_drop_readings_it_reads_the_present_values_again(plc, feed, service, samples):
    plc.start(at=0)
    service.kill()
    feed.start(f'hold = 8\n{plc.table}security = "none"\n{OVEN}')
    plc.step(*range(1, 21))
    feed.wait_for("Readings dropped")
    service.start()
    feed.wait_for("Subscribed", times=2)
    heater = settle(plc, samples, 20)["heater"]
    assert (heater[0], heater[-1]) == (0, 20)
    assert len(heater) <= 9


def test_a_secure_connection(plc, feed, samples, certificate):
    plc.start(at=0, keys=certificate("plc"))
    certificate("feed")
    table = f'{plc.table}certificate = "feed.pem"\nprivate_key = "feed-key.pem"\n'
    table += 'username = "feed"\npassword_env = "PASSWORD"\nserver_certificate = "plc.pem"\n'
    feed.start(table.replace("plc.pem", "feed.pem") + OVEN, subscribed=False, PASSWORD="s3cret")
    feed.wait_for("must trust the other's certificate")
    feed.kill()
    assert "refuses the connection" in feed.fails(table + OVEN, PASSWORD="wrong")
    assert "ns=2;s=Tmp: BadNodeIdUnknown" in feed.fails(table + OVEN.replace("=Temp", "=Tmp"), PASSWORD="s3cret")
    feed.start(table + OVEN, PASSWORD="s3cret")
    plc.step(1)
    assert settle(plc, samples, 1)["temp"] == [100, 101]
