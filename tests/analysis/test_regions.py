import numpy as np
import pytest
import xarray as xr

import gridsel

LAT = np.arange(-87.5, 90, 5)


def globe(lon, lat=LAT):
    values = np.add.outer(lat, 1000 * (np.asarray(lon) % 360))
    return xr.DataArray(values, {"lat": lat, "lon": lon})


EAST, BOTH = np.arange(2.5, 360, 5), np.arange(-177.5, 180, 5)


@pytest.mark.parametrize("box", [[(-20, 20), (340, 20)], [(160, 200), (160, -160)]])
def test_a_box_holds_the_same_cells_every_way(box):
    grids = [globe(EAST), globe(BOTH), globe(BOTH, LAT[::-1])]
    cuts = [gridsel.region(grid, {"lat": [10, -10], "lon": lon}).sortby("lat") for grid in grids for lon in box]
    for cut in cuts:
        assert cut.shape == (4, 8) and (np.diff(cut.lon) == 5).all()
        np.testing.assert_array_equal(cut, cuts[0])


def test_an_empty_region_is_an_error():
    with pytest.raises(gridsel.GridselError, match="holds no cell"):
        gridsel.region(globe(EAST), {"lat": [0, 1]})


def test_a_box_mean_is_weighted_by_area():
    assert gridsel.box_mean(globe(BOTH), "Niño 3.4") == pytest.approx(215_000)
    weights = np.cos(np.deg2rad(LAT[18:]))
    assert gridsel.box_mean(globe(EAST), {"lat": [0, 90], "lon": [0, 5]}) == pytest.approx(
        2500 + LAT[18:] @ weights / weights.sum()
    )


def test_masks_keep_land_or_a_user_s_cells():
    land = gridsel.mask(globe(EAST), "land")
    assert land.sel(lat=42.5, lon=262.5).notnull() and land.sel(lat=2.5, lon=202.5).isnull()
    assert gridsel.mask(globe(EAST), globe(BOTH) > 355_000).notnull().sum() == len(LAT)


@pytest.mark.parametrize("lazy", [False, True])
def test_regridding_is_linear_and_crosses_the_seam(lazy):
    source = globe(EAST)
    target = xr.DataArray(np.zeros((2, 2)), {"lat": [1.0, 89.0], "lon": [-101.0, 0.0]})
    moved = gridsel.regrid(source.chunk() if lazy else source, target)
    np.testing.assert_allclose(moved, [[259_001, 180_001], [np.nan, np.nan]])


def test_regridding_to_stations_takes_the_nearest_cell_and_invents_none():
    stations = xr.DataArray(
        [0, 0], {"station": ["a", "b"], "lat": ("station", [1.0, 50]), "lon": ("station", [-101.0, 0])}, "station"
    )
    np.testing.assert_array_equal(gridsel.regrid(globe(EAST, LAT[10:22]), stations, "nearest"), [257_502.5, np.nan])
