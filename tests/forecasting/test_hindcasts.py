import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scores.probability import crps_for_ensemble

import brute_force
import gridsel
import slow_forecasts
from gridsel.forecasting.transforms import TRANSFORMS
from gridsel.selection.methods import TIPPETT
from samples import METHODS, labelled, monthly_field, regression

FORECAST = [
    "mean",
    "prob_below",
    "prob_normal",
    "prob_above",
    "model",
    "climatology",
    "threshold_low",
    "threshold_high",
]
KINDS = ("shared", "local", "eofs", "screened", "region", "systems", "pattern")


def predictors_of(kind, seed, shape):
    rng = np.random.default_rng(seed)
    is_local = kind in ("local", "systems")
    _, field = labelled([rng.normal(size=shape if is_local else (shape[0], 9))], np.empty(shape))
    other = field["x1"] if is_local else field["x1"].rename(cell="point")
    made = {
        "eofs": gridsel.EOFs(other, 2),
        "screened": gridsel.Screened(other, 2),
        "region": gridsel.BestRegion(other),
        "systems": gridsel.MultiModel({"whole": other, "late": other[3:, 1:]}),
        "pattern": gridsel.Pattern(other),
    }
    return {"x": made.get(kind, other if kind == "local" else other[:, 0]), "trend": gridsel.Trend()}, other


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=max(2, settings().max_examples // 20))
@given(seed=st.integers(0, 10**6), place=st.integers(12, 16), transform=st.sampled_from([None, *TRANSFORMS]))
def test_a_held_out_year_cannot_move_its_own_hindcast(method, kind, seed, place, transform):
    predictand = labelled(*regression(seed, 18, 1, 3, gaps=0.03))[0] ** 2
    for scheme, hidden in {"cv": slice(place - 1, place + 2), "past": slice(place, None)}.items():
        predictors, source = predictors_of(kind, seed, predictand.shape)
        options = {"scheme": scheme, "leave_out": 3, "initial_years": 12, "transform": transform}
        before = gridsel.hindcast(predictand, predictors, method, **options)[FORECAST].isel(year=place)
        changed = predictand.copy()
        changed[hidden] = 50 * np.random.default_rng(seed).random(changed[hidden].shape)
        changed[place, 0] = np.nan
        source[hidden][1 if scheme == "past" else 2 :] += 9
        after = gridsel.hindcast(changed, predictors, method, **options)[FORECAST].isel(year=place)
        assert before["mean"].notnull().any()
        xr.testing.assert_allclose(before, after, rtol=1e-12, atol=1e-12)


def test_last_year_s_value_as_a_predictor_does_not_leak():
    def hindcast(field):
        djf = gridsel.seasonal(field, "DJF")
        return gridsel.hindcast(djf, {"own": djf}, "aic", always="own", leave_out=1)[FORECAST].sel(year=1985)

    field = monthly_field()
    xr.testing.assert_equal(hindcast(field), hindcast(field.where(field.time != np.datetime64("1985-01-01"), 99)))


@pytest.mark.parametrize("scheme", ["cv", "past"])
@pytest.mark.parametrize("method", [*TIPPETT, "cv"])
def test_hindcasts_match_a_refit_of_every_fold(method, scheme):
    x, y = regression(3, 22, 2, 3, gaps=0.02, signal=1)
    columns, years = (
        [x[:, 0] + 288, x[:, 0] + 1e-5 * x[:, 1], y + np.random.default_rng(0).normal(0, 3, y.shape)],
        np.arange(22),
    )
    past = gridsel.hindcast(*labelled(columns, y, 0), method, scheme=scheme, leave_out=3, initial_years=17)
    assert past["mean"][:17].isnull().all() == (scheme == "past")
    for cell in range(3):
        own, series = np.column_stack([*columns[:2], columns[2][:, cell]]), y[:, cell]
        for year in years[17 * (scheme == "past") :][np.isfinite(series[17 * (scheme == "past") :])][::2]:
            train = years < year if scheme == "past" else abs(years - year) > 1
            mask = brute_force.choose(method, own[train], series[train], years[train])
            train &= np.isfinite(series)
            held, known = brute_force.members(mask, 3), series[train]
            sse, mean, leverage = brute_force.least_squares(own[train][:, held], known, own[[year]][:, held])
            dof = len(known) - len(held) - 1
            slow = slow_forecasts.Forecast(known, dof, mean[0], np.sqrt(sse / dof * (1 + leverage[0])))
            found = past.isel(year=year, cell=cell)
            exact = found[["mean", "model", "climatology", "threshold_low", "threshold_high"]].to_dataarray()
            np.testing.assert_allclose(exact, [mean[0], mask, known.mean(), *slow.terciles], atol=1e-7)
            chances = found[["prob_below", "prob_normal", "prob_above"]].to_dataarray()
            np.testing.assert_allclose(chances, slow.chances(), atol=1e-7)


@pytest.mark.parametrize("scheme", ["cv", "past"])
def test_a_base_period_gives_each_fold_the_years_that_it_may_see(scheme):
    predictand, predictors = labelled(*regression(n=45, count=1))
    late = {"x1": predictors["x1"][4:]}
    past = gridsel.hindcast(predictand, late, scheme=scheme, base_period=(1971, 2000))
    assert past.year[0] == past.first_year == 1975 and past.base_period == "1971-2000"
    years = predictand.year
    for year in (1995, 1999, 2010):
        visible = years < year if scheme == "past" else abs(years - year) > 2
        base, found = predictand[visible & (years <= 2000)], past.sel(year=year)
        np.testing.assert_allclose(found.climatology, base.mean("year"))
        np.testing.assert_allclose(found.threshold_low, base.quantile(1 / 3, "year", method="weibull"))
        moved = gridsel.hindcast(predictand.where(visible, 9), late, scheme=scheme, base_period=(1971, 2000))
        xr.testing.assert_allclose(moved[FORECAST].sel(year=year), found[FORECAST])
    with pytest.raises(gridsel.GridselError, match="base_period is 1961-1990"):
        gridsel.hindcast(predictand, late, base_period=(1961, 1990))


def test_the_method_cv_takes_its_own_window_inside_a_hindcast():
    data = labelled(*regression(cells=100))
    last = gridsel.hindcast(*data, "cv", scheme="past", inner_leave_out=9).model[-1]
    assert (last == gridsel.forecast(*data, 2000, "cv", leave_out=9).model).all()
    assert (last != gridsel.forecast(*data, 2000, "cv").model).any()


@pytest.mark.parametrize(
    ("method", "transform"), [("aic", None), ("average_bic", None), ("aic", "sqrt"), ("pooled", "gamma")]
)
def test_the_crps_and_the_mean_are_those_of_the_forecast_that_would_have_been_issued(method, transform):
    predictand, predictors = labelled(*regression(n=45, count=2, cells=200))
    predictand = (predictand + 1.2).clip(0) ** 2
    last = gridsel.hindcast(predictand, predictors, method, scheme="past", transform=transform).isel(year=-1)
    levels = np.arange(1, 200, 2) / 200
    issued = gridsel.forecast(predictand, predictors, int(last.year), method, transform=transform, intervals=levels)
    draws = issued[[name for name in issued if name.startswith(("lower_", "upper_"))]].to_dataarray("member")
    assert last["mean"].mean() == pytest.approx(float(draws.mean()), rel=0.06)
    integral = crps_for_ensemble(draws, predictand[-1], "member", preserve_dims="cell")
    assert last.crps.mean() == pytest.approx(float(integral.mean()), rel=0.01)
    assert np.median(abs(last.crps / integral - 1)) < 0.03
    np.testing.assert_allclose(
        last.crps_climatology,
        crps_for_ensemble(predictand[:-1], predictand[-1].drop_vars("year"), "year", preserve_dims="cell"),
    )
    xr.testing.assert_allclose(last[FORECAST].drop_vars(["year", "model"]), issued[FORECAST].drop_vars("model"))


@pytest.mark.parametrize("screened", [False, True])
def test_selecting_once_finds_skill_in_noise_and_honest_selection_does_not(screened):
    predictand, predictors = labelled(*regression(n=42, count=5, cells=1000, signal=0))
    if screened:
        candidates = xr.DataArray(
            np.random.default_rng(5).normal(size=(42, 1000)), {"year": predictand.year}, ("year", "k")
        )
        predictors = {"best": gridsel.Screened(candidates, 2)}
    honest, once = (
        gridsel.score(gridsel.hindcast(predictand, predictors, "aicc", select_once=once), resamples=0)
        for once in (False, True)
    )
    assert honest.msss_mean < -0.03 and once.msss_mean > (0.25 if screened else 0.01)


def test_learnt_predictors_match_their_definitions():
    rng, lat = np.random.default_rng(0), np.array([0.0, 30, 60])
    field = xr.DataArray(rng.normal(size=(30, 3, 4)), {"year": np.arange(30), "lat": lat, "lon": np.arange(4.0)})
    flat = (field - field.mean("year")).values.reshape(30, -1)
    leading = np.linalg.svd(flat * np.sqrt(np.cos(np.deg2rad(lat))).repeat(4))[0][:, 1]
    region = flat[:, 5] / flat[:, 5].std()
    for series, predictor, mask in [
        (leading, gridsel.EOFs(field), 2),
        (-region, gridsel.Screened(field, 2), 1),
        (region, gridsel.BestRegion(field), 1),
    ]:
        maps = gridsel.select(
            xr.DataArray(series, {"year": field.year}).where(field.year != 4 if mask == 1 else True),
            {"x": predictor},
            "bic",
            coefficients="bic",
        )
        assert maps.model_bic == mask and maps.r2 == pytest.approx(1)


@pytest.mark.parametrize("method", ["bic", "pooled"])
def test_lazy_inputs_stay_lazy_and_chunks_change_nothing(method):
    field = gridsel.seasonal(monthly_field(), "DJF").where(lambda d: d < 16.3)
    predictors = {"own": gridsel.seasonal(monthly_field(), "SON"), "trend": gridsel.Trend()}
    for function in (gridsel.hindcast, gridsel.forecast):
        with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("the input was computed")):
            lazy = function(field.T.chunk(lat=2, lon=1, year=9), predictors, method=method)
        xr.testing.assert_allclose(
            lazy.compute().transpose(..., "lat", "lon"), function(field, predictors, method=method), rtol=1e-9
        )


def test_selecting_once_counts_only_the_period_s_years_beside_a_base_period():
    predictand, predictors = labelled(*regression(n=80, count=1))
    data = predictand, {"x1": predictors["x1"][50:]}, "aicc"
    once = gridsel.hindcast(*data, select_once=True, base_period=(2021, 2050))
    assert (once.model == gridsel.select(*data).model_aicc).all() and once["mean"].notnull().all()


def test_an_empty_chunk_changes_nothing():
    predictand, predictors = labelled(*regression())
    lazy = gridsel.hindcast(predictand.chunk(cell=(0, 6)), predictors)
    xr.testing.assert_allclose(lazy.compute(), gridsel.hindcast(predictand, predictors))
