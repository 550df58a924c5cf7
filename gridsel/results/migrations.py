"""Results of earlier format versions, brought up to the present one. No stored value changes."""

import json

import xarray as xr

from gridsel.results.kinds import Kind

FORMAT_VERSION = 2

_TREND = "a linear trend"
# Version 1 does not record its kind. It is that of the first of these with which a variable's name begins.
_MARKS = {
    "stability": Kind.SKILL,
    "extrapolated": Kind.FORECAST,
    "prob_observed": Kind.VERIFICATION,
    "crps": Kind.HINDCAST,
    "cooks_distance": Kind.DIAGNOSTICS,
    "family_p": Kind.FAMILY_TEST,
    "frequency": Kind.COMPARISON,
    "chance_": Kind.NOISE,
}


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """The result in the present format, however it was opened."""
    if "gridsel_version" in result.attrs and result.attrs.get("format_version") == 1:
        return _with_climate_shares(result).assign_attrs(_added_to_version_1(result))
    return result


def _added_to_version_1(result: xr.Dataset) -> dict[str, object]:
    """The attributes that version 2 adds. Where version 1 left no trace of a setting, it is taken to be the default."""
    attrs = result.attrs
    names = json.loads(attrs["predictors"])
    lines = attrs["pairing"].split("\n")
    sentences = {name: line.removeprefix(f"{name}: ") for name, line in zip(names, lines, strict=False)}
    added: dict[str, object] = {
        "format_version": 2,
        "kind": _kind(result).value,
        "trends": json.dumps([name for name, sentence in sentences.items() if sentence == _TREND]),
        "selection": json.dumps({"family": attrs.get("family", "gaussian")}),
    }
    if "scheme" in attrs:
        added["select_once"] = 0
        added["may_be_amount"] = int(not attrs["predictand_units"])
    if "target" in attrs:
        added["sources"] = json.dumps([_source(sentence) for sentence in sentences.values()])
    return added


def _kind(result: xr.Dataset) -> Kind:
    for mark, kind in _MARKS.items():
        if any(str(name).startswith(mark) for name in result.data_vars):
            return kind
    return Kind.FORECAST if "target" in result.attrs else Kind.SELECTION


def _with_climate_shares(result: xr.Dataset) -> xr.Dataset:
    """In version 1, climatology was always equal thirds."""
    if "prob_below" not in result or "climate_below" in result:
        return result
    thirds = xr.full_like(result["prob_below"], 1 / 3)
    return result.assign(
        climate_below=thirds.assign_attrs(long_name="Climatological probability below the lower tercile"),
        climate_above=thirds.assign_attrs(long_name="Climatological probability above the upper tercile"),
    )


def _source(sentence: str) -> str:
    """The months in a sentence such as "an EOF of 12 series; Sep-Nov 1970 predicts Dec 1970-Feb 1971"."""
    if sentence == _TREND or sentence.endswith("without dates"):
        return ""
    pairing = sentence.split("; ")[-1]
    subject = pairing.split(" predicts ")[0].split(" is paired")[0]
    return subject.split(" for ")[0].removeprefix("the ")
