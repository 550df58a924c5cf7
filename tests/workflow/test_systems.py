import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import gridsel
from gridsel.results.record import Record
from gridsel.results.schema import by_system
from gridsel.workflow.system_files import short_names, system_stem
from samples import command, monthly_field, project


def save_system(path, years, seed=0, lon=(-30, -15, 0, 15)):
    """November's runs of a model, whose leads 1 to 3 give DJF."""
    starts = pd.to_datetime([f"{year}-11-01" for year in years])
    values = np.random.default_rng([seed, years[0]]).normal(size=(len(years), 4, 3, len(lon)))
    coords = {"S": starts, "L": ("L", np.arange(4) + 0.5, {"units": "months"}), "lat": [-12.0, 0, 12], "lon": list(lon)}
    xr.DataArray(values, coords, ("S", "L", "lat", "lon"), "t2m").to_netcdf(path)
    return path.name


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monthly_field().to_netcdf("observed.nc")
    for seed, name in enumerate(["A1", "A10", "B"]):
        save_system(tmp_path / f"tas_{name}_hindcast_1970-2000.nc", range(1970, 2001), seed, (-30, -15 + seed, 0, 15))
        save_system(tmp_path / f"tas_{name}_fcst_2001.nc", [2001], seed, (-30, -15 + seed, 0, 15))
    return tmp_path


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 0, 3, 4, 1, 2], [1, 3, 5, 0, 2, 4]])
def test_init_pairs_each_hindcast_with_its_forecast_in_any_order(folder, order):
    files = sorted(path.name for path in folder.glob("tas_*"))
    config = yaml.safe_load(command("init", "observed.nc", *[files[place] for place in order], "--out", "-"))
    paths = {name: system["path"] for name, system in config["predictors"]["models"]["systems"].items()}
    assert paths == {n: [f"tas_{n}_hindcast_1970-2000.nc", f"tas_{n}_fcst_2001.nc"] for n in ("A1", "A10", "B")}
    assert config["forecast"] == {"year": 2002}


def test_names_lose_only_what_all_the_files_share():
    stems = [system_stem(name) for name in ("x/CFSv2fcst_PRCP_iniNov2020.tsv", "GEM5-NEMO_PRCP_iniNov.tsv.gz")]
    assert short_names(stems) == ["CFSv2", "GEM5-NEMO"]


def test_a_late_forecast_is_left_out_of_every_result_with_a_message(folder):
    command("init", "observed.nc", *sorted(folder.glob("tas_*")))
    (folder / "tas_B_fcst_2001.nc").unlink()
    assert "B is read without" in command("check", "gridsel.yaml")
    printed = command("run", "gridsel.yaml", "--set", "skill={}")
    assert "B has no forecast for Dec 2001-Feb 2002, and is left out" in printed and "all systems, by CCA" in printed
    for name in ("forecast", "skill", "systems", "patterns"):
        assert set(Record.of(xr.load_dataset(folder / "results" / f"{name}.nc")).systems) == {"A1", "A10"}
    drawn = {path.stem for path in (folder / "results" / "figures").iterdir()}
    assert drawn >= {"systems", "systems_added", "forecast_systems", "patterns", "patterns_2", "pattern_responses"}
    explained = command("explain", "gridsel.yaml", "--lat", 0, "--lon", 0)
    assert "local values of A10, A1;" in explained and "A10" in explained.split("System")[1]
    (folder / "tas_A1_hindcast_1970-2000.nc").unlink()
    assert "A1 has no hindcast of any training year" in command("check", "gridsel.yaml", fails=True)


def test_keys_beside_the_systems_reach_each_and_give_what_python_gives(folder):
    systems = {name: {"path": f"tas_{name}_*.nc"} for name in ("A1", "B")}
    models = {"kind": "multimodel", "region": {"lon": [-20, 20]}, "systems": systems}
    pattern = {"kind": "pattern", "path": "observed.nc", "season": "Jul"}
    command("run", project(folder, predictors={"models": models, "july": pattern}, forecast={"method": "cca"}))

    def season(path, name):
        return gridsel.seasonal(gridsel.open_field(path), name).compute()

    fields = {name: gridsel.region(season(own["path"], "DJF"), models["region"]) for name, own in systems.items()}
    predictors = {"models": gridsel.MultiModel(fields), "july": gridsel.Pattern(season("observed.nc", "Jul"))}
    expected = gridsel.forecast(season("field.nc", "DJF"), predictors, method="cca")
    xr.testing.assert_allclose(xr.load_dataset(folder / "results" / "forecast.nc").prob_above, expected.prob_above)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ({"kind": "multimodel", "path": "observed.nc"}, "takes systems"),
        ({"systems": {"A": {"path": "observed.nc"}}}, "systems goes with kind: multimodel"),
        ({"kind": "multimodel", "systems": {"A": {"path": "observed.nc", "regrid": "linear"}}}, "takes no regrid"),
        ({"kind": "multimodel", "systems": {"A": {"path": "field.nc"}}}, "is the predictand itself"),
        ({"kind": "multimodel", "systems": {"A": {"path": ["none.nc", "nil.nc"]}}}, "predictors.models.A: "),
    ],
)
def test_a_bad_list_of_systems_is_named(folder, models, message):
    assert message in command("check", project(folder, predictors={"models": models}), fails=True)


@pytest.mark.parametrize(
    ("observed", "systems", "said"),
    [
        ("fields/tanzania_chirps_hindcast.nc", "fields/tanzania_*.nc", "Shares of the systems: cola"),
        ("multimodel/bangladesh_DJF/original/obs*", "multimodel/bangladesh_DJF/original/*.tsv", "NASA_GEOSS2S has no"),
    ],
)
def test_real_files_run_unedited_from_init_to_an_outlook(shared, tmp_path, observed, systems, said):
    command("init", *shared.glob(observed), *sorted(shared.glob(systems)), "--out", tmp_path / "config.yaml")
    assert said in command("run", tmp_path / "config.yaml", "--set", "figures=false")
    issued = xr.load_dataset(tmp_path / "results" / "forecast.nc")
    assert issued.rpss_mean > 0.05 and issued.prob_above.count() > 700
    if "system_contribution_cola" in issued:
        parts = sum(by_system(issued, "system_contribution").values())
        np.testing.assert_allclose(parts, issued.contribution_models, atol=1e-9)


def test_later_years_do_not_reach_the_skill_of_the_systems(folder):
    models = {"kind": "multimodel", "systems": {name: {"path": f"tas_{name}_*.nc"} for name in ("A1", "B")}}
    tables = []
    for later in (0, 5):
        field = monthly_field()
        field.loc["1995-12":] += later * np.arange(73)[:, None, None] % 3
        command("run", project(folder, field, predictors={"models": models}, forecast={"year": 1996}))
        tables.append(xr.load_dataset(folder / "results" / "systems.nc"))
    xr.testing.assert_equal(*tables)
    assert (tables[0].n_years == 25).all()
