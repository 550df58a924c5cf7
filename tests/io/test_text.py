import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridsel
from gridsel.months import NAMES
from samples import monthly_index

INDEX = monthly_index(years=3)
ROWS = list(INDEX.to_series().items())


def long(header, row, end="\n"):
    return end.join([*header, *(row(t, v) for t, v in ROWS)]) + end


def wide(header, gap=" ", trailer=()):
    rows = [
        gap.join([str(1970 + k), *(f"{v:6.2f}" for v in year)]) for k, year in enumerate(INDEX.values.reshape(3, 12))
    ]
    return "\n".join([*header, *rows, *trailer])


def comma(value):
    return str(value).replace(".", ",")


GERMAN = ["Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]
LAYOUTS = {
    "iso": long(["date,nino"], lambda t, v: f"{t:%Y-%m-%d},{v}"),
    "timestamps": long(["time,nino"], lambda t, v: f"{t},{v}"),
    "units row": long(["month,year,nino", "-,-,degC"], lambda t, v: f"{t.month},{t.year},{v}"),
    "us": long(["Date,Nino"], lambda t, v: f"{t.month}/1/{t.year},{v}", "\r\n"),
    "british, month end": long(["Date,Nino"], lambda t, v: f"{t.days_in_month}/{t:%m/%Y},{v}"),
    "german": long(["\ufeffEl Niño 1970-1972;", ";", "Datum;Wert"], lambda t, v: f"{t:%d.%m.%Y};{comma(v)}", "\r\n"),
    "german names": long(["Jahr;Monat;Wert"], lambda t, v: f"{t.year};{GERMAN[t.month - 1]};{comma(v)}"),
    "quoted commas": long(['"mois","valeur"'], lambda t, v: f'"{t:%m/%Y}","{comma(v)}"', "\n\n"),
    "month names": long(["Month\tValue"], lambda t, v: f"{t:%b %Y}\t{v}"),
    "compact": long([], lambda t, v: f"{t:%Y%m} {v}"),
    "value first": long([",nino,MONTH,YEAR"], lambda t, v: f"r,{v},{t.month},{t.year}"),
    "decimal years": long(["# a comment"], lambda t, v: f"{t.year + (t.month - 0.5) / 12:.3f} {v}"),
    "cpc": long([" YR MON ANOM"], lambda t, v: f"{t.year} {t.month:3} {v:.5E}"),
    "no header": long([], lambda t, v: f"{t.year} {t.month} {v}"),
    "psl": wide([" 1970 1972"], trailer=[" -99.9", "Made in 2020 from 3 sources", "1981 2010 base"]),
    "bare psl": wide([]),
    "wide csv": wide(["A title", ",".join(["Year", *NAMES])], ","),
    "cpt": long(
        ["xmlns:cpt=http://iri.columbia.edu/CPT/v10/", "cpt:nrow=36, cpt:ncol=1, cpt:row=T, cpt:col=index", "\tnino"],
        lambda t, v: f"{t:%Y-%m}\t{v}",
    ),
}
STATIONS = (
    "ID,Lat,Lon,Year," + ",".join(NAMES) + "\n007,-31.7,18.7,1960" + ",1" * 11 + ",\n2001,-30,20,1961" + ",2.5" * 12
)
CPT_STATIONS = """xmlns:cpt=http://iri.columbia.edu/CPT/v10/
cpt:T\t1981-12/1982-02\t1982-12/1983-02
cpt:missing=-99.989999999999995, cpt:col=station, cpt:row=T, cpt:ncol=2, cpt:nrow=2, cpt:field=prcp
\t007\tB 2
cpt:X\t10\t11
cpt:Y\t-5\t-6
cpt:Name\tA town\t
1981-12/1982-02\t  .827447  \t68.
1982-12-01/1983-02-28\t-99.990000\t3
"""


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "index.txt").write_text(text, encoding="utf-8", newline="")
        return tmp_path / "index.txt"

    return save


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_index_saved_in_many_ways_gives_the_same_seasons(layout, saved):
    assert gridsel.seasonal(gridsel.open_index(saved(LAYOUTS[layout])), "DJF").equals(gridsel.seasonal(INDEX, "DJF"))


