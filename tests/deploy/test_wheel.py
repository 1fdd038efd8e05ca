"""A wheel, built from what the Dockerfile sees and installed away from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import httpx
import pytest

from tests.deploy.programs import ROOT, answers, wait_until
from tests.servers import START_SECONDS, free_port

PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        else:
            shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    copy = shutil.copytree(source, folder / "source")
    subprocess.run([*PIP, "wheel", "--no-index", "--no-deps", "--no-build-isolation", "-w", folder, copy], check=True)
    return next(folder.glob("*.whl"))


def test_it_holds_every_source_file_and_no_other(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"livesysid/{path.relative_to(source).as_posix()}" for path in source.glob("*/**/*.*")}


def test_its_command_migrates_learns_and_serves_the_page(wheel, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    subprocess.run([*PIP, "--python", home, "install", "--no-index", "--no-deps", wheel], check=True)
    # This lends the dependencies and not the checkout, since the lender's own .pth files are not read.
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LIVESYSID_", "PYTHONPATH"))}
    env["NUMBA_CACHE_DIR"] = str(tmp_path / "kernels")
    command = [home / "bin/livesysid", "serve", "--port", str(port)]
    with (
        subprocess.Popen(command, cwd=tmp_path, env=env) as server,
        httpx.Client(base_url=url, trust_env=False) as http,
    ):
        try:
            wait_until(lambda: server.poll() is not None or answers(url), "the server", START_SECONDS)
            http.post("/v1/sessions", json={"id": "oven", "inputs": ["u"], "outputs": ["y"]}).raise_for_status()
            http.post("/v1/sessions/oven/samples", json={"u": {"u": [1, 1]}, "y": {"y": [2, 2]}}).raise_for_status()
            forecast = http.post("/v1/sessions/oven/predict", json={"u": {"u": 1}}).json()
            assert forecast["y"]["y"] == pytest.approx([2])
            for page in ("/", "/docs"):
                assets = re.findall(r'(?:src|href)="/?(static/[^"]+)"', http.get(page).text)
                assert assets
                assert [asset for asset in assets if http.get(asset).status_code != 200] == []
        finally:
            server.kill()
    assert (tmp_path / "livesysid.db").exists()
