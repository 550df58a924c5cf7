"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from gridsel import GridselError, open_field, open_index, seasonal
from gridsel.months import NAMES

YEARS = range(2001, 2005)
DAYS = pd.date_range("2001", "2001-12-31")
FRENCH = ["Janv", "Févr", "Mars", "Avr", "Mai", "Juin", "Juil", "Août", "Sept", "Oct", "Nov", "Déc"]
TWELVE = [month + 0.5 for month in range(1, 13)]
DATES = [f"{year}-{month:02}" for year in YEARS for month in range(1, 13)]
CPT_TAGS = "cpt:field=prcp, cpt:nrow=48, cpt:ncol=2, cpt:row=T, cpt:col=station"
LAYOUTS = {
    "index in rows": (open_index, [["date", "température"], *zip(DATES, TWELVE * 4, strict=True)]),
    "index by month": (open_index, [["Année", *FRENCH], *([year, *TWELVE] for year in YEARS)]),
    "stations by month": (
        open_field,
        [["Station", "Lat", "Lon", "Année", *FRENCH], *(["Ségou", 13.4, -6.2, year, *TWELVE] for year in YEARS)],
    ),
    "stations in rows": (
        open_field,
        [["Station", "Lat", "Lon", "Date", "Pluie"]]
        + [["Ségou", 13.4, -6.2, date, value] for date, value in zip(DATES, TWELVE * 4, strict=True)],
    ),
    "stations in columns": (
        open_field,
        [
            ["ID", "Ségou", "Gao"],
            ["LON", -6.2, 0.1],
            ["LAT", 13.4, 16.3],
            *zip(DATES, TWELVE * 4, TWELVE * 4, strict=True),
        ],
    ),
    "cpt": (
        open_field,
        [
            ["xmlns:cpt=http://iri.columbia.edu/CPT/v10/"],
            [CPT_TAGS],
            ["", "Ségou", "Gao"],
            ["cpt:X", -6.2, 0.1],
            ["cpt:Y", 13.4, 16.3],
            *zip(DATES, TWELVE * 4, TWELVE * 4, strict=True),
        ],
    ),
}


def text(rows, separator=",", mark="."):
    def cell(value):
        return str(value).replace(".", mark) if isinstance(value, float) else str(value)

    return "\n".join(separator.join(map(cell, row)) for row in rows)


def check_twelve(data):
    assert seasonal(data, "annual", "sum").values.ravel().tolist() == [84] * (data.size // 12)
    assert (seasonal(data, "Aug") == 8.5).all()
    if "station" in data.dims:
        assert data.sel(station="Ségou").lat == 13.4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_separator_locale_and_encoding_change_nothing(layout, separator, mark, encoding, stored):
    reader, rows = LAYOUTS[layout]
    check_twelve(reader(stored(text(rows, separator, mark), encoding=encoding)))


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "cpt"])
def test_workbooks(layout, tmp_path):
    reader, rows = LAYOUTS[layout]
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame([["Notes"]]).to_excel(book, sheet_name="About")
        pd.DataFrame(rows).to_excel(book, sheet_name="Data", header=False, index=False, startrow=2)
    with pytest.raises(GridselError, match="Set sheet to one of: About, Data"):
        reader(tmp_path / "book.xlsx")
    check_twelve(reader(tmp_path / "book.xlsx", sheet="Data"))


SEASONS = ["J-D", "D-N", "DJF", "MAM", "JJA", "SON"]


@pytest.mark.parametrize(
    ("header", "extra"),
    [
        ([], [7.0]),
        ([["Land and sea"], ["Year", *NAMES, *SEASONS]], [7.0, "***", "****", 0.0, 0.0, 0.0]),
        ([["Year", *NAMES, *SEASONS[2:]]], [0.0] * 4),
        ([["YEAR", *"JFMAMJ", "JU", *"ASOND", "ANN", "JJAS"]], [84.0, 32.0]),
    ],
)
def test_twelve_months_beside_other_columns(header, extra, stored):
    check_twelve(open_index(stored(text([*header, *([year, *TWELVE, *extra] for year in YEARS)], " "))))


def test_a_header_beats_numbers_that_look_like_years(stored):
    rows = [[1402, -1.3, 36.8, 1795, f"{day:%Y-%m-%d}", 2.0, "see 3/4"] for day in DAYS]
    path = stored(text([["ID", "Lat", "Lon", "Height", "date", "Rain", "Remarks"], *rows]))
    assert seasonal(open_field(path, "Rain"), "Sep", "sum").sel(station="1402") == 60


