"""The test command's last line, in a small clone that has this project's conftest.py and pytest settings."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TESTS = """
import pytest

@pytest.mark.parametrize("turn", [1, 2])
def test_real(turn, shared):
    pass

def test_skipped_for_another_reason():
    pytest.skip("CDO is not installed")
"""


@pytest.fixture
def clone(tmp_path):
    folder = tmp_path.resolve() / "clone"
    (folder / "tests").mkdir(parents=True)
    for name in ("pyproject.toml", "tests/conftest.py"):
        shutil.copy(ROOT / name, folder / name)
    (folder / "tests" / "test_some.py").write_text(TESTS)
    return folder


def last_lines(clone, *arguments):
    done = subprocess.run([sys.executable, "-m", "pytest", *arguments], cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()[-2:]


@pytest.mark.parametrize(
    ("arguments", "tests"),
    [
        ([], "2 tests were"),
        (["--numprocesses", "1", "--dist", "loadfile"], "2 tests were"),
        (["-q", "tests/test_some.py::test_real[1]"], "1 test was"),
    ],
    ids=["plain", "xdist", "one"],
)
def test_the_last_line_counts_the_tests_that_lacked_real_data(arguments, tests, clone):
    totals, notice = last_lines(clone, *arguments)
    assert "skipped in" in totals
    assert notice == f"{tests} skipped because the real data sets are not in {clone.parent / 'shared' / 'data'}."


def test_nothing_is_added_when_the_real_data_are_there(clone):
    (clone.parent / "shared" / "data").mkdir(parents=True)
    assert "2 passed, 1 skipped in" in last_lines(clone)[-1]
