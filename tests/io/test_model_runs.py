"""Forecasts as centres publish them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gridsel import GridselError, open_field, seasonal

STARTED = {"standard_name": "forecast_reference_time"}


def dates(*texts):
    return pd.to_datetime(list(texts))


def test_a_lagged_ensemble_keeps_every_member(stored):
    starts = dates("2001-04-09", "2001-04-17", "2001-04-25", "2001-05-01")
    values = np.full((4, 4, 2), np.nan)
    values[range(4), range(4)] = [[1, 10], [2, 20], [3, 30], [6, 60]]
    coords = {"number": range(4), "time": ("time", starts, STARTED), "forecastMonth": [1, 2]}
    runs = open_field(stored(xr.DataArray(values, coords, list(coords), "t2m")))
    assert (seasonal(runs, "May").item(), seasonal(runs, "Jun").item()) == (3, 30)


def test_starts_against_verifying_months(stored):
    coords = {
        "time": ("time", dates("2001-05-01", "2001-06-01"), STARTED),
        "verifying_time": (
            "verifying_time",
            dates("2001-05-01", "2001-06-01", "2001-07-01"),
            {"standard_name": "time"},
        ),
    }
    runs = open_field(stored(xr.DataArray([[4, 5, np.nan], [np.nan, 6, 7]], coords, list(coords), "t2m")))
    assert [seasonal(runs, "Jun", issued=month).item() for month in ("May", "Jun")] == [5, 6]


def test_steps_in_days_end_their_months(stored):
    coords = {
        "time": ("time", dates("2003-02-01", "2004-02-01"), STARTED),
        "step": ("step", [28, 29, 59, 60], {"standard_name": "forecast_period", "units": "days"}),
    }
    runs = xr.DataArray([[1, np.nan, 5, np.nan], [np.nan, 2, np.nan, 6]], coords, list(coords), "t2m")
    assert seasonal(open_field(stored(runs)), "Mar").values.tolist() == [5, 6]


@pytest.mark.parametrize("has_valid_time", [False, True])
def test_a_reanalysis_with_a_step_of_zero_is_no_forecast(has_valid_time, stored):
    time = pd.date_range("2001", periods=36, freq="MS")
    step = (), 0, {"standard_name": "forecast_period", "units": "hours"}
    data = xr.DataArray(np.arange(36.0), {"time": ("time", time, STARTED), "step": step}, "time", "t2m")
    if has_valid_time:
        data.coords["valid_time"] = "time", time, {"standard_name": "time"}
    found = seasonal(open_field(stored(data)), "Mar")
    assert found.values.tolist() == [2, 14, 26] and "issued" not in found.coords


def test_cpc_s_nmme_layout_is_a_forecast(stored):
    months = {"units": "months since 1960-01-01 00:00:00"}
    for year in (2001, 2002):
        start = 12 * (year - 1960) + 8
        coords = {"ensmem": [1.0, 2.0], "target": ("target", start + np.arange(4.0), months)}
        values = year + np.array([[0, 1, 2, 3], [0, 3, 4, 5.0]])
        runs = xr.Dataset({"fcst": (("ensmem", "target"), values)}, coords)
        path = stored(runs.assign_coords(initial_time=("initial_time", [float(start)], months)), f"{year}.nc")
    found = seasonal(open_field(path.with_name("*.nc")), "Nov")
    assert found.values.tolist() == [2004, 2005] and (found.issued.dt.month == 9).all()


def test_members_along_valid_time_must_be_declared(stored):
    coords = {"time": pd.date_range("2001", periods=24, freq="MS"), "member": [0, 1]}
    data = open_field(stored(xr.DataArray(np.ones((24, 2)), coords, name="t2m")))
    with pytest.raises(GridselError, match="set issued"):
        seasonal(data, "OND")
    assert (seasonal(data, "OND", issued="Sep").issued.dt.month == 9).all()
    assert "issued" not in seasonal(data, "OND", issued="observed").coords


def messages(path, *keys):
    """Each GRIB message's keys and values, read by ecCodes alone."""
    eccodes = pytest.importorskip("eccodes")
    with path.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file)) is not None:
            yield *(eccodes.codes_get(message, key) for key in keys), eccodes.codes_get_values(message)
            eccodes.codes_release(message)


def test_the_met_office_s_28_members(shared):
    path = shared / "grib" / "forecast_monthly_ukmo.grib"
    read = messages(path, "indexingDate", "verifyingMonth")
    members = [values for issued, valid, values in read if (issued, valid) == (20160201, 201603)]
    found = seasonal(open_field(path), "Mar", issued="Feb")
    assert len(members) == 28 and not list(path.parent.glob("*.idx"))
    np.testing.assert_allclose(found.values.ravel(), np.mean(members, axis=0), rtol=1e-6)


