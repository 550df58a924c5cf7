"""A large run never holds its hindcast, and gives what a small one would."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import gridsel
from gridsel.plots.gallery import gallery
from gridsel.results.figure_names import figure_pattern
from samples import command, monthly_field, project

FIELD = monthly_field(lat=range(0, 12, 2), lon=range(0, 14, 2))
FIELD[:60, 0] = np.nan
FIELD[:, 1, 2] = np.nan
JOBS = {
    "default": {"skill": {}, "forecast": {}},
    "selected": {"skill": {"method": "bic", "scheme": "past", "initial_years": 20, "reference": "persistence"}},
    "base period": {"forecast": {"base_period": "1975-1999"}},
}


def saved(folder):
    return {path.name: gridsel.open_result(path).load() for path in folder.glob("*.nc")}


def treat_as_large(monkeypatch):
    monkeypatch.setattr("gridsel.io.fields._EAGER_BYTES", 0)
    monkeypatch.setattr("gridsel.workflow.holding.HELD_BYTES", 0)
    monkeypatch.setattr("gridsel.workflow.saving._HELD_BYTES", 0)
    monkeypatch.setattr("gridsel.verification.slabs._HELD_VALUES", 0)
    monkeypatch.setattr("gridsel.verification.slabs._SLAB_VALUES", 500)
    monkeypatch.setattr("gridsel.forecasting.hindcasts.Hindcaster.run", lambda self: pytest.fail("held whole"))


@pytest.mark.parametrize(("job", "scheduler"), [*((job, "threads") for job in JOBS), ("default", "distributed")])
def test_slabs_give_the_results_of_the_whole_map(job, scheduler, tmp_path, monkeypatch):
    config = project(tmp_path, FIELD, **JOBS[job])
    command("run", config, "--out", tmp_path / "whole")
    treat_as_large(monkeypatch)
    command("run", config, "--out", tmp_path / "slabs", "--scheduler", scheduler, "--workers", 2)
    assert {path.name for path in (tmp_path / "slabs").iterdir()} == {path.name for path in tmp_path.glob("whole/*")}
    found = saved(tmp_path / "slabs")
    for name, expected in saved(tmp_path / "whole").items():
        xr.testing.assert_allclose(found[name], expected, rtol=1e-6, atol=1e-7)


def test_figures_names_the_ones_wanted(tmp_path):
    config, figures = project(tmp_path, figures=["Frequency.png", "model_bi*", "outlook"]), tmp_path / "results/figures"
    assert "no figure 'outlook'" in command("run", config)
    assert {path.stem for path in figures.iterdir()} == {"frequency", "model_bic"}
    command("plot", tmp_path / "results", "agreement")
    assert {path.stem for path in figures.iterdir()} == {"frequency", "model_bic", "agreement"}
    assert "outlook" in command("run", config, "--set", "figures=outlok", fails=True)
    assert "no figure 'skill'" in command("plot", tmp_path / "results", "skill", fails=True)


def test_every_figure_can_be_named(tmp_path):
    predictors = {"sst": {"kind": "eofs", "path": "field.nc"}, "trend": {"kind": "trend"}}
    sections = {"skill": {"method": "bic"}, "forecast": {}, "diagnostics": {}, "noise": {"surrogates": 9}}
    command("run", project(tmp_path, predictors=predictors, **sections))
    names = list(gallery({name.removesuffix(".nc"): result for name, result in saved(tmp_path / "results").items()}))
    assert len(names) > 30 and list(map(figure_pattern, names)) == names


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_a_run_and_leaves_nothing(tmp_path):
    config = project(tmp_path, noise={"surrogates": 100_000})
    arguments = [sys.executable, "-m", "gridsel", "run", config]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "selecting" in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130 and not list(tmp_path.glob("results/*"))
