"""verify scores a forecast only against its own quantity, in its own units."""

import numpy as np
import pytest

from samples import command, monthly_field, project, series

RAIN = (monthly_field().drop_attrs() * 10 - 70).rename("pr")
HEAT = monthly_field().drop_attrs()


def labelled(data, units):
    return data.assign_attrs(units=units) if units else data


@pytest.fixture
def verified(tmp_path):
    """Forecasts from one field, with some keys of the predictand, and then verifies against another."""

    def verify(trained_on, keys, observed, *options, fails=False, moved=False):
        predictand = {"path": "field.nc", "season": "DJF"} | keys
        trend = {"trend": {"kind": "trend"}}
        command("run", project(tmp_path, trained_on, predictand=predictand, predictors=trend, forecast={"year": 2001}))
        if moved:
            (tmp_path / "field.nc").unlink()
        observed.to_netcdf(tmp_path / "later.nc")
        return command("verify", tmp_path / "results", tmp_path / "later.nc", *options, fails=fails)

    return verify


def latest(data):
    """Too few years for their values to tell."""
    return data.sel(time=slice("2000", None))


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize(
    ("in_file", "in_config", "observed"),
    [("mm", "mm", "degC"), ("mm/day", "mm", "inches"), (None, "mm", "m"), (None, "degC", "K"), ("mm", None, "cm")],
)
def test_the_config_s_units_do_not_hide_other_ones(in_file, in_config, observed, moved, verified):
    later = labelled(latest(RAIN), observed)
    message = verified(labelled(RAIN, in_file), {"units": in_config}, later, fails=True, moved=moved)
    assert f"later.nc gives {observed}." in message and "--units" in message


def test_a_true_rate_is_not_taken_for_a_total(verified):
    later = labelled(latest(RAIN) / 30, "mm/day")
    assert "mm/day" in verified(labelled(RAIN, "mm"), {"units": "mm", "how": "sum"}, later, fails=True)


@pytest.mark.parametrize(
    ("in_file", "observed", "moved"),
    [
        ("mm/day", "mm/day", False),
        ("mm/day", "mm/day", True),
        ("m", "m", False),
        ("mm/day", "mm", False),
        (None, None, False),
        (None, "millimeters", False),
        (None, "mm/month", False),
        (None, "MM", False),
        (None, "kg m-2", False),
    ],
)
def test_a_corrected_label_serves_for_files_of_the_same_kind(in_file, observed, moved, verified):
    later = labelled(latest(RAIN), observed)
    assert "at 12 cells" in verified(labelled(RAIN, in_file), {"units": "mm", "how": "sum"}, later, moved=moved)


def test_the_observations_own_label_can_be_corrected(verified):
    verified(labelled(RAIN, "mm"), {}, labelled(RAIN, "m"), "--units", "mm")


def test_without_units_a_name_tells_temperature_from_rainfall(verified):
    later = latest(RAIN).rename("tas")
    assert "is temperature" in verified(RAIN.rename("v"), {"long_name": "Rainfall"}, later, fails=True)


def test_a_forecast_in_cpt_s_format_is_not_scored_against_another_quantity(verified, tmp_path):
    verified(RAIN, {}, RAIN)
    HEAT.to_netcdf(tmp_path / "heat.nc")
    assert "is temperature" in command(
        "verify", tmp_path / "results/forecast_cpt.tsv", tmp_path / "heat.nc", fails=True
    )


@pytest.mark.parametrize(("trained_on", "observed"), [(RAIN, RAIN * 0.7), (HEAT, HEAT + 3)])
def test_without_labels_past_years_tell_another_climate(trained_on, observed, verified):
    assert "in nearly every year" in verified(trained_on, {}, observed, fails=True)


def test_a_strong_trend_is_no_other_climate(verified):
    warming = HEAT + 0.5 * HEAT.time.dt.year
    verified(warming.rename("tas"), {}, warming.rename("tas").sel(time=slice("1992", None)))


@pytest.mark.parametrize(("units", "fails"), [("inches", True), ("mm/day", False)])
def test_days_are_counted_only_in_the_units_of_their_threshold(units, fails, verified):
    days = np.arange("1970", "2002", dtype="M8[D]").astype("M8[ns]")
    rain = series(np.random.default_rng(0).gamma(0.5, 4, len(days)), days, "pr").expand_dims(lat=[0.0, 1], lon=[0.0, 1])
    verified(labelled(rain, "mm"), {"how": "count", "above": 1}, labelled(latest(rain), units), fails=fails)
