import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import stats

import brute_force
import gridsel
import slow_forecasts
from gridsel.forecasting.transforms import TRANSFORMS
from gridsel.results.status import Status
from samples import labelled, monthly_field, monthly_index, reference, regression


def from_r(new):
    """R's series, and its predictors with one of the new rows as the forecast's year."""
    x = pd.concat([reference("predictors"), reference("predictors_new").iloc[[new - 1]]])[
        ["x1", "x2", "x3", "x4"]
    ].values
    y = reference("gaussian_y").pivot(index="t", columns="series", values="y").values
    return labelled(x, np.vstack([y, y[:1] * np.nan]))


@pytest.mark.parametrize("new", [1, 2, 3])
def test_intervals_and_averaged_means_follow_from_those_of_r(new):
    predictand, predictors = from_r(new)
    for mask, rows in reference("gaussian_predictions").query(f"new == {new}").groupby("mask"):
        always = [f"x{j + 1}" for j in brute_force.members(mask, 4)]
        issued = gridsel.forecast(predictand, predictors, 2013, "aic", always=always, max_predictors=len(always))
        np.testing.assert_allclose(issued["mean"], rows.fit, rtol=1e-8, atol=1e-10)
        for cell, row in enumerate(rows.itertuples()):
            scale = (row.pred_upper95 - row.fit) / stats.t.ppf(0.975, row.df_resid)
            line = slow_forecasts.Line(predictand[:, cell].dropna("year").values, scale)
            expected = line.to_values([row.pred_lower95, row.pred_upper95])
            np.testing.assert_allclose([issued.lower_95[cell], issued.upper_95[cell]], expected, atol=1e-3 * scale)
    for criterion in ("AICc", "BIC"):
        expected = reference("gaussian_model_avg_predictions").query(f"new == {new} and criterion == '{criterion}'").fit
        issued = gridsel.forecast(predictand, predictors, 2013, f"average_{criterion.lower()}")
        np.testing.assert_allclose(issued["mean"], expected, rtol=1e-8)
        weights = reference("gaussian_importance").query(f"criterion == '{criterion}' and term == 'x2'").sum_of_weights
        np.testing.assert_allclose(issued.inclusion_x2, weights, rtol=1e-8)


def test_a_nearly_perfect_fit_gives_the_regression_s_own_interval():
    x, y = regression(n=31, count=1, cells=1, signal=0)
    y = 1000 * x + y
    issued = gridsel.forecast(*labelled(x, y), 2001, "aic").squeeze()
    expected = sm.OLS(y[:30], sm.add_constant(x[:30])).fit().get_prediction([[1, x[30, 0]]]).conf_int(obs=True)
    np.testing.assert_allclose([issued.lower_95, issued.upper_95], expected[0], atol=1e-3)


@pytest.mark.parametrize("base_period", [None, (1981, 2000)])
@pytest.mark.parametrize("method", ["aicc", "average_aicc", "pooled"])
def test_contributions_add_up_to_the_mean_and_probabilities_to_one(method, base_period):
    x, y = regression(n=31, cells=40, gaps=0.05)
    y += x[:, [1]]
    local = y + np.random.default_rng(1).normal(0, 2, y.shape)
    issued = gridsel.forecast(
        *labelled([x[:, 0] + 1000, np.nan_to_num(local), x[:, 1]], y),
        2001,
        method,
        always="x1",
        base_period=base_period,
    )
    np.testing.assert_allclose(
        sum(issued[f"contribution_x{j}"] for j in (1, 2, 3)),
        issued["mean"] - issued.climatology,
        atol=1e-9,
    )
    np.testing.assert_allclose(issued.prob_below + issued.prob_normal + issued.prob_above, 1)
    np.testing.assert_allclose(issued.inclusion_x1, 1)


@pytest.mark.parametrize(("method", "signal"), [("pooled", 0), ("pooled", 0.3), ("pooled", 1), ("average_bic", 1)])
def test_eighty_percent_intervals_cover_eighty_percent(method, signal):
    inside = []
    for seed in range(30):
        predictand, predictors = labelled(*regression(seed, 51, 5, 400, signal=signal))
        issued = gridsel.forecast(predictand, predictors, 2021, method)
        inside.append(((issued.lower_80 < predictand[-1]) & (predictand[-1] < issued.upper_80)).mean())
    assert 0.78 < np.mean(inside) < 0.82


def test_pooled_finds_where_a_predictor_acts_and_loses_little_on_noise():
    x, noise = regression(n=55, count=10, cells=200, signal=0)
    past = gridsel.hindcast(*labelled(x, noise), scheme="past", initial_years=30)
    assert past.method == "pooled" and gridsel.score(past, resamples=0).msss_mean > -0.02
    issued = gridsel.forecast(*labelled(x, noise + x[:, [3]] * (np.arange(200) < 100)), 2025)
    assert issued.inclusion_x4[:100].mean() > 0.9 > 0.4 > issued.inclusion_x4[100:].mean()
    assert issued.inclusion_x1.mean() < 0.1


