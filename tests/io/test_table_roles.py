"""What a table's columns mean: bookkeeping, elements, hemispheres and years that are not the calendar's."""

import pandas as pd
import pytest

from gridsel import GridselError, open_field, open_index
from gridsel.months import NAMES

MONTHS = pd.date_range("2001", "2003-12", freq="MS")
RAIN = [7.5 * step % 40 for step in range(len(MONTHS))]


def record(**columns):
    return pd.DataFrame({"date": MONTHS, **columns})


def at_station(name, table):
    return table.assign(station=name, lat=1.5, lon=2.5)


def text(*tables):
    return pd.concat(tables).to_csv(index=False)


@pytest.mark.parametrize(
    "name", ["day_in_month", "DayOfYear", "doy_366", "s_doy", "water_year", "Dekad", "rain_flag", "QC", "Station No."]
)
def test_bookkeeping_is_the_values_only_if_it_is_asked_for(name, stored):
    table = record(**{name: MONTHS.month % 3, "rain": RAIN})
    for reader, rows in ((open_index, table), (open_field, at_station("Bay", table))):
        path = stored(text(rows))
        assert reader(path).values.ravel().tolist() == RAIN
        assert reader(path, name).max() == 2


@pytest.mark.parametrize("name", ["rain_days", "Rain (mm/day)", "mm", "year_total", "water", "onset_doy", "rain_qc"])
def test_a_word_of_time_does_not_make_values_bookkeeping(name, stored):
    with pytest.raises(GridselError, match="2 columns of values"):
        open_index(stored(text(record(**{name: RAIN, "tmax": MONTHS.month}))))


def test_bookkeeping_does_not_stand_in_for_an_empty_column(stored):
    with pytest.raises(GridselError, match="nothing in its column 'rain'"):
        open_index(stored(text(record(day_in_month=MONTHS.day, rain=None))))


def test_a_number_that_each_station_keeps_is_not_the_values(stored):
    stations = [at_station(name, record(basin=basin, rain=RAIN)) for name, basin in (("Bay", 3), ("Cape", 4))]
    assert open_field(stored(text(*stations))).name == "rain"


@pytest.mark.parametrize(
    ("name", "rain", "heat"), [("element", "PRECIP", "TMAX"), ("Parámetro", "PP", "TX"), ("element_id", "5", "2")]
)
def test_one_element_is_chosen_from_a_long_table(name, rain, heat, stored):
    wet, hot = record(**{name: rain, "value": RAIN}), record(**{name: heat, "value": 30})
    path = stored(text(at_station("Bay", wet), at_station("Cape", hot)))
    field = open_field(path, rain.lower())
    assert (field.name, list(field.station), field.values.ravel().tolist()) == (rain, ["Bay"], RAIN)
    for variable in (None, "value"):
        with pytest.raises(GridselError, match=f"Set variable to one of: {rain}, {heat}"):
            open_field(path, variable)
    with pytest.raises(GridselError, match="Unknown element"):
        open_field(path, "wind")

    path = stored(text(wet[:20], hot[20:]))
    assert open_index(path, rain).values.tolist() == RAIN[:20]
    with pytest.raises(GridselError, match="Set column to one of"):
        open_index(path)


def test_an_element_is_found_under_any_heading_and_beside_twelve_months(stored):
    rows = [f"Bay,1,2,{kind},2001," + ",".join([value] * 12) for kind, value in (("RR", "4"), ("TX", "30"))]
    path = stored("\n".join([f"ID,Lat,Lon,Kind,Year,{','.join(NAMES)}", *rows]))
    assert (open_field(path, "TX") == 30).all()


def test_no_row_is_lost_to_the_spelling_of_its_element(stored):
    rows = "date,element,value\n2001-01,PRECIP,1\n2001-02,Precip.,2\n"
    assert open_index(stored(rows)).values.tolist() == [1, 2]
    with pytest.raises(GridselError, match="line 4: the row names no element"):
        open_index(stored(f"{rows}2001-03,,3"))


@pytest.mark.parametrize("column", [{"parameter_unit": "mm"}, {"element_flag": ["E", "", ""] * 12}])
def test_an_element_s_units_and_flags_are_no_elements(column, stored):
    field = open_field(stored(text(at_station("Bay", record(**column, rain=RAIN)))))
    assert field.name == "rain" and field.values.ravel().tolist() == RAIN


def test_months_that_r_has_stacked_are_no_elements(stored):
    table = pd.DataFrame({"year": MONTHS.year, "variable": MONTHS.strftime("%b"), "value": RAIN})
    assert open_index(stored(text(table))).values.tolist() == RAIN


