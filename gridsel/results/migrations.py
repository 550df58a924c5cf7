"""Results of earlier format versions, brought up to the present one. No stored value changes."""

import json
import re
from typing import Any

import xarray as xr

from gridsel.results.cautions import Caution, Concern
from gridsel.results.kinds import Kind
from gridsel.results.verdicts import Verdict, greyed, with_outlook, with_verdicts

FORMAT_VERSION = 3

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
# Up to version 2, a caution was only a sentence. It is of the first of these whose words it has.
_CONCERNS = {
    "left out": Concern.LEFT_OUT,
    " is stale: ": Concern.LATE,
    "nearly a year": Concern.FAR_AHEAD,
    "training": Concern.BEYOND_RANGE,
}


def upgraded(result: xr.Dataset) -> xr.Dataset:
    """The result in the present format, however it was opened."""
    if not _is_older(result):
        return result
    attrs = upgraded_attrs(result)
    if result.attrs["format_version"] == 1:
        result = _with_climate_shares(result)
    return _with_old_outlook(result, attrs).assign_attrs(attrs)


def upgraded_attrs(result: xr.Dataset) -> dict[Any, Any]:
    """Its attributes alone, for which no value need be read."""
    attrs = dict(result.attrs)
    if not _is_older(result):
        return attrs
    if attrs["format_version"] == 1:
        attrs |= _added_to_version_1(result)
    if attrs.get("is_rainfall"):
        attrs["is_amount"] = 1
    if "warnings" in attrs:
        cautions = [_caution(sentence) for sentence in attrs["warnings"].splitlines()]
        attrs["cautions"] = json.dumps(cautions, ensure_ascii=False)
    return attrs | {"format_version": FORMAT_VERSION}


def _is_older(result: xr.Dataset) -> bool:
    return "gridsel_version" in result.attrs and result.attrs.get("format_version") in range(1, FORMAT_VERSION)


def _caution(sentence: str) -> Caution:
    concern = next((concern for words, concern in _CONCERNS.items() if words in sentence), Concern.BEYOND_RANGE)
    name = re.split(" is | has | begins ", sentence)[0]
    return Caution(concern, name, sentence)


def _with_old_outlook(result: xr.Dataset, attrs: dict[Any, Any]) -> xr.Dataset:
    """Version 3 adds `outlook` to forecasts and verifications. A user may have saved only some of their variables."""
    names = set(result.data_vars)
    is_whole = names >= {"prob_below", "prob_normal", "prob_above", "climate_below", "climate_above", "status"}
    if attrs.get("kind") == Kind.FORECAST and is_whole:
        forecast = with_outlook(result, is_amount="is_amount" in attrs)
        if "rpss" not in names:
            return forecast
        # As it was issued: by the cell's own skill, and the whole map's.
        return greyed(forecast, (result["rpss"] > 0) & (result.get("rpss_mean", 1) > 0))
    if attrs.get("kind") == Kind.VERIFICATION and names >= {"coloured", "likeliest"}:
        # It does not say why a cell was grey.
        favoured = Verdict.BELOW + result["likeliest"]
        return with_verdicts(result, favoured.where(result["coloured"] != 0, Verdict.NO_SIGNAL))
    return result


def _added_to_version_1(result: xr.Dataset) -> dict[str, object]:
    """The attributes that version 2 adds. Where version 1 left no trace of a setting, it is taken to be the default."""
    attrs = result.attrs
    names = json.loads(attrs["predictors"])
    lines = attrs["pairing"].split("\n")
    sentences = {name: line.removeprefix(f"{name}: ") for name, line in zip(names, lines, strict=False)}
    added: dict[str, object] = {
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
