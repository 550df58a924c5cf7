"""A season is made only from steps that cover it."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from gridsel import GridselError, open_field, open_index, seasonal
from gridsel.inputs.steps import STAMPS
from gridsel.months import Season
from samples import series, with_bounds

MONTHS = pd.date_range("1990", periods=48, freq="MS")
DAYS = pd.date_range("1990", "1997-12-31")

# What the days of one step share.
STEP_LABELS = {
    "day": lambda t, place: place,
    "pentad of a month": lambda t, place: (t.year, t.month, min((t.day - 1) // 5, 5)),
    "dekad": lambda t, place: (t.year, t.month, min((t.day - 1) // 10, 2)),
    "month": lambda t, place: (t.year, t.month),
    "quarter from December": lambda t, place: (12 * t.year + t.month) // 3,
    "quarter from January": lambda t, place: (12 * t.year + t.month - 1) // 3,
    "half year": lambda t, place: (t.year, t.month > 6),
    "year": lambda t, place: t.year,
}


@settings(max_examples=150)
@given(
    step=st.sampled_from(list(STEP_LABELS)),
    stamp=st.sampled_from([0, 0.5, 1]),
    has_bounds=st.booleans(),
    calendar=st.sampled_from(["standard", "noleap", "360_day", "all_leap", "julian"]),
    season=st.builds(Season, st.integers(1, 12), st.sampled_from([1, 2, 3, 6, 12])),
    seed=st.integers(0, 99),
)
def test_each_season_is_true_or_missing_or_refused(step, stamp, has_bounds, calendar, season, seed):
    rng = np.random.default_rng(seed)
    edges = xr.date_range("1990-01-01", "1995-01-01", calendar=calendar, use_cftime=True).values
    daily = rng.random(len(edges) - 1)
    labels = [STEP_LABELS[step](day, place) for place, day in enumerate(edges[:-1])]
    starts = np.flatnonzero([place == 0 or label != labels[place - 1] for place, label in enumerate(labels)])
    ends = np.append(starts[1:], len(daily))
    means = np.add.reduceat(daily, starts) / (ends - starts)
    # Steps are lost in the first two years only, so that every season is whole in a later one.
    kept = (rng.random(len(starts)) > 8 / len(daily)) | (starts >= 700)
    kept[[0, -1]] = False if step == "quarter from December" else kept[[0, -1]]
    starts, ends, means = starts[kept], ends[kept], means[kept]
    data = series(means, edges[starts + (stamp * (ends - starts - 1)).astype(int)])
    if step == "year" and stamp == 0.5 and not has_bounds:
        # Nothing else tells it from a summer's mean.
        data.attrs["long_name"] = "Annual mean"
    months = np.array([12 * day.year + day.month - 1 for day in edges[:-1]])

    try:
        found = saved_and_reduced(with_bounds(data, edges[starts], edges[ends]) if has_bounds else data, season)
    except GridselError:
        assert step not in ("day", "pentad of a month", "dekad", "month")
        return
    assert found.size
    for year, value in zip(found.year.values, found.values, strict=True):
        inside = (months >= season.start(year)) & (months < season.start(year) + season.length)
        assert len(set(months[inside])) == season.length
        assert value == pytest.approx(daily[inside].mean())


def saved_and_reduced(data, season, **options):
    with tempfile.TemporaryDirectory() as folder:
        data.to_netcdf(Path(folder, "a.nc"))
        return seasonal(open_index(Path(folder, "a.nc")), season, **options).dropna("year")


@settings(max_examples=120)
@given(
    step=st.sampled_from(["six hours", "week", "pentad of a year"]),
    stamp=st.sampled_from(list(STAMPS)),
    has_bounds=st.booleans(),
    calendar=st.sampled_from(["standard", "noleap", "360_day", "all_leap", "julian"]),
    season=st.builds(Season, st.integers(1, 12), st.sampled_from([1, 2, 3, 6, 12])),
    seed=st.integers(0, 99),
)
def test_steps_that_ignore_months_give_what_they_know_by_the_season_s_end(
    step, stamp, has_bounds, calendar, season, seed
):
    """Each moment has its step's mean, unless that step runs past the season. For hours, that is the true mean."""
    per_day = 4 if step == "six hours" else 1
    edges = xr.date_range("1991-01-01", "1995-01-01", freq=f"{24 // per_day}h", calendar=calendar, use_cftime=True)
    edges = edges.values
    values = np.random.default_rng(seed).random(len(edges) // per_day).repeat(per_day)
    labels = np.arange(len(values)) // (7 if step == "week" else 1)
    if step == "pentad of a year":
        is_after_leap_day = [day.dayofyr > 60 and day.replace(month=12, day=30).dayofyr == 365 for day in edges[:-1]]
        labels = (np.array([day.dayofyr for day in edges[:-1]]) - 1 - is_after_leap_day) // 5
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    starts, ends = starts[:-1], starts[1:]
    means = np.add.reduceat(values[: ends[-1]], starts) / (ends - starts)
    data = series(means, edges[starts + (STAMPS[stamp] * (ends - starts - 1)).astype(int)])

    found = saved_and_reduced(
        with_bounds(data, edges[starts], edges[ends]) if has_bounds else data, season, stamp=stamp
    )

    months = np.array([12 * day.year + day.month - 1 for day in edges[: ends[-1]]])
    last_months = months[ends - 1].repeat(ends - starts)
    assert found.size >= 2
    for year, value in zip(found.year.values, found.values, strict=True):
        is_known = (months >= season.start(year)) & (last_months < season.start(year) + season.length)
        assert value == pytest.approx(means.repeat(ends - starts)[is_known].mean())


def quarters():
    return series(MONTHS.month, MONTHS)[2:-1].resample(time="QS-DEC").mean()


def test_quarters_need_the_user_s_word_and_then_give_only_their_own_seasons(stored):
    index = open_index(stored(quarters()))
    with pytest.raises(GridselError, match="Set covers"):
        seasonal(index, "OND")
    with pytest.raises(GridselError, match="no complete OND"):
        seasonal(index, "OND", covers="DJF")
    assert seasonal(index, "SON", covers="DJF").values.tolist() == [10] * 4


def test_a_yearly_value_stamped_on_new_year_s_day_is_not_january_s():
    yearly = series(1, pd.date_range("1990", periods=5, freq="YS"))
    with pytest.raises(GridselError, match="season: annual"):
        seasonal(yearly, "Jan")
    with pytest.raises(GridselError, match="season: annual"):
        seasonal(yearly, "Feb-Jan")
    assert seasonal(yearly, "annual").size == seasonal(yearly, "Jan", covers="Jan").size == 5


def test_a_part_month_leaves_a_gap(stored):
    ends = (MONTHS + pd.offsets.MonthBegin()).where(MONTHS != "1991-07-01", "1991-07-20")
    summers = seasonal(open_index(stored(with_bounds(series(1, MONTHS), MONTHS, ends))), "JJA", "sum")
    np.testing.assert_equal(summers.values, [3, np.nan, 3, 3])


def test_bounds_that_contradict_the_stamps_are_refused(stored):
    shifted = with_bounds(series(1, MONTHS), MONTHS + pd.offsets.MonthBegin(3), MONTHS + pd.offsets.MonthBegin(4))
    with pytest.raises(GridselError, match="outside that step's bounds"):
        open_index(stored(shifted))


def test_climatology_bounds_are_bounds(stored):
    first = pd.date_range("1990-06", periods=4, freq="12MS")
    summers = with_bounds(series(2, first), first, first + pd.offsets.MonthBegin(3), "climatology")
    with pytest.raises(GridselError, match="for JJA, so it cannot give Jun"):
        seasonal(open_index(stored(summers)), "Jun")
    normals = with_bounds(series(2, MONTHS[:12]), MONTHS[:12], MONTHS[:12] + pd.DateOffset(years=29), "climatology")
    with pytest.raises(GridselError, match="several years"):
        open_index(stored(normals, "normals.nc"))


def test_cpt_s_day_ranges(stored):
    def index(*dates):
        head = (
            f"xmlns:cpt=http://iri.columbia.edu/CPT/v10/\ncpt:nrow={len(dates)}, cpt:ncol=1, cpt:row=T, cpt:col=index"
        )
        return open_index(stored("\n".join([head, "\tx", *(f"{date}\t5" for date in dates)])))

    assert seasonal(index("1990-06-01/10", "1990-06-11/20", "1990-06-21/30"), "Jun", "sum") == 15
    with pytest.raises(GridselError, match="only a part"):
        seasonal(index("1990-06-15/08-15", "1991-06-15/08-15"), "JJA")


def test_dekads_and_the_73_pentads_add_up():
    dekads = DAYS[DAYS.day.isin([1, 11, 21])]
    assert (seasonal(series(4, dekads, units="mm"), "JFM", "sum") == 36).all()
    plain_days = DAYS[(DAYS.month != 2) | (DAYS.day != 29)]
    assert (seasonal(series(1, plain_days[2::5], units="mm"), "annual", "sum") == 73).all()


@pytest.mark.parametrize(("stamp", "offset"), [("start", 0), ("middle", 3), ("end", 6)])
def test_a_week_brings_nothing_from_after_the_season(stamp, offset):
    starts = DAYS[::7]
    touches_autumn = (starts + pd.Timedelta(days=6)).month.isin([9, 10, 11])
    weeks = series(np.where(touches_autumn, 100, 7), starts + pd.Timedelta(days=offset), units="mm")
    np.testing.assert_allclose(seasonal(weeks, "JJA", stamp=stamp), 7)
    np.testing.assert_allclose(seasonal(weeks, "JJA", "sum", stamp=stamp), 92)


def test_a_record_without_leap_days_keeps_its_winters():
    assert seasonal(series(3, DAYS[DAYS.strftime("%m%d") != "0229"]), "DJF").values.tolist() == pytest.approx([3] * 7)
    assert seasonal(series(3, DAYS[DAYS != "1992-02-29"]), "DJF").count() == 6


@pytest.mark.parametrize("is_absent", [False, True])
def test_missing_days_are_tolerated_only_as_far_as_asked(is_absent):
    rain = series(2, DAYS, units="mm").where(~DAYS.isin(pd.date_range("1991-07-01", periods=3)))
    rain = rain.dropna("time") if is_absent else rain
    found = [seasonal(rain, "JJA", "sum", max_missing_days=days).sel(year=1991) for days in (0, 2, 3)]
    np.testing.assert_allclose(found, [np.nan, np.nan, 184])


def test_steps_that_lack_a_date_are_left_out(stored):
    time = DAYS.where(DAYS.month != 3)
    index = open_index(stored(series(5, time), encoding={"time": {"dtype": "f8"}}))
    np.testing.assert_allclose(seasonal(index, "SON"), np.full(8, 5))


@pytest.mark.parametrize(
    ("values", "attrs"),
    [
        ((MONTHS + pd.Timedelta(days=14)).to_julian_date().values, {"units": "julian_day"}),
        ((MONTHS.year + (MONTHS.month - 0.5) / 12).values, {"units": "year A.D."}),
    ],
)
def test_julian_days_and_decimal_years(values, attrs, stored):
    data = xr.DataArray(MONTHS.month * 1.0, {"time": ("time", values, attrs)}, name="v")
    assert seasonal(open_index(stored(data)), "Oct").to_series().to_dict() == dict.fromkeys(range(1990, 1994), 10)


@pytest.mark.parametrize(
    ("units", "june"),
    [
        *((units, 30 * 86400) for units in ("kg m-2 s-1", "kg s-1 m-2", "kg m**-2 S**-1", "mm/second", "MM/S")),
        *((units, 30) for units in ("mm/day", "mm d-1", "mm per day", "mm day⁻¹", "mm/jour")),
        ("mm/6h", 120),
        *((units, 1) for units in ("mm/Month", "mm month-1", "mm/mon")),
    ],
)
def test_a_rate_s_total(units, june):
    np.testing.assert_allclose(seasonal(series(1, MONTHS, units=units), "Jun", "total"), june)


@pytest.mark.parametrize(("units", "how"), [("mm/day", "sum"), ("mm", "total"), ("mm/blink", "total"), ("m", "sum")])
def test_an_amount_in_doubt_is_asked_about(units, how):
    with pytest.raises(GridselError, match=r"[Ss]et (how|units)"):
        seasonal(series(1, MONTHS, "tp", units=units), "JJA", how)


@pytest.mark.parametrize("how", ["sum", "total"])
def test_ecmwf_s_monthly_hourly_and_running_amounts(how, stored):
    monthly = series(0.003, MONTHS, "tp", units="m", GRIB_stepType="avgad")
    np.testing.assert_allclose(seasonal(open_index(stored(monthly)), "SON", how), 0.003 * 91)
    ends = pd.date_range("1990-05-29 01:00", "1990-07-03", freq="h")
    hourly = np.random.default_rng(0).gamma(0.5, 1e-3, len(ends))
    june = hourly[(ends > "1990-06-01") & (ends <= "1990-07-01")].sum()
    for values in (hourly, hourly.reshape(-1, 24).cumsum(axis=1).ravel()):
        rain = open_index(stored(series(values, ends, "tp", units="m", GRIB_stepType="accum"), "hourly.nc"))
        np.testing.assert_allclose(seasonal(rain, "Jun", how), june)


def test_era5_s_monthly_rain(shared):
    path = shared / "fields" / "data_stream-moda_stepType-avgad.nc"
    with xr.open_dataset(path) as raw:
        june = 30 * raw.tp[5].values
    np.testing.assert_allclose(seasonal(open_field(path), "Jun", "sum")[0], june, rtol=1e-6)


def test_ecmwf_s_amounts_after_a_conversion_to_millimetres():
    monthly = series(90, MONTHS, "tp", units="mm", GRIB_stepType="avgad")
    with pytest.raises(GridselError, match="mm/day or mm/month"):
        seasonal(monthly, "Jun", "sum")
    assert (seasonal(monthly.assign_attrs(units="mm/month"), "Jun", "total") == 90).all()
    ends = pd.date_range("1990-05-29 01:00", "1990-07-03", freq="h")
    for values in (1, np.arange(len(ends)) % 24 + 1):
        assert seasonal(series(values, ends, "rain", units="mm"), "Jun", "sum") == pytest.approx(720)
