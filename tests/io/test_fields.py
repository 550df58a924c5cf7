import gzip

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gridsel
from gridsel.io import fields
from samples import monthly_field, monthly_index

FIELD = monthly_field()
DAYS = (FIELD.time - FIELD.time[0]).dt.days.values
STEPS = np.arange(FIELD.sizes["time"])


def netcdf(data, **options):
    def write(folder):
        data.to_netcdf(folder / "f.nc", **options)
        return folder / "f.nc"

    return write


def stamped_at_the_end():
    edges = pd.date_range("1970-01-01", periods=len(STEPS) + 1, freq="MS")
    days = (edges - edges[0]).days.values.astype(float)
    data = FIELD.assign_coords(time=("time", days[1:], {"units": "days since 1970-01-01", "bounds": "time_bnds"}))
    return data.to_dataset().assign(time_bnds=(("time", "nv"), np.column_stack([days[:-1], days[1:]])))


def iri():
    time = "T", 120.5 + STEPS, {"units": "months since 1960-01-01", "calendar": "360", "pointwidth": 1.0}
    return FIELD.rename(time="T", lat="Y", lon="X").assign_coords(T=time).expand_dims(zlev=[0.0])


def copernicus():
    early = FIELD.time < FIELD.time[-5]
    split = xr.concat([FIELD.where(early), FIELD.where(~early)], pd.Index([1, 5], name="expver"))
    return split.rename(time="valid_time", lat="latitude", lon="longitude").assign_coords(number=0)


def yearly_files(folder):
    for place, (year, part) in enumerate(FIELD.groupby("time.year")):
        part.assign_coords(lat=part.lat + 1e-6 * (place % 2)).to_netcdf(folder / f"f{3000 - year}.nc")
    return folder / "f*.nc"


def overlapping_files(folder):
    FIELD[:200].to_netcdf(folder / "a.nc")
    FIELD[180:].assign_coords(time=FIELD.time[180:] + np.timedelta64(14, "D")).to_netcdf(folder / "b.nc")
    return [folder / "a.nc", folder / "b.nc"]


def zarr(folder):
    FIELD.to_dataset().to_zarr(folder / "f.zarr", consolidated=False)
    return folder / "f.zarr"


def gzipped(folder):
    (folder / "f.nc.gz").write_bytes(gzip.compress(netcdf(FIELD)(folder).read_bytes()))
    return folder / "f.nc.gz"


def cpt(folder):
    lines = ["xmlns:cpt=http://iri.columbia.edu/CPT/v10/", "cpt:nfields=1"]
    tags = "cpt:field=tas, cpt:nrow=3, cpt:ncol=4, cpt:row=Y, cpt:col=X, cpt:missing=-999, "
    for step in FIELD[::-1]:
        lines += [f"{tags}cpt:T={str(step.time.values)[:7]}", "\t" + "\t".join(map(str, FIELD.lon.values))]
        lines += ["\t".join(map(str, [float(row.lat), *row.values])) for row in step[::-1]]
        tags = ""
    (folder / "f.tsv").write_text("\n".join(lines))
    return folder / "f.tsv"


PACKED = {"tas": {"dtype": "i2", "scale_factor": 0.01, "add_offset": 15.0, "_FillValue": -32768}}
WAYS = {
    "plain": netcdf(FIELD),
    "classic": netcdf(FIELD, format="NETCDF3_CLASSIC"),
    "packed": netcdf(FIELD, encoding=PACKED),
    "chunked along time": netcdf(FIELD, encoding={"tas": {"chunksizes": (384, 1, 2), "zlib": True}}),
    "transposed": netcdf(FIELD.transpose("lon", "time", "lat")),
    "0-360, north first": netcdf(FIELD.assign_coords(lon=FIELD.lon % 360).sortby("lon").sortby("lat", ascending=False)),
    "mid-month": netcdf(FIELD.assign_coords(time=FIELD.time + np.timedelta64(15, "D"))),
    "julian": netcdf(FIELD.convert_calendar("julian")),
    "noleap": netcdf(FIELD.convert_calendar("noleap")),
    "time zone": netcdf(FIELD.assign_coords(time=("time", DAYS, {"units": "days since 1970/01/01 00:00 +03:00"}))),
    "bounds": netcdf(stamped_at_the_end()),
    "iri": netcdf(iri()),
    "copernicus": netcdf(copernicus()),
    "yearly files": yearly_files,
    "overlapping files": overlapping_files,
    "zarr": zarr,
    "gzip": gzipped,
    "cpt": cpt,
}


