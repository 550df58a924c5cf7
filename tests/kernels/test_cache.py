import os
import shutil
import subprocess
import sys
from pathlib import Path

import gridsel

PROGRAM = """
import numpy as np
from gridsel.kernels import sample
_, _, norm = sample.Sample.of(np.array([[100.0], [101.0]]), [], np.arange(2)).moments
print("constant" if norm[0] == 0 else "varies", "cached" if sample._moments.stats.cache_hits else "compiled")
"""


def test_a_change_to_another_file_of_the_kernels_reaches_a_cached_kernel(tmp_path):
    shutil.copytree(Path(gridsel.__file__).parent, tmp_path / "gridsel", ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run():
        return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, text=True)

    assert run() == "varies compiled\n"
    assert run() == "varies cached\n"
    with (tmp_path / "gridsel" / "kernels" / "tolerances.py").open("a") as file:
        file.write("CONSTANT = 0.1\n")
    assert run() == "constant compiled\n"
