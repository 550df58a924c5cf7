import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gridsel
from gridsel.inputs.pairing import pair
from gridsel.months import Season
from samples import monthly_field

TIME = pd.date_range("1960-01-01", "1979-12-01", freq="MS")
CALENDAR = xr.DataArray(12.0 * TIME.year + TIME.month - 1, {"time": TIME})
seasons = st.builds(Season, st.integers(1, 12), st.integers(1, 12))


@given(target=seasons, own=seasons)
def test_a_predictor_is_the_last_occurrence_that_ended_before_the_target(target, own):
    paired = pair(gridsel.seasonal(CALENDAR, target), {"x": gridsel.seasonal(CALENDAR, own, "sum")})
    last_month = paired.columns["x"].values.values / own.length + (own.length - 1) / 2
    gap = np.array([target.start(year) for year in paired.years]) - last_month
    assert ((gap >= 1) & (gap <= 12)).all()


def test_a_missing_season_is_not_replaced_by_an_older_one():
    son = gridsel.seasonal(CALENDAR, "SON").drop_sel(year=1965)
    column = pair(gridsel.seasonal(CALENDAR, "DJF"), {"x": son}).columns["x"]
    assert np.flatnonzero(np.isnan(column.values)).tolist() == [5]
    assert column.sentence(0) == "Sep-Nov 1960 predicts Dec 1960-Feb 1961"


def test_the_same_season_takes_an_explicit_option():
    djf = gridsel.seasonal(CALENDAR, "DJF")
    assert pair(djf, {"x": djf}).columns["x"].values[0] == djf[0] and pair(djf, {"x": djf}).years[0] == 1962
    np.testing.assert_array_equal(pair(djf, {"x": gridsel.Concurrent(djf + 1)}).columns["x"].values, djf + 1)
    with pytest.raises(gridsel.GridselError, match="would be the predictand itself"):
        gridsel.hindcast(djf, {"x": gridsel.Concurrent(djf)})


def test_plain_arrays_are_paired_by_label():
    y = xr.DataArray([1.0, 2, 3], {"year": [2002, 2000, 2001]})
    paired = pair(y, {"x": pd.Series([5.0, 6, 7], [2001, 2002, 2003])})
    assert paired.predictand.values.tolist() == [3, 1] and paired.columns["x"].values.values.tolist() == [5, 6]
    with pytest.raises(gridsel.GridselError, match="No year"):
        pair(y, {"x": y.assign_coords(year=y.year + 10)})


def test_lost_or_borrowed_dates_do_not_pass_unnoticed():
    djf, son, jja = (gridsel.seasonal(CALENDAR, season) for season in ("DJF", "SON", "JJA"))
    with pytest.raises(gridsel.GridselError, match=r"the predictand has none.*seasonal.*ByLabel"):
        pair(djf.reset_coords(drop=True), {"x": son})
    with pytest.raises(gridsel.GridselError, match="carries the dates of JJA"):
        pair(djf, xr.merge([jja.rename("a"), son.rename("b")], compat="override", combine_attrs="override"))
    assert pair(djf, {"x": son.reindex(year=np.arange(1950, 1990))}).columns["x"].values[0] == son[0]


UNDATED = {
    "a Series": lambda: gridsel.seasonal(CALENDAR, "SON").to_series(),
    "groupby": lambda: CALENDAR.groupby("time.year").mean(),
    "a sum of seasons": lambda: (gridsel.seasonal(CALENDAR, "SON") + gridsel.seasonal(CALENDAR, "OND")) / 2,
    "a list": lambda: list(range(20)),
}


@pytest.mark.parametrize("way", UNDATED)
def test_an_undated_predictor_is_refused_until_the_user_vouches_for_its_labels(way):
    july, undated = gridsel.seasonal(CALENDAR, "Jul"), UNDATED[way]()
    for predictor in (undated, gridsel.Concurrent(undated), gridsel.Screened({"a": july, "b": undated})):
        with pytest.raises(gridsel.GridselError, match=r"predictor x has none.*gridsel\.seasonal.*gridsel\.ByLabel"):
            pair(july, {"x": predictor})
    column = pair(july, {"x": gridsel.ByLabel(undated)}).columns["x"]
    np.testing.assert_array_equal(column.values, undated)
    assert column.sentence(0) == "paired by year, without dates"


def test_seasonal_gives_dates_back_to_a_series_of_years():
    july, son = (gridsel.seasonal(CALENDAR, season) for season in ("Jul", "SON"))
    column = pair(july, {"x": gridsel.seasonal(son.to_series(), "SON")}).columns["x"]
    assert column.sentence(0) == "Sep-Nov 1960 predicts Jul 1961" and column.values[0] == son[0]


def test_learnt_predictors_take_by_label_inside_or_outside():
    own = gridsel.seasonal(monthly_field(), "DJF")
    undated = own.reset_coords(drop=True)
    ways = gridsel.ByLabel(gridsel.EOFs(undated, 1)), gridsel.EOFs(gridsel.ByLabel(undated), 1)
    xr.testing.assert_identical(*(gridsel.select(own, {"x": predictor}) for predictor in ways))


