"""A forecast, and the skill beside it, stand for the year that is forecast."""

import numpy as np
import pytest
import xarray as xr

import gridsel
from gridsel.results.captions import reference_words
from gridsel.results.record import Record
from samples import command, labelled, monthly_field, monthly_index, project, regression

TREND = {"trend": gridsel.Trend()}


def drying(cells=30, years=40):
    x, y = regression(n=years + 35, count=1, cells=cells, signal=0)
    predictand, predictors = labelled(x, y - 0.06 * np.arange(len(y))[:, None], first=1941)
    return predictand.sel(year=slice(1940 + years)), predictors


@pytest.mark.parametrize("method", ["pooled", "aicc", "cca"])
@pytest.mark.parametrize("is_padded", [False, True])
def test_a_trend_is_not_carried_far_past_the_record(method, is_padded):
    predictand, predictors = drying()
    if is_padded:
        predictand = predictand.reindex(year=np.arange(1941, 2012))
    with_square = predictors | TREND | ({} if method == "cca" else {"square": gridsel.Product("trend", "trend")})
    far = gridsel.forecast(predictand, with_square, 2012, method, min_years=30)
    assert far.prob_below.mean() == pytest.approx(1 / 3, abs=0.08) and far.prob_below.notnull().all()
    assert "trend is not used: the record ends in 1980, 32 years before" in far.warnings
    near = gridsel.forecast(predictand, predictors | TREND, 1990, method, min_years=30)
    assert near.prob_below.mean() > 0.45 and "trend" not in near.warnings


@pytest.mark.parametrize("method", ["aicc", "pooled"])
def test_a_station_that_closed_long_ago_has_no_trend_of_its_own(method):
    predictand, _ = drying(years=60)
    predictand[45:, 0] = np.nan
    predictand[:, 0] *= -2
    issued = gridsel.forecast(predictand, TREND, 2001, method)
    assert issued.contribution_trend[0] <= 0 and (issued.contribution_trend[1:] < -1).all()
    np.testing.assert_allclose(issued.contribution_trend, issued["mean"] - issued.climatology, atol=1e-9)


def test_an_unused_trend_lends_the_outlook_no_skill(tmp_path):
    field = monthly_field()
    field += 0.2 * (field.time.dt.year - 1970)
    config = project(tmp_path, field, predictors={"trend": {"kind": "trend"}}, skill={}, forecast={"year": 2030})
    assert "trend is not used" in command("run", config)
    skill, issued = (xr.load_dataset(tmp_path / "results" / name) for name in ("skill.nc", "forecast.nc"))
    assert skill.rpss_mean > 0.4 and issued.rpss_mean == pytest.approx(0) and (issued.outlook == -1).all()


def test_the_skill_against_a_recent_normal_is_not_that_of_placing_old_years():
    predictand, _ = labelled(*regression(n=61, cells=1500, signal=0), first=1961)
    predictand = predictand + 0.03 * (predictand.year - 1961)
    base = {"base_period": (1991, 2020)}
    skill = gridsel.score(gridsel.hindcast(predictand[:-1], TREND, **base))
    next_year = gridsel.verify(gridsel.forecast(predictand, TREND, 2021, **base), predictand)
    assert 0 < skill.rpss_mean < next_year.rpss and (skill.n_years == 30).all()


@pytest.mark.parametrize(
    ("skill", "base_period", "scheme"),
    [({"reference": "trend"}, None, "cv"), ({}, [1975, 1994], "cv"), ({"scheme": "past"}, [1994, 2000], "cv")],
)
def test_the_skill_beside_a_forecast_is_against_its_own_normal(skill, base_period, scheme, tmp_path):
    field = monthly_field()
    field += 0.05 * (field.time.dt.year - 1970)
    command("run", project(tmp_path, field, skill=skill, forecast={"year": 2001, "base_period": base_period}))
    issued = xr.load_dataset(tmp_path / "results/forecast.nc")
    nino = gridsel.seasonal(gridsel.open_index(tmp_path / "index.csv"), "SON")
    earlier = gridsel.seasonal(field, "DJF").sel(year=slice(2000))
    past = gridsel.hindcast(earlier, {"nino": nino} | TREND, base_period=base_period, scheme=scheme)
    np.testing.assert_allclose(issued.rpss, gridsel.score(past).rpss)
    against = reference_words(Record.of(issued))
    assert against == ("the {}-{} normal".format(*base_period) if base_period else "climatology")


def test_without_a_forecast_the_skill_is_still_of_what_would_be_issued(tmp_path):
    predictors = {"nino": {"path": "index.csv"}}
    printed = command("run", project(tmp_path, predictors=predictors, skill={"leads": [0]}))
    data = gridsel.seasonal(monthly_field(), "DJF"), {"nino": gridsel.seasonal(monthly_index(), "SON")}
    pasts = [gridsel.hindcast(*data, "aicc", select_once=once) for once in (True, False)]
    once, honest = (gridsel.score(past).msss_mean for past in pasts)
    assert f"an MSSS of {once:.3f} for aicc, which scores {honest:.3f} when" in printed
    for name in ("skill", "hindcast", "leads"):
        assert xr.load_dataset(tmp_path / "results" / f"{name}.nc").method == "pooled"


@pytest.mark.parametrize("chunks", [None, {"lat": 50}])
def test_empty_cells_around_a_map_change_nothing(chunks):
    x, y = regression(n=40, count=2, cells=400, signal=0)
    axis = np.arange(120) * 0.05
    coords = {"year": 1971 + np.arange(40), "lat": axis[50:70], "lon": axis[30:50]}
    island = xr.DataArray((y + 0.35 * x[:, :1]).reshape(40, 20, 20), coords)
    _, predictors = labelled(x, y)
    alone = gridsel.forecast(island, predictors, 2010)
    for sea in (axis[20:80], axis):
        at_sea = island.reindex(lat=sea, lon=sea)
        issued = gridsel.forecast(at_sea.chunk(chunks) if chunks else at_sea, predictors, 2010)
        np.testing.assert_allclose(issued.prob_above.sel(lat=island.lat, lon=island.lon), alone.prob_above, atol=1e-6)