def maps_of(field):
    djf = gridsel.seasonal(field, "DJF").assign_coords(lon=(field.lon + 180) % 360 - 180, lat=field.lat.round(3))
    predictors = {"nino": gridsel.seasonal(monthly_index(), "SON"), "trend": gridsel.Trend()}
    return gridsel.select(djf.sortby(["lat", "lon"]).transpose(..., "lat", "lon"), predictors).compute()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_one_field_saved_in_many_ways_gives_identical_maps(way, lazy, tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "_EAGER_BYTES", 0 if lazy else 1e9)
    xr.testing.assert_equal(maps_of(gridsel.open_field(WAYS[way](tmp_path))), maps_of(FIELD))


@pytest.mark.parametrize(
    ("bad", "attrs"),
    [
        (9.969209968386869e36, {}),
        (70, {"valid_range": np.float32([-50, 50])}),
        (-99.9, {"missing_value": np.float64(-99.9)}),
        (-999, {"missing_value": "-999"}),
    ],
)
def test_every_kind_of_missing_value_is_missing(bad, attrs, tmp_path):
    path = netcdf(FIELD.astype("f4"), encoding={"tas": {"_FillValue": None}})(tmp_path)
    with netCDF4.Dataset(path, "a") as file:
        file["tas"][5, 0, 0] = bad
        file["tas"].setncatts(attrs)
    assert np.argwhere(np.isnan(gridsel.open_field(path).values)).tolist() == [[5, 0, 0]]


def test_an_undeclared_code_is_a_message(tmp_path):
    path = netcdf(FIELD.where(FIELD.time != FIELD.time[3], -999))(tmp_path)
    with pytest.raises(gridsel.GridselError, match="set missing: -999"):
        gridsel.open_field(path)
    assert gridsel.open_field(path, missing=-999)[3].isnull().all()


def test_saved_seasons_keep_their_dates(tmp_path):
    djf = gridsel.seasonal(FIELD, "DJF")
    assert (gridsel.open_field(netcdf(djf)(tmp_path)).season_start == djf.season_start).all()


def test_saved_hindcasts_join_whatever_their_members_and_stay_hindcasts(tmp_path):
    for year, members in ((2000, 2), (2001, 3)):
        coords = {"S": pd.to_datetime([f"{year}-09-01"]), "L": [1.5], "M": range(members)}
        xr.DataArray([[range(members)]], coords, name="t").to_netcdf(tmp_path / f"h{year}.nc")
    october = gridsel.seasonal(gridsel.open_field(tmp_path / "h*.nc"), "Oct")
    assert october.values.tolist() == [0.5, 1]
    assert gridsel.seasonal(gridsel.open_field(netcdf(october)(tmp_path)), "Oct").issued.equals(october.issued)


def test_month_end_stamps_without_their_bounds_are_refused(tmp_path):
    with pytest.raises(gridsel.GridselError, match="bounds are lost"):
        gridsel.open_field(netcdf(stamped_at_the_end().tas)(tmp_path))


def test_a_360_day_calendar_weights_its_months_equally(tmp_path):
    field = gridsel.open_field(netcdf(FIELD.convert_calendar("360_day", align_on="date"))(tmp_path))
    np.testing.assert_allclose(gridsel.seasonal(field, "DJF").sel(year=1971), FIELD[11:14].mean("time"))