def test_a_trace_is_zero_and_a_footnote_mark_is_no_part_of_the_number(stored):
    cells = ["T", "3.5*", "*", *["1"] * 9]
    path = stored(text([["ID", "Lat", "Lon", "Year", *NAMES], *(["A", 1, 2, year, *cells] for year in YEARS)]))
    np.testing.assert_equal(open_field(path).values[:4, 0], [0, 3.5, np.nan, 1])


def test_a_typeset_minus_and_spaced_thousands(stored):
    cells = ["1\u202f572,7", *["812,5"] * 11]
    rows = [["ID", "Lat", "Lon", "Year", *NAMES], *(["A", "\u221231,7", 2, year, *cells] for year in YEARS)]
    found = open_field(stored(text(rows, ";")))
    assert (found.lat, found[0]) == (-31.7, 1572.7)


def test_a_title_s_words_do_not_name_the_columns(stored):
    title = ["Values of each day as far as we have them here", "year, month, day, first, second. Missing Value= 999"]
    rows = [f" {day.year} {day.month} {day.day} {day.month}.0 0.1 checked" for day in DAYS]
    assert seasonal(open_index(stored("\n".join(title + rows)), 4), "Apr") == pytest.approx(4)


def test_keys_describe_an_odd_table_and_the_error_names_them(stored):
    path = stored(text([["when", "x"], *([f"{day:%Y:%j}", float(day.month)] for day in DAYS)], " "))
    with pytest.raises(GridselError, match="date_format"):
        open_index(path)
    assert seasonal(open_index(path, date_format="%Y:%j"), "Apr") == pytest.approx(4)
    path = stored(text([[1, 2, 3], *([day.month * 1.0, day.day, day.month, day.year] for day in DAYS)]))
    assert seasonal(open_index(path, skip_lines=1, header=["x", "day", "month", "year"]), "Apr") == pytest.approx(4)


def test_date_format_reaches_dates_with_colons(stored):
    rows = [["Date", "EMI"], *([f"{year}:{month}:15:0", value] for year, month, value in MONTHLY)]
    check_twelve(open_index(stored(text(rows, " ")), date_format="%Y:%m:%d:%H"))


def test_daily_stations_in_columns_as_cdt_writes_them(stored):
    rows = [["ID", "N1", "N2"], ["LON", 2.1, 8.0], ["DAILY/LAT", 13.5, 17.0], *([f"{d:%Y%m%d}", 1, 3] for d in DAYS)]
    assert seasonal(open_field(stored(text(rows))), "Sep", "sum").values.tolist() == [[30, 90]]


def test_positions_in_a_second_file(stored):
    rows = [[name, f"{day:%Y%m%d}", value] for name, value in (("B", 2.0), ("A", 1.0)) for day in DAYS]
    path = stored(text([["station", "date", "rain"], *rows]))
    with pytest.raises(GridselError, match="positions"):
        open_field(path)
    places = stored("name,latitude,longitude\nA,10,20\nC,0,0\nB,11,21", "places.csv")
    found = seasonal(open_field(path, positions=places), "Jun", "sum").sel(station="B")
    assert (found.item(), found.lat, found.lon) == (60, 11, 21)


def test_botswana_in_rows_and_in_columns(shared):
    path = shared / "stations" / "botswana_in_columns.csv"
    table = pd.read_csv(path, index_col=0)
    found = open_field(path, missing=-9999).sel(station="MAUN")
    assert found.sel(time="1990-02").item() == table["MAUN"]["1990-02-28"] and found.lat == table["MAUN"]["Lat"]
    with pytest.raises(GridselError, match="-9999"):
        open_field(path.with_name("botswana_monthly.csv"))
    assert open_field(path.with_name("botswana_monthly.csv"), missing=-9999).sizes["station"] == 24


def test_niger_s_daily_rain(shared):
    path = shared / "stations" / "niger_daily.csv.gz"
    table = pd.read_csv(path).query("month in ('Jul', 'Aug', 'Sep')")
    expected = table.groupby(["year", "station_name"]).rain.sum(min_count=92).to_xarray().rename(station_name="station")
    found = seasonal(open_field(path, "rain", positions=path.with_name("niger_positions.csv")), "JAS", "sum")
    np.testing.assert_allclose(*xr.align(found, expected))
    assert found.count() == expected.count()


MONTHLY = [(year, month, month + 0.5) for year in YEARS for month in range(1, 13)]


@pytest.mark.parametrize(
    "rows",
    [
        [["year", *NAMES], *([row, year, *TWELVE] for row, year in enumerate(YEARS, 1))],
        [["year", "month", "x"], *([row, *cells] for row, cells in enumerate(MONTHLY, 1))],
        [["date", "year", "x"], *([f"{year}-{month:02}-01", year, value] for year, month, value in MONTHLY)],
        [["year", "season", "month", "mm"], *([year, "DJF", month, value] for year, month, value in MONTHLY)],
        [["Tahun", "Bulan", "Hujan"], *MONTHLY],
    ],
)
def test_r_s_row_names_and_spare_parts_of_the_date(rows, stored):
    check_twelve(open_index(stored(text(rows, " "))))


