"""`year_weight` is the one variable of a forecast that is no map, and all that reads a forecast must allow for it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gridsel
from gridsel.io import cpt_export
from samples import command, monthly_field, monthly_index, project

LINE = "Past years with the most weight: "


def field_with(slope):
    field = monthly_field()
    signal = slope * np.roll(monthly_index().values, 3)[:, None, None]
    return field.copy(data=signal + np.random.default_rng(0).normal(size=field.shape))


def test_the_summary_names_the_years_most_like_the_target(tmp_path):
    autumn = gridsel.seasonal(monthly_index(), "SON").to_series()
    peak = int(autumn[15:].abs().idxmax())
    alike = (autumn.loc[: peak - 1] * np.sign(autumn[peak])).nlargest(3).index + 1
    predictors = {"nino": {"path": "index.csv", "season": "SON"}}
    config = project(tmp_path, field_with(1), predictors=predictors, forecast={"year": peak + 1})
    assert f"{LINE}{', '.join(map(str, alike))}\n" in command("run", config)
    weights = xr.load_dataset(tmp_path / "results/forecast.nc").year_weight
    assert weights.sum() == pytest.approx(1) and weights.training_year.values.tolist() == list(range(1971, peak + 1))


def test_a_forecast_without_signal_names_no_years(tmp_path):
    assert LINE not in command("run", project(tmp_path, field_with(0), forecast={}))


def test_stations_keep_one_row_each_and_are_explained_and_verified(tmp_path):
    stations = monthly_field().stack(station=["lat", "lon"]).reset_index("station")
    stations = stations.assign_coords(station=[f"S{number}" for number in range(12)])
    config = project(tmp_path, stations, forecast={"year": 2000})
    command("run", config)
    assert len(pd.read_csv(tmp_path / "results/forecast.csv")) == 12
    assert len(pd.read_csv(tmp_path / "results/outlook.csv")) == 12
    assert "; nearby: " in command("explain", config, "--station", "S3")
    command("verify", tmp_path / "results", tmp_path / "field.nc")
    assert "year" not in xr.load_dataset(tmp_path / "results/verification/verification.nc").dims


def test_the_weights_of_a_lazy_forecast_are_the_same():
    predictand = gridsel.seasonal(monthly_field(), "DJF")
    predictors = {"nino": gridsel.seasonal(monthly_index(), "SON")}
    lazy = gridsel.forecast(predictand.chunk(lon=2), predictors)
    assert lazy.year_weight.chunks
    xr.testing.assert_allclose(lazy.year_weight, gridsel.forecast(predictand, predictors).year_weight)


def test_a_forecast_of_any_size_is_written_for_cpt(monkeypatch):
    monkeypatch.setattr(cpt_export, "MAX_VALUES", 1)
    assert cpt_export.suits_cpt(gridsel.forecast(gridsel.seasonal(monthly_field(), "DJF"), {"trend": gridsel.Trend()}))
