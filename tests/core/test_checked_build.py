"""A copy of the core with a toy member added, compiled with bounds checks, which takes a process of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def copy_of_the_core(folder):
    for package in "core", "schema":
        shutil.copytree(ROOT / package, folder / "livesysid" / package, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def python(folder, *arguments, checked="1"):
    env = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "kernels"), "NUMBA_BOUNDSCHECK": checked}
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """One new file, and one registration."""
    folder = copy_of_the_core(tmp_path_factory.mktemp("toy"))
    shutil.copy(ROOT / "tests/core/toy.py", folder / "livesysid/core/toy.py")
    with (folder / "livesysid/core/committee/kinds.py").open("a") as kinds:
        kinds.write("from livesysid.core.toy import Toy\nKINDS.append(Toy)\n")
    return folder


def run_tests(folder, *arguments):
    return python(folder, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments)


def test_a_toy_member_conforms(with_toy):
    report = run_tests(with_toy, "tests/core/test_conformance.py", "tests/core/with_toy.py", "-k", "toy")
    assert int(re.search(r"(\d+) passed", report)[1]) >= 20


def test_no_spec_or_snapshot_takes_a_kernel_out_of_its_arrays(with_toy):
    run_tests(with_toy, "tests/core/fuzz.py")


def test_an_edit_in_any_folder_renews_the_compile_cache(tmp_path):
    folder = copy_of_the_core(tmp_path)
    code = """if True:
        from pathlib import Path
        from livesysid.core import jit
        stamps = [jit._cache_folder()]
        for path in Path(jit.__file__).parents[1].rglob("*.py"):
            assert path.is_relative_to(Path(stamps[0]).parents[1])
            path.write_text(path.read_text() + "\\n")
            stamps.append(jit._cache_folder.__wrapped__())
        print(*stamps)
    """
    stamps = python(folder, "-c", code).split()
    assert len(set(stamps)) == 1 + len(list(folder.rglob("*.py")))
    ask = "from livesysid.core import jit; print(jit._cache_folder())"
    assert python(folder, "-c", ask, checked="0").strip() != stamps[-1]
