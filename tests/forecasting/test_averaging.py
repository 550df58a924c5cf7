"""An average is the exact sum over every model, given as one t distribution."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import brute_force
import gridsel
import slow_forecasts
from gridsel import GridselError
from gridsel.kernels.student import student_cdf
from samples import labelled, regression

OUTLOOK = ["mean", "prob_below", "prob_above", "lower_80", "upper_95"]


def slow_average(columns, y, masks, method):
    """The forecast of y's last year, and each model's weight. `columns` has an array (year, column) a predictor."""
    rows = np.flatnonzero(np.isfinite(y[:-1]))
    n = len(rows)
    parts = []
    for mask in masks:
        own = np.hstack([np.empty((len(y), 0)), *(columns[j] for j in brute_force.members(mask, len(columns)))])
        sse, mean, h = brute_force.least_squares(own[rows], y[rows], own[-1:])
        k = own.shape[1] + 2
        penalty = k * np.log(n) if method == "average_bic" else 2 * k * n / (n - k - 1)
        dof = n - k + 1
        parts.append([n * np.log(sse) + penalty, dof, mean[0], sse / dof * (1 + h[0])])
    criteria, dofs, means, squared_scales = np.transpose(parts)
    weights = np.exp((criteria.min() - criteria) / 2)
    weights /= weights.sum()
    mean = weights @ means
    scale = np.sqrt(weights @ (squared_scales + (means - mean) ** 2))
    return slow_forecasts.Forecast(y[rows], round(weights @ dofs), mean, scale), weights


def assert_as_slow(issued, columns, y, masks, method):
    slow, weights = slow_average(columns, y, masks, method)
    assert issued["mean"] == pytest.approx(slow.mean, abs=1e-9)
    assert issued.model == masks[weights.argmax()]
    assert issued.upper_80 == pytest.approx(slow.quantile(0.9), abs=5e-3)
    assert issued.prob_above == pytest.approx(slow.chances()[2], abs=1e-3)
    for j in range(len(columns)):
        assert issued[f"inclusion_x{j + 1}"] == pytest.approx(weights @ (np.array(masks) >> j & 1), abs=1e-9)
    contributions = sum(issued[f"contribution_x{j + 1}"] for j in range(len(columns)))
    assert contributions == pytest.approx(slow.mean - issued.climatology.item(), abs=1e-9)


@settings(max_examples=max(5, settings().max_examples // 4))
@given(
    seed=st.integers(0, 10**6),
    count=st.integers(1, 6),
    gaps=st.sampled_from([0, 0.05]),
    method=st.sampled_from(["average_aicc", "average_bic"]),
)
def test_the_average_is_that_of_a_fit_of_every_model(seed, count, gaps, method):
    x, y = regression(seed, 31, count, 35, gaps=gaps)
    issued = gridsel.forecast(*labelled(x, y), 2001, method, min_years=15)
    for cell in (0, 17, 34):
        assert_as_slow(issued.isel(cell=cell), np.hsplit(x, count), y[:, cell], range(2**count), method)


def test_rules_factors_and_local_predictors_decide_which_models_are_averaged():
    x, y = regression(3, 41, 5, 2, gaps=0.05)
    level = np.arange(41) % 3
    local = np.nan_to_num(y) + x[:, [4]]
    predictand, predictors = labelled([x[:, 0], x[:, 1], x[:, 2], x[:, 3], local], y)
    predictors["x1"] = predictors["x1"].copy(data=np.array(["a", "b", "c"])[level])
    rules = {"always": "x2", "apart": [["x3", "x5"]], "requires": {"x4": ["x1"]}, "max_predictors": 3}
    issued = gridsel.forecast(predictand, predictors, 2011, "average_aicc", **rules)
    masks = [0b00010, 0b00011, 0b00110, 0b00111, 0b01011, 0b10010, 0b10011]
    for cell in range(2):
        columns = [np.eye(3)[level, 1:], *np.hsplit(x[:, 1:4], 3), local[:, [cell]]]
        assert_as_slow(issued.isel(cell=cell), columns, y[:, cell], masks, "average_aicc")


def test_a_model_without_full_rank_has_no_weight():
    x, y = regression(n=31, count=3, cells=1)
    x[:, 2] = x[:, 0] - x[:, 1]
    issued = gridsel.forecast(*labelled(x, y), 2001, "average_bic").squeeze()
    slow, _ = slow_average(np.hsplit(x, 3), y[:, 0], range(7), "average_bic")
    assert issued["mean"] == pytest.approx(slow.mean, abs=1e-9)


@pytest.mark.parametrize("always", [[], ["x1", "x3"]])
def test_the_average_of_one_model_is_that_model_s_forecast(always):
    inputs = labelled(*regression(n=31, gaps=0.05))
    options = {"always": always, "max_predictors": len(always)}
    average = gridsel.forecast(*inputs, 2001, "average_aicc", **options)
    xr.testing.assert_allclose(average[OUTLOOK], gridsel.forecast(*inputs, 2001, "aicc", **options)[OUTLOOK], 1e-12)
    assert always or (average.prob_below == 1 / 3).all()


def test_too_many_models_are_refused_with_the_cures():
    inputs = labelled(*regression(n=41, count=23))
    with pytest.raises(GridselError, match=r"4,194,304 for average_bic.* max_predictors to 11 or less, .* pooled"):
        gridsel.hindcast(*inputs, "average_bic")
    assert gridsel.forecast(*inputs, 2011, "average_bic", max_predictors=2)["mean"].notnull().all()


def test_a_nearly_perfect_fit_of_a_long_record_does_not_overflow():
    x, y = regression(n=400, count=7, cells=2, signal=0)
    y = x[:, [2]] + y * [1e-5, 1]
    issued = gridsel.forecast(*labelled(x, y), 2370, "average_bic")
    assert issued["mean"][0] == pytest.approx(x[-1, 2], abs=1e-4) and (issued.model == 4).all()


def test_the_tables_of_student_s_t_give_scipy_s_probabilities():
    t = np.array([-np.inf, -1e300, -40, *np.linspace(-6, 6, 101), 1e9, np.inf, np.nan])[:, None]
    dof = np.array([1, 2, 7, 44, 300])
    np.testing.assert_allclose(student_cdf(t + 0 * dof, dof), stats.t.cdf(t, dof), atol=1e-9)
