"""The feed against a real Mosquitto."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from paho.mqtt import client as paho
from paho.mqtt import publish

from tests.deploy.programs import wait_until
from tests.servers import free_port

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
EPOCH = 1_773_475_200
OVEN = """
[sessions.oven]
sample_time = 10
lateness = 20
publish = "estimates/{session}"
inputs.heater = { topic = "oven/heater", field = "v", time = "ts", time_unit = "ms" }
outputs.temp = { topic = "oven/temp", field = "v", time = "ts", time_unit = "ms" }
"""

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="needs Mosquitto")


class Broker:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.table = f'[mqtt]\nurl = "mqtt://127.0.0.1:{self.port}"\n'
        self.process = None

    def start(self, settings="allow_anonymous true"):
        (file := self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"autosave_interval 1\nautosave_on_changes true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.process = subprocess.Popen([MOSQUITTO, "-c", file], stderr=subprocess.DEVNULL)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "Mosquitto")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def send(self, *messages, retain=False, **how):
        """Returns once the broker has acknowledged them."""
        publish.multiple([(*message, 1, retain) for message in messages], "127.0.0.1", self.port, **how)


@pytest.fixture
def broker(tmp_path):
    running = Broker(tmp_path)
    yield running
    running.kill()


def oven(start, end):
    """Three readings of the output for each sample, so that a lost or a doubled one would show in their mean."""
    readings = [("heater", 0, 0), ("temp", 0, 1), ("temp", 1, 2), ("temp", 2, 6)]
    return [
        (f"oven/{name}", json.dumps({"ts": (EPOCH + 10 * k + late) * 1_000, "v": k + value}))
        for k in range(start, end)
        for name, late, value in readings
    ]


def assert_whole(samples, count):
    wait_until(lambda: len(samples("oven")["t"]) == count - 3, "the samples")
    wait_until(lambda: samples("oven", flush=True)["temp"][-1] == count + 2, "the last reading")
    found = samples("oven")
    assert (found["heater"], found["temp"]) == (list(range(count)), list(range(3, count + 3)))
    assert found["t"][0] == "2026-03-14T08:00:00Z"


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_nothing_is_lost_or_doubled_when_each_part_is_killed(broker, feed, service, samples, protocol):
    broker.start()
    feed.start(f'{broker.table}protocol = "{protocol}"\n{OVEN}')
    broker.send(*oven(0, 20))

    service.kill()
    broker.send(*oven(20, 40))
    feed.wait_for("The service is away")
    # The feed holds readings that the service never saw, and so must not have acknowledged them.
    feed.kill()
    broker.send(*oven(40, 60))
    service.start()
    feed.start()

    broker.send(*oven(60, 80))
    service.kill()
    broker.send(*oven(80, 90))
    broker.process.send_signal(signal.SIGUSR1)
    time.sleep(0.3)  # Mosquitto saves its messages only after it has acknowledged them.
    broker.kill()
    broker.start()
    service.start()
    broker.send(*oven(90, 100))
    assert_whole(samples, 100)
    assert "too late" not in feed.log


def test_beyond_what_it_may_hold_messages_stay_with_the_broker(broker, feed, service, samples):
    broker.start()
    feed.start(f"hold = 10\n{broker.table}{OVEN}")
    service.kill()
    broker.send(*oven(0, 50))
    service.start()
    assert_whole(samples, 50)
    assert "dropped" not in feed.log


def test_estimates_are_published_and_a_bad_message_stops_nothing(broker, feed, samples):
    feed.start(broker.table + OVEN, subscribed=False)
    feed.wait_for("No connection")
    broker.start()
    feed.wait_for("Subscribed")
    heard, listener = [], paho.Client(paho.CallbackAPIVersion.VERSION2)
    listener.on_subscribe = lambda *_: broker.send(("oven/temp", b"\xff{"), ("oven/temp", '{"v": 1}'), *oven(0, 6))
    listener.on_message = lambda _, __, message: heard.append((message.topic, json.loads(message.payload)))
    listener.connect("127.0.0.1", broker.port)
    listener.subscribe("estimates/#")
    wait_until(lambda: listener.loop(0.05) == 0 and len(heard) == 3, "the estimates")
    listener.disconnect()
    assert [(topic, each["t"][-3:], list(each["predicted"])) for topic, each in heard] == [
        ("estimates/oven", second, ["temp"]) for second in ("00Z", "10Z", "20Z")
    ]
    feed.process.terminate()
    assert feed.process.wait(20) == 0
    assert "one on oven/temp: it is not JSON" in feed.log


def test_plain_numbers_and_a_session_for_each_wildcard(broker, feed, samples):
    broker.start()
    broker.send(("site/a/fan", "ON"), ("site/a/temp", "99"), retain=True)
    tags = 'inputs.fan = "site/+/fan"\noutputs.temp = "site/+/temp/#"'
    feed.start(f'{broker.table}[sessions."kiln-{{1}}"]\nsample_time = 0.1\n{tags}')
    broker.send(("site/a/temp", " 21.5"), ("site/no id/temp", "1"), ("site/b/temp/deep", "-3e1"))
    wait_until(lambda: samples("kiln-b") and samples("kiln-b", flush=True)["t"], "the second session")
    first = samples("kiln-a", flush=True)
    # The retained input still holds, and the retained output is of unknown age.
    assert (set(first["fan"]) - {None}, set(first["temp"]) - {None}) == ({1}, {21.5})
    assert samples("kiln-b")["temp"] == [-30]


def test_an_output_with_no_time_that_waited_at_the_broker_is_not_learned(broker, feed, samples):
    broker.start()
    feed.start(f'{broker.table}[sessions.kiln]\nsample_time = 0.1\ninputs.fan = "fan"\noutputs.temp = "temp"')
    feed.kill()
    broker.send(*[("temp", "99")] * 100, ("fan", "1"))
    feed.start()
    broker.send(("temp", "5"))
    wait_until(lambda: any(samples("kiln", flush=True)["temp"]) or broker.send(("temp", "5")), "the output")
    assert set(samples("kiln")["temp"]) - {None} == {5}


def test_tls_and_passwords(broker, feed, samples, certificate, tmp_path):
    public, private = certificate("broker")
    certificate("stranger")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "feed", "s3cret"], check=True)
    broker.start(f"certfile {public}\nkeyfile {private}\npassword_file {tmp_path / 'passwords'}")
    table = broker.table.replace("mqtt:", "mqtts:") + 'username = "feed"\npassword_env = "PASSWORD"\n'
    assert "is not trusted" in feed.fails(f'{table}ca_file = "stranger.pem"\n{OVEN}', PASSWORD="s3cret")
    assert "Not authorized" in feed.fails(f'{table}ca_file = "broker.pem"\n{OVEN}', PASSWORD="wrong")
    feed.start(PASSWORD="s3cret")
    broker.send(*oven(0, 5), auth={"username": "feed", "password": "s3cret"}, tls={"ca_certs": str(public)})
    assert_whole(samples, 5)
    assert "s3cret" not in feed.log


def test_a_file_that_does_not_fit_its_session_stops_the_feed(broker, feed):
    broker.start()
    assert "give it a sample_time" in feed.fails(broker.table + OVEN.replace("sample_time = 10", ""))
    feed.start(broker.table + OVEN)
    feed.kill()
    assert "has the inputs ['heater'], and not 'fan'" in feed.fails(broker.table + OVEN.replace(".heater", ".fan"))