def test_screening_names_the_season_of_every_candidate():
    candidates = {season: gridsel.seasonal(CALENDAR, season) for season in ("SON", "Jul")}
    column = pair(gridsel.seasonal(CALENDAR, "DJF"), {"x": gridsel.Screened(candidates)}).columns["x"]
    assert "Sep-Nov 1960 predicts" in column.sentence(0) and "Jul 1960 predicts" in column.sentence(0)
    assert column.source(0) == "Sep-Nov 1960 and Jul 1960"


def test_a_model_that_joins_or_drops_out_does_not_shift_the_mean():
    truth = hindcast([11])
    models = truth + xr.DataArray([0.0, 3, 30, -70], dims="model")
    years = models.start.dt.year
    is_present = xr.concat([years > 0, years != 1965, years < 1972, years > 1968], "model")
    expected = gridsel.seasonal(truth, "DJF") + 11
    for data in (models.where(is_present), models.where(is_present).chunk(model=1, start=5)):
        np.testing.assert_allclose(gridsel.seasonal(data, "DJF"), expected)


def test_the_mean_of_models_is_plain_while_all_are_there_and_never_uses_later_years():
    models = hindcast([11]).expand_dims(model=3).copy()
    models += np.random.default_rng(0).normal(size=models.shape)
    np.testing.assert_allclose(gridsel.seasonal(models, "DJF"), gridsel.seasonal(models.mean("model"), "DJF"))
    models[0, 5:8] = np.nan
    earlier = gridsel.seasonal(models.isel(start=slice(8)), "DJF")
    xr.testing.assert_allclose(gridsel.seasonal(models, "DJF")[:8], earlier)


def test_one_grid_is_recognised_through_rounding_order_and_convention():
    field = monthly_field()
    other = field.assign_coords(lat=field.lat + 1e-6, lon=field.lon % 360).sortby("lon").isel(lat=[2, 1, 0])
    paired = pair(gridsel.seasonal(field, "DJF"), {"x": gridsel.Concurrent(gridsel.seasonal(other.T, "DJF"))})
    np.testing.assert_allclose(paired.columns["x"].values, paired.predictand)


@pytest.mark.parametrize("lon", [(-19, -9, 1, 11), (-20, -10, 0), (-20, -15, -10, -5, 0, 5, 10)])
def test_another_grid_is_never_intersected_silently(lon):
    with pytest.raises(gridsel.GridselError, match="regrid"):
        pair(gridsel.seasonal(monthly_field(), "DJF"), {"x": gridsel.seasonal(monthly_field(lon=lon), "SON")})


def test_stations_without_ids_must_be_in_the_same_places():
    own = gridsel.seasonal(monthly_field(), "DJF").isel(
        lat=xr.Variable("station", [0, 1]), lon=xr.Variable("station", [0, 2])
    )
    with pytest.raises(gridsel.GridselError, match="'lat' differs"):
        pair(own, {"x": own[:, ::-1]})


def test_a_field_that_is_mostly_gappy_cannot_be_learnt_from():
    own = gridsel.seasonal(monthly_field(), "DJF")
    with pytest.raises(gridsel.GridselError, match=r"only 4 of its 12.*1981"):
        pair(own, {"x": gridsel.EOFs(own.where((own.year != 1980) | (own.lat > 0)))})


def hindcast(starts):
    """Each value is the month number for which it is valid, and members differ about it."""
    start = TIME[TIME.month.isin(starts)]
    valid = xr.DataArray(12.0 * start.year + start.month - 1, {"start": start}) + xr.DataArray(
        range(6), {"lead": range(6)}
    )
    return valid + xr.DataArray([-1, 1, np.nan], dims="member")


def test_a_hindcast_is_paired_by_the_season_that_it_is_valid_for():
    djf = gridsel.seasonal(CALENDAR, "DJF")
    column = pair(djf, {"x": gridsel.seasonal(hindcast([11]), "DJF")}).columns["x"]
    np.testing.assert_allclose(column.values, djf)
    assert column.sentence(0) == "the forecast issued in Nov 1960 predicts Dec 1960-Feb 1961"


def test_the_start_month_must_be_named_where_several_serve():
    with pytest.raises(gridsel.GridselError, match=r"Oct, Nov\. Set issued"):
        gridsel.seasonal(hindcast([10, 11]), "DJF")
    assert gridsel.seasonal(hindcast([10, 11]), "DJF", issued="Oct").issued.dt.month[0] == 10


def test_a_hindcast_issued_after_the_target_began_is_refused():
    with pytest.raises(gridsel.GridselError, match="issued after"):
        pair(gridsel.seasonal(CALENDAR, "DJF"), {"x": gridsel.seasonal(hindcast([1]), "JFM")})