def test_pooled_serves_one_station_with_fifteen_candidates():
    x, y = regression(n=50, count=15, cells=1, signal=0)
    predictand, predictors = labelled(x, 0.3 * y + x[:, [14]])
    issued = gridsel.forecast(predictand[:, 0], predictors, 2020)
    assert issued["mean"] == pytest.approx(x[-1, 14], abs=0.3) and issued.inclusion_x15 > 0.99


def test_pooled_reaches_its_skill_on_the_land_grid(shared):
    import skill_tables

    data = skill_tables.Data(shared)
    for count, least in ((10, 0.185), (2, 0.145)):
        assert np.mean([trial.skill("Pooled").msss_mean for trial in data.seasons(*skill_tables.LAND, count)]) >= least


@pytest.mark.parametrize("transform", ["auto", *TRANSFORMS])
def test_rainfall_is_never_negative_and_dry_cells_get_no_terciles(transform):
    x, y = regression(n=41, count=2, cells=40, signal=2)
    x[-1] = -2.5
    rain, predictors = labelled(x, 30 * (y + np.linspace(-0.5, 6, 40)).clip(0))
    rain[:, 0], rain[0, -1] = 0, -0.5
    issued = gridsel.forecast(
        rain.assign_attrs(units="mm"), predictors, 2011, transform=transform, exceed=[0], dry_below=5
    )
    assert issued["mean"].min() >= 0 and issued.lower_95.min() == 0 and issued.status[0] == Status.CONSTANT
    dry = (rain[:-1].quantile(1 / 3, "year", method="weibull").drop_vars("quantile") == 0) | (
        rain[:-1].mean("year") < 5
    )
    assert (
        dry[1:].any()
        and (issued.prob_below.isnull() == dry).all()
        and (issued.status[1:] == Status.DRY * dry[1:]).all()
    )
    assert issued.prob_over_0.min() < 0.5 and issued["mean"][1:].notnull().all()


@pytest.mark.parametrize("transform", ["none", *TRANSFORMS])
def test_zero_keeps_its_own_mass(transform):
    rng = np.random.default_rng(0)
    rain = rng.gamma(2, 30, (60, 300)) * (rng.random((60, 300)) > 0.2)
    issued = gridsel.forecast(*labelled(rng.normal(size=(60, 1)), rain), 2030, transform=transform, exceed=[0])
    assert issued.prob_over_0.mean() == pytest.approx(0.8, abs=0.01) and issued["mean"].mean() == pytest.approx(
        48, rel=0.02
    )


def test_anomalies_are_not_taken_for_amounts():
    predictand, predictors = labelled(*regression())
    plain = gridsel.forecast(predictand, predictors, 2000)
    as_rain = gridsel.forecast(predictand.rename("precip").assign_attrs(units="mm"), predictors, 2000)
    assert as_rain.percent_of_normal.isnull().all()
    xr.testing.assert_allclose(as_rain[list(plain)], plain)
    with pytest.raises(gridsel.GridselError, match="for amounts"):
        gridsel.forecast(predictand, predictors, 2000, transform="log")


@pytest.mark.parametrize("name", ["sea_level", "zos", "sla", "eta", None])
def test_millimetres_alone_do_not_make_rainfall(name):
    x, y = regression(n=31, count=1, cells=20, signal=0)
    level, predictors = labelled(x, 60 + 25 * (x + y))
    level[3] = -5
    predictors["x1"][-1] = -3
    issued = gridsel.forecast(level.rename(name).assign_attrs(units="mm"), predictors, 2001)
    in_kelvin = gridsel.forecast(level.assign_attrs(units="K"), predictors, 2001)
    xr.testing.assert_allclose(issued[list(in_kelvin)], in_kelvin)
    assert issued.transform == "none" and (issued.lower_95 < 0).all()


def test_inclusion_is_the_cell_s_own_evidence():
    x, y = regression(n=40, count=2, cells=576, signal=0, rho=0)
    y[:, 36:] += 0.6 * x[:, [0]]
    predictand, predictors = labelled(x, y)
    issued = gridsel.forecast(predictand, predictors, 2010)
    assert issued.inclusion_x1[:36].mean() < 0.15 and issued.inclusion_x1[36:].mean() > 0.7
    alone = gridsel.forecast(predictand[:, :36], predictors, 2010)
    xr.testing.assert_allclose(alone[["inclusion_x1", "model"]], issued[["inclusion_x1", "model"]].isel(cell=slice(36)))


