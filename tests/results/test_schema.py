import re
from dataclasses import replace
from pathlib import Path

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import gridsel
import pinned
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import Schema
from gridsel.settings import SelectionSettings
from gridsel.workflow.config import load_config
from gridsel.workflow.inputs import Sources
from gridsel.workflow.stages import check_settings
from samples import labelled, project, regression


@pytest.fixture(scope="module")
def results():
    data = pinned.inputs("negbin")
    made = pinned.selections(data, family="negbin") | pinned.forecasts(data, "aic", family="negbin", always="trend")
    made["skill"] = made.pop("climatology")
    return {name: result for name, result in made.items() if name not in ("table", "averaged")}


def test_every_result_says_its_kind_and_keeps_its_record_in_a_file(results, stored):
    for name, result in results.items():
        record = Record.of(result)
        assert record.kind == name and record.family == "negbin" and record.trends == ("trend",)
        assert all(variable.long_name for variable in result.data_vars.values())
        with gridsel.open_result(stored(result, f"{name}.nc")) as opened:
            assert Record.of(opened) == record
    assert Record.of(results["skill"]).selection == SelectionSettings(always=("trend",), family="negbin").checked()


@given(names=st.lists(st.text(min_size=1), min_size=1, max_size=4, unique=True), alpha=st.floats(0.001, 0.999))
def test_any_names_survive_the_attributes_and_the_table(results, names, alpha):
    selection = SelectionSettings(
        always=tuple(names[:1]), alpha=alpha, apart=[[*names, "x y"]], requires={names[0]: names}
    ).checked()
    record = replace(Record.of(results["forecast"]), predictors=tuple(names), selection=selection)
    assert Record.of(record.attach(xr.Dataset())) == record
    described = Schema.of(record, fitted="mean", fitted_units="K").describe(xr.Dataset({"model": 0}))
    assert len(described.model.flag_meanings.split()) == 2 ** len(names) + 1


def test_a_variable_that_the_table_lacks_is_an_error():
    with pytest.raises(KeyError, match="novelty"):
        Schema(Kind.HINDCAST, ["x"]).describe(xr.Dataset({"novelty": 0}))


def test_a_result_of_another_kind_is_refused_by_its_record(results):
    for call in (
        lambda: gridsel.score(results["forecast"]),
        lambda: gridsel.score(results["hindcast"].drop_attrs()),
        lambda: gridsel.score(results["hindcast"].drop_vars("crps")),
        lambda: gridsel.score(results["hindcast"], results["skill"]),
        lambda: gridsel.verify(results["verification"], None),
        lambda: gridsel.with_skill(results["skill"], results["forecast"]),
        lambda: gridsel.with_price(results["hindcast"], results["skill"]),
    ):
        with pytest.raises(gridsel.GridselError, match=r"takes|must be a hindcast|not a forecast"):
            call()


def test_new_skill_replaces_all_of_a_forecast_s_earlier_skill():
    predictand, predictors = labelled(*regression())
    issued = gridsel.forecast(predictand, predictors, 2000)
    for scheme in ("cv", "past"):
        issued = gridsel.with_skill(issued, gridsel.score(gridsel.hindcast(predictand[:-1], predictors, scheme=scheme)))
    record = Record.of(issued)
    assert (record.scheme, record.leave_out, record.initial_years) == ("past", None, 20)


def test_only_the_record_reads_a_result_s_attributes():
    fields = "|".join(set(Record.__annotations__) - {"season", "how"})
    reading = re.compile(rf"(?<!models\.)attrs(\[|\.get\()['\"]({fields})['\"]")
    readers = set()
    for path in Path(gridsel.__file__).parent.rglob("*.py"):
        code = [line for line in path.read_text("utf-8").splitlines() if not line.lstrip().startswith((">>>", "..."))]
        if reading.search("\n".join(code)):
            readers.add(path.name)
    assert readers == {"record.py", "migrations.py"}


def test_a_config_is_checked_without_a_graph_or_a_fit(tmp_path, monkeypatch):
    sections = {"skill": {}, "noise": {}, "diagnostics": {}, "forecast": {"year": 2001}}
    config = load_config(project(tmp_path, **sections))
    inputs = Sources(config).inputs("DJF")
    monkeypatch.setattr("gridsel.tiles._run", lambda *_: pytest.fail("a job was made"))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("something was computed")):
        issued = check_settings(config, inputs._replace(predictand=inputs.predictand.chunk()))
    assert issued.target == "Dec 2000-Feb 2001" and issued.method == "pooled"


@given(
    order=st.permutations(range(4)), seed=st.integers(0, 100), method=st.sampled_from(["bic", "loo", "lrt", "pooled"])
)
def test_the_order_of_forced_predictors_changes_nothing_but_the_bits(order, seed, method):
    predictand, predictors = labelled(*regression(seed, count=4, gaps=0.02))
    shuffled = {f"x{place + 1}": predictors[f"x{place + 1}"] for place in order}
    first, second = (
        gridsel.forecast(predictand, given, 2000, method, always=["x1", "x3"]) for given in (predictors, shuffled)
    )
    if method == "pooled":
        # Its two sweeps take the predictors in turn, so their order leaves a trace.
        for name in ("prob_below", "prob_above"):
            xr.testing.assert_allclose(first[name], second[name], atol=0.02)
        return
    xr.testing.assert_allclose(first.drop_vars("model"), second.drop_vars("model"), atol=1e-9)
    for bit, place in enumerate(order):
        np.testing.assert_array_equal(second.model >> bit & 1, first.model >> place & 1)
