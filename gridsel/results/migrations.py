"""Results of earlier format versions, brought up to the present one. No stored value changes."""

import json

import xarray as xr

from gridsel.results.models import predictor_names

_TREND = "a linear trend"


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """The result in the present format, however it was opened."""
    return _from_version_1(result) if result.attrs.get("format_version") == 1 else result


def _from_version_1(result: xr.Dataset) -> xr.Dataset:
    """Adds what version 2 records. Where version 1 left no trace of a setting, it is taken to be the default."""
    attrs = result.attrs
    lines = attrs["pairing"].split("\n")
    sentences = [line.removeprefix(f"{name}: ") for name, line in zip(predictor_names(result), lines, strict=False)]
    added: dict[str, object] = {"format_version": 2, "has_trend": int(_TREND in sentences)}
    if "scheme" in attrs:
        settings = {"min_years": None, "alpha": 0.05, "count_variance": True, "inner_leave_out": 5, "dry_below": None}
        settings |= {"may_be_amount": not attrs["predictand_units"], "always_trend": False}
        added |= {"select_once": 0, "settings": json.dumps(settings)}
        added["skill_base_period" if "target" in attrs else "base_period"] = ""
    if "fdr" in attrs:
        added["kept_real"] = ""
    if "target" in attrs:
        added["sources"] = json.dumps([_source(sentence) for sentence in sentences])
    if "prob_below" in result and "climate_below" not in result:
        thirds = xr.full_like(result["prob_below"], 1 / 3)
        for side, end in {"below": "lower", "above": "upper"}.items():
            meaning = f"Climatological probability {side} the {end} tercile"
            result = result.assign({f"climate_{side}": thirds.assign_attrs(long_name=meaning)})
    return result.assign_attrs(added)


def _source(sentence: str) -> str:
    """The months in a sentence such as "an EOF of 12 series; Sep-Nov 1970 predicts Dec 1970-Feb 1971"."""
    if sentence == _TREND or sentence.endswith("without dates"):
        return ""
    pairing = sentence.split("; ")[-1]
    subject = pairing.split(" predicts ")[0].split(" is paired")[0]
    return subject.split(" for ")[0].removeprefix("the ")