@pytest.mark.parametrize("method", ["aicc", "pooled"])
@pytest.mark.parametrize(("base_period", "first"), [((1971, 2000), 0), ((2001, 2030), 0), ((1986, 2015), 25)])
def test_a_forecast_under_a_trend_is_calibrated_against_any_base_period(method, base_period, first):
    predictand, _ = labelled(*regression(n=61, cells=4000, signal=0))
    predictand = predictand + 0.05 * (predictand.year - 1971)
    predictors = {"trend": gridsel.Trend(), "late": xr.ones_like(predictand.year)[first:]}
    issued = gridsel.forecast(predictand, predictors, 2031, method, base_period=base_period, always="trend")
    assert issued["mean"].mean() == pytest.approx(3, abs=0.15)
    assert issued.prob_above.mean() == pytest.approx(float((predictand[-1] > issued.threshold_high).mean()), abs=0.03)
    assert 0.77 < ((issued.lower_80 < predictand[-1]) & (predictand[-1] < issued.upper_80)).mean() < 0.84


def test_a_base_period_of_another_climate_before_the_predictors_sets_only_the_terciles():
    predictand, predictors = labelled(*regression(n=61, count=1, signal=1))
    predictand[30:] += 5
    late = {"x1": predictors["x1"][30:]}
    plain, based = (gridsel.forecast(predictand, late, 2031, base_period=base) for base in (None, (1971, 2000)))
    xr.testing.assert_allclose(plain[["mean", "lower_80"]], based[["mean", "lower_80"]])
    assert based.prob_above.min() > 0.8
    np.testing.assert_allclose(based.climatology, predictand[:30].mean("year"))


@pytest.mark.parametrize("transform", ["none", "sqrt", "empirical"])
def test_terciles_intervals_and_exceedance_come_from_one_distribution(transform):
    x, y = regression(n=33, count=1, cells=1, signal=0)
    data = labelled(x, np.exp(0.4 * x + 0.5 * y))
    first = gridsel.forecast(*data, 2003, transform=transform).squeeze()
    points = [first[name].item() for name in ("threshold_low", "threshold_high", "lower_95", "upper_80")]
    again = gridsel.forecast(*data, 2003, transform=transform, exceed=points).squeeze()
    chances = [again[name].item() for name in again if name.startswith("prob_over")]
    np.testing.assert_allclose(chances, [1 - first.prob_below, first.prob_above, 0.975, 0.1], atol=1e-6)


@pytest.fixture
def winter():
    return gridsel.seasonal(monthly_field(), "DJF"), gridsel.seasonal(monthly_index(), "SON")


def test_the_target_year_and_later_ones_are_never_used(winter):
    djf, nino = winter
    issued = gridsel.forecast(djf, {"nino": nino}, 1995, base_period=(1975, 1990))
    xr.testing.assert_identical(
        issued, gridsel.forecast(djf.where(djf.year < 1995, 99), {"nino": nino}, 1995, base_period=(1975, 1990))
    )
    np.testing.assert_allclose(
        issued.threshold_high, djf.sel(year=slice(1975, 1990)).quantile(2 / 3, "year", method="weibull")
    )
    assert issued.pairing == "nino: Sep-Nov 1994 predicts Dec 1994-Feb 1995"
    with pytest.raises(gridsel.GridselError, match="base_period"):
        gridsel.forecast(djf, {"nino": nino}, 1995, base_period=(1981, 2000))


def test_an_unpublished_predictor_is_an_error_and_an_extreme_one_is_reported(winter):
    djf, nino = winter
    with pytest.raises(gridsel.GridselError, match=r"nino has no value \(Sep-Nov 2002\)"):
        gridsel.forecast(djf, {"nino": nino}, 2003)
    for value, message in [(np.nan, "not yet published"), (-99.9, "placeholder")]:
        with pytest.raises(gridsel.GridselError, match=message):
            gridsel.forecast(djf, {"nino": nino.where(nino.year != 2001, value)})
    issued = gridsel.forecast(djf, {"nino": nino.where(nino.year != 2001, 4), "trend": gridsel.Trend()})
    assert issued.warnings.startswith("nino is 4 for 2002, outside") and "trend" not in issued.warnings


def test_a_placeholder_in_a_field_gives_no_forecast(winter):
    son = gridsel.seasonal(monthly_field(), "SON").where(lambda own: own.year != 2001, 9999)
    for predictor in (son, gridsel.EOFs(son), gridsel.Screened(son)):
        with pytest.raises(gridsel.GridselError, match="placeholder"):
            gridsel.forecast(winter[0], {"x": predictor})


