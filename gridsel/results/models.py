"""Models by name. A model is a bit mask: bit j is the j-th predictor, 0 is climatology and -1 is "not fitted"."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

import gridsel
from gridsel.errors import GridselError
from gridsel.inputs.pairing import Column, Paired
from gridsel.results.status import Status
from gridsel.tiles import Output

FORMAT_VERSION = 2
CATEGORIES = ("below", "normal", "above")


def model_name(mask: int, names: Sequence[str]) -> str:
    return " + ".join(name for j, name in enumerate(names) if mask >> j & 1) or "climatology"


def identifiers(names: Sequence[str]) -> list[str]:
    """A distinct word for each name that is safe in a NetCDF variable's name, a CF flag and a file name."""
    plain = [unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode() for name in names]
    words = [re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] for name in plain]
    if all(words) and len({word.lower() for word in words}) == len(words):
        return words
    return [f"{word or 'x'}_{j + 1}" for j, word in enumerate(words)]


def by_predictor(result: xr.Dataset, kind: str) -> dict[str, xr.DataArray]:
    """A result's variables of one kind, such as "inclusion", by their predictors' names."""
    names = predictor_names(result)
    return {name: result[f"{kind}_{word}"] for name, word in zip(names, identifiers(names), strict=True)}


def model_attrs(long_name: str, names: Sequence[str]) -> dict[str, Any]:
    """CF flags: every model by name where they are few, and otherwise one bit for each predictor."""
    words = identifiers(names)
    attrs: dict[str, Any] = {
        "long_name": long_name,
        "comment": "Bit j is set if the model holds predictor j, counted from 0. 0 is climatology; -1 is not fitted.",
    }
    if len(names) > 4:
        return attrs | {"flag_masks": 1 << np.arange(len(names), dtype=np.int32), "flag_meanings": " ".join(words)}
    meanings = [model_name(mask, words).replace(" ", "") for mask in range(2 ** len(names))]
    values = np.arange(-1, len(meanings), dtype=np.int32)
    return attrs | {"flag_values": values, "flag_meanings": " ".join(["not_fitted", *meanings])}


def status_attrs() -> dict[str, Any]:
    meanings = " ".join(status.name.lower() for status in Status)
    return {
        "long_name": "Why a cell has no model",
        "flag_values": np.array(list(Status), np.int8),
        "flag_meanings": meanings,
    }


def outlook_outputs(paired: Paired) -> dict[str, Output]:
    """What a hindcast and a forecast both give."""
    units = paired.predictand.attrs.get("units") or "1"
    meanings = {
        "mean": ("Forecast mean", units),
        "prob_below": ("Probability of the lowest third", "1"),
        "prob_normal": ("Probability of the middle third", "1"),
        "prob_above": ("Probability of the highest third", "1"),
        "climatology": ("Climatological mean", units),
        "threshold_low": ("Lower tercile", units),
        "threshold_high": ("Upper tercile", units),
        "climate_below": ("Climatological probability below the lower tercile", "1"),
        "climate_above": ("Climatological probability above the upper tercile", "1"),
    }
    return {
        name: Output(float, attrs={"long_name": meaning, "units": unit}) for name, (meaning, unit) in meanings.items()
    }


def result_attrs(paired: Paired) -> dict[str, Any]:
    """What every result says about its inputs."""
    source = paired.predictand.attrs
    return {
        "gridsel_version": gridsel.__version__,
        "format_version": FORMAT_VERSION,
        "predictand": str(source.get("long_name", paired.predictand.name or "predictand")),
        "variable": str(paired.predictand.name or "predictand"),
        "predictand_units": str(source.get("units", "")),
        "season": str(source.get("season", "")),
        "how": str(source.get("how", "")),
        "first_year": int(paired.years[0]),
        "last_year": int(paired.years[-1]),
        "predictors": json.dumps(paired.names, ensure_ascii=False),
        "pairing": "\n".join(paired.sentences),
        "timing": json.dumps([_timing(paired, column) for column in paired.columns.values()]),
        "has_trend": int(any(column.is_trend for column in paired.columns.values())),
    }


def _timing(paired: Paired, column: Column) -> str:
    """A predictor's months, with each year counted from the target's: "Sep-Nov -1". It is the same in every year."""
    place = int(np.argmax(column.covered))
    return re.sub(r"\d+", lambda year: f"{int(year[0]) - paired.years[place]:+}", column.source(place))


def predictor_names(result: xr.Dataset) -> list[str]:
    return list(json.loads(result.attrs["predictors"]))


def model_maps(maps: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each method's map of models, from the result of `select`."""
    held = maps.data_vars if isinstance(maps, xr.Dataset) else ()
    found = {str(name).removeprefix("model_"): maps[name] for name in held if str(name).startswith("model_")}
    if not found:
        raise GridselError("This needs the Dataset that gridsel.select returns, with its model_<method> variables.")
    return found
