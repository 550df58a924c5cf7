"""NetCDF files under any folder name, and with time bounds that were left unwritten."""

import os
import sys
from contextlib import closing
from types import SimpleNamespace

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gridsel import GridselError, open_index, seasonal
from gridsel.io import containers

EDGES = pd.date_range("2001", periods=25, freq="MS")
SERIES = xr.DataArray(EDGES.month[:-1] * 1.0, {"time": EDGES[:-1]}, name="x")


def write(path):
    with closing(containers.netcdf_store(path, "w")) as store:
        SERIES.to_dataset().dump_to_store(store)


@pytest.mark.parametrize("name", ["plain", "José"])
def test_a_file_that_is_opened_again_to_write_keeps_its_contents(name, tmp_path):
    path = tmp_path / name / "x.nc"
    path.parent.mkdir()
    write(path)
    with containers.opened_to_write(path) as file:
        file["x"][0] = 3
    assert open_index(path).values[:3].tolist() == [3, 2, 3]


def test_a_file_is_closed_when_its_variable_must_be_chosen(stored):
    path = stored(xr.Dataset({"x": SERIES, "y": SERIES}))
    with pytest.raises(GridselError) as refusal:
        open_index(path)
    # The library refuses to write over a file that is still open.
    write(path)
    assert refusal.value.choices == ["x", "y"]


@pytest.fixture
def western_windows(monkeypatch):
    monkeypatch.setattr(containers, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(containers, "locale", SimpleNamespace(getencoding=lambda: "cp1252"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows the bytes that the library was given")
def test_on_windows_the_library_is_given_paths_in_the_code_page(western_windows, tmp_path):
    path = tmp_path / "José" / "x.nc"
    with pytest.raises(OSError, match="could not open"):
        write(path)
    in_code_page = tmp_path / os.fsdecode("José".encode("cp1252"))
    in_code_page.mkdir()
    write(path)
    assert (in_code_page / "x.nc").exists()
    with containers.netcdf_store(path) as store:
        assert store.ds.filepath() == str(path) and store.ds["x"].size == 24


def test_on_windows_a_letter_outside_the_code_page_is_named(western_windows, tmp_path):
    with pytest.raises(GridselError, match="lacks '雨'"):
        write(tmp_path / "雨.nc")


def with_bounds(path, dtype, written_steps):
    days = (EDGES - EDGES[0]).days.to_numpy()
    with netCDF4.Dataset(path, "a") as file:
        file.createDimension("ends", 2)
        bounds = file.createVariable("time_bnds", dtype, ("time", "ends"))
        if written_steps:
            bounds[:written_steps] = np.stack([days[:-1], days[1:]], axis=1)[:written_steps]
    return path


IN_DAYS = {"time": {"units": "days since 2001-01-01"}}


@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("written_steps", [0, 15])
def test_steps_without_their_bounds_are_dated_by_their_stamps(dtype, written_steps, tmp_path):
    SERIES.to_netcdf(tmp_path / "x.nc", encoding=IN_DAYS)
    assert seasonal(open_index(with_bounds(tmp_path / "x.nc", dtype, written_steps)), "Jul").values.tolist() == [7, 7]


def test_steps_stamped_at_their_ends_need_all_their_bounds(tmp_path):
    SERIES.assign_coords(time=EDGES[1:]).to_netcdf(tmp_path / "x.nc", encoding=IN_DAYS)
    with pytest.raises(GridselError, match="have gaps"):
        open_index(with_bounds(tmp_path / "x.nc", "f8", 15))
