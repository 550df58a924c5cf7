import dask.array
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gridsel
from gridsel.months import NAMES, Season
from samples import monthly_field


def counting(start="1999-01-01", periods=36, freq="MS", **attrs):
    return xr.DataArray(
        np.arange(periods, dtype=float), {"time": pd.date_range(start, periods=periods, freq=freq)}, attrs=attrs
    )


@pytest.mark.parametrize(
    ("text", "first", "length"),
    [
        ("djf", 12, 3),
        ("NDJ", 11, 3),
        ("ONDJFM", 10, 6),
        ("Dec-Feb", 12, 3),
        ("Jul", 7, 1),
        ("June to September", 6, 4),
        (7, 7, 1),
    ],
)
def test_seasons_are_consecutive_months(text, first, length):
    assert Season.parse(text) == Season(first, length)


@given(first=st.integers(1, 12), length=st.integers(1, 12))
def test_a_season_s_name_reads_back(first, length):
    assert Season.parse(str(Season(first, length))) == Season(first, length)


@pytest.mark.parametrize(
    ("text", "message"), [("J", "ambiguous"), ("M", "Mar or May"), ("JFD", "consecutive"), ("", "consecutive")]
)
def test_unclear_seasons_are_refused(text, message):
    with pytest.raises(gridsel.GridselError, match=message):
        Season.parse(text)


def test_djf_takes_the_december_before_weights_by_days_and_omits_partial_seasons():
    djf = gridsel.seasonal(counting(), "DJF")
    assert djf.year.values.tolist() == [2000, 2001]
    assert djf[0] == pytest.approx((11 * 31 + 12 * 31 + 13 * 29) / 91)
    assert (str(djf.season_start.values[0])[:10], str(djf.season_end.values[0])[:10]) == ("1999-12-01", "2000-02-29")


@pytest.mark.parametrize("how", ["mean", "sum"])
@pytest.mark.parametrize("lazy", [False, True])
def test_missing_month_makes_the_season_missing(how, lazy):
    data = counting(periods=48).where(lambda d: d != 30).drop_isel(time=18)
    jja = gridsel.seasonal(data.chunk(time=5) if lazy else data, "JJA", how)
    assert jja.isnull().values.tolist() == [False, True, True, False]


def test_totals_are_summed_and_rates_are_multiplied_by_days():
    assert gridsel.seasonal(counting(units="mm/month"), "JFM", "sum")[0] == 3
    total = gridsel.seasonal(counting(units="mm/day"), "JFM", "total")
    assert total[0] == 28 + 2 * 31 and total.units == "mm"
    flux = gridsel.seasonal(counting(units="kg m-2 s-1"), "Feb", "total")
    assert flux[0] == 28 * 86400 and flux.units == "kg m-2"
    assert gridsel.seasonal(counting(units="mm/hr"), "Feb", "total")[0] == 28 * 24
    with pytest.raises(gridsel.GridselError, match="how: total"):
        gridsel.seasonal(counting(units="mm/day"), "JFM", "sum")


@given(
    first=st.integers(0, 11), length=st.integers(1, 12), freq=st.sampled_from(["D", "12h"]), chunk=st.integers(100, 900)
)
def test_daily_data_match_pandas_for_any_chunks(first, length, freq, chunk):
    data = counting("1999-03-17", 2400, freq) ** 0.5
    result = gridsel.seasonal(data.chunk(time=chunk), f"{NAMES[first]}-{NAMES[(first + length - 1) % 12]}").compute()
    assert result.size
    for season in result:
        start, end = (str(season[name].values)[:10] for name in ("season_start", "season_end"))
        assert season == pytest.approx(data.to_series()[start:end].mean())
        assert start >= "1999-03-17" and end <= str(data.time.values[-1])


def test_days_past_a_threshold_are_counted():
    data = counting("2000-01-01", 731, "D").where(lambda d: d != 400)
    wet = gridsel.seasonal(data, "Feb", "count", above=50)
    assert wet[0] == 10 and wet[1].isnull() and wet.trials.values.tolist() == [29, 28]
    assert gridsel.seasonal(data, "Feb", "count", below=50)[0] == 19
    assert gridsel.seasonal(data * float(np.float32(0.01)), "Feb", "count", above=0.5)[0] == 10


def test_only_the_months_needed_are_read_and_each_once():
    field, reads = monthly_field(), []

    def read(block, block_id=None):
        reads.append(block_id[0])
        return block

    lazy = field.copy(data=dask.array.from_array(field.values, (1, -1, -1)).map_blocks(read, meta=np.empty((0, 0, 0))))
    gridsel.select(gridsel.seasonal(lazy, "JJA"), {"trend": gridsel.Trend()}).compute()
    assert sorted(reads) == [step for step in range(384) if step % 12 in (5, 6, 7)]


def test_one_step_a_year_must_be_stamped_within_the_season():
    data = counting("1990-12-01", 5, "12MS")
    assert gridsel.seasonal(data, "DJF").year.values.tolist() == [1991, 1992, 1993, 1994, 1995]
    with pytest.raises(gridsel.GridselError, match="stamped in Dec only"):
        gridsel.seasonal(data, "JJA")


def test_a_month_of_a_leapless_calendar_has_its_own_length():
    time = xr.date_range("2000-01-01", periods=3, freq="MS", calendar="noleap", use_cftime=True)
    assert gridsel.seasonal(xr.DataArray([0.0, 90, 0], {"time": time}), "JFM").item() == pytest.approx(28)


def test_a_lazy_series_without_a_name_is_not_given_one():
    assert gridsel.seasonal(counting().chunk(), "JJA").name is None
