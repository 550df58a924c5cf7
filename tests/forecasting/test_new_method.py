"""Adds the toy method of docs/architecture.md to a copy of the package, as that page says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import gridsel

HERE = Path(__file__).parent
CODE, ROW = re.findall(r"```py\n(.*?)```", (HERE.parents[1] / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL)


def outcomes_with(code, folder, chosen="mean_slope"):
    """Each leak and noise test of the new method, with whether it passed."""
    # The compiled kernels are copied too, but for any that another process is still writing.
    shutil.copytree(Path(gridsel.__file__).parent, folder / "gridsel", ignore=shutil.ignore_patterns("*.tmp*", "*.pyc"))
    methods = folder / "gridsel" / "forecasting" / "methods"
    (methods / "mean_slope.py").write_text(code, "utf-8")
    table = (methods / "__init__.py").read_text("utf-8")
    row = "from gridsel.forecasting.methods.mean_slope import MeanSlope\nFORECAST_METHODS = {\n" + ROW
    (methods / "__init__.py").write_text(table.replace("FORECAST_METHODS = {\n", row), "utf-8")
    tests = [HERE / "test_hindcasts.py", HERE / "test_no_skill.py"]
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", "-k", chosen, *tests]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return set(re.findall(r"::(test_\w+)\[.*\] (PASSED|FAILED|ERROR)", printed))


def test_one_file_and_one_row_make_a_method_that_the_leak_and_noise_tests_cover(tmp_path):
    assert outcomes_with(CODE, tmp_path) == {
        ("test_a_held_out_year_cannot_move_its_own_hindcast", "PASSED"),
        ("test_no_signal_gives_exactly_thirds_and_exactly_no_skill", "PASSED"),
        ("test_no_method_finds_skill_in_noise", "PASSED"),
    }


def test_those_tests_catch_a_method_that_remembers_other_folds(tmp_path):
    cheating = CODE + (
        "\n    def __init__(self, *arguments):\n"
        "        super().__init__(*arguments)\n"
        "        self.seen = {}\n"
        "        self.learn = self.remember\n"
        "        self.predict = self.recall\n"
        "\n    def remember(self, whole_map):\n"
        "        self.seen |= dict(zip(whole_map.sample.years, np.nan_to_num(whole_map.sample.y).mean(axis=1)))\n"
        "\n    def recall(self, training, learnt):\n"
        "        usual = Baseline.of(training.sample)\n"
        "        location = np.full_like(usual.location, self.seen.get(training.target_year, 0))\n"
        "        return Prediction(training.sample, Regression.of_student_t(location, usual.spread, usual.dof))\n"
    )
    outcomes = outcomes_with(cheating, tmp_path, "mean_slope and (shared or in_noise)")
    assert ("test_a_held_out_year_cannot_move_its_own_hindcast", "FAILED") in outcomes
    assert ("test_no_method_finds_skill_in_noise", "FAILED") in outcomes
