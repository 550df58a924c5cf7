"""The outlook is grey where a place and its neighbours have no skill."""

import numpy as np
import pytest
import xarray as xr

import gridsel
from gridsel.results.verdicts import Verdict
from samples import command, monthly_field, project, world


def forecast_and_skill(rearranged=lambda predictand: predictand):
    """Every cell leans one way, and the first has no data."""
    predictand, field = world(signal=2)
    predictand[:, 0, 0] = np.nan
    index = field(signal=2).mean(["lat", "lon"])
    index[-1] = index.max()
    predictand = rearranged(predictand[:-1])
    issued = gridsel.forecast(predictand, {"index": index})
    assert (issued.outlook == Verdict.ABOVE).sum() == 119
    return issued, gridsel.score(gridsel.hindcast(predictand, {"index": index}), resamples=0)


@pytest.fixture(scope="module")
def of_grid():
    return forecast_and_skill()


def with_rpss(skill, values):
    return skill.assign(rpss=skill.rpss * 0 + values)


def test_an_unlucky_cell_in_a_skilful_region_stays_coloured(of_grid):
    issued, skill = of_grid
    rpss = np.full(skill.rpss.shape, 0.1)
    rpss[5, 5] = -0.2
    masked = gridsel.with_skill(issued, with_rpss(skill, rpss))
    assert masked.rpss[5, 5] < 0 < masked.rpss_nearby[5, 5]
    xr.testing.assert_identical(masked.outlook, issued.outlook)


def test_a_lucky_cell_in_a_map_without_skill_is_grey(of_grid):
    issued, skill = of_grid
    rpss = np.full(skill.rpss.shape, -0.03)
    rpss[5, 5] = 0.2
    masked = gridsel.with_skill(issued, with_rpss(skill, rpss))
    assert masked.rpss[5, 5] > 0 and (masked.outlook == Verdict.NO_SKILL).sum() == 119


def test_a_region_without_skill_is_grey_beside_one_with_it(of_grid):
    issued, skill = of_grid
    masked = gridsel.with_skill(issued, with_rpss(skill, np.where(skill.lon < 6, 0.2, -0.15)))
    assert (masked.outlook[1:, :4] == Verdict.ABOVE).all() and (masked.outlook[:, -4:] == Verdict.NO_SKILL).all()


def test_a_cell_without_a_forecast_has_no_nearby_skill(of_grid):
    masked = gridsel.with_skill(*of_grid)
    xr.testing.assert_equal(masked.rpss_nearby.isnull(), masked["mean"].isnull())


def test_without_the_mask_nothing_is_grey_for_lack_of_skill(of_grid):
    issued, skill = of_grid
    poor = with_rpss(skill, -0.1)
    unmasked = gridsel.with_skill(gridsel.with_skill(issued, poor), poor, mask=False)
    xr.testing.assert_identical(unmasked.outlook, issued.outlook)
    assert unmasked.rpss_nearby.max() < 0


def test_the_config_turns_the_mask_off(tmp_path):
    field = monthly_field()
    noise = field.copy(data=np.random.default_rng(3).normal(size=field.shape))
    config = project(tmp_path, noise, forecast={"method": "aic"})
    for mask, grey_cells in {"true": 12, "false": 0}.items():
        command("run", config, "--set", f"forecast.mask={mask}")
        issued = xr.load_dataset(tmp_path / "results/forecast.nc")
        assert (issued.outlook == Verdict.NO_SKILL).sum() == grey_cells and issued.rpss_nearby.max() < 0


def test_stations_without_positions_are_judged_all_together():
    issued, skill = forecast_and_skill(
        lambda grid: grid.stack(station=["lat", "lon"]).drop_vars(["station", "lat", "lon"])
    )
    for mean, verdict in {0.05: Verdict.ABOVE, -0.05: Verdict.NO_SKILL}.items():
        masked = gridsel.with_skill(issued, with_rpss(skill, mean + 0.2 * (-1) ** np.arange(120)))
        np.testing.assert_allclose(masked.rpss_nearby[1:], float(masked.rpss.mean()))
        assert (masked.outlook[1:] == verdict).all()
