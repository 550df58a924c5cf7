"""Whether observations are of a forecast's quantity, in its units, judged by their labels."""

import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.quantities import are_same_units, is_temperature, looks_like_rain, rate_of
from gridsel.inputs.timeline import origin
from gridsel.io.fields import open_field
from gridsel.io.sources import fetched, is_url
from gridsel.workflow.schema import Predictand

_CURE = "Give observations of the same quantity in the same units or, if only their label is wrong, set --units."


def as_predictand(observed: xr.DataArray, spec: Predictand, true_units: str | None) -> xr.DataArray:
    """Give observations the config's labels. Its units correct only the label that the predictand's own file had."""
    units = true_units or observed.attrs.get("units")
    _refuse_other_name(observed.assign_attrs(units=units or ""), spec)
    if spec.units and not true_units and (not units or _is_mislabelled(observed, spec)):
        units = spec.units
    if units:
        observed = observed.assign_attrs(units=units)
    # A count has no units to compare afterwards, but its threshold has.
    if spec.how == "count" and units:
        of_threshold = spec.units or _label_in_file(spec) or units
        if not are_same_units(units.removesuffix("/day"), of_threshold.removesuffix("/day")):
            raise GridselError(f"Days were counted in {of_threshold}, but {origin(observed)} gives {units}. {_CURE}")
    return observed.assign_attrs(spec.given("long_name"))


def in_units(observed: xr.DataArray, wanted: str) -> xr.DataArray:
    """Spell the units as the forecast does. No value is converted."""
    units = observed.attrs.get("units")
    if not units or not wanted:
        return observed
    if not are_same_units(units, wanted):
        raise GridselError(f"The forecast is in {wanted}, but {origin(observed)} gives {units}. {_CURE}")
    return observed.assign_attrs(units=wanted)


def _is_mislabelled(observed: xr.DataArray, spec: Predictand) -> bool:
    """Tell whether the observations have the label that the config corrects."""
    units = observed.attrs["units"]
    if units == spec.units:
        return False
    corrected = _label_in_file(spec)
    if corrected is not None:
        return units == corrected
    # Without that file, only the usual mistake is assumed: totals that are labelled as a rate.
    rate = rate_of(units)
    return observed.name == spec.variable and rate is not None and rate.amount == spec.units


def _label_in_file(spec: Predictand) -> str | None:
    """The units that the predictand's first file states, or None if that file is not at hand."""
    if not spec.path[0] or is_url(spec.path[0]):
        return None
    try:
        with fetched(spec.path[0]) as files:
            predictand = open_field(files[0], spec.variable, **spec.reading, **spec.given("pick", "positions"))
    except GridselError:
        return None
    return predictand.attrs.get("units", "")


def _refuse_other_name(observed: xr.DataArray, spec: Predictand) -> None:
    predictand = xr.DataArray(name=spec.variable, attrs=spec.given("units", "long_name"))
    wanted = _quantity(predictand)
    found = _quantity(observed)
    if wanted and found and wanted != found and observed.name != spec.variable:
        raise GridselError(
            f"The forecast is of {wanted}, but {observed.name} in {origin(observed)} is {found}. "
            f"Give observations of {wanted}."
        )


def _quantity(data: xr.DataArray) -> str | None:
    """None if its labels say neither, or both."""
    if looks_like_rain(data) == is_temperature(data):
        return None
    return "rainfall" if looks_like_rain(data) else "temperature"
