"""Units and values choose how a predictand is treated. A name never changes a number."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from hypothesis import given
from hypothesis import strategies as st

import gridsel
from gridsel import GridselError, seasonal
from samples import command, labelled, monthly_field, project, regression, series, with_bounds, world

NAMES = ["Rainfall", "Précipitations", "District level rainfall", "Sea level", "Rain anomaly", "tp", "Pula"]
MONTHS = pd.date_range("1990", "1993-12", freq="MS")
DAYS = pd.date_range("2001-01-01", "2001-07-01")


def named(data, name, units):
    return data.rename(name).assign_attrs(long_name=name, units=units)


def made_up(kind):
    x, y = regression(n=31, count=1, cells=8, signal=0)
    years = np.arange(31.0)[:, None]
    values = {
        "rain": 100 * np.exp(0.4 * x + 0.5 * y),
        "anomaly": 25 * (x + y),
        "rising level": 30 + 4 * years + 3 * (x + y),
        "high level": 7000 + 40 * (x + y),
    }[kind]
    values[:, 0] = 0 if kind == "rain" else values[:, 0]
    predictand, predictors = labelled(x, values)
    return predictand, predictors | {"trend": gridsel.Trend()}


@pytest.mark.parametrize("kind", ["rain", "anomaly", "rising level"])
@pytest.mark.parametrize("units", ["mm", "m", ""])
def test_no_name_changes_a_forecast(kind, units):
    predictand, predictors = made_up(kind)
    first, *others = (gridsel.forecast(named(predictand, name, units), predictors, 2001, "aicc") for name in NAMES)
    for other in others:
        xr.testing.assert_equal(other, first)


@pytest.mark.parametrize("units", ["mm", "mm/day", "inches", "kg m-2 s-1", "m", "cm", "l/m2"])
def test_rain_gets_the_square_root_in_any_units(units):
    rain, predictors = made_up("rain")
    issued = gridsel.forecast(named(rain, "Pula", units), predictors, 2001)
    xr.testing.assert_allclose(issued, gridsel.forecast(rain, predictors, 2001, transform="sqrt"))
    assert issued.transform == "sqrt" and issued.outlook[0] == -2


@pytest.mark.parametrize("kind", ["anomaly", "rising level", "high level"])
def test_levels_and_anomalies_in_millimetres_are_fitted_as_they_are(kind):
    predictand, predictors = made_up(kind)
    in_millimetres = named(predictand, "Rainfall", "mm")
    issued = gridsel.forecast(in_millimetres, predictors, 2001)
    plain = gridsel.forecast(predictand, predictors, 2001, transform="none")
    xr.testing.assert_allclose(issued[list(plain)], plain)
    skill = gridsel.score(gridsel.hindcast(in_millimetres[:-1], predictors), resamples=0)
    assert issued.transform == "none" and "rpss" in gridsel.with_skill(issued, skill)


@pytest.mark.parametrize("units", ["mm", ""])
def test_a_falling_level_passes_zero_and_failing_rains_do_not(units):
    falling = np.linspace(58, -2, 31) + np.sin(np.arange(31)) / 10
    falling[-2] = 0.5
    for values, expected in [(falling, -2), ((falling - 4).clip(0), 0)]:
        predictand, predictors = labelled([np.arange(31.0)], values)
        issued = gridsel.forecast(named(predictand, "value", units), predictors, 2001, "aic")
        assert issued["mean"] == pytest.approx(expected, abs=1) and (issued.lower_95 < 0) == (expected < 0)


@given(
    st.sampled_from(["mm", "m", "mm/day", "mm/week", "cm", ""]),
    st.sampled_from(["sum", "total", "mean"]),
    st.sampled_from(["MS", "D", "h"]),
)
def test_a_name_may_cause_a_refusal_but_no_other_season(units, how, step):
    time = pd.date_range("1990-05", "1990-08-02", freq=step)
    found = set()
    for name in NAMES:
        try:
            found.add(float(seasonal(named(series(np.arange(len(time)) % 7, time), name, units), "JJ", how)[0]))
        except GridselError as error:
            assert "Set how" in str(error) or "set how" in str(error)
    assert len(found) <= 1


def test_monthly_millimetres_are_never_multiplied_by_the_days():
    with pytest.raises(GridselError, match="set how: sum"):
        seasonal(named(series(100, MONTHS), "District level rainfall", "mm"), "JJA", "total")


@pytest.mark.parametrize(("units", "total"), [("mm/week", 92 / 7), ("mm/8day", 92 / 8), ("mm/dekad", 9)])
def test_a_month_is_whole_dekads_but_no_whole_weeks(units, total):
    np.testing.assert_allclose(seasonal(series(1, MONTHS, units=units), "JJA", "total"), total)


@pytest.mark.parametrize("how", ["sum", "total"])
def test_cell_methods_say_that_metres_are_a_month_s_total(how, stored):
    rain = series(0.1, MONTHS, "pr", units="m", cell_methods="area: mean time: sum")
    np.testing.assert_allclose(seasonal(gridsel.open_index(stored(rain)), "MAM", how), 0.3)
    daily_mean = rain.assign_attrs(cell_methods="time: sum within days time: mean over days")
    np.testing.assert_allclose(seasonal(daily_mean, "MAM", "total"), 9.2)


def test_accumulations_at_midnight_need_their_day(stored):
    storm = np.where(DAYS == "2001-03-01", 0.05, 0.001)
    rain = gridsel.open_index(stored(series(storm, DAYS, "tp", units="m/day", GRIB_stepType="accum")))
    with pytest.raises(GridselError, match="ERA5-Land, set stamp: end"):
        seasonal(rain, "MAM", "total")
    assert seasonal(rain, "MAM", "total", stamp="end") == pytest.approx(0.092)
    assert seasonal(rain, "MAM", "total", stamp="start") == pytest.approx(0.141)


def winters(scale):
    """One step a year, labelled as a rate."""
    steps = (monthly_field()[11::12] * scale / 15).rename("prcp").assign_attrs(units="mm/day")
    return with_bounds(steps, steps.indexes["time"], steps.indexes["time"] + pd.offsets.MonthBegin(3))


def test_totals_that_are_labelled_as_a_rate_stop_a_run_until_the_units_are_given(tmp_path):
    config = project(tmp_path, winters(28))
    assert "labelled mm/day, but its typical value of 27.9" in command("check", config, fails=True)
    for units in ("mm", "mm/day"):
        assert f"({units})" in command("check", config, "--set", f"predictand.units={units}")
    command("check", project(tmp_path, winters(12)))


def test_no_total_is_made_from_a_rate_that_no_climate_has(stored):
    with pytest.raises(GridselError, match="set units: mm and how: sum"):
        seasonal(gridsel.open_field(stored(winters(700))), "DJF", "total")


@pytest.mark.parametrize(("scale", "units", "how"), [(28, "mm", "sum"), (3, "mm/day", "mean")])
def test_init_asks_about_a_season_s_rate(scale, units, how, stored):
    text = command("init", stored(winters(scale)), "--out", "-")
    assert yaml.safe_load(text)["predictand"].items() >= {"units": units, "how": how}.items()
    assert "A GUESS" in next(line for line in text.splitlines() if "units:" in line)


@pytest.mark.parametrize("method", ["pooled", "aicc"])
def test_a_system_of_another_quantity_may_run_against_the_predictand(method):
    rain, field = world(signal=0.8)
    rain = (100 + 10 * rain).assign_attrs(units="mm")
    sst = field(signal=-1.5)

    def skill(units):
        past = gridsel.hindcast(rain, {"models": gridsel.MultiModel({"m": sst.assign_attrs(units=units)})}, method)
        return gridsel.score(past, resamples=0).msss_mean

    assert skill("degC") == skill("K") > 0.2 and skill("kg m-2 s-1") == skill("mm/day")
    # A system of the same quantity gives its local value, which is never reversed. Only pooled adds its patterns.
    assert (skill("mm/day") > 0.2) == (method == "pooled")
