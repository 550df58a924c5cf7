import numpy as np
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import gridsel
from gridsel.results.status import Status
from samples import labelled, reference

X = reference("predictors").set_index("t")
FITS = list(reference("glm_subsets").groupby(["series", "family"]))
TRIALS = {"binomial": 90, "betabinomial": 90}


def counts(family, seed=0, n=40, cells=5, spread=0.1, size=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    eta = 0.3 * x[:, [0]] + np.zeros(cells) + np.log(size)
    if family in TRIALS:
        p = special.expit(eta - 1)
        return x, rng.binomial(90, rng.beta(p / spread, (1 - p) / spread) if spread else p).astype(float)
    return x, rng.poisson(8 * np.exp(eta) * (rng.gamma(1 / spread, spread, eta.shape) if spread else 1)).astype(float)


@pytest.mark.parametrize(("key", "rows"), FITS, ids=[" ".join(key) for key, _ in FITS])
def test_fits_and_choices_match_r(key, rows):
    series, family = key
    y = reference("binomial_y" if family == "binomial" else "count_y").query(f"series == '{series}'").set_index("t").y
    options, tolerance = (
        {"dim": "t", "family": family, "trials": TRIALS.get(family)},
        1e-6 if family == "negbin" else 1e-8,
    )
    models, rows = gridsel.table(y, X, **options).set_index("model"), rows.set_index("mask")
    criteria = ["aic", "aicc", "bic", *["qaic", "qaicc"] * bool(rows.reliable.all())]
    good = rows[rows.reliable == 1]
    np.testing.assert_allclose(
        models.loc[good.index, ["df", "loglik", *criteria]], good[["df", "loglik", *criteria]], rtol=tolerance
    )
    if family == "negbin":
        np.testing.assert_allclose(1 / models.dispersion[good.index], good.theta, rtol=1e-5)
        assert (models.dispersion.drop(good.index) == 0).all()
    for row in (
        reference("glm_coefficients")
        .query(f"series == '{series}' and family == '{family}' and mask in {list(good.index)}")
        .itertuples()
    ):
        names = ["intercept", "se_intercept"] if row.term[0] == "(" else [f"coef_{row.term}", f"se_{row.term}"]
        np.testing.assert_allclose(
            models.loc[row.mask, names].astype(float), [row.estimate, row.se], rtol=tolerance, atol=tolerance
        )
    maps, judge = gridsel.select(y, X, **options), rows if rows.reliable.all() else models
    assert {name: int(maps[f"model_{name}"]) for name in criteria} == {name: judge[name].idxmin() for name in criteria}


@given(
    family=st.sampled_from(["negbin", "betabinomial"]),
    seed=st.integers(0, 10**6),
    spread=st.sampled_from([0, 0.003, 0.1, 2]),
    size=st.sampled_from([0.3, 1, 8]),
)
def test_dispersed_fits_are_at_least_as_likely_as_a_general_optimiser_s(family, seed, spread, size):
    x, y = counts(family, seed, cells=1, spread=spread, size=size)
    best = gridsel.table(*labelled(x, y), family=family, trials=TRIALS.get(family), always=["x1", "x2"]).iloc[0]

    def loglik(theta):
        eta, a = theta[0] + x @ theta[1:3], np.exp(-np.clip(theta[3], -13, 9))
        if family == "negbin":
            return stats.nbinom.logpmf(y[:, 0], a, a / (a + np.exp(eta))).sum()
        return stats.betabinom.logpmf(y[:, 0], 90, a * special.expit(eta), a * special.expit(-eta)).sum()

    assert best.status == "fitted"
    own = [best.intercept, best.coef_x1, best.coef_x2, np.log(best.dispersion + 1e-12)]
    assert loglik(own) == pytest.approx(best.loglik, abs=1e-6 if best.dispersion > 1e-5 else 0.02)
    assert -optimize.minimize(lambda theta: -loglik(theta), np.add(own, 0.1).clip(-9)).fun <= best.loglik + 1e-6


@pytest.mark.parametrize("family", ["negbin", "betabinomial"])
def test_the_family_test_allows_for_the_boundary(family):
    null = gridsel.family_test(
        *labelled(*counts(family, n=200, cells=1500, spread=0)), family, trials=TRIALS.get(family)
    )
    assert 0.025 < (null.family_p < 0.05).mean() < 0.06 and 0.45 < (null.family_statistic == 0).mean() < 0.65
    assert (
        gridsel.family_test(*labelled(*counts(family, spread=0.5)), family, trials=TRIALS.get(family)).family_p < 1e-4
    ).all()


@pytest.mark.parametrize("family", ["poisson", "negbin", "binomial", "betabinomial"])
def test_bad_cells_get_a_status_and_not_a_number(family):
    x, y = counts(family)
    x[:, 1] = np.arange(40) < 10
    y[:, 0], y[:10, 1], y[5, 2] = 0, 0, np.nan
    maps = gridsel.select(*labelled(x, y), family=family, trials=TRIALS.get(family), coefficients="aicc")
    assert maps.status.values.tolist() == [Status.ALL_ZERO, Status.SEPARATED, 0, 0, 0]
    assert (maps.model_lrt[:2] == -1).all() and maps.intercept[:2].isnull().all() and (maps.model_lrt[2:] >= 0).all()
    models = gridsel.table(*labelled(x, y[:, [1]]), family=family, trials=TRIALS.get(family)).set_index("model")
    assert models.status[2] == "separated" and np.isnan(models.aic[2]) and models.status[1] == "fitted"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson", "methods": ["cp", "aic"]}, "cp makes no sense for the poisson family"),
        ({"methods": "qaic"}, "qaic makes no sense for the gaussian"),
        ({"family": "binomial"}, "needs trials"),
        ({"family": "binomial", "trials": 5}, "from 0 to trials"),
        ({"family": "poison"}, "Did you mean 'poisson'"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(options, message):
    with pytest.raises(gridsel.GridselError, match=message):
        gridsel.select(*labelled(*counts("poisson")), **options)


def test_a_poisson_forecast_and_its_checks_match_statsmodels():
    x, y = counts("poisson", cells=1, spread=0)
    fit = sm.GLM(y[:-1, 0], sm.add_constant(x[:-1]), sm.families.Poisson()).fit()
    linear = fit.get_prediction([[1, *x[-1]]], which="linear")
    means = np.exp(linear.predicted + linear.se * stats.norm.ppf(np.arange(1, 4000, 2) / 4000))
    options = {"family": "poisson", "always": ["x1", "x2"]}
    issued = gridsel.forecast(*labelled(x, y), 2010, "aicc", exceed=[8], **options).squeeze()
    assert issued["mean"] == pytest.approx(means.mean(), rel=1e-4)
    # The record's own shape counts for a part, so its sampling error does too.
    assert issued.prob_over_8 == pytest.approx(stats.poisson.sf(8, means).mean(), abs=0.06)
    found = gridsel.diagnose(*labelled(x[:-1], y[:-1]), **options)
    assert found.cooks_distance == pytest.approx(fit.get_influence().cooks_distance[0].max(), rel=1e-5)
    assert found.overdispersion == pytest.approx(fit.pearson_chi2 / 36)


@pytest.mark.parametrize("slope", [0.1, 0.3, 1])
def test_a_poisson_forecast_is_on_average_the_true_distribution(slope):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(61, 1000))
    x[-1] = 1
    y = rng.poisson(8 * np.exp(slope * x)).astype(float)
    points = stats.poisson.ppf([0.1, 0.5, 0.9], 8 * np.exp(slope))
    issued = gridsel.forecast(*labelled([x], y), 2031, "aicc", family="poisson", always="x1", exceed=points)
    chances = [issued[f"prob_over_{point:.0f}"].mean() for point in points]
    np.testing.assert_allclose(chances, stats.poisson.sf(points, 8 * np.exp(slope)), atol=0.025)


@pytest.mark.parametrize("method", ["pooled", "aicc"])
@pytest.mark.parametrize("family", ["poisson", "negbin", "binomial", "betabinomial"])
def test_count_hindcasts_are_reliable_and_do_not_leak(family, method):
    predictand, predictors = labelled(*counts(family, cells=20, spread=0.05 * (family[0] in "n" or "beta" in family)))
    options = {"method": method, "family": family, "trials": TRIALS.get(family)}
    past = gridsel.hindcast(predictand, predictors, **options)
    assert past.prob_above.mean() == pytest.approx(float((past.observed > past.threshold_high).mean()), abs=0.03)
    assert gridsel.score(past, "trend", resamples=0).crpss_mean > 0.05
    moved = gridsel.hindcast(predictand.where(predictand.year != 1990, 0), predictors, **options)
    xr.testing.assert_equal(*(own[["mean", "prob_below", "prob_above"]].sel(year=1990) for own in (past, moved)))
    with pytest.raises(gridsel.GridselError, match="cca makes no sense"):
        gridsel.hindcast(predictand, predictors, **(options | {"method": "cca"}))


def test_a_year_without_trials_must_have_no_count():
    x, y = np.arange(30.0)[:, None], np.tile([3.0, 7.0, 0.0], 10)[:, None]
    trials = np.where(np.arange(30) == 2, 0, 10)
    with pytest.raises(gridsel.GridselError, match="trials is 0"):
        gridsel.select(*labelled(x, y), family="binomial", trials=trials)
    y[2] = np.nan
    assert gridsel.select(*labelled(x, y), family="binomial", trials=trials).n_years == 29
