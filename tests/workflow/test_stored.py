import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import gridsel
from gridsel.results.captions import predictor_sources, skill_mismatch
from gridsel.results.record import Record
from gridsel.settings import REFERENCES
from samples import command, monthly_field, project


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "version1", tmp_path / "stored")


@pytest.fixture
def stored_2(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "version2", tmp_path / "stored")


def opened_whole(folder):
    opened = {}
    for path in folder.rglob("*.nc"):
        with gridsel.open_result(path) as result:
            opened[path.stem] = result.load()
        saved = xr.load_dataset(path)
        xr.testing.assert_equal(result[list(saved.variables)], saved)
        assert saved.attrs.keys() <= result.attrs.keys() and result.format_version == 3
    return opened


def test_results_of_version_2_gain_their_outlook_and_cautions(stored_2):
    opened = opened_whole(stored_2 / "results")
    issued = opened["forecast"]
    assert issued.prob_below.min() > 0.5 and issued.rpss.min() > 0
    assert (issued.outlook == 1).all() and (opened["verification"].outlook == 1).all()
    concerns = [caution[:2] for caution in Record.of(issued).cautions]
    assert concerns == [("late", "nino"), ("beyond_range", "nino")] and Record.of(issued).warnings == issued.warnings
    command("plot", stored_2 / "results/2011-10", "outlook")
    assert "older data were used (nino)" in (stored_2 / "results/2011-10/bulletin.html").read_text("utf-8")
    # Opened by xarray alone, it is still of version 2.
    plain = xr.load_dataset(stored_2 / "results/2011-10/forecast.nc")
    observed = gridsel.seasonal(gridsel.open_field(stored_2 / "sst.nc"), "NDJFM")
    assert gridsel.verify(plain, observed).coloured_hit_rate == pytest.approx(opened["verification"].coloured_hit_rate)
    assert (gridsel.verify(plain.assign(rpss_mean=-0.01), observed).outlook == -1).all()


def test_a_forecast_of_version_2_stays_grey_where_the_cell_itself_had_no_skill(stored_2):
    issued = xr.load_dataset(stored_2 / "results/2011-10/forecast.nc")
    issued["rpss"][1, 1] = -0.01
    issued.to_netcdf(stored_2 / "unlucky.nc")
    with gridsel.open_result(stored_2 / "unlucky.nc") as opened:
        assert opened.outlook[1, 1] == -1 and (opened.outlook == 1).sum() == 11


def test_plot_writes_the_table_of_version_2_again_to_agree_with_the_bulletin(tmp_path):
    stations = monthly_field().stack(station=["lat", "lon"]).reset_index("station")
    stations = stations.assign_coords(station=[f"S{number}" for number in range(12)])
    command("run", project(tmp_path, stations, forecast={"method": "aicc", "mask": False}))
    results = tmp_path / "results"
    old = xr.load_dataset(results / "forecast.nc").drop_vars(["outlook", "rpss_nearby"])
    old = old.assign(rpss=old.rpss.copy(data=[-0.1] + 11 * [0.1]), rpss_mean=0.08)
    old.assign_attrs(format_version=2, gridsel_version="0.2.0").to_netcdf(results / "forecast.nc")
    assert "no skill" not in (results / "outlook.csv").read_text("utf-8")
    command("plot", results, "outlook")
    assert pd.read_csv(results / "outlook.csv").query("remark == 'no skill'").station.tolist() == ["S0"]


def test_the_config_of_version_2_gives_the_same_maps(stored_2):
    command("run", stored_2 / "config.yaml", "--out", stored_2 / "again")
    old, new = (xr.load_dataset(stored_2 / folder / "2011-10/selection.nc") for folder in ("results", "again"))
    xr.testing.assert_allclose(old, new)


def test_results_of_version_1_are_drawn_and_verified(stored):
    command("plot", stored / "results")
    drawn = {path.stem for path in (stored / "results" / "figures").iterdir()}
    assert drawn >= {"panel", "agreement", "check_weight", "skill_price", "noise", "outlook"}
    assert "Nov 2011-Mar 2012, at 12 cells" in command("verify", stored / "results", stored / "sst.nc")
    past, skill = (xr.load_dataset(stored / "results" / f"{name}.nc") for name in ("hindcast", "skill"))
    xr.testing.assert_allclose(gridsel.score(past).rpss, skill.rpss)


def test_results_of_version_1_open_with_every_value_and_serve_the_newer_functions(stored):
    opened = opened_whole(stored / "results")
    assert opened["forecast"].outlook.notnull().all()
    assert predictor_sources(Record.of(opened["forecast"])) == "last (Nov 2010-Mar 2011); trend"
    assert skill_mismatch(Record.of(opened["forecast"])) is None
    for reference in REFERENCES:
        assert gridsel.score(opened["hindcast"], reference).rpss.notnull().all()
    assert "selection_price" in gridsel.with_price(opened["skill"], opened["skill"])


def test_the_config_of_version_1_gives_the_same_maps(stored):
    command("run", stored / "config.yaml", "--out", stored / "again")
    xr.testing.assert_allclose(*(xr.load_dataset(stored / folder / "selection.nc") for folder in ("results", "again")))


def test_a_later_format_is_refused(stored):
    xr.load_dataset(stored / "results" / "selection.nc").assign_attrs(format_version=99).to_netcdf(stored / "later.nc")
    with pytest.raises(gridsel.GridselError, match="format version 99"):
        gridsel.open_result(stored / "later.nc")
