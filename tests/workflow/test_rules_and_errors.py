"""Rules, factors, products and correlated errors, through the commands."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal

import gridsel
from samples import command, monthly_field, monthly_index, project

NINO = {"path": "index.csv", "season": "SON"}
PHASE = NINO | {"breaks": [-0.5, 0.5], "levels": "cold, neutral, warm"}


def phases():
    autumn = gridsel.seasonal(monthly_index(), "SON").to_series()
    return pd.cut(autumn, [-9, -0.5, 0.5, 9], right=False, labels=["cold", "neutral", "warm"]).rename("phase")


def red_field(phi):
    field = monthly_field(lat=range(8), lon=range(8))
    yearly = signal.lfilter([1], [1, -phi], np.random.default_rng(2).normal(size=(32, 8, 8)), axis=0)
    return field.copy(data=np.roll(yearly.repeat(12, axis=0), 6, axis=0))


def test_a_run_with_a_factor_a_product_and_rules_has_every_stage(tmp_path):
    predictors = {"nino": NINO, "square": {"kind": "product", "of": ["NINO", "nino"]}, "phase": PHASE}
    sections = {"diagnostics": {}, "skill": {"method": "aicc"}, "noise": {"surrogates": 19}, "forecast": {}}
    selection = {"apart": ["Nino", "phase"]}
    config = project(tmp_path, predictors=predictors, selection=selection, figures=["outlook"], **sections)
    assert "nino and phase correlate at 0.9" in command("check", config)
    assert "Rules: no two of nino, phase meet" in command("run", config)
    maps = gridsel.open_result(tmp_path / "results" / "selection.nc")
    assert set(np.unique(maps.model_aic)) <= {0, 1, 3, 4}
    assert "phase[warm] (degC above cold)" in maps.coef_phase_warm.long_name
    assert "nino + square" in command("explain", config, "--lat", 0, "--lon", 0)
    assert command("run", tmp_path / "results" / "forecast.nc", "--out", tmp_path / "again")
    assert (tmp_path / "results" / "report.html").exists()


@pytest.mark.parametrize("style", ["by year", "by month", "shouted", "numbered"])
def test_a_table_of_words_is_the_same_factor_as_the_index_that_was_cut(tmp_path, style):
    words = phases().astype(str)
    if style == "by month":
        words = pd.Series(words.values.repeat(12), monthly_index().indexes["time"], name="phase")
    if style == "shouted":
        words[::2] = words[::2].str.upper() + " "
    if style == "numbered":
        words = words.map({"cold": -1, "neutral": 0, "warm": 1})
    words.to_csv(tmp_path / "phase.csv", sep=";" if style == "shouted" else ",")
    results = []
    for phase in (PHASE, {"kind": "factor", "path": "phase.csv", "season": "SON"}):
        command("run", project(tmp_path, predictors={"phase": phase}, forecast={}))
        results.append(xr.load_dataset(tmp_path / "results" / "forecast.nc")["mean"])
    xr.testing.assert_allclose(*results)


def test_words_are_read_among_titles_gaps_and_numbers(tmp_path):
    rows = [
        "ENSO phases, 1991 to 1996",
        "",
        "Year;ONI;Phase",
        "1991;1,2;El  Niño",
        "1992;0,1;None",
        "1993;0;",
        "1994;0;NA",
    ]
    (tmp_path / "phase.csv").write_text(";\n".join([*rows, "1995;-1;la niña", "1996;0;-99"]), "cp1252")
    words = gridsel.open_index(tmp_path / "phase.csv", "phase", factor=True).to_series().fillna("gap")
    assert words.to_dict() == {1991: "el niño", 1992: "none", 1993: "gap", 1994: "gap", 1995: "la niña"}


def test_levels_choose_what_a_factor_is_measured_from(tmp_path):
    phases().to_csv(tmp_path / "phase.csv")
    phase = {"kind": "factor", "path": "phase.csv", "season": "SON", "levels": "Neutral"}
    command("run", project(tmp_path, predictors={"phase": phase}))
    assert "above neutral" in xr.load_dataset(tmp_path / "results" / "selection.nc").coef_phase_cold.long_name


def test_a_season_takes_its_prevailing_word():
    words = ["warm"] * 2 + ["cold"] * 10 + ["warm", None] + ["none"] * 10
    series = pd.Series(words, pd.date_range("2000-01", periods=24, freq="MS"))
    assert gridsel.seasonal(series, "JFM").to_series().fillna("gap").tolist() == ["warm", "gap"]
    assert gridsel.seasonal(series, "MAM").values.tolist() == ["cold", "none"]


def test_a_run_says_why_an_unseen_level_has_no_forecast(tmp_path):
    words = phases().astype(str)
    words.iloc[-1] = "extreme"
    words.to_csv(tmp_path / "phase.csv")
    phase = {"kind": "factor", "path": "phase.csv", "season": "SON"}
    output = command("run", project(tmp_path, predictors={"phase": phase}, forecast={}, figures=True))
    assert "phase is 'extreme' for 2002" in output and "unseen level: 12" in output


def test_check_suggests_a_rule_that_parts_local_predictors_of_either_sign(tmp_path):
    field = monthly_field()
    signs = xr.DataArray([1, -1, 1, -1], {"lon": field.lon})
    (monthly_index() * signs + 0.1 * field).rename("local").to_netcdf(tmp_path / "local.nc")
    predictors = {"nino": NINO, "no, #1": {"path": "local.nc", "season": "SON"}}
    config = project(tmp_path, predictors=predictors)
    output = command("check", config)
    assert "at 100% of cells" in output
    (rule,) = [line.split("apart: ")[1] for line in output.splitlines() if "apart: " in line]
    assert "are kept apart" in command("check", config, "--set", f"selection.apart={rule}")


def test_a_run_says_what_correlated_years_change(tmp_path):
    config = project(tmp_path, red_field(0.7), selection={"methods": "bic"})
    output = command("run", config)
    ordinary = xr.load_dataset(tmp_path / "results" / "selection.nc")
    assert "fake a trend" not in command("run", config, "--set", "selection.errors=ar1")
    with_ar1 = xr.load_dataset(tmp_path / "results" / "selection.nc")
    changed = float((ordinary.model_bic != with_ar1.model_bic).mean())
    assert changed > 0.2 and f"With errors: ar1, bic chooses another model at {changed:.0%} of cells" in output
    assert ordinary.autocorrelated_share > 0.7 and with_ar1.autocorrelated_share < 0.1 and with_ar1.phi.mean() > 0.5


def test_independent_years_raise_no_alarm(tmp_path):
    output = command("run", project(tmp_path, red_field(0)))
    assert "Residuals correlate from year to year at" in output and "ar1" not in output


@pytest.mark.parametrize("method", [None, "aicc"])
def test_a_run_with_correlated_errors_has_every_stage(tmp_path, method):
    sections = {"diagnostics": {}, "skill": {"reference": "persistence"}, "noise": {"surrogates": 19}}
    sections["forecast"] = {"method": method}
    config = project(tmp_path, red_field(0.7), selection={"errors": "ar1"}, figures=["forecast_c*"], **sections)
    assert f"Forecast for Dec 2001-Feb 2002 by {method or 'pooled'}" in command("run", config)
    assert "(recent errors)" in command("explain", config, "--lat", 0, "--lon", 0)
    issued = xr.load_dataset(tmp_path / "results" / "forecast.nc")
    parts = issued.contribution_nino + issued.contribution_trend + issued.carried_over
    np.testing.assert_allclose(parts, issued["mean"] - issued.climatology, atol=1e-9)


def test_counts_are_forecast_by_pooled_in_whole_numbers(tmp_path):
    field = monthly_field()
    counts = field.copy(data=np.random.default_rng(0).poisson(np.exp(field - 15.5))).drop_attrs()
    predictand = {"path": "field.nc", "season": "DJF", "how": "total"}
    config = project(tmp_path, counts, predictand=predictand, selection={"family": "poisson"}, skill={}, forecast={})
    output = command("run", config)
    assert "Forecast for Dec 2001-Feb 2002 by pooled" in output and "skill of pooled" in output
    issued = xr.load_dataset(tmp_path / "results" / "forecast.nc")
    assert (issued.lower_95 >= 0).all() and (issued.upper_95 % 1 == 0).all()


@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (NINO | {"breaks": [1, 0]}, "values that rise"),
        (NINO | {"breaks": 0, "levels": ["one"]}, "2 different levels"),
        ({"kind": "product"}, "a product takes of"),
        ({"kind": "product", "of": ["nino", "sun"]}, "Unknown part"),
        ({"path": "field.nc", "breaks": 15}, "only one series"),
        ({"path": "field.nc", "kind": "factor"}, "read from one table"),
    ],
)
def test_a_wrong_factor_or_product_gets_one_message(tmp_path, predictor, message):
    assert message in command("check", project(tmp_path, predictors={"nino": NINO, "other": predictor}), fails=True)
