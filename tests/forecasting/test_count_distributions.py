"""One cell with huge or uncertain counts costs the others nothing, and rare counts get sane forecasts."""

import tracemalloc

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import gridsel
from gridsel.kernels.count_tables import count_masses
from samples import labelled

FAMILIES = {"poisson": None, "negbin": None, "binomial": 100_000, "betabinomial": 100_000}


@pytest.mark.parametrize("family", FAMILIES)
def test_one_cell_of_huge_counts_neither_fills_the_memory_nor_moves_the_others(family):
    rng = np.random.default_rng(0)
    y = rng.poisson([2] * 300 + [20_000], (31, 301)).astype(float)
    predictand, predictors = labelled(rng.normal(size=(31, 1)), y)
    options = {"method": "aicc", "family": family, "trials": FAMILIES[family], "exceed": [1]}
    without = gridsel.forecast(predictand[:, :300], predictors, 2001, **options)
    tracemalloc.start()
    issued = gridsel.forecast(predictand, predictors, 2001, **options)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # One table of 20,000 counts at every cell would take 48 MB.
    assert peak < 20e6
    xr.testing.assert_allclose(issued.isel(cell=slice(300)), without, rtol=1e-12)
    assert 19_700 < issued.lower_80[-1] < issued.upper_80[-1] < 20_300


@pytest.mark.parametrize("family", FAMILIES)
def test_a_predictor_that_nearly_separates_the_zeros_gives_no_wild_mean(family):
    x = np.append(np.linspace(-2, 2, 30), -3)[:, None]
    y = np.zeros((31, 1))
    y[[27, 29]] = 1
    issued = gridsel.forecast(*labelled(x, y), 2001, "aicc", always="x1", family=family, trials=FAMILIES[family])
    assert 0 <= issued["mean"].item() < np.max(y)


@pytest.mark.parametrize(
    ("dispersion", "trials", "expected"),
    [
        (0.0, np.inf, stats.poisson(900)),
        (0.1, np.inf, stats.nbinom(10, 10 / 910)),
        (0.0, 3000.0, stats.binom(3000, 0.3)),
        (2.0, 3000.0, stats.betabinom(3000, 0.15, 0.35)),
    ],
)
def test_the_table_of_counts_has_scipy_s_probabilities(dispersion, trials, expected):
    reach = int(min(trials, 9000))
    (masses,) = count_masses(np.ones(1), np.array([[900.0]]), np.array([dispersion]), trials, np.array([reach]))
    np.testing.assert_allclose(masses, expected.pmf(np.arange(reach + 1)), rtol=1e-8, atol=1e-20)
