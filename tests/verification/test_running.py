import numpy as np
import pytest
import shapely
import xarray as xr

import gridsel
from gridsel.verification.running import running_record
from samples import monthly_field, monthly_index


def test_the_running_record_weighs_each_cell_by_its_area():
    observed = gridsel.seasonal(monthly_field(lat=(0, 35, 70)), "DJF")
    nino = gridsel.seasonal(monthly_index(), "SON")
    verified = [gridsel.verify(gridsel.forecast(observed, {"nino": nino}, year), observed) for year in (2000, 2001)]
    maps = xr.concat(verified, "forecast", data_vars="all", coords="minimal", compat="override", combine_attrs="drop")
    maps["ignorance"] = -np.log2(maps.prob_observed)

    def by_area(cells):
        means = cells[["rps", "rps_climatology", "hit", "ignorance"]].weighted(np.cos(np.deg2rad(cells.lat))).mean()
        return pytest.approx([float(1 - means.rps / means.rps_climatology), float(means.hit), float(means.ignorance)])

    record = running_record(verified, {"north": shapely.box(-30, 20, 30, 85)})
    scores = ("rpss", "hit_rate", "ignorance")
    assert [record[score].item() for score in scores] == by_area(maps)
    assert [record[f"{score}_by_zone"].item() for score in scores] == by_area(maps.sel(lat=[35, 70]))
    # The reliability diagram's bins, taken together, give the share of the area that was above normal.
    above = (record.reliability_share_above * record.reliability_observed_above).sum()
    assert above == pytest.approx(float((maps.category == 2).weighted(np.cos(np.deg2rad(maps.lat))).mean()))
