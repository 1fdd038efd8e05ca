"""The feed's file, and the messages that it describes."""

import re
import tomllib

import pytest

from livesysid.feeds.config import FeedError, Tag, load
from livesysid.feeds.payloads import read
from tests.deploy.programs import ROOT

MQTT = '[mqtt]\nurl = "mqtt://127.0.0.1"\n'
OVEN = '[sessions.oven]\noutputs.temp = "t"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[mqtt", "is not TOML"),
        (MQTT, "sessions: Field required"),
        (OVEN, r"temp needs an \[mqtt\] table"),
        (f'{MQTT}password = "s3cret"\n{OVEN}', "does not belong in the file"),
        (MQTT.replace("//", "//me:s3cret@") + OVEN, "does not belong in the file"),
        (f'{MQTT}username = "me"\npassword_env = "s3cret"\n{OVEN}', "environment variable that is set"),
        (MQTT.replace("mqtt:", "http:") + OVEN, "mqtts://HOST:PORT"),
        (f'{MQTT}ca_file = "feed.toml"\n{OVEN}', "begins with mqtts"),
        (f'{MQTT}ca_file = "absent.pem"\n{OVEN}', "mqtt.ca_file: there is no file"),
        (f'[opcua]\nurl = "opc.tcp://127.0.0.1"\n{OVEN}', 'or else security = "none"'),
        (MQTT + OVEN.replace('"t"', '"a/#/b"'), "outputs.temp: in a topic"),
        (MQTT + OVEN.replace('"t"', '{ topic = "t", time = "ts" }'), "name the value's field"),
        (MQTT + OVEN.replace('"t"', '{ topic = "t", feild = "v" }'), "temp.feild: Extra"),
        (MQTT + OVEN.replace("oven", '"oven-{1}"'), r"needs a \+ for each placeholder"),
        (MQTT + OVEN.replace("oven", '"../x"'), "not a session id"),
    ],
)
def test_a_slip_is_named_and_no_password_is_shown(tmp_path, text, message):
    (file := tmp_path / "feed.toml").write_text(text)
    with pytest.raises(FeedError, match=message) as caught:
        load(file)
    assert "s3cret" not in str(caught.value)


def test_the_examples_in_the_docs_load(tmp_path, monkeypatch):
    monkeypatch.setenv("MQTT_PASSWORD", "x")
    blocks = re.findall(r"^```toml\n(.*?)^```", (ROOT / "docs/feeds.md").read_text(encoding="utf-8"), re.S | re.M)
    for name in re.findall(r'"(\S+\.(?:pem|der))"', "".join(blocks)):
        (tmp_path / name).touch()
    *feeds, telegraf = blocks
    for text in feeds:
        (file := tmp_path / "feed.toml").write_text(text, encoding="utf-8")
        assert list(load(file).routes())
    assert tomllib.loads(telegraf)["outputs"]["influxdb_v2"][0]["bucket"]


@pytest.mark.parametrize(
    ("payload", "tag", "found"),
    [
        ("21.5\n", {}, (None, 21.5)),
        ("off", {}, (None, 0)),
        ("NaN", {}, (None, None)),
        ('{"a": {"b": [1, "2.5"]}}', {"field": "a.b.1"}, (None, 2.5)),
        ('{"a.b": true}', {"field": "a.b"}, (None, 1)),
        ('{"other": 1}', {"field": "v"}, None),
        ('{"v": null, "t": "1970-01-01T01:00:07+01:00"}', {"field": "v", "time": "t"}, (7, None)),
        ('{"v": 1, "t": "1970-01-01 09:00:07"}', {"field": "v", "time": "t", "time_zone": "Asia/Tokyo"}, (7, 1)),
        ('{"v": 1, "t": "7500"}', {"field": "v", "time": "t", "time_unit": "ms"}, (7.5, 1)),
        ('{"v": 1, "q": "Good"}', {"field": "v", "quality": "q"}, (None, 1)),
        ('{"v": "Comm Fail", "q": 0}', {"field": "v", "quality": "q"}, (None, None)),
        ('{"v": 1, "q": 0}', {"field": "v", "quality": "q", "good": [0]}, (None, 1)),
    ],
)
def test_payloads(payload, tag, found):
    assert read(payload.encode(), Tag(topic="t", **tag)) == found


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        ('{"v": 1}', "no time in the field 't'"),
        ('{"v": 1, "t": 1773475200000}', "check the tag's time_unit"),
        ('{"v": 1, "t": "2026-03-14T08:00"}', "give the tag a time_zone"),
        ('{"v": [1], "t": 1}', "is not a number"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
    ],
)
def test_a_message_that_cannot_be_placed(payload, message):
    with pytest.raises(ValueError, match=message):
        read(payload.encode(), Tag(topic="t", field="v", time="t"))