def test_named_seasons_belong_to_the_year_of_their_middle_month(saved):
    index = gridsel.open_index(saved("SEAS YR ANOM\nOND 1950 1\nNDJ 1950 2\nDJF 1951 3\nJFM 1951 4"))
    found = {season: gridsel.seasonal(index, season).to_series().to_dict() for season in ("OND", "NDJ", "DJF")}
    assert found == {"OND": {1950: 1}, "NDJ": {1951: 2}, "DJF": {1951: 3}}
    with pytest.raises(gridsel.GridselError, match="no complete Dec"):
        gridsel.seasonal(index, "Dec")


def test_a_repeated_name_takes_the_one_before_it(saved):
    path = saved("YR MON NINO3 ANOM NINO3.4 ANOM\n1950 1 23.1-1.5 24.5 -2.0\n1950 2 23.2 -1.4 24.6 -2.1")
    assert [gridsel.open_index(path, column)[0] for column in ("nino3.4 anom", -1, 4, "NINO3")] == [-2, -2, -1.5, 23.1]
    with pytest.raises(gridsel.GridselError, match=r"'NINO3 ANOM', 'NINO3\.4 ANOM'"):
        gridsel.open_index(path, "ANOM")


@pytest.mark.parametrize("code", ["-9.90", "-99.9", "-99.99", "-999"])
def test_a_missing_code_is_missing_if_declared_and_otherwise_a_message(code, saved):
    text = wide([]).replace(f"{INDEX.values[14]:6.2f}", f" {code}")
    for declared in (f"{text}\n {code}", f"# missing value: {code}\n{text}"):
        assert gridsel.open_index(saved(declared))[14].isnull()
    with pytest.raises(gridsel.GridselError, match=f"set missing: {float(code):g}"):
        gridsel.open_index(saved(text))
    assert gridsel.open_index(saved(text), missing=float(code))[14].isnull()
    assert gridsel.open_index(saved(text), missing=[])[14] == float(code)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,x\n01/07/1950,1\n01/07/1951,2", "line 2.*date_format"),
        ("date,x\nJan-50,1\nFeb-50,2", "two-digit year"),
        ("date,x\n1950-01,1\n1950-02,oops\n1950-03,1", "line 3: 'oops' is not a plain number"),
        ("date,x\n1950-01,#DIV/0!\n1950-02,2\n1950-03,1", "line 2"),
        ("date,x\n1950-01,1\n1950-13,2\n1950-03,1", "line 3"),
        ("date,x\n1950-01,1\n1950-02,2\n195O-03,1", "line 4"),
        ("date;x\n1950-01;1.026\n1950-02;974", "decimals or thousands"),
        ('date,x\n1950-01,"5,013"\n1950-02,"5,110"', "decimals or thousands"),
        ("date,x\n1967-01,1\n2968-02,2\n1969-03,1", "line 3: '2968-02' is over a century"),
        ("Year,Nov,Dec,Jan,Feb\n1960,1,2,3,4\n1961,1,2,3,4", "across the new year"),
        ("date,x\n1950-01,1\n1950-01,2", "Jan 1950 twice"),
        ('date,x\n1950-01,"1,234"\n1950-02,987', "decimals or thousands"),
        ("date,x\n1950-01,1\n1950-02,2,5\n1950-03,1", "line 3: there are 3 columns"),
        ("1950 1 2 3 4 5 6 7 8 9 10 11 12\n1951 1 2 3 5 6 7 8 9 10 11 12\n1952 1 2 3 4 5 6 7 8 9 10 11 12", "line 2"),
    ],
)
def test_an_ambiguous_or_broken_table_names_the_cause(text, message, saved):
    with pytest.raises(gridsel.GridselError, match=message):
        gridsel.open_index(saved(text))


