"""What hindcasts, scores and forecasts are, in the words that figures and summaries share."""

import json

import xarray as xr

from gridsel.results.models import predictor_names

_REFERENCES = {"trend": "a trend alone", "normal": "the 30 latest years", "persistence": "last year's value"}


def validation_word(result: xr.Dataset) -> str:
    """ "Cross-validated", "Past-only" or, where selection saw the years that it predicts, "Inflated"."""
    if result.attrs["select_once"]:
        return "Inflated"
    return "Past-only" if result.attrs["scheme"] == "past" else "Cross-validated"


def scheme_words(result: xr.Dataset) -> str:
    attrs = result.attrs
    if attrs["scheme"] == "past":
        words = f"from earlier years only, after the first {attrs['initial_years']}"
    elif attrs["leave_out"] == 1:
        words = "leaving out 1 year at a time"
    else:
        words = f"leaving out {attrs['leave_out']} years at a time"
    return f"selected once on all years, then refitted {words}" if attrs["select_once"] else words


def reference_words(result: xr.Dataset) -> str:
    """What the skill in a result of `score` or `with_skill` is measured against."""
    reference = result.attrs["reference"]
    base_period = result.attrs.get("skill_base_period", result.attrs["base_period"])
    if reference == "climatology" and base_period:
        return f"the {base_period} normal"
    return _REFERENCES.get(reference, reference)


def skill_mismatch(issued: xr.Dataset) -> str | None:
    """A sentence, if the skill beside a forecast is measured against anything but that forecast's normal."""
    attrs = issued.attrs
    training = f"{attrs['first_year']}-{attrs['last_year']}"
    if attrs["reference"] == "climatology" and (attrs["skill_base_period"] or training) == attrs["base_period"]:
        return None
    against = reference_words(issued)
    if against == "climatology":
        against = "the climatology of all training years"
    return f"Skill is against {against}, not this outlook's base period of {attrs['base_period']}"


def predictor_sources(issued: xr.Dataset) -> str:
    """A forecast's predictors, with those of the same months named together."""
    names_by_source: dict[str, list[str]] = {}
    for name, source in zip(predictor_names(issued), json.loads(issued.attrs["sources"]), strict=True):
        names_by_source.setdefault(source, []).append(name)
    groups = []
    for source, names in names_by_source.items():
        groups.append(f"{', '.join(names)} ({source})" if source else ", ".join(names))
    return "; ".join(groups)


def cautions(issued: xr.Dataset) -> list[str]:
    """Which predictors of a forecast lie outside their training range."""
    lines = issued.attrs["warnings"].splitlines()
    outside = int(issued["extrapolated"].sum())
    if outside:
        fitted = int((issued["model"] >= 0).sum())
        lines.append(f"a local or learnt predictor is outside its training range at {outside:,} of {fitted:,} cells")
    return lines
