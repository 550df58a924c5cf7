import numpy as np
import pytest
import xarray as xr

from gridsel.workflow.config import load_config
from samples import command, monthly_field, monthly_index, project


def test_letter_case_and_line_ends_change_nothing(tmp_path):
    clean = project(tmp_path, selection={"methods": ["aicc"]})
    text = "\ufeffPREDICTAND: {Path: field.nc, Season: dec-feb}\nPredictors:\n  nino: {PATH: index.csv, season: son}\n"
    text += "  trend: {Kind: Trend}\nSelection: {Methods: AICc}\nFigures: FALSE\nOutput: results\n"
    (tmp_path / "typed.yaml").write_text(text, encoding="utf-8", newline="\r\n")
    assert load_config(tmp_path / "typed.yaml") == load_config(clean)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("selection.min_yeras=30", "Did you mean 'min_years'"),
        ("predictand.season=DFJ", "consecutive"),
        ("predictand.years=[2003, 1962]", "first year"),
        ("predictand.years=[1800, 1850]", "complete only in 1971-2001"),
        ("predictand.path=absent.nc", "There is no file"),
        ("predictand.region={lat: [50, 60]}", "holds no cell"),
        ("predictand.mask=lnad", "Did you mean 'land'"),
        ("predictors.nino.column=ANOM", "predictors.nino: Unknown column"),
        ("predictors.trend=trend", "takes keys and values"),
        ("selection.alpha=high", "selection.alpha"),
        ("selection.min_years=99", "The best has 31 complete years"),
        ("compute.scheduler=thread", "Did you mean 'threads'"),
        ("figures", "key=value"),
        ("skill.initial_years=10", "does nothing under scheme: cv"),
        ("skill.leave_out=31", "more than half"),
    ],
)
def test_a_mistake_gives_one_clear_message(override, message, tmp_path):
    output = command("run", project(tmp_path), "--set", override, fails=True)
    assert message in output and output.count("Error") == 1
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("predictand: !!python/object/apply:os.mkdir [{folder}/made]", "line 1: not valid YAML"),
        ("output: a\noutput: b", "line 2: not valid YAML: 'output' is given twice"),
        ("predictand:\n\tpath: a", "not tabs"),
        ("", "is not a config"),
    ],
)
def test_bad_yaml_is_refused_and_runs_no_code(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text.format(folder=tmp_path))
    assert message in command("run", tmp_path / "bad.yaml", fails=True)
    assert not (tmp_path / "made").exists()


def test_check_refuses_a_forecast_that_run_would(tmp_path):
    assert "Sep-Nov 2001 predicts Dec 2001-Feb 2002" in command("check", project(tmp_path, forecast={}))
    assert "not yet published" in command("check", tmp_path / "config.yaml", "--set", "forecast.year=2030", fails=True)


def test_a_leading_zero_is_not_octal(tmp_path):
    assert load_config(project(tmp_path), ["predictand.region.lat=[-010, 040]"]).predictand.region == {"lat": (-10, 40)}


def test_init_joins_a_model_s_hindcasts_and_forecasts(shared, tmp_path):
    files = [
        shared / "fields" / f"tanzania_{name}.nc" for name in ("chirps_hindcast", "cola_hindcast", "cola_forecast")
    ]
    command("init", *files, "--out", tmp_path / "own.yaml")
    assert "Forecast for Oct-Dec 2019" in command("check", tmp_path / "own.yaml", "--set", "forecast=true")


def test_init_writes_a_config_that_runs_and_overwrites_none(tmp_path, monkeypatch):
    project(tmp_path)
    xr.Dataset(
        {"sst": monthly_field(lon=range(180, 260, 10)), "count": monthly_field(lon=range(180, 260, 10)).drop_attrs()}
    ).to_netcdf(tmp_path / "on: sea.nc")
    monkeypatch.chdir(tmp_path)
    command("init", "field.nc", "index.csv", "on: sea.nc", "--season", "JJA")
    assert "on_sea: Mar-May 1970 predicts Jun-Aug 1970" in command("run", "gridsel.yaml", "--set", "figures=false")
    assert "exists already" in command("init", "field.nc", fails=True)


OBSERVED = [
    "fields/FOSI*",
    "fields/Lesotho*",
    "fields/SEASONAL_*_OBS_*",
    "fields/SST*",
    "fields/cds*",
    "fields/data_stream*",
    "fields/prsn*",
    "fields/tanzania_chirps_hindcast.nc",
    "stations/GHCN*",
    "stations/ahccd*",
    "stations/rsa2stations.csv",
    "temperature/*",
]


@pytest.mark.parametrize("pattern", OBSERVED)
def test_init_serves_real_observations(pattern, shared, tmp_path):
    paths = list(shared.glob(pattern))
    assert paths
    for path in paths:
        config = tmp_path / f"{path.name}.yaml"
        command("init", path, shared / "indices" / "ersst5.nino.mth.91-20.ascii", "--out", config)
        assert "Models: 4" in command("check", config)


def test_check_shows_gaps_lost_years_and_collinearity_without_fitting(tmp_path):
    field = monthly_field()
    field[:, 0, 0], field[12, 1, 1] = 5.0, np.nan
    predictors = {"nino": {"path": "short.csv"}, "twin": {"path": "index.csv", "months_before": 4}}
    monthly_index()[36:].drop_isel(time=45).to_dataframe().to_csv(tmp_path / "short.csv")
    output = command("check", project(tmp_path, field, predictors=predictors))
    for expected in (
        "tas (degC)",
        "years lost to short.csv: 1971-1973, 1977",
        "constant: 1",
        "collinear: nino and twin",
        "Models: 4",
    ):
        assert expected in output
    assert not (tmp_path / "results").exists()
