import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import brute_force
import gridsel
from gridsel import GridselError
from gridsel.kernels.sample import Sample
from gridsel.selection.correlated import forecast_with_ar1
from samples import labelled, reference, regression


def red_noise(phi, years, cells, seed=0):
    """Of variance 1."""
    shocks = np.random.default_rng(seed).normal(size=(years + 100, cells)) * np.sqrt(1 - phi**2)
    return signal.lfilter([1], [1, -phi], shocks, axis=0)[100:]


@pytest.mark.parametrize("series", ["s1", "s2", "s3", "s4", "s5", "s6"])
def test_the_table_is_that_of_gls(series):
    x = reference("structured_predictors").set_index("t", drop=False)[["x1", "x2", "t"]]
    y = reference("structured_y").query("series == @series").set_index("t")["y"]
    expected = reference("ar1_subsets").query("series == @series").set_index("mask")
    models = gridsel.table(y, x, errors="ar1", dim="t").set_index("model").sort_index()
    columns = ["n", "df", "loglik", "aic", "aicc", "bic"]
    np.testing.assert_allclose(models[columns], expected[columns], rtol=0, atol=1e-6)
    np.testing.assert_allclose(models["phi"], expected["phi"], atol=5e-5)
    maps = gridsel.select(y, x, errors="AR(1)", dim="t")
    for method in ("aic", "aicc", "bic"):
        assert maps[f"model_{method}"] == expected[method].idxmin()


@given(
    seed=st.integers(0, 10**6),
    phi=st.sampled_from([-0.9, -0.3, 0, 0.6, 0.99]),
    n=st.sampled_from([12, 40]),
    gaps=st.sampled_from([0, 0.1, 0.4]),
    is_local=st.booleans(),
    trend=st.sampled_from([0, 3]),
)
def test_the_fit_is_the_maximum_of_the_whole_likelihood(seed, phi, n, gaps, is_local, trend):
    rng = np.random.default_rng(seed)
    years = np.arange(n)
    x = [rng.normal(size=(n, 3) if is_local else n), rng.normal(size=n).cumsum()]
    y = 280 + trend * years[:, None] + red_noise(phi, n, 3, seed)
    y[4:][rng.random((n - 4, 3)) < gaps] = np.nan
    maps = gridsel.select(*labelled(x, y), "aic", always="x1", errors="ar1", coefficients="aic", min_years=7)
    cell = int(np.argmax(maps.n_years.values >= 7))
    keep = np.isfinite(y[:, cell])
    if keep.sum() < 7:
        return
    x = np.column_stack([column if column.ndim == 1 else column[:, cell] for column in x])
    models = gridsel.table(*labelled(x, y[:, cell]), "aic", always="x1", errors="ar1", min_years=7)
    assert models["model"][0] == maps.model_aic[cell]
    np.testing.assert_allclose(
        models.loc[0, ["phi", "coef_x1"]].astype(float), [maps.phi[cell], maps.coef_x1[cell]], 1e-4
    )
    for _, model in models.iterrows():
        data = brute_force.design(x[keep], model["model"]), y[keep, cell], years[keep]
        assert -2 * model["loglik"] == pytest.approx(brute_force.gls(*data, brute_force.best_phi(*data))[0], abs=1e-5)
        _, beta, covariance, _ = brute_force.gls(*data, model["phi"])
        found = model[["intercept", "coef_x1", "se_intercept", "se_x1"]].astype(float)
        np.testing.assert_allclose(found, [*beta[:2], *np.sqrt(np.diag(covariance))[:2]], rtol=1e-5, atol=1e-7)


def test_the_deeper_of_two_dips_is_found():
    # With one pair of successive years, the sign of phi is nearly open.
    years = np.array([0, *range(1, 41, 2)])
    y = xr.DataArray(red_noise(0.85, 41, 8)[years], {"year": years}, ("year", "cell"))
    y[0] = y[1] * np.resize([1, -1], 8)
    phi = gridsel.select(y, {}, "aic", errors="ar1", coefficients="aic").phi
    assert (phi > 0.3).any() and (phi < -0.3).any()
    np.testing.assert_allclose(
        phi, [brute_force.best_phi(np.empty((21, 0)), one, years) for one in y.values.T], atol=1e-5
    )


@pytest.mark.parametrize("target", [0, 17, 39])
def test_a_prediction_is_that_of_the_full_matrices_and_carries_nothing_back(target):
    x, _ = regression(2, 40, 1)
    y = x + red_noise(0.7, 40, 1)
    years = np.setdiff1d(range(40), [target - 1, target])
    sample = Sample.of(y[years], [x[[*years, target], 0]], years)
    found = forecast_with_ar1(sample, np.array([1]), target)

    phi = brute_force.best_phi(x[years], y[years, 0], years)
    _, beta, covariance, variance = brute_force.gls(x[years], y[years, 0], years, phi)
    design = np.column_stack([np.ones(40), x])
    carried = phi**2 if target else 0
    error = y[target - 2, 0] - design[target - 2] @ beta if target else 0
    weights = design[target] - carried * design[target - 2]
    of_phi = (1 - phi**2) / len(years) * (2 * phi * error) ** 2
    assert found.location == pytest.approx(design[target] @ beta + carried * error, abs=1e-6)
    assert found.scale**2 == pytest.approx(variance * (1 - carried**2) + weights @ covariance @ weights + of_phi, 1e-5)


