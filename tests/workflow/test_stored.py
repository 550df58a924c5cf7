import shutil
from pathlib import Path

import pytest
import xarray as xr

import gridsel
from gridsel.results.captions import predictor_sources, skill_mismatch
from gridsel.results.record import Record
from gridsel.settings import REFERENCES
from samples import command


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "version1", tmp_path / "stored")


def test_results_of_version_1_are_drawn_and_verified(stored):
    command("plot", stored / "results")
    drawn = {path.stem for path in (stored / "results" / "figures").iterdir()}
    assert drawn >= {"panel", "agreement", "check_weight", "skill_price", "noise", "outlook"}
    assert "Nov 2011-Mar 2012, at 12 cells" in command("verify", stored / "results", stored / "sst.nc")
    past, skill = (xr.load_dataset(stored / "results" / f"{name}.nc") for name in ("hindcast", "skill"))
    xr.testing.assert_allclose(gridsel.score(past).rpss, skill.rpss)


def test_results_of_version_1_open_with_every_value_and_serve_the_newer_functions(stored):
    opened = {path.stem: gridsel.open_result(path).load() for path in (stored / "results").glob("*.nc")}
    for name, result in opened.items():
        saved = xr.load_dataset(stored / "results" / f"{name}.nc")
        xr.testing.assert_equal(result[list(saved.variables)], saved)
        assert saved.attrs.keys() <= result.attrs.keys() and result.format_version == 2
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
