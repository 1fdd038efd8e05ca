"""Requests and streams trust the same certificates."""

import shutil
import ssl
import subprocess

import certifi
import pytest
import tenacity

from livesysid.client import Client, UnavailableError
from tests.servers import Server

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the program openssl")


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=plant -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    env = {"LIVESYSID_TLS_CERTIFICATE": certificate, "LIVESYSID_TLS_KEY": key}
    server = Server(f"sqlite:///{folder / 'livesysid.db'}", env=env)
    server.url, server.certificate = server.url.replace("http", "https"), certificate
    with server:
        yield server


@pytest.fixture(autouse=True)
def _no_outside_trust(monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("store", ["variable", "system", "public"])
def test_a_certificate_from_any_store_serves_both(secure, monkeypatch, store):
    if store == "variable":
        monkeypatch.setenv("SSL_CERT_FILE", secure.certificate)
    elif store == "system":
        monkeypatch.setattr(
            ssl.SSLContext, "load_default_certs", lambda s, *_: s.load_verify_locations(secure.certificate)
        )
    else:
        monkeypatch.setattr(certifi, "where", lambda: secure.certificate)
    with Client(secure.url) as client:
        session = client.create(inputs=["u"], outputs=["y"], model="arx")
        assert len(list(session.stream([(1, 2), (2, 3)]))) == 2


def test_a_certificate_that_is_not_trusted_is_not_tried_again(secure, monkeypatch):
    monkeypatch.setattr(tenacity.nap, "time", None)
    with Client(secure.url) as client, pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        client.session("oven")
