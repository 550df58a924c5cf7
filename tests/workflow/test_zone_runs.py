"""Configs whose predictand is in zones."""

import json

import numpy as np
import pytest
import shapely
import xarray as xr

from samples import command, monthly_field, project


@pytest.fixture(autouse=True)
def zone(tmp_path):
    (tmp_path / "zone.json").write_text(json.dumps(shapely.geometry.mapping(shapely.box(-25, -15, 15, 15))))


def test_a_forecast_year_before_the_record_does_not_empty_the_zones(tmp_path):
    predictand = {"path": "field.nc", "season": "DJF", "zones": "zone.json"}
    output = command("check", project(tmp_path, predictand=predictand, forecast={"year": 1950}), fails=True)
    assert "1950" in output and "no data" not in output


@pytest.mark.parametrize(
    ("predictand", "forecast"), [({}, {"year": 1999}), ({"years": [1975, 1998]}, True)], ids=["year", "years"]
)
def test_nothing_since_its_season_began_moves_a_zone_s_forecast(predictand, forecast, tmp_path):
    sections = {
        "predictand": {"path": "field.nc", "season": "DJF", "zones": "zone.json"} | predictand,
        # The last OND that ends before December 1998 is that of 1997.
        "predictors": {"last": {"kind": "persistence"}, "autumn": {"path": "field.nc", "season": "OND"}},
        "selection": {"always": ["last", "autumn"]},
    }
    results = []
    for change in (0, 5):
        field = monthly_field()
        field.loc[:"1994-12", 0, 0] = field.loc[:"1998-11", 10, 10] = np.nan
        field.loc["1998-12":, 0:, 0:] += change
        command("run", project(tmp_path, field, **sections, forecast=forecast, output=f"results{change}"))
        results.append(xr.load_dataset(tmp_path / f"results{change}/forecast.nc"))
    assert results[0]["mean"].notnull().all()
    xr.testing.assert_allclose(*results)