def test_days_of_the_year_and_dekads_of_the_month(stored):
    days = [["YEAR", "DOY", "x"], *([day.year, day.day_of_year, day.month] for day in DAYS)]
    assert seasonal(open_index(stored(text(days))), "Apr", "sum") == 120
    dekads = [
        ["year", "month", "dekad", "x"],
        *([2001, month, part, month] for month in range(1, 13) for part in "123"),
    ]
    assert seasonal(open_index(stored(text(dekads))), "Apr", "sum") == 12


def test_numbered_quarters_are_not_months(stored):
    with pytest.raises(GridselError, match="such as a quarter"):
        open_index(stored(text([["year", "quarter", "x"], *(row for row in MONTHLY if row[1] <= 4)])), "x")


def test_a_column_named_for_a_season_gives_no_other(stored):
    def index(name):
        return open_index(stored(text([["Year", name], *([year, year % 3] for year in YEARS)])))

    assert seasonal(index("NDJ"), "NDJ").sel(year=2003) == seasonal(index("MEI"), "NDJ").sel(year=2003) == 2
    with pytest.raises(GridselError, match="cannot give JJA"):
        seasonal(index("NDJ"), "JJA")


@pytest.mark.parametrize("positions", [(1.5, 2.5), (1.5, 2.5, ""), (1.5, "", 2.5)])
def test_a_column_without_a_position_takes_no_other_s(positions, stored):
    rows = [["Station", "A", "B", "C"], ["Lat", *positions], ["Lon", *positions], *([year, 1, 2, 3] for year in YEARS)]
    with pytest.raises(GridselError, match="fewer positions than stations"):
        open_field(stored(text(rows)))


@pytest.mark.parametrize(("typed", "misread"), [("%d/%m/%Y", "%Y-%d-%m"), ("%m/%d/%Y", "%Y-%d-%m 00:00:00")])
def test_dates_that_a_spreadsheet_has_half_swapped_are_refused(typed, misread, stored):
    rows = [[day.strftime(typed if day.day > 12 else misread), day.month] for day in DAYS]
    with pytest.raises(GridselError, match=r"line 14.*swapped the day and the month"):
        open_index(stored(text([["date", "rain"], *rows])))


def test_dates_in_two_spellings_are_read_if_none_is_swapped(stored):
    rows = [[day.strftime("%d/%m/%Y" if day.day > 12 else "%Y-%m-%d"), day.month] for day in DAYS]
    assert open_index(stored(text([["date", "rain"], *rows]))).values.tolist() == DAYS.month.tolist()


def by_year(*cells):
    return text([["year", "x"], *enumerate(cells, 2001)], "\t")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.304", "0,5", "0.126", "0.25"], [1.304, 0.5, 0.126, 0.25]),
        (["1,304", "0.5", "0,126", "0,25"], [1.304, 0.5, 0.126, 0.25]),
        (["1.304", "974,5", "812"], [1304, 974.5, 812]),
    ],
)
def test_one_stray_decimal_mark_does_not_decide_the_others(cells, expected, stored):
    assert open_index(stored(by_year(*cells))).values.tolist() == expected


@pytest.mark.parametrize("cells", [["26.304", "26,5", "27.118"], ["1,304", "0.126", "0.25"], ["1.304", "0,5", "-999"]])
def test_thousands_far_above_the_other_numbers_are_refused(cells, stored):
    with pytest.raises(GridselError, match=f"line 2.*{cells[0]} may mark decimals or thousands"):
        open_index(stored(by_year(*cells), "x.tsv"), missing=-999)


def test_a_quoted_cell_may_hold_line_breaks(stored):
    rows = [
        'ID,Lat,Lon,Date,"Rain\r\n(mm)",Remark',
        '"Port\nBay",1,2,2001-01,4,"moved,\nin\n1999"',
        "Cape,1,3,2001-01,5,",
    ]
    field = open_field(stored("\n".join(rows)))
    assert (field.station.values.tolist(), field.values.tolist()) == (["Port Bay", "Cape"], [[4, 5]])
    with pytest.raises(GridselError, match="line 8"):
        open_field(stored("\n".join([*rows, "Cape,1,3,2001-02,wet,"])))


def test_ditto_marks_join_no_rows(stored):
    rows = ["date,rain,gauge", '2001-01,1,5"', '2001-02,2,"', '2001-03,3,"', '2001-04,4,8"']
    assert open_index(stored("\n".join(rows))).values.tolist() == [1, 2, 3, 4]
