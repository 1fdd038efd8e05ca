import pytest

from livesysid.client.files import text
from tests.client.files.loading import load


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "QUIET", 0)

    def read(content, u="flow", y="temp", **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, u, y, **options)

    return read
