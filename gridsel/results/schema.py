"""From the table of variables to the names and attributes of one result, and from a result back to its variables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.geography import position_names
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED, identifiers, model_name
from gridsel.results.record import Record
from gridsel.results.status import Status
from gridsel.results.variables import (
    CATEGORIES,
    HEADLINE_SCORES,
    RECORD_GROUPS,
    SCORES,
    SUMMARIES,
    VARIABLES,
    Flags,
    Variable,
)

# What a word in braces stands for. In a variable's name it is each key of a mapping in turn, and in the long name
# that key's value. A word that occurs only in long names and units stands for one text.
Words = Mapping[str, str] | str

_STANDARD_WORDS: dict[str, Words] = {
    "summary": SUMMARIES,
    "headline": {name: SCORES[name].long_name for name in HEADLINE_SCORES},
    "group": {group: group for group in RECORD_GROUPS},
    "category": {category: category for category in CATEGORIES},
}
# With more predictors than this, CF flags name each bit of a model, and not each model.
_MOST_LISTED = 4


class _Declared(NamedTuple):
    row: Variable
    phrases: dict[str, str]  # for the words in its name


class Schema:
    """The variables that one result may hold."""

    def __init__(self, kind: Kind, predictors: Sequence[str], units: str = "", **words: Words) -> None:
        self._predictors = predictors
        by_identifier = dict(zip(identifiers(predictors), predictors, strict=True))
        self._words: dict[str, Words] = {**_STANDARD_WORDS, "predictor": by_identifier, "units": units or "1", **words}
        self._declared: dict[str, _Declared] = {}
        for template, row in VARIABLES[kind].items():
            for name, phrases in self._written_out(template):
                self._declared[name] = _Declared(row, phrases)

    @classmethod
    def of(cls, record: Record, **words: Words) -> "Schema":
        systems = dict(zip(identifiers(record.systems), record.systems, strict=True))
        return cls(record.kind, record.predictors, record.predictand_units, system=systems, **words)

    def dtypes(self, names: Iterable[str]) -> dict[str, type]:
        return {name: self._declared[name].row.dtype for name in names}

    def describe(self, result: xr.Dataset) -> xr.Dataset:
        """The result with the attributes of each variable. One that the table lacks is a KeyError."""
        described = result.copy()
        for name in result.data_vars:
            described.variables[name].attrs = self._attrs(self._declared[str(name)])
        return described

    def _written_out(self, template: str) -> Iterator[tuple[str, dict[str, str]]]:
        """Each name that a row of the table stands for, with the phrases for its words."""
        keys = re.findall(r"\{(\w+)\}", template)
        choices = [self._choices(key).items() for key in keys]
        for combination in product(*choices):
            in_name = {key: word for key, (word, _) in zip(keys, combination, strict=True)}
            phrases = {key: phrase for key, (_, phrase) in zip(keys, combination, strict=True)}
            yield template.format_map(in_name), phrases

    def _choices(self, key: str) -> Mapping[str, str]:
        """A row whose word was not given stands for no variable."""
        words = self._words.get(key, {})
        assert not isinstance(words, str)
        return words

    def _attrs(self, declared: _Declared) -> dict[str, Any]:
        phrases = self._words | declared.phrases
        attrs: dict[str, Any] = {"long_name": declared.row.long_name.format_map(phrases)}
        units = declared.row.units.format_map(phrases)
        if units:
            attrs["units"] = units
        if declared.row.flags is Flags.MODEL:
            attrs |= _model_flags(self._predictors)
        elif declared.row.flags is Flags.STATUS:
            attrs |= _flags({status.name.lower(): status for status in Status}, np.int8)
        elif declared.row.flags is Flags.SIGNIFICANCE:
            attrs |= _flags({"not_fitted": NOT_FITTED, "not_significant": 0, "significant": 1}, np.int8)
        return attrs


def as_result(variables: xr.Dataset, record: Record, **words: Words) -> xr.Dataset:
    """Some variables with their attributes and their record."""
    return record.attach(Schema.of(record, **words).describe(variables))


def _flags(values: Mapping[str, int], dtype: type) -> dict[str, Any]:
    return {"flag_values": np.array(list(values.values()), dtype), "flag_meanings": " ".join(values)}


def _model_flags(predictors: Sequence[str]) -> dict[str, Any]:
    words = identifiers(predictors)
    comment = "Bit j is set if the model holds predictor j, counted from 0. 0 is climatology; -1 is not fitted."
    if len(words) > _MOST_LISTED:
        bits = 1 << np.arange(len(words), dtype=np.int32)
        return {"comment": comment, "flag_masks": bits, "flag_meanings": " ".join(words)}
    models = [model_name(mask, words).replace(" ", "") for mask in range(2 ** len(words))]
    values = np.arange(NOT_FITTED, len(models), dtype=np.int32)
    return {"comment": comment, "flag_values": values, "flag_meanings": " ".join(["not_fitted", *models])}


def predictor_variables(prefix: str, predictors: Sequence[str]) -> list[str]:
    """The names of a variable for each predictor, such as inclusion_<predictor>."""
    return [f"{prefix}_{word}" for word in identifiers(predictors)]


def by_predictor(result: xr.Dataset, prefix: str) -> dict[str, xr.DataArray]:
    """Those of a result's variables <prefix>_<predictor> that it has, by the predictors' names as they were given."""
    predictors = Record.of(result).predictors
    names = predictor_variables(prefix, predictors)
    return {predictor: result[name] for predictor, name in zip(predictors, names, strict=True) if name in result}


def by_system(result: xr.Dataset, prefix: str) -> dict[str, xr.DataArray]:
    """Those of a result's variables <prefix>_<system> that it has, by the systems' names as they were given."""
    systems = Record.of(result).systems
    names = predictor_variables(prefix, systems)
    return {system: result[name] for system, name in zip(systems, names, strict=True) if name in result}


def on_own_grid(field: xr.DataArray, word: str) -> xr.DataArray:
    """A map with its dimensions and positions renamed to end in a word, so that it can stand beside other grids."""
    kept = position_names(field) or ()
    field = field.drop_vars([name for name in field.coords if name not in kept])
    return field.rename({name: f"{name}_{word}" for name in {*field.dims, *kept}})


def pattern_fields(result: xr.Dataset) -> dict[str, xr.DataArray]:
    """The maps of a result of `patterns` on their own grids, with those grids' own names, by what they are of."""
    names = Record.of(result).patterns
    fields = {}
    for name, word in zip(names, identifiers(names), strict=True):
        field = result[f"pattern_{word}"]
        field = field.drop_vars([coord for coord in field.coords if not str(coord).endswith(f"_{word}")])
        fields[name] = field.rename({old: str(old).removesuffix(f"_{word}") for old in {*field.dims, *field.coords}})
    return fields


def by_suffix(result: xr.Dataset, prefix: str) -> dict[str, xr.DataArray]:
    """A result's variables <prefix>_<suffix>, by their suffixes. A user may have kept only some of them."""
    names = [str(name) for name in result.data_vars]
    return {name.removeprefix(f"{prefix}_"): result[name] for name in names if name.startswith(f"{prefix}_")}


def model_maps(maps: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each method's map of models, from the result of `select`."""
    if not isinstance(maps, xr.Dataset) or not by_suffix(maps, "model"):
        raise GridselError("This needs the Dataset that gridsel.select returns, with its model_<method> variables.")
    return by_suffix(maps, "model")


def noise_methods(noise: xr.Dataset) -> list[str]:
    """The methods that a noise test holds."""
    return list(by_suffix(noise, "coloured"))