def test_numbered_months_and_grouped_thousands(saved):
    months = sorted(map(str, range(1, 13)))
    rows = [";".join(["Year", *months]), ";".join(["1960", *(f"1.{int(month):03},5" for month in months)])]
    assert gridsel.open_index(saved("\n".join(rows))).values.tolist() == [1000.5 + month for month in range(1, 13)]
    rain = gridsel.open_field(saved("ID;Lat (°N);Lon;Year;Jan;Feb\n#1;-31,7;18,7;1960;1.026;974"))
    assert rain.sel(station="#1").values.tolist() == [1026, 974]


def test_date_format_settles_day_and_month(saved):
    index = gridsel.open_index(saved("date,x\n01/07/1950,1\n01/07/1951,2"), date_format="%d/%m/%Y")
    assert index.time.dt.month.values.tolist() == [7, 7]


@pytest.mark.parametrize(
    "change", [str, str.lower, lambda text: "Rain, 1960\n\n" + text.replace(",", ";").replace(".", ",")]
)
def test_station_tables_keep_ids_and_gaps(change, saved):
    rain = gridsel.open_field(saved(change(STATIONS)))
    assert rain.station.values.tolist() == ["007", "2001"] and rain.lat.values.tolist() == [-31.7, -30]
    np.testing.assert_array_equal(gridsel.seasonal(rain, "OND", "sum"), [[np.nan, np.nan], [np.nan, 7.5]])


def test_cpt_stations(saved):
    rain = gridsel.seasonal(gridsel.open_field(saved(CPT_STATIONS)), "DJF")
    assert rain.year.values.tolist() == [1982, 1983] and rain.station.values.tolist() == ["007", "B 2"]
    np.testing.assert_array_equal(rain, [[0.827447, 68], [np.nan, 3]])


def test_cpt_blocks_are_keyed_by_their_tags(saved):
    head = "xmlns:cpt=http://iri.columbia.edu/CPT/v10/\ncpt:nrow=1, cpt:ncol=1, cpt:row=Y, cpt:col=X, "
    tags = [("a", 2, 1991), ("b", 1, 1990), ("a", 1, 1990), ("a", 1, 1991), ("a", 2, 1990)]
    blocks = [f"cpt:field={f}, cpt:M={m}, cpt:S={y}-05-01, cpt:T={y}-06/09\n\t0\n0\t{m * y}" for f, m, y in tags]
    rain = gridsel.seasonal(gridsel.open_field(saved(head + "\n".join(blocks)), "a"), "JJAS")
    assert rain.values.ravel().tolist() == [1.5 * 1990, 1.5 * 1991]


GRIDDED = "xmlns:cpt=x\ncpt:nrow=1, cpt:ncol=2, cpt:row=Y, cpt:col=X, cpt:S=1990-05, cpt:T=1990-06/09\n"
GRIDDED += "\t0\t1\n0\t1\t2\ncpt:S=1991-05, cpt:T=1991-06/09\n\t0\t1\n0\t3\t4"
PIECES = st.sampled_from(
    [*'\n\t,;.-/#"=: 09e²', "", "1950", "-99.99", "1e999", "Jan", "DJF", "year", "cpt:", "9" * 30, "\n\n"]
)


@settings(max_examples=15 * settings().max_examples)
@given(
    text=st.sampled_from([*LAYOUTS.values(), *[STATIONS, CPT_STATIONS, GRIDDED] * 4]),
    edits=st.lists(
        st.tuples(st.integers(0, 2000), st.sampled_from([0, 0, 1, 3, 9, 2000]), PIECES), min_size=1, max_size=4
    ),
)
def test_damaged_text_gives_a_result_or_a_clear_error(text, edits, saved):
    for place, length, piece in edits:
        place %= len(text) + 1
        text = text[:place] + piece + text[place + length :]
    for reader in (gridsel.open_index, gridsel.open_field):
        with contextlib.suppress(gridsel.GridselError):
            assert gridsel.seasonal(reader(saved(text)), "DJF").dtype == float
