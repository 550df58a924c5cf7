"""A run loses nothing, and fails before its work if it is to fail."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import gridsel
from gridsel.io.folder import MANIFEST, OutputFolder
from gridsel.workflow import pipeline
from samples import command, monthly_field, project


def archived(folder):
    return {path.relative_to(run).as_posix(): path for run in folder.glob("archive/*") for path in run.rglob("*.*")}


def test_a_rerun_archives_the_forecast_that_it_replaces(tmp_path):
    config, results = project(tmp_path, forecast={"year": 2001}), tmp_path / "results"
    assert "kept in" not in command("run", config)
    issued = (results / "forecast.nc").read_bytes()
    assert "kept in" in command("run", config, "--set", "forecast.year=2002")
    assert set(archived(results)) == {"forecast.nc", "forecast_cpt.tsv"}
    assert archived(results)["forecast.nc"].read_bytes() == issued
    command("run", config, "--set", "forecast=false")
    assert [gridsel.open_result(path).attrs["year"] for path in sorted(results.rglob("forecast.nc"))] == [2001, 2002]


def test_another_season_and_another_verification_lose_nothing(tmp_path):
    config, results = project(tmp_path, forecast={"year": 2001}), tmp_path / "results"
    command("run", config, "--set", "predictand.season=DJF,MAM")
    command("verify", results / "MAM", tmp_path / "field.nc")
    assert "kept in" in command("verify", results / "MAM", tmp_path / "field.nc")
    command("run", config, "--set", "predictand.season=JFM")
    assert {"DJF/forecast.nc", "MAM/forecast.nc"} < set(archived(results))
    assert "verification.nc" in archived(results / "MAM" / "verification")


def write(folder, **contents):
    with OutputFolder(folder).batch(lambda name: True) as draft:
        for name, content in contents.items():
            draft(name).write_bytes(content)


def test_an_edit_anywhere_in_a_file_saves_it(tmp_path):
    original, edited = bytes(2**21), bytes(2**21 - 1) + b"!"
    write(tmp_path, replaced=original, stale=original, untouched=original)
    for name in ("replaced", "stale"):
        (tmp_path / name).write_bytes(edited)
    write(tmp_path, replaced=b"new")
    assert (tmp_path / "stale").read_bytes() == next(tmp_path.glob("archive/*/replaced")).read_bytes() == edited
    assert not list(tmp_path.rglob("untouched"))


def test_a_file_that_format_1_cannot_vouch_for_is_archived(tmp_path):
    (tmp_path / "skill.nc").write_bytes(bytes(2**21))
    (tmp_path / MANIFEST).write_text(json.dumps({"skill.nc": [f"{2**21}:30e14955ebf13522"]}))
    write(tmp_path, other=b"new")
    assert not (tmp_path / "skill.nc").exists() and "skill.nc" in archived(tmp_path)


def in_a_process(*arguments, **variables):
    call = [sys.executable, "-m", "gridsel", *map(str, arguments)]
    return subprocess.run(call, env=os.environ | variables, capture_output=True, text=True, errors="replace")


def test_two_runs_cannot_share_a_folder(tmp_path):
    config = project(tmp_path)
    with OutputFolder(tmp_path / "results").locked():
        assert "Another run is writing" in in_a_process("run", config).stderr
    command("run", config)


@pytest.mark.parametrize(
    "setting",
    [
        "noise.surrogates=100001",
        "noise.fdr=5",
        "noise.seed=-1",
        "forecast.base_period=[1800, 1830]",
        "forecast.intervals=80",
        "skill.leave_out=4",
        "skill.method=best",
        "diagnostics.method=best",
        "compute.scheduler=best",
        "output={config}/results",
    ],
)
def test_a_bad_setting_stops_the_run_before_any_work(setting, tmp_path, monkeypatch):
    config = project(tmp_path)
    monkeypatch.setattr(pipeline, "analyse", lambda *arguments: pytest.fail("the work began"))
    command("run", config, "--set", setting.replace("{config}", str(config)), fails=True)
    assert not (tmp_path / "results").exists()


def test_aliases_within_aliases_are_refused(stored):
    levels = [
        f"a{level}: &a{level} {{{', '.join(f'k{k}: *a{level - 1}' for k in range(50))}}}" for level in range(1, 9)
    ]
    assert "aliases" in command("check", stored("\n".join(["a0: &a0 1", *levels]), "c.yaml"), fails=True)


def test_set_reaches_a_name_with_a_dot(tmp_path):
    config = project(tmp_path, predictors={"NINO3.4": {"path": "index.csv", "season": "SON"}})
    assert "NINO3.4: Jun-Aug 1970" in command("check", config, "--set", "predictors.NINO3.4.season=JJA")
    assert "seson" in command("check", config, "--set", "predictors.NINO3.4.seson=JJA", fails=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_in_another_encoding(encoding, tmp_path):
    config = project(tmp_path)
    config.write_text(config.read_text().replace("nino:", "Niño:"), encoding=encoding)
    assert "Niño: Sep-Nov" in command("check", config)


@pytest.mark.parametrize(
    "variables", [{"PYTHONIOENCODING": "cp1252"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}]
)
def test_any_folder_name_and_any_code_page(variables, tmp_path):
    folder = tmp_path / "prévisions 雨"
    folder.mkdir()
    finished = in_a_process("run", project(folder, forecast={}), **variables)
    assert finished.returncode == 0, finished.stderr
    assert (folder / "results" / "forecast.nc").exists()


@pytest.mark.parametrize("box", [[-25, 15], [335, 15]])
def test_the_export_has_the_predictand_s_field_and_every_hindcast(box, tmp_path):
    predictand = {"path": "field.nc", "season": "DJF", "region": {"lon": box}}
    command(
        "run", project(tmp_path, monthly_field(lon=(0, 10, 340, 350)), predictand=predictand, forecast={}, skill={})
    )
    for name in ("forecast", "hindcast"):
        path = tmp_path / "results" / f"{name}_cpt.tsv"
        assert "cpt:field=tas, cpt:C=1" in path.read_text()
        exported = gridsel.seasonal(gridsel.open_field(path, pick={"category": "3"}), "DJF").sortby("lat")
        assert exported.lon.values.tolist() == [-20, -10, 0, 10]
        saved = xr.load_dataset(path.with_name(f"{name}.nc")).prob_above
        np.testing.assert_allclose(exported.squeeze(), 100 * saved, atol=1e-3)
