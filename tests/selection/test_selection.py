import dask
import numpy as np
import pytest
import statsmodels.api as sm
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import brute_force
import gridsel
from gridsel.results.status import Status
from gridsel.selection.methods import TIPPETT
from samples import labelled, reference, regression

ALL = (*TIPPETT, "cv")


def assert_matches_brute_force(columns, y, maps, methods=ALL, **options):
    years = 1971 + np.arange(len(y))
    for cell in range(y.shape[1]):
        x = np.column_stack([column if column.ndim == 1 else column[:, cell] for column in columns])
        for method in methods:
            expected = brute_force.choose(method, x, y[:, cell], years, **options)
            assert int(maps[f"model_{method}"][cell]) == expected, (method, cell)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(16, 36),
    count=st.integers(1, 4),
    gaps=st.sampled_from([0, 0.03, 0.15]),
    offset=st.sampled_from([0, 288, 101_325]),
    scale=st.sampled_from([0.1, 1, 150]),
    dtype=st.sampled_from(["f4", "f8"]),
    likeness=st.sampled_from([None, 1e-2, 1e-4, 1e-6, 0]),
    local=st.booleans(),
    count_variance=st.booleans(),
)
def test_every_method_matches_brute_force(seed, n, count, gaps, offset, scale, dtype, likeness, local, count_variance):
    x, y = regression(seed, n, count, 3, gaps=gaps)
    rng = np.random.default_rng(seed)
    if likeness is not None and count > 1:
        x[:, -1] = x[:, 0] + likeness * rng.normal(size=n)
    columns = list((x * scale + offset * (likeness is None)).T)
    if local:
        columns.insert(1, np.where(rng.random(y.shape) < gaps / 2, np.nan, offset + y + 2 * rng.normal(size=y.shape)))
    if gaps:
        columns[0][n // 3] = np.nan
    y = (y * scale + offset).astype(dtype)
    maps = gridsel.select(*labelled(columns, y), ALL, min_years=5, count_variance=count_variance)
    assert_matches_brute_force(columns, y, maps, count_variance=count_variance)


@given(seed=st.integers(0, 10**6), always=st.integers(0, 31), extra=st.integers(0, 3), gaps=st.sampled_from([0, 0.1]))
def test_always_and_max_predictors_match_brute_force(seed, always, extra, gaps):
    x, y = regression(seed, 24, 5, 2, gaps=gaps)
    names, most = [f"x{j + 1}" for j in brute_force.members(always, 5)], always.bit_count() + extra
    maps = gridsel.select(*labelled(x, y), ALL, min_years=5, always=names, max_predictors=most, leave_out=3, alpha=0.2)
    assert_matches_brute_force(list(x.T), y, maps, always=always, most=most, window=3, alpha=0.2)


@pytest.mark.parametrize("n", [5, 6, 7, 8])
def test_models_without_degrees_of_freedom_are_no_candidates(n):
    x, y = regression(n, n, 5, 4)
    maps = gridsel.select(*labelled(x, y), ALL, min_years=3)
    assert_matches_brute_force(list(x.T), y, maps)


def test_cp_says_when_it_has_no_full_model():
    maps = gridsel.select(*labelled(*regression(n=10, count=9)), ["cp", "bic"])
    assert (maps.model_cp == -1).all() and (maps.model_bic >= 0).all()
    assert (maps.status == Status.NO_FULL_MODEL_FOR_CP).all()


@pytest.mark.parametrize("count", [3, 24])
def test_an_exact_fit_goes_to_the_fewest_predictors_and_then_the_lowest_mask(count):
    x, _ = regression(n=60, count=count)
    x[:, 2] = x[:, 1]
    maps = gridsel.select(*labelled(x, 288 + 2 * x[:, [1]]), ALL if count == 3 else TIPPETT[:6])
    assert {int(maps[name][0]) for name in maps if name.startswith("model_")} == {2}


def test_the_ftest_ranks_p_values_that_underflow():
    x, noise = regression(n=400, count=3, signal=0, cells=1)
    y = x[:, [0]] + 1e-2 * x[:, [2]] + 1e-4 * noise
    assert gridsel.select(*labelled(x, y), "ftest").model_ftest.item() == 5


def test_choices_agree_with_r():
    table, x = reference("gaussian_subsets"), reference("predictors").drop(columns="t").values
    y = reference("gaussian_y").pivot(index="t", columns="series", values="y")
    maps = gridsel.select(*labelled(x, y.values))
    columns = {"aic": "aic", "aicc": "aicc", "bic": "bic", "cp": "cp_extractaic", "loo": "press"}
    for cell, (_, rows) in enumerate(table.set_index("mask").groupby("series")):
        expected = {method: rows[column].idxmin() for method, column in columns.items()}
        for method, level in {"ftest": 0.05, "ftest_bonferroni": 0.05 / 15}.items():
            expected[method] = rows.p_vs_null.idxmin() if rows.p_vs_null.min() <= level else 0
        assert {method: maps[f"model_{method}"].values[cell] for method in expected} == expected


@given(order=st.permutations(["year", "a", "b"]), chunks=st.tuples(*[st.integers(2, 30)] * 3), local=st.booleans())
def test_dimension_order_and_chunking_change_nothing_and_stay_lazy(order, chunks, local):
    x, y = regression(cells=35, gaps=0.02)
    _, predictors = labelled(x, y)
    grid = xr.DataArray(y.reshape(30, 5, 7), {"year": predictors["x1"].year}, ("year", "a", "b"))
    if local:
        predictors["other"] = grid.roll(a=1).transpose(*order[::-1])
    expected = gridsel.select(grid, predictors, coefficients="bic")
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("select computed its input")):
        lazy = gridsel.select(
            grid.transpose(*order).chunk(dict(zip(order, chunks, strict=True))), predictors, coefficients="bic"
        )
    assert lazy.model_aic.chunks
    xr.testing.assert_equal(lazy.compute().transpose("a", "b"), expected)


