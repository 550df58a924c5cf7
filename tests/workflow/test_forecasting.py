import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gridsel
from samples import command, monthly_field, monthly_index, project

SQUARE = {"type": "Polygon", "coordinates": [[[-15, -5], [5, -5], [5, 5], [-15, 5], [-15, -5]]]}


def stations():
    field = monthly_field().isel(lat=xr.Variable("station", [0, 1]), lon=xr.Variable("station", [0, 2]))
    return field.assign_coords(station=["../Arusha", "Dar es Salaam"])


@pytest.mark.parametrize("make", [monthly_field, stations])
def test_a_forecast_is_exported_and_then_verified_without_its_inputs(make, tmp_path):
    (tmp_path / "border.json").write_text(json.dumps({"type": "Feature", "geometry": SQUARE, "properties": {}}))
    config = project(tmp_path, make(), forecast={"year": 2001, "boundaries": "border.json"})
    assert "Sep-Nov 2000 predicts Dec 2000-Feb 2001" in command("run", config)
    issued = gridsel.open_result(tmp_path / "results" / "forecast.nc").load()
    exported = gridsel.seasonal(gridsel.open_field(tmp_path / "results" / "forecast_cpt.tsv"), "DJF").sel(
        year=2001, category="3"
    )
    np.testing.assert_allclose(exported.sortby("lat"), 100 * issued.prob_above, atol=1e-3)
    assert (tmp_path / "results" / "forecast.csv").exists() == (make is stations)
    for name in ("index.csv", "border.json"):
        (tmp_path / name).unlink()
    expected = gridsel.verify(issued, gridsel.seasonal(make(), "DJF"))
    assert f"{expected.rpss:.3f}" in command("verify", tmp_path / "results" / "forecast.nc", tmp_path / "field.nc")
    assert (tmp_path / "results" / "verification" / "verification.png").exists()
    make()[:-12].to_netcdf(tmp_path / "early.nc")
    assert "does not hold all of Dec 2000-Feb 2001" in command(
        "verify", tmp_path / "results", tmp_path / "early.nc", fails=True
    )


def test_learnt_predictors_skill_and_noise_run_from_a_config(tmp_path):
    lags = {f"lag{k}": {"path": "index.csv", "months_before": 1, "gap": k} for k in range(4)}
    predictors = {
        "eof": {"kind": "eofs", "path": "field.nc", "modes": 2},
        "best": {"kind": "screened", "candidates": lags},
        "patch": {"kind": "best_region", "path": "field.nc"},
    }
    config = project(tmp_path, predictors=predictors, skill=None, noise={"surrogates": 9}, selection={"methods": "bic"})
    assert "eof: an EOF of 12 series; Sep-Nov 1970 predicts" in command("check", config)
    assert "Selecting once" in command("run", config)
    skill = xr.load_dataset(tmp_path / "results" / "skill.nc")
    assert json.loads(skill.predictors) == ["eof_1", "eof_2", "best", "patch"] and skill.selection_price.mean() > 0
    assert gridsel.score(gridsel.open_result(tmp_path / "results" / "hindcast.nc")).msss.equals(skill.msss)
    assert "eof_1" in command("explain", config, "--lat", 0, "--lon", 0)


def test_a_run_gives_the_forecast_and_skill_that_python_does_with_the_same_settings(tmp_path):
    sections = {"selection": {"methods": "cv", "leave_out": 11}, "skill": {"leave_out": 3}}
    config = project(tmp_path, forecast={"method": "cv", "year": 2001, "base_period": [1981, 2000]}, **sections)
    output = command("run", config)
    saved = gridsel.open_result(tmp_path / "results" / "forecast.nc").load()
    djf = gridsel.seasonal(monthly_field(), "DJF")
    predictors = {"nino": gridsel.seasonal(monthly_index(), "SON"), "trend": gridsel.Trend()}
    issued = gridsel.forecast(djf, predictors, 2001, "cv", base_period=(1981, 2000), leave_out=11)
    np.testing.assert_allclose(saved.prob_above, issued.prob_above)
    assert (issued.model != gridsel.forecast(djf, predictors, 2001, "cv").model).any()
    past = gridsel.hindcast(djf[:-1], predictors, "cv", base_period=(1981, 2000), leave_out=3, inner_leave_out=11)
    np.testing.assert_allclose(saved.rpss, gridsel.score(past).rpss)
    assert "skill of this forecast's method against the 1981-2000 normal" in output
    assert re.search(rf"RPSS beyond the trend +{float(gridsel.score(past, 'trend').rpss_mean):.3f}", output)
    assert output.count("MSSS beyond the trend") == 2


