import hashlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import gridsel
from gridsel.workflow import saving
from gridsel.workflow.config import load_config
from samples import command, monthly_field, monthly_index, project

CONFIGS = Path(__file__).parents[2] / "configs"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_saves_what_python_returns_with_its_provenance(tmp_path):
    output = command("run", project(tmp_path), "--set", "selection.min_years=25")
    assert "Sep-Nov 1970 predicts Dec 1970-Feb 1971" in output and "Cells fitted: 12 of 12" in output
    saved = xr.load_dataset(tmp_path / "results" / "selection.nc")
    predictors = {"nino": gridsel.seasonal(monthly_index(), "SON"), "trend": gridsel.Trend()}
    xr.testing.assert_allclose(
        saved, gridsel.select(gridsel.seasonal(monthly_field(), "DJF"), predictors, coefficients="aicc")
    )
    assert saved.model_aicc.dtype == np.int32 and saved.model_aicc.flag_meanings.split()[-1] == "nino+trend"
    assert saved.format_version == 3 and saved.gridsel_version == gridsel.__version__
    assert yaml.safe_load(saved.config)["selection"]["min_years"] == 25
    assert hashlib.sha256((tmp_path / "field.nc").read_bytes()).hexdigest() in json.loads(saved.input_sha256).values()
    (tmp_path / "again.yaml").write_text(saved.config)
    command("run", tmp_path / "again.yaml", "--out", tmp_path / "again")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "again" / "selection.nc"), saved)


def test_tippett_s_counts_on_the_land_grid(shared, tmp_path):
    settings = {
        "predictand.path": shared / "temperature" / "land_5deg_monthly.nc",
        "predictand.variable": "tas_anom",
        "predictors.nino34.path": shared / "indices" / "ersst5.nino.mth.91-20.ascii",
        "figures": "false",
    }
    output = command(
        "run", CONFIGS / "tippett2010.yaml", "--out", tmp_path, *(f"--set={k}={v}" for k, v in settings.items())
    )
    shares = xr.load_dataset(tmp_path / "comparison.nc")
    assert (553 * shares.frequency).round().values.tolist() == [
        [225, 46, 149, 133],
        [301, 33, 99, 120],
        [115, 73, 202, 163],
        [111, 73, 203, 166],
        [123, 68, 209, 153],
        [205, 59, 173, 116],
        [175, 135, 145, 98],
        [133, 188, 121, 111],
        [124, 69, 203, 157],
    ]
    assert "89.5%" in output and "92.9%" in output


@pytest.mark.parametrize(
    ("name", "cells"), [("tanzania", 1301), ("south_asia", 990), ("ghcn_stations", 58), ("wet_days", 3)]
)
def test_the_example_configs_run(name, cells, shared, tmp_path):
    def local_copy(url):
        file = url[0].rpartition("/")[2]
        (copy,) = [*shared.glob(f"*/{file}"), *shared.glob(f"*/{name}_{file}")]
        return json.dumps(str(copy))

    config = tmp_path / "config.yaml"
    config.write_text(re.sub(r"https://\S+", local_copy, (CONFIGS / f"{name}.yaml").read_text()))
    command("run", config, "--out", tmp_path / "results", "--set", "figures=false")
    assert (xr.load_dataset(tmp_path / "results" / "selection.nc").status == 0).sum() == cells


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_example_configs_need_only_a_network(path):
    assert "shared" not in path.read_text()
    config = load_config(path)
    for spec in (config.predictand, *config.predictors.values()):
        for source in np.ravel(spec.path or []):
            assert source.startswith("https://")
            # A branch may move or drop a file, but a commit cannot.
            assert "github" not in source or re.search("/[0-9a-f]{40}/", source)


@pytest.fixture(scope="module", params=[2, 5])
def map_files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    predictors = {f"Niño {k}/x": {"path": "index.csv", "months_before": 1, "gap": 2 * k} for k in range(request.param)}
    stages = {"skill": {}, "noise": {"surrogates": 5}, "forecast": {}, "diagnostics": {}}
    command("run", project(folder, predictors=predictors, **stages))
    return [path for path in (folder / "results").glob("*.nc") if path.stem not in ("comparison", "cells")]


def test_map_files_pass_the_cf_checker(map_files):
    checker = [sys.executable, Path(sys.executable).with_name("compliance-checker"), "--test=cf:1.8", *map_files]
    report = subprocess.run(checker, capture_output=True, text=True)
    assert report.returncode == 0, report.stdout


@pytest.mark.skipif(not shutil.which("cdo"), reason="CDO is not installed")
def test_cdo_reads_every_map(map_files):
    for path in map_files:
        names = subprocess.run(["cdo", "-s", "showname", path], capture_output=True, text=True, check=True).stdout
        maps = {name for name, variable in xr.load_dataset(path).items() if "lat" in variable.dims}
        assert maps and set(names.split()) >= maps