def test_the_same_month_twice_with_other_values_is_refused(tmp_path):
    FIELD[:200].to_netcdf(tmp_path / "a.nc")
    (FIELD[199:] + 1).assign_attrs(FIELD.attrs).to_netcdf(tmp_path / "b.nc")
    with pytest.raises(gridsel.GridselError, match="Aug 1986 twice"):
        gridsel.open_field(tmp_path / "*.nc")


def test_a_season_s_pointwidth_must_match(tmp_path):
    time = "T", 274.5 + 12 * np.arange(5), {"units": "months since 1960-01-01", "pointwidth": 3.0}
    field = gridsel.open_field(netcdf(iri().isel(T=slice(5)).assign_coords(T=time))(tmp_path))
    assert gridsel.seasonal(field, "OND").year[0] == 1982
    with pytest.raises(gridsel.GridselError, match=r"f\.nc has one value a year, for OND.*Set season: OND"):
        gridsel.seasonal(field, "Nov")


@pytest.mark.parametrize(
    ("name", "leads", "options"),
    [
        ("L", [0.5, 1.5, 2.5], {}),
        ("forecastMonth", [1, 2, 3], {}),
        ("lead", [0, 1, 2], {}),
        ("lead", [1, 2, 3], {"first_lead": 1}),
    ],
)
def test_each_centre_s_leads_give_the_same_month(name, leads, options, tmp_path):
    coords = {"S": pd.to_datetime(["2000-09-01", "2001-09-01"]), name: leads, "M": [1, 2]}
    path = netcdf(xr.DataArray(np.arange(12.0).reshape(2, 3, 2), coords, name="t"))(tmp_path)
    assert gridsel.seasonal(gridsel.open_field(path, **options), "Oct").values.tolist() == [2.5, 8.5]
    if options:
        with pytest.raises(gridsel.GridselError, match="first_lead"):
            gridsel.open_field(path)


def test_a_level_is_picked_and_a_wrong_variable_is_named(tmp_path):
    path = netcdf(xr.Dataset({"tas": FIELD + xr.DataArray([0, 1], {"level": [500.0, 850]}), "pr": FIELD}))(tmp_path)
    np.testing.assert_allclose(gridsel.open_field(path, "TAS", pick={"level": 850}), FIELD + 1)
    with pytest.raises(gridsel.GridselError, match="Set variable"):
        gridsel.open_field(path)
    with pytest.raises(gridsel.GridselError, match="Did you mean 'tas'"):
        gridsel.open_field(path, "tass")


@pytest.mark.parametrize("way", ["plain", "classic", "gzip", "cpt"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6, 0.9993])
def test_a_truncated_file_is_named(way, share, tmp_path):
    path = WAYS[way](tmp_path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(gridsel.GridselError, match=path.name):
        gridsel.open_field(path)


@pytest.mark.parametrize("content", [b"GRIB\0\0", b"PK\x03\x04", b"<html>404", b"\x89PNG\0\0", b"just words"])
def test_a_file_of_the_wrong_type_is_named(content, tmp_path):
    (tmp_path / "wrong.dat").write_bytes(content)
    for reader in (gridsel.open_field, gridsel.open_index):
        with pytest.raises(gridsel.GridselError, match=r"wrong\.dat"):
            reader(tmp_path / "wrong.dat")


@pytest.mark.parametrize("epoch", ["1970-01-01", "1800-1-1 00:00:0.0", "1600-01-01"])
@pytest.mark.parametrize("steps_a_day", [1, 2, 24])
def test_fractions_of_days_fall_on_their_hours(epoch, steps_a_day, stored):
    time = pd.date_range("1970-01-01", periods=48, freq=f"{24 // steps_a_day}h").values.astype("datetime64[s]")
    days = (time - np.datetime64(pd.Timestamp(epoch).date())) / np.timedelta64(1, "D")
    index = xr.DataArray(np.arange(48.0), {"time": ("time", days, {"units": f"days since {epoch}"})}, name="x")
    np.testing.assert_array_equal(gridsel.open_index(stored(index)).time.values, time)