@pytest.mark.parametrize("reference", ["normal", "persistence"])
def test_a_config_names_its_reference_and_without_a_trend_gets_no_skill_beyond_it(reference, tmp_path):
    config = project(tmp_path, predictors={"nino": {"path": "index.csv"}}, skill={"reference": reference})
    assert "beyond the trend" not in command("run", config)
    past, skill = (gridsel.open_result(tmp_path / "results" / f"{name}.nc") for name in ("hindcast", "skill"))
    np.testing.assert_allclose(skill.rpss, gridsel.score(past, reference).rpss)


def test_explain_gives_the_table_of_the_nearest_cell_or_says_why_not(tmp_path):
    field = monthly_field()
    field[:, 0, 0] = 3
    config = project(tmp_path, field, forecast={})
    command("run", config)
    output = command("explain", config, "--lat", 9, "--lon", 352)
    (saved,) = (tmp_path / "results" / "explain").glob("*.csv")
    above = xr.load_dataset(tmp_path / "results" / "forecast.nc").prob_above.sel(lat=10, lon=-10)
    assert f"above {float(above):.0%}" in output
    assert "10°N 10°W" in output and saved.with_suffix(".png").exists()
    assert pd.read_csv(saved).model[0] == xr.load_dataset(tmp_path / "results" / "selection.nc").model_aicc.sel(
        lat=10, lon=-10
    )
    assert "this cell is constant" in command("explain", config, "--lat", -10, "--lon", -20)
    assert "outside the grid" in command("explain", config, "--lat", 60, "--lon", 0, fails=True)


def curvilinear():
    field = monthly_field().rename(lat="y", lon="x")
    lat, lon = (values.variable for values in xr.broadcast(field.y + field.x / 10, field.x))
    return field.drop_vars(["y", "x"]).assign_coords(lat=lat, lon=lon.transpose(*lat.dims))


@pytest.mark.parametrize("make", [curvilinear, lambda: stations().drop_vars("station")])
def test_explain_finds_a_cell_that_only_its_position_names(make, tmp_path):
    predictors = {"nino": {"path": "index.csv"}, "local": {"path": "field.nc"}}
    config = project(tmp_path, make(), predictors=predictors, forecast={})
    command("run", config)
    issued = gridsel.open_result(tmp_path / "results" / "forecast.nc").load()
    mean = issued["mean"].where((issued.lat == 0) & (issued.lon == 0)).max().item()
    assert f"Mean {mean:.4g}," in command("explain", config, "--lat", 0, "--lon", 0)
    make().assign_coords(lat=lambda field: field.lat + 0.5).to_netcdf(tmp_path / "moved.nc")
    moved = "predictors.local.path=" + str(tmp_path / "moved.nc")
    assert "'lat' differs" in command("explain", config, "--lat", 0, "--lon", 0, "--set", moved, fails=True)


def test_a_station_s_name_stays_out_of_the_path(tmp_path):
    config = project(tmp_path, stations())
    command("explain", config, "--station", "../arusha")
    assert [path.name for path in (tmp_path / "results" / "explain").glob("*.csv")] == ["Arusha_10S_20W_DJF.csv"]
    assert "Did you mean 'Dar es Salaam'" in command("explain", config, "--station", "Dar es Salam", fails=True)
