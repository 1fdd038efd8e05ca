"""The short form of the fault run, which raises if a sample is lost or doubled or a model differs."""

import pytest

from benchmarks.faults import run
from tests.deploy.programs import HAPROXY, POSTGRES


def retries(counts):
    return sum(count for name, count in counts.items() if name.startswith("retries"))


@pytest.mark.skipif(not (POSTGRES and HAPROXY), reason="needs the programs postgres and haproxy")
def test_kills_restarts_and_hangs_of_postgres_lose_nothing(tmp_path):
    counts = run(tmp_path, kills=6, restarts=2, hangs=2, writers=8, timeout=2)
    assert (counts["kills"], counts["restarts"], counts["hangs"]) == (6, 2, 2)
    assert counts["late values"] > 0
    assert retries(counts) > 0


def test_kills_of_processes_on_one_sqlite_file_lose_nothing(tmp_path):
    counts = run(tmp_path, kills=6, restarts=0, hangs=0, writers=8, sqlite=True, proxy=False)
    assert counts["kills"] == 6
    assert retries(counts) > 0