@pytest.mark.parametrize(
    ("value", "message"), [(9999, "x is 9999 for 2002.*placeholder"), (np.nan, "not yet published")]
)
@pytest.mark.parametrize("method", ["pooled", "aicc"])
def test_a_bad_local_predictor_is_refused_whether_or_not_it_is_chunked(winter, value, message, method):
    son = gridsel.seasonal(monthly_field(), "SON")
    son[-1] = np.nan
    son[-1, 0, 0] = value
    for predictor in (son, son.chunk(lat=1)):
        with pytest.raises(gridsel.GridselError, match=message):
            gridsel.forecast(winter[0], {"x": predictor}, method=method).prob_above[-1].compute()


def test_verification_tells_the_coloured_cells_from_the_grey(winter):
    djf, nino = winter
    earlier = djf.sel(year=slice(2000))
    skill = gridsel.score(gridsel.hindcast(earlier, {"nino": nino}))
    issued = gridsel.with_skill(gridsel.forecast(djf, {"nino": nino}, 2001), skill)
    checked = gridsel.verify(issued, djf)
    chances = issued[["prob_below", "prob_normal", "prob_above"]].to_dataarray()
    coloured = (chances.max("variable") >= 0.395) & (issued.rpss > 0)
    hits, area = chances.argmax("variable") == checked.category, np.cos(np.deg2rad(djf.lat))
    assert 0 < coloured.sum() < coloured.size and (checked.coloured == coloured).all()
    assert checked.coloured_share == pytest.approx(float(coloured.weighted(area).mean()))
    assert checked.coloured_hit_rate == pytest.approx(float(hits.where(coloured).weighted(area).mean()))
    assert checked.hit_rate == pytest.approx(float(hits.weighted(area).mean()))
    blank = gridsel.verify(gridsel.forecast(djf, {"nino": nino}, 2001, max_predictors=0), djf)
    assert blank.hit_rate == pytest.approx(1 / 3) and blank.coloured_share == 0 and blank.rpss == 0


def test_verification_uses_the_stored_thresholds(winter):
    djf, nino = winter
    issued = gridsel.forecast(djf, {"nino": nino}, 2001)
    checked, observed = gridsel.verify(issued, djf.sortby("lat", ascending=False)), djf.sel(year=2001)
    below, above = observed < issued.threshold_low, observed > issued.threshold_high
    np.testing.assert_array_equal(checked.category, 1 + above - below.astype(int))
    weights, rps = np.cos(np.deg2rad(djf.lat)), (issued.prob_below - below) ** 2 + (issued.prob_above - above) ** 2
    assert checked.rpss == pytest.approx(
        1 - (weights * rps).sum() / (weights * ((1 / 3 - below) ** 2 + (1 / 3 - above) ** 2)).sum()
    )
    for wrong, message in [
        (djf[:-1], "does not hold"),
        (djf + 273, "far outside"),
        (djf.assign_attrs(units="K"), "degC"),
        (djf.assign_attrs(how="sum"), "how: mean, but .* how: sum"),
        (gridsel.seasonal(monthly_field(), "JJA"), "JJA"),
    ]:
        with pytest.raises(gridsel.GridselError, match=message):
            gridsel.verify(issued, wrong)


def test_a_placeholder_at_one_cell_does_not_reach_the_others_through_the_pool():
    x, y = regression(n=31, count=1, cells=40, signal=0)
    local = (y + np.random.default_rng(1).normal(size=y.shape)) * np.where(np.arange(40) == 0, 1, 100)

    def issued(value):
        local[-1, 0] = value
        return gridsel.forecast(*labelled([x[:, 0], local], y), 2001)

    xr.testing.assert_equal(issued(999), issued(np.nan))


def test_a_local_predictor_may_hold_whole_numbers():
    x, y = regression(n=31, count=1)
    local = np.round(10 * y + 10 * x).astype(int)
    xr.testing.assert_equal(*(gridsel.forecast(*labelled([own], y), 2001) for own in (local, local.astype(float))))


def test_the_training_range_is_that_of_the_years_that_train():
    predictand, predictors = labelled(*regression(n=40, count=2))
    predictors["x1"].values[[0, -1]] = 9, 5
    assert not gridsel.forecast(predictand, predictors, 2010).warnings
    assert "x1 is 5" in gridsel.forecast(predictand, predictors | {"x2": predictors["x2"][5:]}, 2010).warnings


def test_a_base_period_that_gives_no_terciles_gives_no_percentiles():
    predictand, predictors = labelled(*regression(n=60))
    predictand[3:15, 0] = np.nan
    issued = gridsel.forecast(predictand, predictors, 2030, base_period=(1971, 1985), exceed_percentiles={90, 10})
    assert issued.prob_over_p90.isnull().values.tolist() == issued.prob_above.isnull().values.tolist()
    assert issued.prob_over_p10.isnull().sum() == 1
