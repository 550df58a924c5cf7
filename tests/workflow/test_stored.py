import shutil
from pathlib import Path

import pytest
import xarray as xr

import gridsel
from samples import command


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "version1", tmp_path / "stored")


def test_results_of_version_1_are_drawn_and_verified(stored):
    command("plot", stored / "results")
    drawn = {path.stem for path in (stored / "results" / "figures").iterdir()}
    assert drawn >= {"panel", "agreement", "check_weight", "skill_price", "noise", "outlook"}
    assert "Nov 2011-Mar 2012, at 12 cells" in command("verify", stored / "results", stored / "sst.nc")
    past, skill = (gridsel.open_result(stored / "results" / f"{name}.nc") for name in ("hindcast", "skill"))
    xr.testing.assert_allclose(gridsel.score(past).rpss, skill.rpss)


def test_the_config_of_version_1_gives_the_same_maps(stored):
    command("run", stored / "config.yaml", "--out", stored / "again")
    xr.testing.assert_allclose(*(xr.load_dataset(stored / folder / "selection.nc") for folder in ("results", "again")))


def test_a_later_format_is_refused(stored):
    xr.load_dataset(stored / "results" / "selection.nc").assign_attrs(format_version=99).to_netcdf(stored / "later.nc")
    with pytest.raises(gridsel.GridselError, match="format version 99"):
        gridsel.open_result(stored / "later.nc")
