import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import brute_force
import gridsel
from gridsel.kernels import search as searches
from gridsel.kernels.ftest import ftest_table
from gridsel.selection.methods import TIPPETT
from samples import labelled, regression

CRITERIA = TIPPETT[:6]


def by(search, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searches, "_enumeration_is_faster", lambda *_: search == "enumeration")
        return gridsel.select(*arguments, min_years=10, **options)


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(6, 14),
    rho=st.sampled_from([0, 0.3, 0.95, 0.999]),
    signal=st.sampled_from([0, 0.3, 30]),
    gaps=st.sampled_from([0, 0.05]),
    methods=st.lists(st.sampled_from(CRITERIA), min_size=1, unique=True),
    options=st.sampled_from([{}, {"max_predictors": 3}, {"always": ["x2", "x5"]}]),
)
def test_the_searches_agree_on_every_cell(seed, count, rho, signal, gaps, methods, options):
    data = labelled(*regression(seed, 40, count, 100, rho, signal, gaps))
    assert by("enumeration", *data, methods, **options).equals(by("bound", *data, methods, **options))


@given(seed=st.integers(0, 10**6), likeness=st.sampled_from([1, 1e-3, 1e-6, 0]), n=st.sampled_from([12, 30]))
def test_branch_and_bound_matches_brute_force_on_dependent_predictors(seed, likeness, n):
    x, y = regression(seed, n, 6, 2, signal=1)
    noise = np.random.default_rng(seed + 1).normal(size=(n, 2))
    x[:, 4], x[:, 5] = x[:, 0] + likeness * noise[:, 0], x[:, 1] - x[:, 2] + likeness * noise[:, 1]
    maps = by("bound", *labelled(x, y), CRITERIA)
    for method in CRITERIA:
        expected = [brute_force.choose(method, x, series, np.arange(n)) for series in y.T]
        assert maps[f"model_{method}"].values.tolist() == expected, method


def test_thirty_candidates_give_the_true_model():
    x, noise = regression(n=70, count=30, cells=8, signal=0)
    y = x[:, [3]] - x[:, [29]] + 0.01 * noise
    maps = gridsel.select(*labelled(x, y), ["bic", "ftest"])
    assert ((maps.to_dataarray()[:2].astype(int) & (1 << 3 | 1 << 29)) == (1 << 3 | 1 << 29)).all()
    limited = gridsel.select(*labelled(x, y), ["bic", "loo"], max_predictors=2)
    assert (limited.model_bic == 1 << 3 | 1 << 29).all() and limited.model_loo.equals(limited.model_bic)


@pytest.mark.parametrize("alpha", [0.9, 0.05, 1e-9])
def test_critical_ratios_are_those_of_the_f_distribution(alpha):
    n, size = np.meshgrid(np.arange(25, 200), np.arange(1, 21), indexing="ij")
    ratio = ftest_table(199, 0, 20, alpha)[25:, 1:, 0]
    statistic = (1 / ratio - 1) * (n - size - 1) / size
    np.testing.assert_allclose(stats.f.sf(statistic, size, n - size - 1), alpha, rtol=1e-8)
