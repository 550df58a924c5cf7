"""init writes what the files say, and asks for what they do not."""

import numpy as np
import pandas as pd
import pytest
import yaml

from gridsel.workflow import starter
from samples import command, monthly_field, monthly_index, project


@pytest.fixture
def init(stored, tmp_path):
    def run(field, index, *options):
        files = stored(field, None if isinstance(field, str) else "field.nc"), stored(index, "x.dat")
        output = command("init", *files, "--out", tmp_path / "c.yaml", *options)
        return yaml.safe_load((tmp_path / "c.yaml").read_text()), output

    return run


def test_an_annual_mean_does_not_predict_its_own_summer(init, tmp_path):
    config, output = init(monthly_field(), monthly_index().resample(time="YS").mean(), "--season", "JJA")
    assert config["predictors"]["x"]["season"] == "Jan-Dec" and "A GUESS" in output
    assert "Jan-Dec 1970 predicts Jun-Aug 1971" in command("check", tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("index", "key"), [(monthly_index()[6::12], "season"), (monthly_index().resample(time="QS-DEC").mean(), "covers")]
)
def test_what_a_file_cannot_say_is_left_for_the_user(index, key, init, tmp_path):
    config, output = init(monthly_field(), index)
    assert config["predictors"]["x"][key] is None and "NEEDED" in output
    assert f"Set {key}" in command("check", tmp_path / "c.yaml", fails=True)


@pytest.mark.parametrize(
    ("name", "units", "how"),
    [("tas", "degC", "mean"), ("pr", "kg m-2 s-1", "total"), ("pre", "mm/month", "sum"), ("rain", "mm", "sum")],
)
def test_how_follows_the_units(name, units, how, init, tmp_path):
    field = monthly_field() / 86400 if units.endswith("s-1") else monthly_field()
    config, _ = init(field.rename(name).assign_attrs(units=units), monthly_index())
    assert config["predictand"]["how"] == how
    command("check", tmp_path / "c.yaml")


def test_a_column_that_never_changes_is_not_the_index(init):
    table = monthly_index().to_dataframe().assign(station=40214)[["station", "nino"]]
    config, _ = init(monthly_field(), table.to_csv())
    assert config["predictors"]["x"].get("column", "nino") == "nino"


def test_a_choice_among_columns_skips_the_bookkeeping_and_is_marked(init):
    table = monthly_index().to_dataframe()
    table = table.assign(doy=table.index.day_of_year, month_val=table.index.month, soi=-table["nino"])
    config, output = init(monthly_field(), table[["doy", "month_val", "nino", "soi"]].to_csv())
    assert config["predictors"]["x"]["column"] == "nino" and "A GUESS; or: soi\n" in output


def test_one_file_s_code_leaves_another_s_guard_on(stored, tmp_path):
    field, index = monthly_field(), monthly_index()
    field[5], index[7] = -9999, -99.9
    files = stored(field), stored(index.to_series().to_csv())
    assert "holds -99.9" in command("init", *files, "--missing", "-9999", "--out", "-", fails=True)


def test_padding_at_the_end_is_not_data(tmp_path):
    field = monthly_field()
    field.loc["1999-03":] = np.nan
    assert "Forecast for Dec 1999-Feb 2000" in command("check", project(tmp_path, field, forecast={}))
    assert "years: [1971, 1999]" in command("init", tmp_path / "field.nc", "--out", "-")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictors": {"x": {"path": "years.csv"}}}, "does not say of which months"),
        ({"predictors": {"x": {"kind": "persistence", "season": "SON"}}}, "cannot give SON"),
        ({"predictand": {"path": "field.nc", "season": ["DJF", "JJA"]}}, "one season only"),
    ],
)
def test_values_by_plain_year_are_never_relabelled(settings, message, tmp_path):
    yearly = monthly_field().groupby("time.year").mean()
    pd.Series(np.arange(40.0) % 7, pd.RangeIndex(1965, 2005, name="year"), name="x").to_csv(tmp_path / "years.csv")
    assert message in command("check", project(tmp_path, yearly, **settings), fails=True)


def test_a_predictor_is_opened_once(init, monkeypatch):
    opened = []
    open_field = starter.open_field

    def counting(files, **options):
        opened.append(files[0].name)
        return open_field(files, **options)

    monkeypatch.setattr(starter, "open_field", counting)
    init(monthly_field(), monthly_index())
    assert opened == ["field.nc", "x.dat"]


def test_a_forecast_is_paired_with_the_hindcast_of_its_own_system_number(stored, tmp_path):
    def runs(name, system, years):
        starts = pd.to_datetime([f"{year}-11-01" for year in years])
        one_map = monthly_field().isel(time=0, drop=True).assign_attrs(GRIB_system=system)
        return stored(one_map.expand_dims(forecast_reference_time=starts, forecastMonth=[1, 2, 3, 4]), name)

    hindcasts = [runs(name, system, range(1971, 1999)) for name, system in (("a.nc", 4), ("b.nc", 5))]
    forecasts = [runs(name, system, [1999]) for name, system in (("c.nc", 4), ("d.nc", 5))]
    config = yaml.safe_load(command("init", stored(monthly_field()), *hindcasts, *forecasts, "--out", "-"))
    paths = [system["path"] for system in config["predictors"]["models"]["systems"].values()]
    assert paths == [[str(hindcast), str(forecast)] for hindcast, forecast in zip(hindcasts, forecasts, strict=True)]