def test_several_seasons_take_their_own_months_and_persistence(tmp_path):
    predictand = {"path": "field.nc", "season": ["DJF", "Jun-Aug"], "region": {"lon": [350, 10]}}
    predictors = {
        "own": {"kind": "persistence", "months_before": 2, "gap": 1},
        "box": {"path": "field.nc", "box": {"lat": [0, 10]}},
    }
    output = command("run", project(tmp_path, predictand=predictand, predictors=predictors))
    assert "own: Mar-Apr 1970 predicts Jun-Aug 1970" in output and "box: Sep-Nov 1970 predicts Dec 1970" in output
    assert xr.load_dataset(tmp_path / "results" / "JJA" / "selection.nc").lon.values.tolist() == [-10, 0, 10]


def test_stations_are_written_as_csv_with_text_kept_as_text(tmp_path):
    field = monthly_field().isel(lat=xr.Variable("station", [0, 1]), lon=xr.Variable("station", [0, 2]))
    command("run", project(tmp_path, field.assign_coords(station=["=1+1", "Dodoma, Tz"])))
    table = pd.read_csv(tmp_path / "results" / "selection.csv")
    assert table.station.tolist() == ["'=1+1", "Dodoma, Tz"] and table.status.tolist() == ["fitted"] * 2
    assert set(table.terms_aicc) <= {"climatology", "nino", "trend", "nino + trend"}


@pytest.mark.parametrize("scheduler", ["distributed", "address"])
def test_a_two_worker_cluster_gives_the_same_maps(scheduler, tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr("gridsel.io.fields._EAGER_BYTES", 0)
    config = project(tmp_path)
    command("run", config, "--workers", 1)
    expected = xr.load_dataset(tmp_path / "results" / "selection.nc")
    if scheduler == "distributed":
        command("run", config, "--scheduler", scheduler, "--workers", 2)
    else:
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster:
            command("run", config, "--scheduler", cluster.scheduler_address)
            with Client(cluster) as client:
                assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "results" / "selection.nc"), expected)


def test_a_rerun_removes_its_own_stale_files_and_no_others(tmp_path):
    config, figures = project(tmp_path, figures=True), tmp_path / "results" / "figures"
    command("run", config, "--set", "selection.methods=[aic, bic]")
    shutil.copy(figures / "model_aic.png", figures / "model_mine.png")
    (figures / "panel.png").write_text("edited by hand")
    command("run", config, "--set", "selection.methods=loo")
    assert {path.stem for path in figures.iterdir()} == {"model_loo", "frequency", "model_mine", "panel"}
    drawn = contents(figures)
    (figures / "model_loo.png").unlink()
    (tmp_path / "field.nc").unlink()
    command("plot", tmp_path / "results")
    assert contents(figures) == drawn


@pytest.mark.parametrize("is_input", [True, False])
def test_results_overwrite_neither_an_input_nor_another_s_file(is_input, tmp_path):
    config = project(tmp_path, output=".")
    shutil.copy(tmp_path / "field.nc", tmp_path / "selection.nc")
    before = contents(tmp_path)
    output = command("run", config, *[f"--set=predictand.path={tmp_path / 'selection.nc'}"] * is_input, fails=True)
    assert ("an input" if is_input else "no record") in output and contents(tmp_path) == before


def test_a_full_disk_leaves_the_earlier_results_whole(tmp_path, monkeypatch):
    config, write = project(tmp_path), saving.write_netcdf
    command("run", config)
    before = contents(tmp_path)

    def fill_up(result, path, title):
        write(result, path, title)
        if "frequency" in result:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(saving, "write_netcdf", fill_up)
    assert "No space left" in command("run", config, "--set", "selection.methods=bic", fails=True)
    assert contents(tmp_path) == before


def test_a_killed_run_leaves_the_earlier_results_and_its_drafts_are_cleared(tmp_path):
    config = project(tmp_path)
    command("run", config)
    before = contents(tmp_path)
    script = "import os, gridsel.cli, gridsel.workflow.pipeline as p\n"
    script += "p.summarise = lambda r: os._exit(9); gridsel.cli.main()"
    assert (
        subprocess.run([sys.executable, "-c", script, "run", config, "--set", "selection.methods=bic"]).returncode == 9
    )
    assert {path: data for path, data in contents(tmp_path).items() if "/." not in path.as_posix()} == before
    command("run", config)
    assert contents(tmp_path).keys() == before.keys()


def test_help_imports_no_scientific_library():
    report = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gridsel", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in report.stderr.splitlines()}
    assert "click" in imported and not imported & {"numpy", "xarray", "numba", "dask", "matplotlib", "pandas"}


def test_the_demo_runs_and_a_second_run_compiles_nothing(tmp_path):
    assert "Aug-Oct 1962 predicts Nov 1962-Mar 1963" in command("demo", "--out", tmp_path)
    assert all((tmp_path / "figures" / f"{name}.png").stat().st_size > 10_000 for name in ("panel", "skill", "outlook"))
    again = [sys.executable, "-m", "gridsel", "demo", "--out", tmp_path, "--set", "figures=false"]
    assert "Compiling" not in subprocess.run(again, capture_output=True, text=True, check=True).stderr