def test_work_shared_among_threads_gives_the_same_maps():
    predictand, predictors = labelled(*regression(n=40, count=10, cells=30_000, gaps=0.001))
    whole = gridsel.select(predictand, predictors, ["loo", "bic"])
    part = gridsel.select(predictand[:, -500:], predictors, ["loo", "bic"])
    xr.testing.assert_equal(whole.isel(cell=slice(-500, None)), part)


def test_cells_that_cannot_be_fitted_say_why():
    x, y = regression(cells=5)
    y[:, 0], y[10:, 1], y[:, 2], y[3, 3] = np.nan, np.nan, 271.35, np.inf
    maps = gridsel.select(*labelled(x, y), "aicc", coefficients="aicc")
    assert maps.status.values.tolist() == [Status.NO_DATA, Status.TOO_FEW_YEARS, Status.CONSTANT, 0, 0]
    assert maps.n_years.values.tolist() == [0, 10, 30, 29, 30]
    assert (maps.model_aicc[:3] == -1).all() and maps.r2[:3].isnull().all() and maps.coef_x1[:3].isnull().all()


def test_coefficients_match_statsmodels():
    x, y = regression(cells=12, gaps=0.05, signal=1)
    x[:, 1] += 1000
    maps = gridsel.select(*labelled(x, y), "aic", always="x1", coefficients="aic")
    for cell in range(12):
        at = maps.isel(cell=cell)
        held = brute_force.members(int(at.model_aic), 3)
        fit = sm.OLS(y[:, cell], sm.add_constant(x[:, held]), missing="drop").fit()
        np.testing.assert_allclose([at.intercept, *(at[f"coef_x{j + 1}"] for j in held)], fit.params, rtol=1e-8)
        assert at.r2 == pytest.approx(fit.rsquared)
        assert all(at[f"coef_x{j + 1}"] == 0 for j in range(3) if j not in held)


def test_one_series_a_dataset_of_predictors_and_another_dimension():
    predictand, predictors = labelled(*regression())
    expected = gridsel.select(predictand, predictors).model_loo[2]
    renamed = xr.Dataset(predictors).rename(year="site").drop_vars("site")
    maps = gridsel.select(predictand[:, 2].rename(year="site").drop_vars("site"), renamed, dim="site")
    assert maps.model_loo.shape == () and maps.model_loo == expected


def test_many_redundant_predictors_are_refused_by_name():
    x, y = regression(n=60, count=12)
    with pytest.raises(gridsel.GridselError, match=r"x13, .*x22 are combinations"):
        gridsel.select(*labelled(np.column_stack([x, x[:, :-2] + x[:, 1:-1]]), y), "bic")


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (3, {"methods": ["aikc"]}, "Did you mean 'aic"),
        (3, {"always": ["x9"]}, "x9"),
        (3, {"alpha": 5}, "between 0 and 1"),
        (3, {"leave_out": 4}, "odd"),
        (3, {"always": ["x1", "x2"], "max_predictors": 1}, "always"),
        (3, {"methods": ["bic"], "coefficients": "aicc"}, "not among"),
        (3, {"dim": "time"}, "no dimension 'time'"),
        (20, {}, "1,048,576 models.*max_predictors to 6.*bic"),
        (31, {"methods": ["bic"]}, "limit is 30"),
        (28, {"methods": ["aic"]}, "needs 38 years"),
    ],
)
def test_bad_settings_are_refused_by_name(count, options, message):
    with pytest.raises(gridsel.GridselError, match=message):
        gridsel.select(*labelled(*regression(count=count)), **options)
