"""What units say, however they are spelt."""

import pytest
import xarray as xr

from gridsel.inputs.quantities import are_different_quantities, are_same_units, has_amount_units


def in_units(units):
    return xr.DataArray(attrs={"units": units})


@pytest.mark.parametrize("units", ["0.1 mm", "1/10 mm", "(mm)", "mm_per_day", "мм"])
def test_a_depth_of_water_is_an_amount_in_any_spelling(units):
    assert has_amount_units(in_units(units))


@pytest.mark.parametrize("units", ["Kelvin_scale", "Celsius_scale", "degrees_C", "hPa"])
def test_a_temperature_or_a_pressure_is_no_rainfall(units):
    assert are_different_quantities(in_units(units), in_units("mm"))


@pytest.mark.parametrize(
    ("first", "second", "are_same"),
    [("kg m-2 s-1", "mm/s", True), ("mm/jour", "mm d-1", True), ("m", "kg m-2", False), ("degC", "K", False)],
)
def test_units_are_the_same_only_if_no_value_would_change(first, second, are_same):
    assert are_same_units(first, second) == are_same_units(second, first) == are_same
