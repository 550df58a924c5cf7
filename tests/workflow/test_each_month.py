"""Issue dates, zones, products and the running record."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gridsel
from gridsel.plots.outlook import outlook_map
from gridsel.results.record import Record
from gridsel.results.verdicts import whole_percents
from gridsel.verification.references import reference_forecasts
from samples import command, monthly_field, monthly_index, project

PAGE = (Path(__file__).parents[2] / "docs" / "monthly.md").read_text(encoding="utf-8")
ZONES = gridsel.SAMPLE / "pacific_zones.geojson"
PACIFIC = {"lat": (-5, 5, 35), "lon": (150, 180, 190, 240)}


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def opened(path):
    with gridsel.open_result(path) as result:
        return result.load()


def model(start_months=(7, 8, 9, 10), seed=5):
    starts = pd.date_range("1970", "2001-12", freq="MS")
    starts = starts[starts.month.isin(start_months)]
    coords = {"start": starts, "lead": ("lead", np.arange(7), {"units": "months"}), **PACIFIC}
    coords |= {name: list(values) for name, values in PACIFIC.items()}
    values = np.random.default_rng(seed).normal(size=(len(starts), 7, 3, 4))
    return xr.DataArray(values, coords, ("start", "lead", "lat", "lon"), "tas", {"units": "degC"})


def test_the_page_s_commands(tmp_path, monkeypatch):
    shutil.copytree(gridsel.SAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("monthly.yaml").write_text(block("yaml"))
    outputs = [command(*shlex.split(line)[1:]) for line in block("sh").splitlines()]
    assert "Jul-Sep 2010 predicts Nov 2010-Mar 2011" in outputs[2]
    (first_run,) = Path("results/2010-09/archive").glob("*/forecast.nc")
    xr.testing.assert_equal(opened(first_run), opened("results/2010-09/forecast.nc"))
    leads = pd.read_csv("results/2010-09/leads.csv").set_index("lead")
    for issue, lead in (("2010-09", 2), ("2010-10", 1)):
        assert leads.rpss_mean[lead] == pytest.approx(opened(f"results/{issue}/forecast.nc").rpss_mean)
    record = pd.read_csv("results/verification/record.csv")
    assert record.which.tolist()[:7] == ["all", "1", "2", "West", "Date line", "East", "North"]
    assert len(list(Path("results/verification").glob("*/verification.png"))) == record.n_forecasts[0] == 2
    assert "Zone Date line" in command("explain", "monthly.yaml", "--issue", "2010-09", "--lat", 0, "--lon", -175)


def test_nothing_since_the_issue_date_moves_a_forecast(tmp_path):
    predictors = {
        "nino": {"path": "index.csv"},
        "fixed": {"path": "index.csv", "season": "ASO"},
        "last": {"kind": "persistence"},
        "sst": {"kind": "eofs", "path": "field.nc", "modes": 1},
        "models": {"kind": "multimodel", "systems": {"a": {"path": "model.nc"}}},
    }
    predictand = {"path": "field.nc", "season": "SON, DJF", "zones": {"path": str(ZONES), "with_cells": True}}
    results = []
    for change in (0, 1):
        field, index, runs = monthly_field(**PACIFIC), monthly_index(), model()
        field[:50, 0, 1] = np.nan
        for data, dim, first_changed in (
            (field, "time", "1998-09"),
            (index, "time", "1998-09"),
            (runs, "start", "1998-10"),
        ):
            later = data.loc[{dim: slice(first_changed, None)}]
            later += change * np.random.default_rng(1).normal(size=later.shape)
        config = project(tmp_path, field, predictand=predictand, predictors=predictors, output=f"results{change}")
        index.to_dataframe().to_csv(tmp_path / "index.csv")
        runs.to_netcdf(tmp_path / "model.nc")
        output = command("run", config, "--issue", "1998-09")
        results.append([opened(path) for path in sorted((tmp_path / f"results{change}").rglob("*.nc"))])
    assert len(results[0]) == 24
    for before, after in zip(*results, strict=True):
        xr.testing.assert_equal(before, after)
    assert "the forecast issued in Sep 1998 predicts Dec 1998-Feb 1999" in output
    assert "nino: Jun-Aug 1998 predicts Sep-Nov 1998" in output and "nino: Jun-Aug 1971 predicts Dec 1971" in output
    assert "fixed is of Aug-Oct 1997, nearly a year before" in output


def test_python_pairs_at_the_lead_even_if_the_predictors_are_whole():
    field, index = monthly_field(), monthly_index()
    winter = gridsel.seasonal(field, "DJF", known_by="Sep 1998")
    issued = gridsel.forecast(winter, {"nino": gridsel.seasonal(index, "SON")})
    assert issued.issue == "1998-09" and issued.pairing == "nino: Sep-Nov 1997 predicts Dec 1998-Feb 1999"
    late = gridsel.seasonal(model().mean(["lat", "lon"]), "DJF", issued="Oct")
    with pytest.raises(gridsel.GridselError, match="started after the issue date"):
        gridsel.hindcast(winter, {"model": late})


@pytest.mark.parametrize("base_period", [None, (1971, 1990)])
def test_no_reference_sees_a_season_that_is_unfinished_at_the_issue(base_period):
    predictand = gridsel.seasonal(monthly_field(), "OND", known_by="2001-11")
    past = gridsel.hindcast(predictand, {"trend": gridsel.Trend()}, scheme="past", base_period=base_period)
    changed = past.copy(deep=True)
    changed["observed"].loc[{"year": 1995}] += 5
    assert abs(gridsel.score(past, reference="trend", resamples=0).msss).max() < 1e-9
    for reference in ("trend", "normal", "persistence"):
        before, after = (reference_forecasts(one, Record.of(past), reference)[1].mean for one in (past, changed))
        has_moved = past.year[(abs(after - before) > 1e-9).any(axis=1)]
        assert has_moved.min() == 1997


def test_a_hindcast_does_not_see_a_season_that_is_unfinished_at_its_issue():
    autumn = gridsel.seasonal(monthly_field(), "OND", known_by="2001-11")
    changed = autumn + (autumn.year == 1995)
    before, after = (gridsel.hindcast(y, {"trend": gridsel.Trend()}, scheme="past")["mean"] for y in (autumn, changed))
    assert before.sel(year=1996).equals(after.sel(year=1996)) and not before.sel(year=1997).equals(after.sel(year=1997))


def test_the_next_seasons_and_stale_predictors(tmp_path):
    systems = {"early": {"path": "early.nc"}, "late": {"path": "late.nc"}}
    predictors = {"nino": {"path": "index.csv"}, "models": {"kind": "multimodel", "systems": systems}}
    config = project(tmp_path, predictand={"path": "field.nc", "season": "Next 2"}, predictors=predictors)
    monthly_index().sel(time=slice("1998-07")).to_dataframe().to_csv(tmp_path / "index.csv")
    model().sel(start=slice("1998-08")).to_netcdf(tmp_path / "early.nc")
    model([10]).to_netcdf(tmp_path / "late.nc")
    command("run", config, "--issue", "1998-09")
    issued = opened(tmp_path / "results/1998-09/NDJ/forecast.nc")
    assert issued.target == "Nov 1998-Jan 1999" and (tmp_path / "results/1998-09/OND").is_dir()
    assert "nino is stale: it lacks Aug 1998, so May-Jul 1998 is used" in issued.warnings
    assert "early is stale: its latest run for NDJ started in Aug 1998" in issued.warnings
    assert "late is left out" in issued.warnings
    assert "need an issue date" in command("run", config, fails=True)
    assert "nino has no value" in command("run", config, "--issue", "1999-09", fails=True)


@pytest.mark.parametrize(
    ("issue", "message"),
    [("1998-13", "no issue date"), ("Sept", "no issue date"), ("2998-09", "not come yet"), ("1950-09", "later issue")],
)
def test_impossible_issue_dates(issue, message, tmp_path):
    assert message in command("run", project(tmp_path), "--issue", issue, fails=True)
    assert not (tmp_path / "results").exists()


def test_a_stored_config_keeps_what_a_predictor_inherits(tmp_path):
    predictand = {"path": "field.nc", "season": "DJF", "how": "sum", "units": "mm"}
    command("run", project(tmp_path, predictand=predictand, predictors={"last": {"kind": "persistence"}}))
    first = opened(tmp_path / "results/selection.nc")
    command("run", tmp_path / "results/selection.nc")
    xr.testing.assert_equal(opened(tmp_path / "results/selection.nc"), first)


def test_the_running_record_is_that_of_its_definitions():
    field, nino = monthly_field(lat=[-5, 5]), gridsel.seasonal(monthly_index(), "JJA")
    forecasts = []
    for issue in ("1996-09", "1997-09", "1998-10", "1999-10"):
        forecasts.append(gridsel.forecast(gridsel.seasonal(field, "OND", known_by=issue), {"nino": nino}))
    observed = gridsel.seasonal(field, "OND")
    record = gridsel.verify(forecasts, [gridsel.seasonal(field, "MAM"), observed])
    joined = xr.concat(
        [one.drop_dims("training_year") for one in forecasts], "year", data_vars="all", combine_attrs="drop"
    )
    values = observed.sel(year=slice(1996, 1999)).values
    below, above = values < joined.threshold_low.values, values > joined.threshold_high.values
    chance = np.select([below, above], [joined.prob_below, joined.prob_above], joined.prob_normal)
    rps = (joined.prob_below.values - below) ** 2 + (joined.prob_above.values - above) ** 2
    of_climate = (joined.climate_below.values - below) ** 2 + (joined.climate_above.values - above) ** 2
    assert record.rpss == pytest.approx(1 - rps.sum() / of_climate.sum())
    assert record.rpss_by_lead.sel(lead=0) == pytest.approx(1 - rps[2:].sum() / of_climate[2:].sum())
    assert record.ignorance == pytest.approx(-np.log2(chance).mean())
    steps = (50 * joined.prob_above.values).astype(int)
    pairs_in_order = stats.mannwhitneyu(steps[above], steps[~above]).statistic
    assert record.roc_above == pytest.approx(pairs_in_order / above.sum() / (~above).sum())


def test_cpt_s_files_score_as_the_forecasts_that_they_came_from(tmp_path):
    command("run", project(tmp_path, forecast={"base_period": "1971-1995"}), "--issue", "1998-11")
    folder = tmp_path / "results/1998-11"
    command("verify", folder, tmp_path / "field.nc")
    arguments = folder / "forecast_cpt.tsv", tmp_path / "field.nc", "--base-period", "1971-1995"
    command("verify", *arguments, "--out", tmp_path / "cpt")
    own, of_cpt = opened(folder / "verification/verification.nc"), opened(tmp_path / "cpt/verification.nc")
    assert abs(of_cpt.rpss - own.rpss) < 1e-4 and abs(of_cpt.hit_rate - own.hit_rate) < 1e-9


@given(st.lists(st.floats(0.001, 1), min_size=3, max_size=3))
def test_whole_percents_sum_to_100(weights):
    chances = np.array(weights)[:, None] / sum(weights)
    percents = whole_percents(chances)
    assert percents.sum() == 100 and (abs(percents - 100 * chances) < 1).all()
    assert whole_percents(np.full((3, 1), 1 / 3)).ravel().tolist() == [33, 34, 33]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_chances_of_less_and_percent_of_normal(family):
    rain = gridsel.seasonal(monthly_field(), "DJF").rename("rain").assign_attrs(units="mm")
    rain = (4 * (rain - 12)).round() if family == "poisson" else rain
    limits = {"under": [0, 12, 15], "exceed": [11, 15], "under_percentiles": [100 / 3]}
    issued = gridsel.forecast(rain, {"trend": gridsel.Trend()}, family=family, **limits)
    assert (issued.prob_under_0 == 0).all()
    pair = ("prob_under_12", "prob_over_11") if family == "poisson" else ("prob_under_15", "prob_over_15")
    np.testing.assert_allclose(issued[pair[0]] + issued[pair[1]], 1, atol=1e-9)
    np.testing.assert_allclose(issued.prob_under_p33_333333333333, issued.prob_below, atol=0.01)
    np.testing.assert_allclose(issued.percent_of_normal, 100 * issued["mean"] / issued.climatology)


def test_an_onset_date_gets_its_own_words_and_neutral_colours(tmp_path):
    sst = monthly_field(lat=range(-10, 11, 5), lon=range(50, 220, 10))
    sst.to_netcdf(tmp_path / "sst.nc")
    dipole = gridsel.box_mean(gridsel.seasonal(sst, "JJA"), "iod").values[:, None]
    days = (310 - 12 * stats.zscore(dipole) + np.random.default_rng(0).normal(0, 4, (32, 5))).round()
    # As xclim gives it: stamped at the start of each year from July.
    coords = {"time": pd.date_range("1970-07", periods=32, freq="YS-JUL"), "station": list("abcde")}
    coords |= {"lat": ("station", np.arange(5.0)), "lon": ("station", np.arange(5.0))}
    attrs = {"units": "1", "is_dayofyear": 1, "long_name": "Start of the rain season"}
    xr.DataArray(days, coords, ("time", "station"), "rain_season_start", attrs).to_netcdf(tmp_path / "onset.nc")
    (tmp_path / "onset.yaml").write_text(block("yml") + "figures: false")
    command("run", tmp_path / "onset.yaml", "--issue", "1997-09")
    issued = opened(tmp_path / "results/1997-09/forecast.nc")
    assert issued.is_neutral and issued.transform == "none" and issued.rpss_mean > 0.3
    table = pd.read_csv(tmp_path / "results/1997-09/outlook.csv")
    assert (table[["early_%", "near normal_%", "late_%"]].sum(axis=1) == 100).all()
    np.testing.assert_allclose(table["late_%"], 100 * issued.prob_above, atol=1)
    assert {"Early, %", "Late, %"} < {axes.get_xlabel() for axes in outlook_map(issued).axes}


def test_botswana_s_stations_and_zones_month_by_month(shared, tmp_path):
    stations = shared / "stations/botswana_monthly.csv"
    zones = {"path": str(shared / "zones/Botswana.geojson"), "with_cells": True}
    settings = {
        "predictand": {"path": str(stations), "missing": -9999, "how": "sum", "season": "DJF", "zones": zones},
        "predictors": {"NINO3.4": {"path": str(shared / "indices/nina34.data")}},
        "figures": False,
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    for month in ("09", "10", "11"):
        command("run", tmp_path / "config.yaml", "--issue", f"2015-{month}")
    command("verify", tmp_path / "results", stations)
    for cells in ("zones", "stations"):
        record = opened(tmp_path / "results/verification" / cells / "record.nc")
        assert record.lead.values.tolist() == [1, 2, 3] and record.rpss > 0


def test_one_early_cell_does_not_stand_for_a_field_that_is_late(tmp_path):
    field = monthly_field()
    field.loc["1998-08":, 0:] = np.nan
    predictors = {"last": {"kind": "persistence"}, "box": {"path": "field.nc", "box": {"lon": [-20, 0]}}}
    output = command("check", project(tmp_path, field, predictors=predictors), "--issue", "1998-09")
    assert "last is stale: it lacks Aug 1998" in output and "box is stale: it lacks Aug 1998" in output


@pytest.mark.parametrize("fault", ["few hindcasts", "leads missing"])
def test_a_start_month_that_cannot_serve_gives_way_to_an_earlier_one(fault, tmp_path):
    runs = model([8, 9])
    if fault == "few hindcasts":
        runs = runs[(runs.start.dt.month == 8) | (runs.start.dt.year > 1996)]
    else:
        runs.loc["1998-09", 4:] = np.nan
    runs.to_netcdf(tmp_path / "model.nc")
    config = project(tmp_path, monthly_field(**PACIFIC), predictors={"model": {"path": "model.nc"}})
    assert "its latest run for DJF started in Aug 1998" in command("check", config, "--issue", "1998-09")
    begun = command("check", config, "--issue", "1997-10", "--set", "predictors.model.season=SON")
    assert "for Sep-Nov 1997 predicts Dec 1997-Feb 1998" in begun


def test_zones_are_verified_as_they_were_issued(tmp_path):
    field, zones = monthly_field(**PACIFIC), Path(shutil.copy(ZONES, tmp_path))
    predictand = {"path": "field.nc", "season": "DJF", "zones": zones.name, "region": {"lat": [0, 40]}}
    command("run", project(tmp_path, field, predictand=predictand), "--issue", "1998-09")
    expected = gridsel.zone_means(gridsel.seasonal(field[:, 1:], "DJF"), zones).sel(year=1999)
    for change in (lambda: None, lambda: zones.write_text(zones.read_text().replace("160", "150")), zones.unlink):
        change()
        command("verify", tmp_path / "results", tmp_path / "field.nc")
        np.testing.assert_allclose(opened(tmp_path / "results/1998-09/verification/verification.nc").observed, expected)
    command("verify", tmp_path / "results/1998-09/forecast_cpt.tsv", tmp_path / "field.nc", "--zones", ZONES)
    assert opened(tmp_path / "results/1998-09/verification/record.nc").sizes["zone"] == 4


def test_days_on_both_sides_of_the_new_year_are_refused():
    days = xr.DataArray((350 + 7 * np.arange(20) % 30) % 365 + 1, {"year": 1990 + np.arange(20)}, name="onset")
    with pytest.raises(gridsel.GridselError, match="both sides of the new year"):
        gridsel.forecast(days, {"trend": gridsel.Trend()})


def test_one_season_s_folder_can_be_drawn_by_itself(tmp_path):
    command("run", project(tmp_path, figures="frequency"), "--set", "predictand.season=DJF,MAM")
    command("plot", tmp_path / "results/MAM", "frequency", "agreement")
    drawn = {path.relative_to(tmp_path / "results").as_posix() for path in tmp_path.rglob("*.png")}
    assert drawn == {"DJF/figures/frequency.png", "MAM/figures/frequency.png", "MAM/figures/agreement.png"}
