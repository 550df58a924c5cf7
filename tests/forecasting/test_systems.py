"""Several forecast systems as one predictor, whole observed fields, and CCA."""

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gridsel
import slow_forecasts
from gridsel.kernels.kendall import mean_kendall
from gridsel.results.captions import cautions, system_shares
from gridsel.results.record import Record
from samples import monthly_field, world


def msss(predictand, predictors, method=None, **options):
    return float(gridsel.score(gridsel.hindcast(predictand, predictors, method, **options), resamples=0).msss_mean)


@pytest.mark.parametrize("method", ["pooled", "cca"])
def test_a_signal_in_the_wrong_place_is_used_on_any_grid(method):
    rain, system = world()
    displaced = system(lat=np.arange(30.0, 50, 3), lon=np.arange(100.0, 130, 4))
    assert msss(rain, {"models": gridsel.MultiModel({"far": displaced})}, method) > 0.2


def test_a_local_signal_that_has_no_large_pattern_is_used_and_a_reversed_one_is_not():
    rain, _ = world(signal=0)
    errors = np.random.default_rng(1).normal(size=rain.shape)
    assert msss(rain, {"models": gridsel.MultiModel({"good": rain + errors})}) > 0.4
    reversed_system = {"models": gridsel.MultiModel({"bad": errors - rain})}
    assert msss(rain, reversed_system) < 0.05
    assert (gridsel.select(rain, reversed_system, "aicc").model_aicc == 0).all()


def test_the_local_slope_is_positive_only_in_the_region_where_the_system_is_right():
    rain, _ = world(signal=0)
    system = rain * np.sign(rain.lon - 5.5) + np.random.default_rng(1).normal(size=rain.shape)
    skill = gridsel.score(gridsel.hindcast(rain, {"models": gridsel.MultiModel({"half": system})})).msss
    assert skill.sel(lon=slice(8, None)).mean() > 0.35 and skill.sel(lon=slice(3)).mean() < 0.08


@given(seed=st.integers(0, 10**6), sign=st.sampled_from([-1, 1]))
def test_the_systems_parts_add_up(seed, sign):
    rain, system = world(seed)
    systems = {"right": system(), "reversed": -system()}
    systems["reversed"][-1] = systems["reversed"].std("year") * (sign * 2.5 + systems["right"][0] / 99)
    issued = gridsel.forecast(rain, {"models": gridsel.MultiModel(systems), "trend": gridsel.Trend()}, 2010)
    parts = issued.system_contribution_right + issued.system_contribution_reversed
    np.testing.assert_allclose(parts, issued.contribution_models, atol=1e-12)
    total = issued.contribution_models + issued.contribution_trend
    np.testing.assert_allclose(total, issued["mean"] - issued.climatology, atol=1e-9)
    assert sum(system_shares(issued).values()) == pytest.approx(1)


@pytest.mark.parametrize("kind", [gridsel.Pattern, lambda field: gridsel.MultiModel({"a": field})])
@pytest.mark.parametrize("better", ["index", "pattern"])
def test_a_field_takes_no_skill_from_a_predictor_that_knows_the_signal_better(kind, better):
    rain, system = world()
    exact = system(signal=5)
    blurred = system() + np.random.default_rng(1).normal(size=(30, 1, 1))
    good = {"good": exact.mean(["lat", "lon"]) if better == "index" else gridsel.Pattern(exact)}
    assert msss(rain, {"blurred": kind(blurred)} | good) > msss(rain, good) - 0.015


def test_scattered_gaps_cost_a_system_little():
    rain, system = world()
    field = system(lat=np.arange(30.0, 40))
    gappy = field.where(np.random.default_rng(1).random(field.shape) > 0.15)
    whole, with_gaps = (msss(rain, {"models": gridsel.MultiModel({"a": values})}) for values in (field, gappy))
    assert with_gaps > whole - 0.02


def test_a_system_that_is_far_from_its_normal_is_named_wherever_it_lies():
    rain, system = world()
    far = system(lat=np.arange(30.0, 40))
    systems = {"usual": system().where(rain.year < 2010, system(signal=0)), "far": far.where(far.year < 2010, far + 5)}
    (warning,) = gridsel.forecast(rain, {"models": gridsel.MultiModel(systems)}, 2010).warnings.splitlines()
    assert warning.startswith("far is ") and "times as far from its normal in 2010" in warning


def test_cca_matches_the_textbook_s():
    rain, system = world(years=21)
    cells = rain[:, :3, :4].stack(cell=["lat", "lon"]).drop_vars(["cell", "lat", "lon"])
    fields = [system().values.reshape(21, -1)[:, :30] for _ in range(2)]
    systems = {name: xr.DataArray(x, {"year": rain.year}, ("year", name)) for name, x in zip("ab", fields, strict=True)}
    issued = gridsel.forecast(cells, {"models": gridsel.MultiModel(systems)}, 2001, "cca")
    expected = np.mean([slow_forecasts.by_cca(x, cells.values[:-1]) for x in fields], axis=0)
    np.testing.assert_allclose(issued["mean"], expected, atol=1e-8)


