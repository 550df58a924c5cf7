"""What a result says of itself. This module alone writes that into a Dataset's attributes and reads it back."""

import json
from dataclasses import MISSING, Field, asdict, dataclass, fields
from typing import Any, get_args, get_origin

import xarray as xr

import gridsel
from gridsel.errors import GridselError
from gridsel.results.cautions import Caution
from gridsel.results.kinds import Kind
from gridsel.results.migrations import FORMAT_VERSION, upgraded_attrs
from gridsel.settings import FoldSettings, SelectionSettings


@dataclass(frozen=True, kw_only=True)
class Record:
    """Each field is an attribute of the same name. One that is left at its default is not written."""

    kind: Kind
    gridsel_version: str
    format_version: int

    # What was predicted.
    predictand: str  # its long name, for titles
    variable: str = ""  # its name in the file
    predictand_units: str
    season: str
    how: str  # the season was made from its steps, as in `seasonal`
    first_year: int  # of the period or, in a forecast, of training
    last_year: int

    # From what.
    predictors: tuple[str, ...]
    trends: tuple[str, ...] = ()  # the predictors that are `Trend()`
    systems: tuple[str, ...] = ()  # the forecast systems that were used, of every `MultiModel`
    pairing: str  # a line for each predictor, which says what months predict what
    timing: tuple[str, ...] | None = None  # each predictor's months, counted from the target's first
    lead: int | None = None  # the months from the issue to the season's start, if there is an issue date
    selection: SelectionSettings

    # Selection, its comparison and its diagnostics.
    min_years: int | None = None  # that a cell needed, whether that was set or the default
    lead_method: str = ""  # whose coefficients are held; in a skill of another method, whose price of selection
    # A run measures these for that method's residuals, at a lag of one year.
    autocorrelation: float | None = None  # the median over the cells
    autocorrelated_share: float | None = None  # of the cells, at which it is significant
    ar1_method: str = ""  # where that is widespread: the method that selected again with AR(1) errors
    ar1_changed_share: float | None = None  # of the cells, at which its choice then changed

    # Forecasts, hindcasts and their skill. Diagnostics have a method too.
    method: str = ""
    transform: str = ""  # the one that was used, or "none"
    may_be_amount: bool = False  # no transform was named, and the units are those of an amount or are absent
    dry_below: float | None = None
    base_period: str = ""  # "1991-2020". A hindcast has one only if it was given one

    # Hindcasts and their skill, which a forecast may carry too.
    scheme: str = ""
    leave_out: int | None = None
    initial_years: int | None = None
    select_once: bool | None = None
    reference: str = ""
    skill_base_period: str = ""  # in a forecast, the base period of its skill

    # Forecasts and their verification.
    year: int | None = None
    issue: str = ""  # "2023-09"
    target: str = ""  # the season in words: "Dec 2020-Feb 2021"
    sources: tuple[str, ...] = ()  # each predictor's months in words, or nothing for one without dates
    is_amount: bool = False  # by its units, or by a transform that the user named
    is_rainfall: bool | None = None  # by its name too, so this only chooses colours
    is_neutral: bool = False  # it is neither rainfall nor temperature, and so takes the colours of neither
    categories: tuple[str, ...] = ()  # the user's words for the three terciles
    cautions: tuple[Caution, ...] | None = None  # those that hold at every cell
    boundaries: str = ""  # lines in WKT, to draw in place of coasts and borders

    # Patterns.
    patterns: tuple[str, ...] = ()  # the systems, fields and EOFs that they are of

    # The noise test.
    seed: int | None = None
    fdr: float | None = None
    kept_real: str | None = None  # the predictors that were not replaced, in words

    # Results that a config made.
    config: str = ""
    input_sha256: str = ""

    @classmethod
    def new(cls, **values: Any) -> "Record":
        return cls(gridsel_version=gridsel.__version__, format_version=FORMAT_VERSION, **values)

    @classmethod
    def find(cls, result: object) -> "Record | None":
        """The record of a result in any format version, or None for anything that is no result."""
        if not isinstance(result, xr.Dataset):
            return None
        attrs = upgraded_attrs(result)
        if any(field.default is MISSING and field.name not in attrs for field in fields(cls)):
            return None
        return cls(**{field.name: _read(attrs[field.name], field) for field in fields(cls) if field.name in attrs})

    @classmethod
    def of(cls, result: object, kind: Kind | None = None, refusal: str | None = None) -> "Record":
        """The record of a result, which must be of `kind` if that is given. Otherwise `refusal` is the error."""
        record = cls.find(result)
        if record is None or kind not in (None, record.kind):
            raise GridselError(refusal or "This is not a result of gridsel, or it has lost its attributes.")
        return record

    def attach(self, result: xr.Dataset) -> xr.Dataset:
        """The result with this record in place of any that it had. Its other attributes stay."""
        attrs = dict(result.attrs)
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default is not MISSING and value == field.default:
                attrs.pop(field.name, None)
            else:
                attrs[field.name] = _written(value)
        # Other fields hold these too, but this is where those who open the file look for them.
        attrs["family"] = self.family
        if self.cautions is not None:
            attrs["warnings"] = self.warnings
        labelled = result.copy()
        labelled.attrs = attrs
        return labelled

    @property
    def family(self) -> str:
        return self.selection.family

    @property
    def warnings(self) -> str:
        """A line for each caution."""
        return "\n".join(caution.sentence for caution in self.cautions or ())

    @property
    def transform_setting(self) -> str:
        """The transform as it was asked for."""
        return "auto" if self.may_be_amount else self.transform

    @property
    def category_words(self) -> tuple[str, ...]:
        return self.categories or ("below normal", "near normal", "above normal")

    @property
    def folds(self) -> FoldSettings:
        """The settings of the hindcasts."""
        if self.initial_years is not None:
            return FoldSettings(self.scheme, initial_years=self.initial_years)
        return FoldSettings(self.scheme, self.leave_out or FoldSettings.leave_out)


def stored_version(result: xr.Dataset) -> object:
    """The format version that a file says it has, or None if gridsel did not write it."""
    if "gridsel_version" not in result.attrs:
        return None
    return result.attrs.get("format_version", "unknown")


def _written(value: Any) -> Any:
    """A value as NetCDF can hold it, which is as a number or as text."""
    if isinstance(value, SelectionSettings):
        return json.dumps(asdict(value), ensure_ascii=False)
    if isinstance(value, tuple):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, Kind):
        return value.value
    if isinstance(value, bool):
        return int(value)
    return value


def _read(stored: Any, field: Field[Any]) -> Any:
    wanted: Any = field.type
    if type(None) in get_args(wanted):
        wanted = get_args(wanted)[0]
    if wanted is SelectionSettings:
        return SelectionSettings.among(json.loads(stored))
    if Caution in get_args(wanted):
        return tuple(Caution(*entry) for entry in json.loads(stored))
    if get_origin(wanted) is tuple:
        return tuple(json.loads(stored))
    return wanted(stored)
