import os
import secrets
from contextlib import contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from tests.servers import Server


@contextmanager
def fresh_database(kind, folder):
    if kind == "sqlite":
        yield f"sqlite:///{folder / 'livesysid.db'}"
        return
    if not (given := os.environ.get("LIVESYSID_TEST_POSTGRES")):
        pytest.skip("needs Postgres: set LIVESYSID_TEST_POSTGRES to the URL of a user who may create databases")
    url, name = make_url(given).set(drivername="postgresql"), f"livesysid_test_{secrets.token_hex(6)}"
    admin = url.render_as_string(hide_password=False)
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(admin, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    with fresh_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server on SQLite for all tests, so each must use session ids of its own."""
    with fresh_database("sqlite", tmp_path_factory.mktemp("server")) as url, Server(url) as running:
        yield running