def test_kendall_s_tau_is_scipy_s():
    rng = np.random.default_rng(0)
    trials, observed, area = rng.normal(size=(3, 15, 7)), rng.normal(size=(15, 7)), rng.random(7)
    taus = [[stats.kendalltau(a, b).statistic for a, b in zip(trial.T, observed.T, strict=True)] for trial in trials]
    np.testing.assert_allclose(mean_kendall(trials, observed, area), np.average(taus, axis=1, weights=area))


@pytest.mark.parametrize("method", ["pooled", "cca"])
@pytest.mark.parametrize("kind", [gridsel.Pattern, lambda field: gridsel.MultiModel({"a": field, "b": field[:, ::2]})])
def test_fields_of_noise_give_no_skill(method, kind):
    skills = []
    for seed in range(8):
        rain, system = world(seed)
        skills.append(msss(rain, {"noise": kind(system(signal=0))}, method))
    # The mean of these runs has a standard error of about 0.008.
    assert (-0.02 if method == "pooled" else -0.15) < np.mean(skills) < 0.02


@pytest.mark.parametrize("blank", [np.nan, 0.0, None])
def test_a_system_without_this_year_s_forecast_is_left_out_of_the_forecast_and_its_skill(blank):
    rain, system = world()
    systems = {"prompt": system(), "late": system()}
    late = systems["late"][:-1] if blank is None else systems["late"].where(rain.year < 2010, blank)
    issued = gridsel.forecast(rain, {"models": gridsel.MultiModel(systems | {"late": late})}, 2010)
    prompt = {"models": gridsel.MultiModel({"prompt": systems["prompt"]})}
    xr.testing.assert_equal(issued, gridsel.forecast(rain, prompt, 2010))
    assert issued.warnings == "late has no forecast for 2010, and is left out"
    assert "rpss" in gridsel.with_skill(issued, gridsel.score(gridsel.hindcast(rain[:-1], prompt)))
    with pytest.raises(gridsel.GridselError, match="systems 'prompt, late', and the forecast 'prompt'"):
        gridsel.with_skill(issued, gridsel.score(gridsel.hindcast(rain[:-1], {"models": gridsel.MultiModel(systems)})))
    with pytest.raises(gridsel.GridselError, match="No system of models has a forecast for 2010"):
        gridsel.forecast(rain, {"models": gridsel.MultiModel({"late": late})}, 2010)


def test_systems_may_cover_different_years():
    rain, system = world(years=45)
    systems = {"old": system()[:30], "new": system()[12:], "newest": system()[-4:]}
    past = gridsel.hindcast(rain, {"models": gridsel.MultiModel(systems)})
    assert past["mean"].notnull().all() and gridsel.score(past).msss_mean > 0.25
    issued = gridsel.forecast(rain, {"models": gridsel.MultiModel(systems)}, 2025)
    assert Record.of(issued).systems == ("new",) and "newest has hindcasts of only 3 training years" in issued.warnings
    table = gridsel.system_skill(rain, {"models": gridsel.MultiModel(systems)})
    assert table.n_years.values.tolist() == [30, 33, 0, 45, 45] and table.msss_mean.sel(forecast="newest").isnull()


def test_a_dated_system_forecasts_its_own_season_and_an_observed_pattern_the_next():
    observed = gridsel.seasonal(monthly_field(), "DJF")
    other = gridsel.seasonal(monthly_field(seed=1), "DJF")
    past = gridsel.hindcast(observed, {"models": gridsel.MultiModel({"a": other}), "sst": gridsel.Pattern(other)})
    assert "the forecast of Dec 1971-Feb 1972 predicts Dec 1971-Feb 1972" in past.pairing
    assert "Dec 1970-Feb 1971 predicts Dec 1971-Feb 1972" in past.pairing


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rain, field: gridsel.MultiModel({}), "needs its systems by name"),
        (lambda rain, field: gridsel.MultiModel([field]), "needs its systems by name"),
        (lambda rain, field: gridsel.MultiModel({"a": rain}), "is the predictand itself"),
        (lambda rain, field: gridsel.MultiModel({"a": rain[3:, ::3, 5:]}), "is the predictand itself"),
        (lambda rain, field: gridsel.MultiModel({"a": field.where(field.year < 2010, field + 20)}), "has the units"),
        (lambda rain, field: gridsel.MultiModel({"models": field}), "Rename"),
        (lambda rain, field: gridsel.MultiModel({"a": field.expand_dims(level=2)}), "also varies along 'level'"),
        (lambda rain, field: gridsel.MultiModel({"a": field.where(field.year < 2010, field + 999)}), "models.a is 10"),
    ],
)
def test_what_cannot_be_a_system_is_named(make, message):
    rain, system = world()
    with pytest.raises(gridsel.GridselError, match=message):
        gridsel.forecast(rain, {"models": make(rain, system())}, 2010)


