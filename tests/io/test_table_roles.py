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


@pytest.mark.parametrize("name", ["rain_days", "Rain (mm/day)", "mm", "year_total", "water", "onset_doy"])
def test_a_word_of_time_does_not_make_values_bookkeeping(name, stored):
    with pytest.raises(GridselError, match="2 columns of values"):
        open_index(stored(text(record(**{name: RAIN, "tmax": MONTHS.month}))))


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


def test_months_that_r_has_stacked_are_no_elements(stored):
    table = pd.DataFrame({"year": MONTHS.year, "variable": MONTHS.strftime("%b"), "value": RAIN})
    assert open_index(stored(text(table))).values.tolist() == RAIN
