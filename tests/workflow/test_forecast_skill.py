"""The skill beside the coming year's forecast, where the run has scored the same years already."""

import numpy as np
import pytest
import xarray as xr

import gridsel
from samples import command, monthly_field, monthly_index, project


@pytest.mark.parametrize(("skill", "base_period"), [({"reference": "trend"}, None), ({}, [1975, 1994])])
def test_skill_against_another_reference_does_not_stand_in_for_it(skill, base_period, tmp_path):
    field = monthly_field()
    field += 0.05 * (field.time.dt.year - 1970)
    command("run", project(tmp_path, field, skill=skill, forecast={"year": 2002, "base_period": base_period}))
    issued, scored = (xr.load_dataset(tmp_path / "results" / name) for name in ("forecast.nc", "skill.nc"))
    predictors = {"nino": gridsel.seasonal(monthly_index(), "SON"), "trend": gridsel.Trend()}
    past = gridsel.hindcast(gridsel.seasonal(field, "DJF"), predictors, base_period=base_period)
    assert issued.last_year == scored.last_year
    np.testing.assert_allclose(issued.rpss, gridsel.score(past).rpss)