def test_stations_take_the_systems_values_where_they_stand():
    rain, _ = world(signal=0)
    system = rain + np.random.default_rng(1).normal(size=rain.shape)
    at = {"lat": xr.DataArray([1, 4, 7, 9, 2], dims="station"), "lon": xr.DataArray([0, 3, 5, 11, 8], dims="station")}
    stations = rain.isel(at).assign_coords(lon=("station", [360, 3, 5, 11, 60]))
    skill = gridsel.score(gridsel.hindcast(stations, {"models": gridsel.MultiModel({"a": system})})).msss
    assert skill[:4].mean() > 0.3 and abs(skill[4]) < 0.1


@pytest.mark.parametrize("method", ["pooled", "cca", "aicc"])
def test_chunks_and_the_order_of_axes_change_nothing(method):
    rain, system = world()
    rain = rain.where(rain < 3)
    predictors = {"models": gridsel.MultiModel({"a": system(), "b": system()[5:, ::2]}), "trend": gridsel.Trend()}
    turned = rain.T.isel(lat=slice(None, None, -1)).chunk(lat=4, lon=5)
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("the input was computed")):
        lazy = gridsel.forecast(turned, predictors, 2010, method)
    expected = gridsel.forecast(rain, predictors, 2010, method)
    xr.testing.assert_allclose(lazy.compute().sortby("lat").transpose(..., "lat", "lon"), expected, atol=1e-9)


def test_a_warning_of_extrapolation_names_its_predictor():
    rain, system = world()
    wild = system().where(rain.year < 2010, 8)
    issued = gridsel.forecast(rain, {"calm": system().where(rain.year < 2010, 0), "wild": wild}, 2010)
    assert cautions(issued) == ["wild is outside its training range at 120 of 120 cells"]


def test_the_table_of_systems_holds_the_hindcasts_that_it_names():
    rain, system = world()
    systems = {"good": system(), "useless": system(signal=0)}
    predictors = {"models": gridsel.MultiModel(systems), "trend": gridsel.Trend()}
    table = gridsel.system_skill(rain, predictors, scheme="past")
    expected = {
        "good": msss(rain, {"m": gridsel.MultiModel({"good": systems["good"]})}, scheme="past"),
        "all systems, by CCA": msss(rain, {"m": predictors["models"]}, "cca", scheme="past"),
        "other predictors alone": msss(rain, {"trend": gridsel.Trend()}, scheme="past"),
        "all systems and other predictors": msss(rain, predictors, scheme="past"),
    }
    np.testing.assert_allclose(table.msss_mean.sel(forecast=list(expected)), list(expected.values()))
    assert table.msss_added_mean > 0.1 > table.msss_mean.sel(forecast="useless") and table.reference == "trend alone"


def test_the_pattern_that_matters_is_not_the_largest_one():
    rain, system = world()
    field = system(lat=np.arange(30.0, 40))
    loud = 3 * np.random.default_rng(3).normal(size=(30, 1, 1)) + 0 * field
    field = field.where(field.lon < 4, loud + system(lat=np.arange(30.0, 40), signal=0))
    maps = gridsel.patterns(rain, {"sst": gridsel.Pattern(field), "eof": gridsel.EOFs(field, 1)})
    assert maps.pattern_sst.sel(lon_sst=slice(3)).mean() > 0.5 > abs(maps.pattern_sst.sel(lon_sst=slice(4, 11)).mean())
    assert maps.pattern_eof.sel(lon_eof=slice(4, 11)).mean() > 0.9 and maps.response_sst.mean() > 0.4


def test_a_region_without_the_map_s_signal_is_not_given_it():
    import skill_tables

    inside, outside = skill_tables.patch_skill(runs=4)
    assert inside > -0.04 and outside > 0.22


def test_cells_without_positions_still_gain_from_pooling():
    rng = np.random.default_rng(0)
    index = xr.DataArray(rng.normal(size=30), {"year": np.arange(30)})
    cells = 0.4 * index + xr.DataArray(rng.normal(size=(30, 60)), dims=("year", "cell"))
    assert msss(cells, {"index": index}) > msss(cells, {"index": index}, "average_aicc") + 0.03


def test_the_five_real_cases_beat_cpt_and_cca_follows_it(shared):
    import system_tables

    cases = system_tables.read_cases(shared)
    cpt = np.mean([case.cpt_msss("cv") for case in cases])
    assert cpt == pytest.approx(0.060, abs=0.001)
    assert np.mean([case.msss("pooled", "cv") for case in cases]) >= 0.070
    assert np.mean([case.msss("pooled", "past") for case in cases]) >= 0.085
    assert np.mean([case.msss("cca", "cv") for case in cases]) == pytest.approx(cpt, abs=0.01)
