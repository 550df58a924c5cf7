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


def test_rows_of_unequal_height_count_by_their_areas():
    edges = np.concatenate([np.arange(-20, -5, 1.5), np.arange(-5, 5.1, 0.25)])
    lat = (edges[:-1] + edges[1:]) / 2
    field = xr.DataArray(np.outer(lat, [1, 1]), {"lat": lat, "lon": [5.0, 6.0]})
    exact = np.average(lat, weights=np.diff(np.sin(np.deg2rad(edges))))
    assert gridsel.box_mean(field, {"lat": [-20, 5]}) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("box", "mean"), [([0, 360], 1 / 12), ([-40, 40], 1 / 3)])
def test_a_repeated_meridian_counts_once(box, mean):
    lon = np.arange(0.0, 361, 30)
    field = xr.DataArray([lon % 360 == 0], {"lat": [0.0], "lon": lon}).astype(float)
    assert gridsel.box_mean(field, {"lon": box}) == pytest.approx(mean)


def test_regridding_keeps_the_cells_beside_the_sea_but_not_a_passing_gap():
    coords = {"year": [2000, 2001], "lat": [0.0, 1.0], "lon": [0.0, 1.0, 2.0, 3.0]}
    land = xr.DataArray(np.broadcast_to([np.nan, 4, 6, 8], (2, 2, 4)).copy(), coords)
    land[1, :, 3] = np.nan
    np.testing.assert_array_equal(gridsel.regrid(land, land), land)
    stations = xr.DataArray([0, 0], {"lat": ("station", [0.5, 0.5]), "lon": ("station", [0.6, 2.5])}, "station")
    np.testing.assert_allclose(gridsel.regrid(land, stations), [[4, 7], [4, np.nan]])


def test_tanzania_on_its_own_grid(shared):
    rain = gridsel.seasonal(gridsel.open_field(shared / "fields" / "tanzania_chirps_hindcast.nc"), "OND")
    np.testing.assert_allclose(gridsel.regrid(rain, rain), rain, rtol=1e-6)
