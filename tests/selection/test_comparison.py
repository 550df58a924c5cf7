import numpy as np
import pytest
import xarray as xr

import gridsel
from samples import labelled, monthly_field, regression


def test_shares_count_fitted_cells_and_weight_by_area():
    coords = {"lat": [0.0, 60.0], "lon": [0.0, 5.0]}
    chosen = {"aic": [[1, 3], [0, -1]], "bic": [[1, 1], [0, -1]], "loo": [[2, 3], [0, -1]]}
    maps = xr.Dataset({f"model_{name}": (("lat", "lon"), masks) for name, masks in chosen.items()}, coords)
    shares = gridsel.compare(maps, {"two": ["aic", "bic"]})
    np.testing.assert_allclose(shares.frequency.sel({"method": "bic"}), [1 / 3, 2 / 3, 0, 0])
    np.testing.assert_allclose(shares.frequency_area.sel({"method": "bic"}), [0.2, 0.8, 0, 0])
    np.testing.assert_allclose(shares.inclusion.sel({"method": "aic"}), [2 / 3, 1 / 3])
    assert shares.agreement_area.sel({"method": "aic", "other": "loo"}) == pytest.approx(0.6)
    np.testing.assert_allclose(shares.group_agreement.sel(group=["all", "two"]), [1 / 3, 2 / 3])


def test_a_stacked_grid_keeps_its_areas():
    grid = gridsel.seasonal(monthly_field(lat=(0, 40, 80)), "DJF")
    both = [gridsel.compare(gridsel.select(y, {"t": gridsel.Trend()})) for y in (grid, grid.stack(cell=["lat", "lon"]))]
    xr.testing.assert_allclose(*both)


def test_many_predictors_keep_it_small():
    shares = gridsel.compare(gridsel.select(*labelled(*regression(n=60, count=20, cells=300)), ["aic", "bic"]))
    assert shares.sizes["model"] == 64 and shares.terms[-1] == "other"
    np.testing.assert_allclose(shares.frequency.sum("model"), 1)
    np.testing.assert_allclose(shares.size_frequency.dot(shares["size"]), shares.inclusion.sum("predictor"))
