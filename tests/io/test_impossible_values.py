import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gridsel import GridselError, open_field, open_index
from gridsel.io import fields
from samples import monthly_field, series

MONTHS = pd.date_range("1981", periods=360, freq="MS")


def rain(odd_one):
    values = np.random.default_rng(0).gamma(1.5, 50, len(MONTHS)).round(1)
    values[100] = odd_one
    return series(values, MONTHS, "rain", units="mm")


@pytest.mark.parametrize("is_table", [False, True])
@pytest.mark.parametrize("code", [-888, 8888, -1, -123.4, 12345, 9999])
def test_impossible_rain_stops_whatever_its_digits(code, is_table, stored):
    path = stored(rain(code).to_series().to_csv() if is_table else rain(code))
    with pytest.raises(GridselError, match=f"set missing: {code}"):
        open_index(path)
    assert open_index(path, missing=code).count() == 359
    assert open_index(path, missing=[]).count() == 360
    assert open_index(path, valid_range=(0, 2000)).count() == 359


@pytest.mark.parametrize("flood", [887, 1000, 1900.5])
def test_a_flood_passes(flood, stored):
    assert open_index(stored(rain(flood))).max() == flood


def test_one_code_does_not_excuse_another(stored):
    with pytest.raises(GridselError, match="-888"):
        open_index(stored(rain(-888)), missing=-9999)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_sea_ice_as_minus_1000(is_lazy, stored, monkeypatch):
    monkeypatch.setattr(fields, "_EAGER_BYTES", 0 if is_lazy else 1e9)
    sst = monthly_field()
    path = stored(sst.where((sst.lat < 10) | (sst.time.dt.month > 3), -1000))
    with pytest.raises(GridselError, match="-1000"):
        open_field(path).load()
    assert open_field(path, missing=-1000).min() > 5


@pytest.mark.parametrize("unlimited", [[], ["time"]])
@pytest.mark.parametrize("version", ["NETCDF3_CLASSIC", "NETCDF3_64BIT", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize("steps", [1, 2, 384])
def test_a_classic_file_opens_whole_or_not_at_all(steps, version, unlimited, stored):
    field = monthly_field()[:steps]
    path = stored(field, format=version, engine="netcdf4", unlimited_dims=unlimited)
    np.testing.assert_array_equal(open_field(path), field)
    with pytest.raises(GridselError, match="cut short"):
        open_field(stored(path.read_bytes()[:-16], "cut.nc"))


def test_rotated_axes_are_not_taken_for_latitudes(stored):
    field = monthly_field().rename(lat="rlat", lon="rlon").assign_attrs(grid_mapping="pole")
    field.rlat.attrs.update(standard_name="grid_latitude", units="degrees", axis="Y")
    field.rlon.attrs.update(standard_name="grid_longitude", units="degrees", axis="X")
    pole = {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}
    mapping = xr.DataArray(0, attrs={"grid_mapping_name": "rotated_latitude_longitude", **pole})
    origin = open_field(stored(field.to_dataset().assign(pole=mapping)))[0, 1, 2]
    assert (origin.lat, origin.lon) == pytest.approx((50.75, 18))


def test_a_code_that_regridding_has_smeared(stored):
    field = abs(monthly_field()).rename("precip").assign_attrs(units="mm")
    field[:, 0, 0] -= 9999 / 4
    with pytest.raises(GridselError, match="no rainfall"):
        open_field(stored(field))
    assert open_field(stored(field - field.mean("time"), "anomalies.nc")).notnull().all()


def daily_rain(july):
    time = pd.date_range("2001", "2002-12-31")
    values = np.random.default_rng(0).gamma(0.7, 8, (len(time), 40, 40))
    values[181:212] = july
    coords = {"time": time, "lat": np.arange(40.0), "lon": np.arange(40.0)}
    return xr.DataArray(values, coords, name="pr", attrs={"units": "mm/day"})


def test_a_chunk_is_judged_beside_the_rest_of_its_file(stored, monkeypatch):
    monkeypatch.setattr(fields, "_EAGER_BYTES", 0)
    with pytest.raises(GridselError, match="holds 888"):
        open_field(stored(daily_rain(888))).load()
    drizzle = np.random.default_rng(1).gamma(0.3, 0.002, (31, 40, 40))
    drizzle[5, 5, 5] = 45
    storm = (daily_rain(drizzle) / 86400).assign_attrs(units="kg m-2 s-1")
    np.testing.assert_array_equal(open_field(stored(storm, "storm.nc")), storm)


@pytest.mark.parametrize("packing", [{}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": 32767}])
@pytest.mark.parametrize("least", [15.0, 12.0])
def test_a_stale_range_takes_neither_a_half_nor_a_tail(least, packing, stored):
    field = monthly_field().assign_attrs(valid_range=np.array([least, 400]))
    np.testing.assert_allclose(open_field(stored(field, encoding={"tas": packing})), field)