@pytest.mark.parametrize(("phi", "least_without", "most_with"), [(0, 0.04, 0.08), (0.3, 0.12, 0.09), (0.6, 0.28, 0.11)])
def test_red_noise_gives_few_false_trends(phi, least_without, most_with):
    y, _ = labelled([], red_noise(phi, 42, 20_000))
    trend = {"trend": gridsel.Trend()}
    assert gridsel.select(y, trend, "bic").model_bic.mean() > least_without
    assert gridsel.select(y, trend, "bic", errors="ar1").model_bic.mean() < most_with


def test_models_that_cannot_be_fitted_are_left_out():
    x, y = regression(n=12, count=2)
    y[:, 0] = 3 * x[:, 0]
    y[:, 1] = 5
    inputs = labelled(np.column_stack([x, x[:, 0], np.ones(12)]), y)
    maps = gridsel.select(*inputs, errors="ar1", coefficients="bic")
    assert maps.model_bic.values[:2].tolist() == [1, -1] and maps.model_lrt[0] == 1 and maps.phi[0] == 0
    assert set(gridsel.table(inputs[0][:, 2], inputs[1], errors="ar1")["model"]) == {0, 1, 2, 3, 4, 6}


@pytest.mark.parametrize("relabel", [lambda years: years + 0.5, lambda years: years.astype(str)])
def test_labels_that_do_not_say_how_far_apart_rows_are_are_refused(relabel):
    y, _ = labelled(*regression())
    with pytest.raises(GridselError, match="with whole numbers"):
        gridsel.select(y.assign_coords(year=relabel(y.year.values)), {"trend": gridsel.Trend()}, errors="ar1")


@pytest.mark.parametrize("lag", [1, 3])
def test_a_forecast_carries_over_the_latest_error(lag):
    x, _ = regression(1, 40, 1)
    y = x + red_noise(0.7, 40, 2)
    y[40 - lag : 39] = np.nan
    issued = gridsel.forecast(*labelled(x, y), 2010, "aic", always="x1", errors="ar1").isel(cell=0)
    data = x[: 40 - lag], y[: 40 - lag, 0], np.arange(40 - lag)
    phi = brute_force.best_phi(*data)
    _, (intercept, slope), _, _ = brute_force.gls(*data, phi)
    error = y[39 - lag, 0] - intercept - slope * x[39 - lag, 0]
    assert issued["mean"] == pytest.approx(intercept + slope * x[39, 0] + phi**lag * error, abs=1e-5)
    assert issued["mean"] == pytest.approx(issued.climatology + issued.contribution_x1 + issued.carried_over)


@pytest.mark.parametrize("method", ["pooled", "aicc"])
@pytest.mark.parametrize("phi", [0, 0.7])
def test_forecasts_of_red_noise_have_their_stated_coverage_and_the_skill_of_persistence(phi, method):
    y, x = labelled(regression(n=46, count=1)[0], red_noise(phi, 46, 6000))
    issued = gridsel.forecast(y, x, 2016, method, errors="ar1")
    covered = ((y[-1] > issued.lower_80) & (y[-1] < issued.upper_80)).mean()
    assert 0.765 < covered < 0.83
    past = gridsel.hindcast(y[:, :500], x, method, scheme="past", errors="ar1")
    assert phi**2 - 0.12 < gridsel.score(past, resamples=0).msss_mean < phi**2 + 0.003


@pytest.mark.parametrize("method", ["pooled", "aicc"])
@pytest.mark.parametrize("scheme", ["cv", "past"])
def test_a_hindcast_does_not_see_its_own_year(scheme, method):
    y, x = labelled(regression(n=34)[0], red_noise(0.7, 34, 5))
    options = {"method": method, "scheme": scheme, "errors": "ar1"}
    before = gridsel.hindcast(y, x, **options)
    y[25 if scheme == "cv" else slice(25, None)] += 10
    after = gridsel.hindcast(y, x, **options)
    for name in ("mean", "prob_above", "model"):
        np.testing.assert_allclose(after[name][25], before[name][25], atol=1e-7)


def test_tests_use_the_correlated_likelihood_and_diagnostics_what_is_new_each_year():
    y, x = labelled(regression(count=1, n=50)[0], red_noise(0.7, 50, 200))
    chosen = gridsel.select(y, x, "lrt", errors="ar1", alpha=0.3).model_lrt
    for cell in range(10):
        models = gridsel.table(y[:, cell], x, errors="ar1")
        test = gridsel.likelihood_ratio(models, "climatology", "x1")
        assert test["p_value"] == pytest.approx(stats.chi2.sf(2 * np.ptp(models["loglik"]), 1))
        assert chosen[cell] == (test["p_value"] < 0.3)
    assert gridsel.diagnose(y, x).autocorrelation.mean() > 0.55
    assert abs(gridsel.diagnose(y, x, errors="ar1").autocorrelation.mean()) < 0.05
    assert gridsel.noise_test(y, x, "aicc", surrogates=39, errors="ar1").field_p_aicc > 0.025


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "loo"}, "loo makes no sense for errors: ar1. Use: aic, aicc, bic, lrt"),
        ({"method": "cca"}, "cca makes no sense for errors: ar1"),
        ({"family": "poisson"}, "for the gaussian family"),
        ({"errors": "ar2"}, "Did you mean 'ar1'"),
        ({"method": "aicc"}, "past the limit of 65,536 for errors: ar1"),
    ],
)
def test_what_is_not_supported_is_refused(options, message):
    with pytest.raises(GridselError, match=message):
        gridsel.hindcast(*labelled(*regression(count=17)), **({"errors": "ar1"} | options))
