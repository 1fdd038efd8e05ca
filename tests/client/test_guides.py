"""The code in the docs, run as its readers run it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [*sorted((DOCS / "guides").glob("*.md")), DOCS / "client.md", DOCS / "library.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_runs_and_its_checks_hold(page, server, tmp_path):
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE))
    assert "\nassert " in code.replace("    ", "")
    (script := tmp_path / "script.py").write_text(code, encoding="utf-8")
    env = os.environ | {"LIVESYSID_URL": server.url, "LIVESYSID_API_KEY": "", "PYTHONUTF8": "1"}
    run = subprocess.run([sys.executable, "-W", "error", script], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
