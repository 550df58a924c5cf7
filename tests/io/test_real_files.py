"""Every real file, against a reading that uses none of gridsel."""

import netCDF4
import numpy as np
import pytest

import gridsel

PSL = ["amon.us", "ao", "nao", "nina34", "pdo", "pna", "qbo", "soi", "tna", "tsa", "wp"]


def words(path, *start):
    return next(line.split() for line in path.read_text().splitlines() if line.split()[: len(start)] == list(start))


@pytest.mark.parametrize("name", [*(f"{name}.data" for name in PSL), "nino34.long.anom.data.txt"])
def test_psl_indices(name, shared):
    index = gridsel.open_index(shared / "indices" / name)
    assert gridsel.seasonal(index, "Mar").sel(year=1990) == float(words(shared / "indices" / name, "1990")[3])
    assert index.min() > -40 and index[-1] != -9.9


@pytest.mark.parametrize(
    ("name", "column", "start", "place", "season"),
    [
        ("co2_mm_mlo.txt", "average", ("1990", "3"), 3, "Mar"),
        ("detrend.nino34.ascii.txt", "ANOM", ("1990", "3"), 4, "Mar"),
        ("ersst5.nino.mth.91-20.ascii", "NINO3.4 ANOM", ("1990", "3"), 9, "Mar"),
        ("monthly.ao.index.b50.current.ascii", None, ("1990", "3"), 2, "Mar"),
        ("oni.ascii.txt", "ANOM", ("NDJ", "1989"), 3, "NDJ"),
    ],
)
def test_indices_in_columns(name, column, start, place, season, shared):
    index = gridsel.open_index(shared / "indices" / name, column)
    assert gridsel.seasonal(index, season).sel(year=1990) == float(words(shared / "indices" / name, *start)[place])
    assert index.min() > -9


@pytest.mark.parametrize(
    ("name", "variable", "season", "year", "steps"),
    [
        ("fields/FOSI.SST.eastern_pacific.nc", "SST", "annual", 1950, np.s_[2:3]),
        ("fields/Lesotho_cru_ts4.04.1901.2019.pre.dat.nc", "pre", "DJ", 1902, np.s_[11:13]),
        ("fields/SST_Jul_1960_2020.nc", "sst", "Jul", 1962, np.s_[2]),
        ("fields/cds_old_download.nc", "t", "Mar", 1981, np.s_[14:15]),
        ("fields/data_stream-moda_stepType-avgad.nc", "tp", "Mar", 2006, np.s_[14:15]),
        ("fields/data_stream-moda_stepType-avgua.nc", "t2m", "Mar", 2006, np.s_[14:15]),
        ("fields/prsn_day_CanESM5_historical_r1i1p1f1_gn_19910101-20101231.nc", "prsn", "DJF", 1992, np.s_[334:424]),
        ("fields/tanzania_chirps_hindcast.nc", "aprod", "OND", 1984, np.s_[2:3]),
        ("fields/tanzania_cola_forecast.nc", "aprod", "OND", 2020, np.s_[1]),
        ("fields/tanzania_cola_hindcast.nc", "aprod", "OND", 1984, np.s_[2]),
        ("indices/nmme_n34a_GMSTa_199106-202606.nc", "n34a", "Dec", 1993, np.s_[:, 2, 6]),
        ("indices/obs_n34_GMSTa_185001-202605.nc", "GMSTa", "JA", 1850, np.s_[6:8]),
        ("temperature/ncep_djf_1983-2010.nc", "tas", "DJF", 1983, np.s_[:1]),
    ],
)
def test_netcdf_files(name, variable, season, year, steps, shared):
    with netCDF4.Dataset(shared / name) as file:
        expected = np.ma.masked_invalid(file[variable][steps]).astype(float).mean(axis=0)
    reader = gridsel.open_index if name.startswith("indices") else gridsel.open_field
    found = gridsel.seasonal(reader(shared / name, variable), season).sel(year=year)
    np.testing.assert_allclose(found, np.ma.filled(expected, np.nan), rtol=1e-6)


@pytest.mark.parametrize(("name", "year"), [("CANCM4I_PRCP_HCST", 1980), ("CPCCMAPURD_PRCP_OBS", 1979)])
def test_cpt_grids(name, year, shared):
    path = shared / "fields" / f"SEASONAL_{name}_JUN-SEP_None_2021-05.tsv"
    found = gridsel.seasonal(gridsel.open_field(path), "JJAS").sel(year=year, lat=20)
    assert found.values.tolist() == [float(word) for word in words(path, "20.0")[1:]]


def test_stations(shared):
    path = shared / "stations" / "GHCN_Jun_cptv10.tsv"
    found = gridsel.seasonal(gridsel.open_field(path), "Jun").sel(year=1994).fillna(-99.99)
    assert found.values.tolist() == [float(word) for word in words(path, "1994-06")[1:]]
    path = shared / "stations" / "rsa2stations.csv"
    row = path.read_text().splitlines()[2].split(",")
    found = gridsel.seasonal(gridsel.open_field(path), "JFM", "sum").sel(station=row[0], year=int(row[3]))
    assert found == pytest.approx(sum(map(float, row[4:7])))
    path = shared / "stations" / "ahccd_1950-2013.nc"
    with netCDF4.Dataset(path) as file:
        expected = (file["pr"][0, 365:396] >= 1).sum()
    wet = gridsel.seasonal(gridsel.open_field(path, "pr"), "Jan", "count", above=1)
    assert wet.sel(station="Vancouver", year=1951) == expected
