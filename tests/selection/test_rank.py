import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.tsa.arima.model import ARIMA

import gridsel
from gridsel import GridselError
from samples import reference

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")


@pytest.fixture(scope="module")
def data():
    x = reference("structured_predictors")
    y = reference("structured_y").query("series == 's1'")["y"].to_numpy()
    site = np.arange(42) // 6
    return x.assign(y=y + np.sin(2 * site), site=site, count=np.round(np.exp(y / 2)), positive=np.exp(y / 2))


def test_linear_fits_are_ranked_as_table_ranks_them(data):
    models = gridsel.table(data["y"], data[["x1", "x2", "phase"]], "bic", dim="row")
    fits = {terms: smf.ols(f"y ~ {terms.replace('climatology', '1')}", data).fit() for terms in sorted(models["terms"])}
    ranked = gridsel.rank(fits, "BIC")
    assert ranked["model"].tolist() == models["terms"].tolist()
    columns = ["df", "loglik", "aic", "aicc", "bic", "delta", "weight", "evidence_ratio", "n"]
    np.testing.assert_allclose(ranked[columns], models[columns], atol=1e-9)
    tests = [gridsel.likelihood_ratio(table, "x1", "x1 + phase") for table in (ranked, models)]
    pd.testing.assert_series_equal(*tests)


# The values are those of R's logLik, for glm, lme and arima.
@pytest.mark.parametrize(
    ("fit", "df", "loglik"),
    [
        (lambda data: smf.glm("y ~ x1", data).fit(), 3, -68.05849),
        (lambda data: smf.glm("count ~ x1", data, family=sm.families.Poisson()).fit(), 2, -52.11193),
        (lambda data: smf.poisson("count ~ x1", data).fit(disp=0), 2, -52.11193),
        (
            lambda data: smf.glm("positive ~ x1", data, family=sm.families.Gamma(sm.families.links.Log())).fit(),
            3,
            -35.67548,
        ),
        (lambda data: smf.mixedlm("y ~ x1", data, groups="site").fit(reml=False), 4, -64.48195),
        (lambda data: smf.mixedlm("y ~ x1", data, groups="site").fit(), 4, -65.54413),
        (lambda data: ARIMA(data["y"], order=(1, 0, 0)).fit(), 3, -65.76332),
    ],
)
def test_likelihoods_and_counts_are_those_of_r(data, fit, df, loglik):
    (row,) = gridsel.rank({"fit": fit(data)}).itertuples()
    assert (row.df, row.n) == (df, 42) and row.loglik == pytest.approx(loglik, abs=1e-4)


def test_numbers_stand_beside_fits(data):
    fit = smf.ols("y ~ x1", data).fit()
    as_numbers = {"tuple": (fit.llf, 3, fit.nobs), "dict": {"loglik": fit.llf, "df": 3, "n": 42}}
    assert gridsel.rank({"fit": fit} | as_numbers)["weight"].tolist() == pytest.approx([1 / 3] * 3)
    assert gridsel.rank({"small": (-9, 2, 5), "too large": (-1, 4, 5)})["weight"].fillna(0).tolist() == [1, 0]


def test_rows_in_another_order_and_reml_with_the_same_fixed_effects_are_accepted(data):
    shuffled = data.sample(frac=1, random_state=0)
    assert len(gridsel.rank({"a": smf.ols("y ~ x1", data).fit(), "b": smf.ols("y ~ x2", shuffled).fit()})) == 2
    intercepts = smf.mixedlm("y ~ x1 + x2", data, groups="site").fit()
    slopes = smf.mixedlm("y ~ x2 + x1", data, groups="site", re_formula="~x1").fit()
    models = gridsel.rank({"intercepts": intercepts, "slopes": slopes})
    assert gridsel.likelihood_ratio(models, "intercepts", "slopes")["df"] == 2


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda data: smf.ols("y ~ x1", data[1:]).fit(), "different samples, of 42 and 41"),
        (lambda data: smf.ols("np.log(y + 9) ~ x1", data).fit(), "different transforms"),
        (lambda data: (-50, 3, 40), "different samples"),
        (lambda data: smf.mixedlm("y ~ x1", data, groups="site").fit(), "by REML and first is not"),
        (lambda data: smf.rlm("y ~ x1", data).fit(), "not fitted by maximum likelihood"),
        (lambda data: smf.glm("count ~ x1", data, family=sm.families.Poisson()).fit(scale="X2"), "quasi"),
        (lambda data: smf.ols("y ~ x1", data), "must be a fitted model"),
        (lambda data: smf.glm("count ~ x1", data, var_weights=data.t, family=sm.families.Poisson()).fit(), "var_w"),
        (lambda data: smf.phreg("positive ~ x1", data).fit(), "cannot read"),
        (lambda data: sm.tsa.VAR(data[["y", "x1"]]).fit(1), "cannot read"),
        (lambda data: (np.nan, 3, 42), "no finite number"),
        (lambda data: (-50, 42, 3), "The order is"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(data, other, message):
    with pytest.raises(GridselError, match=message):
        gridsel.rank({"first": smf.ols("y ~ x1", data).fit(), "second": other(data)})


@pytest.mark.parametrize("formula", ["y ~ x1 + x2", "y ~ x2", "y ~ I(2 * x1)"])
def test_reml_with_other_fixed_effects_is_refused(data, formula):
    fits = {terms: smf.mixedlm(terms, data, groups="site").fit() for terms in ("y ~ x1", formula)}
    with pytest.raises(GridselError, match="fixed effects differ"):
        gridsel.rank(fits)


def test_balanced_designs_and_responses_with_the_same_values_are_told_apart(data):
    data = data[:40].assign(a=list("ab") * 20, b=list("aabb") * 10, low=[0, 1] * 20, high=[0, 0, 1, 1] * 10)
    with pytest.raises(GridselError, match="fixed effects differ"):
        gridsel.rank({name: smf.mixedlm(f"y ~ {name}", data, groups="site").fit() for name in "ab"})
    with pytest.raises(GridselError, match="different samples"):
        gridsel.rank({name: smf.logit(f"{name} ~ x1", data).fit(disp=0) for name in ("low", "high")})
    tables = {"as given": data, "sorted": data.sort_values("x1")}
    fits = {name: smf.mixedlm("y ~ center(x1)", rows, groups="site").fit() for name, rows in tables.items()}
    assert gridsel.rank(fits)["delta"].max() < 1e-4


def test_a_covariance_that_is_held_at_zero_is_no_parameter(data):
    free = sm.regression.mixed_linear_model.MixedLMParams.from_components(np.ones(2), np.eye(2))
    fit = smf.mixedlm("y ~ x1", data, groups="site", re_formula="~x1").fit(reml=False, free=free)
    assert gridsel.rank({"diagonal": fit})["df"][0] == 5


def test_models_that_are_not_nested_get_no_test(data):
    fits = {terms: smf.ols(f"y ~ {terms}", data).fit() for terms in ("x1", "x2", "x2 + phase")}
    models = gridsel.rank(fits | {"worse": (-999, 9, 42)})
    for pair, message in [
        (("x1", "x2"), "not nested"),
        (("x1", "x2 + phase"), "not nested"),
        (("x1", "worse"), "worse"),
    ]:
        with pytest.raises(GridselError, match=message):
            gridsel.likelihood_ratio(models, *pair)
    with pytest.raises(GridselError, match="have no predictors"):
        gridsel.importance(models)