def test_a_monthly_reanalysis_in_grib(shared):
    path = shared / "grib" / "cams-egg4-monthly.grib"
    date, values = next(
        (date, values) for name, date, values in messages(path, "shortName", "dataDate") if name == "2t"
    )
    found = seasonal(open_field(path, "t2m"), date // 100 % 100).sel(year=date // 10000)
    np.testing.assert_allclose(found.values.ravel(), values, rtol=1e-6)


def test_a_long_simulation_that_records_its_start_is_no_forecast(stored):
    time = pd.date_range("2001", periods=60, freq="MS")
    coords = {
        "time": time,
        "forecast_reference_time": ((), time[0], STARTED),
        "forecast_period": (
            "time",
            24.0 * (time - time[0]).days,
            {"standard_name": "forecast_period", "units": "hours"},
        ),
    }
    assert seasonal(open_field(stored(xr.DataArray(time.month * 1.0, coords, "time", "tas"))), "Jul").size == 5


def june_starts(day=1, years=(2001, 2002), **attrs):
    """Each value is the number of its month, if forecastMonth 1 is June."""
    coords = {"forecast_reference_time": dates(*(f"{year}-06-{day}" for year in years)), "forecastMonth": [1, 2, 3]}
    return xr.DataArray(np.tile([6.0, 7, 8], (len(years), 1)), coords, list(coords), "t2m", attrs)


@pytest.mark.parametrize("day", [1, 5, 16])
def test_a_month_s_only_start_is_filed_under_that_month(day, stored):
    found = seasonal(open_field(stored(june_starts(day))), "Jul")
    assert (found == 7).all() and (found.issued.dt.month == 6).all()


def test_a_lone_start_late_in_its_month_needs_first_lead(stored):
    path = stored(june_starts(25))
    with pytest.raises(GridselError, match="first_lead to 1 for that month, or to 0"):
        open_field(path)
    assert [seasonal(open_field(path, first_lead=lead), "Jul")[0] for lead in (1, 0)] == [7, 6]


def grib_of_systems(path, *runs):
    """Each run is a centre, a system number and the year of a start in June, with one message for that month."""
    eccodes = pytest.importorskip("eccodes")
    with path.open("wb") as file:
        for centre, system, year in runs:
            message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
            keys = {"centre": centre, "subCentre": 98, "setLocalDefinition": 1, "localDefinitionNumber": 16}
            keys |= {"marsStream": "msmm", "marsType": "fcmean", "systemNumber": system}
            keys |= {"dataDate": 10000 * year + 601, "dataTime": 0, "timeRangeIndicator": 10, "stepRange": "720"}
            eccodes.codes_set_key_vals(message, keys)
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    return path


@pytest.mark.parametrize(
    ("old", "new", "is_one"),
    [
        (("ecmf", 51), ("ecmf", 51), True),
        (("egrr", 602), ("egrr", 604), True),
        (("ecmf", 5), ("ecmf", 51), False),
        (("edzw", 21), ("edzw", 22), False),
        (("egrr", 604), ("egrr", 610), False),
        (("cnmc", 4), ("rjtd", 4), False),
    ],
)
@pytest.mark.parametrize("layout", ["one grib", "two gribs", "attributes", "coordinates"])
def test_only_forecasts_of_one_system_make_one_record(old, new, is_one, layout, stored, tmp_path):
    runs = (*old, 2001), (*new, 2002)
    if layout == "one grib":
        files = [grib_of_systems(tmp_path / "both.grib", *runs)]
    elif layout == "two gribs":
        files = [grib_of_systems(tmp_path / f"{run[-1]}.grib", run) for run in runs]
    else:
        files = []
        for centre, system, year in runs:
            data = june_starts(years=[year], GRIB_centre=centre)
            data = (
                data.assign_attrs(GRIB_system=system) if layout == "attributes" else data.expand_dims(system=[system])
            )
            files.append(stored(data, f"{year}.nc"))
    if is_one:
        assert seasonal(open_field(files), "Jun").year.values.tolist() == [2001, 2002]
    else:
        with pytest.raises(GridselError, match=r"system.*Download"):
            open_field(files)


def test_one_start_under_two_of_the_met_office_s_numbers_is_refused(tmp_path):
    with pytest.raises(GridselError, match="egrr 602, egrr 603"):
        open_field(grib_of_systems(tmp_path / "both.grib", ("egrr", 602, 2001), ("egrr", 603, 2001)))


def test_systems_may_lie_side_by_side_in_netcdf_but_not_one_after_another(stored):
    with pytest.raises(GridselError, match=r"several systems \(5, 51\)"):
        open_field(stored(june_starts().assign_coords(system=("forecast_reference_time", [5, 51]))))
    path = stored(june_starts() * xr.DataArray([1, 2], {"system": [5, 51]}), "beside.nc")
    assert (seasonal(open_field(path, pick={"system": 51}), "Jul") == 14).all()
