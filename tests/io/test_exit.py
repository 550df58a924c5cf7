import subprocess
import sys
from pathlib import Path


def test_a_program_that_leaves_a_result_open_ends_quietly():
    path = Path(__file__).parents[1] / "stored/version2/results/2011-10/forecast.nc"
    program = "import sys, gridsel; issued = gridsel.open_result(sys.argv[1])"
    ended = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, check=True)
    assert not ended.stderr
