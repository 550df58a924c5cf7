import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import brute_force
import gridsel
from gridsel.selection.methods import TIPPETT
from samples import labelled, reference, regression

X = reference("predictors").set_index("t")


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-10)


def test_the_lecture_s_ants(shared):
    ants = pd.read_csv(shared / "tables" / "ants.csv")
    models = gridsel.table(ants.num_sp, ants[["latitude", "elevation"]], dim="site")
    np.testing.assert_allclose(
        models.loc[0, ["loglik", "aic", "aicc", "bic"]].astype(float),
        [-4.058844, 16.11769, 18.47063, 20.48186],
        atol=5e-6,
    )
    assert models.delta.round(2).tolist() == [0, 6.21, 6.58, 12.61]
    assert models.weight.round(3).tolist() == [0.922, 0.041, 0.034, 0.002]
    np.testing.assert_allclose(models.evidence_ratio[[1, 3]], [22.26397, 546.9268], rtol=1e-5)
    np.testing.assert_allclose(
        gridsel.likelihood_ratio(models, "latitude", ["latitude", "elevation"]), [9.597217, 1, 0.001948725], rtol=1e-6
    )
    with pytest.raises(gridsel.GridselError, match="not nested"):
        gridsel.likelihood_ratio(models, "latitude", "elevation")


@pytest.mark.parametrize("series", [f"g{k:02}" for k in range(1, 13)])
def test_gaussian_tables_match_r(series):
    def of(name, query="mask == mask"):
        return reference(name).query(f"series == '{series}'").query(query)

    y = of("gaussian_y", "t > 0").set_index("t").y
    models = gridsel.table(y, X, dim="t").set_index("model").sort_index()
    same = ["n", "df", "rss", "r2", "loglik", "aic", "aicc", "bic"]
    close(
        models[[*same, "cp", "loo", "ftest_p"]], of("gaussian_subsets")[[*same, "cp_extractaic", "press", "p_vs_null"]]
    )
    for row in of("gaussian_coefficients").itertuples():
        names = ["intercept", "se_intercept"] if row.term[0] == "(" else [f"coef_{row.term}", f"se_{row.term}"]
        close(models.loc[row.mask, names].astype(float), [row.estimate, row.se])
    for row in of("gaussian_partial_f", "f > 0").itertuples():
        ratio = gridsel.likelihood_ratio(models.reset_index(), row.mask_small, row.mask_large)
        close(np.expm1(ratio.statistic / models.n[0]) * row.df_resid, row.f)
    for criterion in ("AIC", "AICc", "BIC"):
        ranked, query = gridsel.table(y, X, criterion, dim="t"), f"criterion == '{criterion}'"
        close(ranked[["model", "delta", "weight"]], of("gaussian_dredge", query)[["mask", "delta", "weight"]])
        weights = of("gaussian_importance", query).set_index("term").sum_of_weights
        close(gridsel.importance(ranked)[weights.index], weights)
        for kind, rows in of("gaussian_model_avg", query).groupby("type"):
            found = gridsel.averaged(ranked, kind == "conditional").loc[rows.term.replace("(Intercept)", "intercept")]
            close(found, rows[["estimate", "se", "adjusted_se"]])


def test_the_table_and_the_maps_agree():
    predictand, predictors = labelled(*regression(count=4, cells=12, gaps=0.04))
    maps = gridsel.select(predictand, predictors, [*TIPPETT, "cv"], always="x2")
    doubt = gridsel.diagnose(predictand, predictors, always="x2")
    for cell in range(12):
        models, at = gridsel.table(predictand[:, cell], predictors, always="x2"), doubt.isel(cell=cell)
        by_mask = models.set_index("model")
        for method in [*TIPPETT[2:], "cv"]:
            assert by_mask[method].idxmin() == maps[f"model_{method}"][cell]
        assert (by_mask.ftest_p.idxmin() if by_mask.ftest_p.min() <= 0.05 else 2) == maps.model_ftest[cell]
        close(
            [at.model, at.weight, at.delta_runner_up, at.delta_climatology],
            [models.model[0], models.weight[0], models.delta[1], by_mask.delta[2]],
        )
        close([at[f"importance_{name}"] for name in predictors], gridsel.importance(models))


def test_stepwise_methods_match_statsmodels():
    x, y = regression(n=35, count=5, cells=20, gaps=0.04)
    maps = gridsel.select(*labelled(x, y), ["lrt", "screening"], always="x1", alpha=0.1)
    for cell, series in enumerate(y.T):

        def fit(held, series=series):
            return sm.OLS(series, sm.add_constant(x[:, held]), missing="drop").fit()

        held = list(range(5))
        while len(held) > 1:
            p, weakest = max((fit(held).compare_lr_test(fit([k for k in held if k != j]))[1], j) for j in held[1:])
            if p <= 0.1:
                break
            held.remove(weakest)
        assert brute_force.members(int(maps.model_lrt[cell]), 5) == held
        assert brute_force.members(int(maps.model_screening[cell]), 5) == [
            0,
            *(j for j in range(1, 5) if fit([0, j]).pvalues[-1] <= 0.1),
        ]


def test_checks_of_assumptions_match_statsmodels():
    x, y = regression(n=40, cells=6)
    y[7, 0] += 9
    y[-1, 1] = np.nan
    found = gridsel.diagnose(*labelled([x[:, 0] + 288, x[:, 1], x[:, [2]] + 0 * y], y), "loo")
    for cell, series in enumerate(y.T):
        at = found.isel(cell=cell)
        fit = sm.OLS(
            series, np.column_stack([np.ones(40), x[:, brute_force.members(int(at.model), 3)]]), missing="drop"
        ).fit()
        cook = fit.get_influence().cooks_distance[0]
        close(
            [at.autocorrelation, at.cooks_distance, at.influential_year],
            [sm.tsa.acf(fit.resid, nlags=1)[1], cook.max(), 1971 + cook.argmax()],
        )
        assert at.normality_p == pytest.approx(stats.shapiro(fit.resid).pvalue, abs=0.25)
    assert found.normality_p[0] < 1e-3 and "weight" not in found


def test_the_test_of_normality_rejects_at_its_nominal_rate():
    assert 0.04 < (gridsel.diagnose(*labelled(*regression(n=42, cells=10_000))).normality_p < 0.05).mean() < 0.06


def test_a_series_that_cannot_be_fitted_says_why():
    predictand, predictors = labelled(*regression())
    for series, message in [
        (predictand, "one series"),
        (0 * predictand[:, 0], "is constant"),
        (predictand[:8, 0], "too few years: 8"),
    ]:
        with pytest.raises(gridsel.GridselError, match=message):
            gridsel.table(series, predictors)
