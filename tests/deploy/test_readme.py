"""The README's first screen, typed into a shell."""

import json
import re
import shutil
import subprocess

import pytest

from tests.deploy.programs import ROOT
from tests.servers import Server

FIRST_SCREEN = 60
"""Lines."""

# Stops at a reply that is an error, and puts each reply on a line of its own.
PREAMBLE = 'set -e; curl() { command curl --fail-with-body --no-progress-meter --noproxy "*" "$@"; echo; }\n'


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_commands_end_in_a_prediction(tmp_path):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = [
        block[1]
        for block in re.finditer(r"^```sh\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
        if "curl" in block[1] and readme.count("\n", 0, block.start()) < FIRST_SCREEN
    ]
    with Server(f"sqlite:///{tmp_path}/new.db") as server:
        script, replaced = re.subn(r"(?<=:)8000\b", str(server.port), "".join(blocks))
        assert replaced, "The first screen has no curl command for port 8000."
        shell = subprocess.run(
            ["sh", "-c", PREAMBLE + script], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
    assert shell.returncode == 0, shell.stdout + shell.stderr
    forecast = json.loads(shell.stdout.strip().splitlines()[-1])
    assert forecast["y"]
    for name, values in forecast["y"].items():
        assert values
        for lower, value, upper in zip(forecast["lower"][name], values, forecast["upper"][name], strict=True):
            assert lower <= value <= upper