def by_water_year(name, dates=MONTHS[9:33]):
    """October to September, named for the year of the September."""
    return pd.DataFrame({name: dates.year + (dates.month > 9), "month": dates.month, "rain": 5.5})


@pytest.mark.parametrize(
    "table",
    [
        by_water_year("year"),
        by_water_year("year")[::-1],
        by_water_year("year")[:12],
        by_water_year("year").query("month in (11, 12, 1, 2)"),
        by_water_year("water_year").sort_values(["water_year", "month"]),
        by_water_year("WY").pivot(index="WY", columns="month", values="rain").reset_index(),
        pd.DataFrame({"year": [2001] * 365, "doy": [*range(182, 366), *range(1, 182)], "rain": 1}),
    ],
)
def test_years_that_are_not_the_calendar_s_are_refused(table, stored):
    with pytest.raises(GridselError, match="Give calendar years"):
        open_index(stored(text(table)))


@pytest.mark.parametrize("order", [["station", "year"], ["year", "station"], ["month", "year"]])
def test_the_next_station_s_january_is_no_water_year(order, stored):
    table = pd.DataFrame({"year": MONTHS.year, "month": MONTHS.month, "s_year": 2000, "rain": RAIN})
    stations = pd.concat([at_station("Bay", table[4:]), at_station("Cape", table), at_station("Dune", table[24:])])
    field = open_field(stored(text(stations.sort_values(order, kind="stable"))))
    assert field.sel(station="Cape").values.tolist() == RAIN


@pytest.mark.parametrize(
    ("lat_name", "lon_name", "lat", "lon", "expected"),
    [
        ("Latitude (°S)", "Longitude (°W)", "12.5", "8.25", (-12.5, -8.25)),
        ("Lat [degrees south]", "Lon (ºO)", "12.5", "8.25", (-12.5, -8.25)),
        ("LAT_S", "Lon W", "12.5", "8.25", (-12.5, -8.25)),
        ("Lat (S)", "Lon (E)", "-12.5", "8.25", (-12.5, 8.25)),
        ("Lat", "Lon", "12.5S", "8.25° W", (-12.5, -8.25)),
        ("Lat", "Lon", "N12.5", "W 8.25", (12.5, -8.25)),
        ("Lat (N/S)", "Lon (west negative)", "12.5", "8.25", (12.5, 8.25)),
        ("Lat (S is -ve)", "Lon (minus = west)", "12.5", "8.25", (12.5, 8.25)),
        ("Lat (sud négatif)", "Lon (-W)", "12.5", "8.25", (12.5, 8.25)),
        ("Lat (deg-S)", "Lon (positive west)", "12.5", "8.25", (-12.5, -8.25)),
        ("Lat (WGS84)", "Lon (º)", "12.5", "8.25", (12.5, 8.25)),
    ],
)
def test_a_hemisphere_gives_the_sign_in_every_layout(lat_name, lon_name, lat, lon, expected, stored):
    positions = stored(f"ID,{lat_name},{lon_name}\nBay,{lat},{lon}", "positions.csv")
    for table, options in (
        (f"ID,{lat_name},{lon_name},Date,Rain\nBay,{lat},{lon},2001-01,4", {}),
        (f"ID,Bay\n{lat_name},{lat}\n{lon_name},{lon}\n2001-01,4\n2001-02,5", {}),
        ("ID,Date,Rain\nBay,2001-01,4", {"positions": positions}),
    ):
        field = open_field(stored(table), **options)
        assert (field.lat.item(), field.lon.item()) == expected


@pytest.mark.parametrize(
    "rows", ["ID,Lat,NS,Lon,EW,Date,Rain\nBay,3,S,4,W,2001-01,4", "ID,Lat,Lon,Date,Rain\n,°S,°W,,mm\nBay,3,4,2001-01,4"]
)
def test_a_hemisphere_in_a_column_or_a_row_of_its_own(rows, stored):
    path = stored(rows)
    for field in (open_field(path), open_field(stored("Date,Bay\n2001-01,4", "rain.csv"), positions=path)):
        assert (field.lat.item(), field.lon.item()) == (-3, -4)


def test_degrees_west_of_both_signs_are_refused(stored):
    with pytest.raises(GridselError, match="hemisphere is unclear"):
        open_field(stored("ID,Lat,Lon (W),Date,Rain\nBay,3,4,2001-01,4\nCape,3,-2,2001-01,4"))
