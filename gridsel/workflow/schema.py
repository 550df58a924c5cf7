"""What a config may say. The descriptions become docs/config.md."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from gridsel.errors import GridselError, unknown
from gridsel.months import Season, month_label, parse_month
from gridsel.results.figure_names import figure_pattern
from gridsel.settings import (
    DEFAULT_CRITERION,
    DEFAULT_FORECAST_METHOD,
    DEFAULT_HOW,
    DEFAULT_REFERENCE,
    FoldSettings,
    How,
    MethodSettings,
    NoiseSettings,
    OutlookSettings,
    Reference,
    Scheme,
    SelectionSettings,
)

# The months of a predictor that names no season.
MONTHS_BEFORE = 3
# The keys of a predictor that only one kind takes.
_KIND_OF_KEY = {
    "modes": "eofs",
    "keep": "screened",
    "candidates": "screened",
    "within": "best_region",
    "systems": "multimodel",
    "of": "product",
}


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    if value is None or isinstance(value, list):
        return value
    return [value]


def _words(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else _listed(value)


def _year_pair(value: Any) -> Any:
    return value.split("-") if isinstance(value, str) else value


def _in_order(years: tuple[int, int]) -> tuple[int, int]:
    first, last = years
    if first > last:
        raise ValueError("the first year comes after the last")
    return years


def _season(value: Any) -> str:
    try:
        return str(Season.parse(value if isinstance(value, str | int) else "a list"))
    except GridselError as error:
        raise ValueError(str(error)) from None


def _issue(value: Any) -> str:
    try:
        month = parse_month(value)
    except GridselError as error:
        raise ValueError(str(error)) from None
    # A forecast may be prepared a few days before its month begins.
    if month > parse_month(date.today()) + 1:
        raise ValueError(f"the issue date {month_label(month)} has not come yet")
    return month_label(month)


def _figures(value: Any) -> bool | list[str]:
    with suppress(ValidationError):
        return TypeAdapter(bool).validate_python(value)
    try:
        return [figure_pattern(str(name)) for name in _words(value) or []]
    except GridselError as error:
        raise ValueError(str(error)) from None


Lower = BeforeValidator(_lower)
Listed = BeforeValidator(_listed)
Words = BeforeValidator(_words)
Name = Annotated[str, Lower]
SeasonName = Annotated[str, BeforeValidator(_season)]
Years = Annotated[tuple[int, int], BeforeValidator(_year_pair), AfterValidator(_in_order)]


Issue = Annotated[str, BeforeValidator(_issue)]


Kind = Literal[
    "index",
    "field",
    "hindcast",
    "trend",
    "persistence",
    "eofs",
    "screened",
    "best_region",
    "multimodel",
    "pattern",
    "factor",
    "product",
]


def _key(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None or given is True:
            return {}
        if not isinstance(given, dict):
            return given
        keys = {str(key).strip().lower().replace("-", "_"): value for key, value in given.items()}
        for key in keys:
            if key not in cls.model_fields:
                raise ValueError(str(unknown("key", key, cls.model_fields)))
        if len(keys) < len(given):
            raise ValueError("a key is given twice, in different letter cases")
        return keys

    def keywords(self, *left_out: str) -> dict[str, Any]:
        """The keys that have a value, but for those named."""
        return self.model_dump(exclude_none=True, exclude=set(left_out))

    def given(self, *keys: str) -> dict[str, Any]:
        """Those of `keys` that have a value."""
        return self.model_dump(exclude_none=True, include=set(keys))


class Box(Section):
    lat: tuple[float, float] | None = _key("`[south, north]`.")
    lon: tuple[float, float] | None = _key("`[west, east]`, running east, in either longitude convention.")


def _box(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else Box.model_validate(value).keywords()


BoxOrName = Annotated[Any, BeforeValidator(_box)]


class Data(Section):
    path: Annotated[list[str] | None, Listed] = _key("A file, pattern, Zarr store or URL, or a list of them.")
    variable: str | None = _key("Needed where the file holds several.")
    pick: dict[str, str | float] | None = _key("One label of each further dimension, such as `{level: 850}`.")
    missing: Annotated[list[float] | None, Listed] = _key(
        "Missing codes that the file does not declare. `[]` says that every value is real."
    )
    valid_range: tuple[float, float] | None = _key("`[least, greatest]` real value. Any other is missing.")
    positions: str | None = _key("For a table of stations: a second one, with their names, `Lat` and `Lon`.")
    header: Annotated[list[str] | None, Words] = _key("For a table: the names of its columns, in place of its own.")
    skip_lines: int | None = _key("For a table: the lines at its top that are no part of it.", ge=0)
    date_format: str | None = _key("For a table: a `strptime` format, where its dates are unusual or ambiguous.")
    sheet: str | None = _key("For a workbook: the sheet, where several hold data.")
    covers: SeasonName | None = _key("The months of one step, where steps are over a month apart and have no bounds.")
    stamp: Annotated[Literal["start", "middle", "end"] | None, Lower] = _key(
        "Which day of a week its date is, where there are no bounds: `start` (the default), `middle` or `end`. "
        "For ECMWF's daily accumulations at midnight, `end` says that each is of the day before."
    )
    max_missing_days: int | None = _key("The most days that a season may lack. By default, none.", ge=0)
    issued: str | None = _key(
        "A model's start month, where several cover the target or the file does not say. "
        "`observed` declares that an ensemble is no forecast."
    )
    units: str | None = _key("The units, where the file's label is absent or wrong. No value is converted.")
    long_name: str | None = _key("What to call it in figures and pages. It changes no number.")
    how: Annotated[How, Lower] = _key(
        "`mean`, weighted by days; `sum`; `total` of a rate; or `count` of days.", DEFAULT_HOW
    )
    above: float | None = _key("With `how: count`, count the days with at least this value.")
    below: float | None = _key("With `how: count`, count the days with less than this value.")
    region: BoxOrName = _key("Keep the cells in `{lat: [south, north], lon: [west, east]}`.")
    mask: str | None = _key(
        "`land`; `sea`; a file of polygons, which also crops the map; or a NetCDF file on the same grid that is "
        "non-zero at the cells to keep."
    )

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords that `open_field` and `open_index` share."""
        return self.given("missing", "valid_range", "header", "skip_lines", "date_format", "sheet")

    @property
    def reducing(self) -> dict[str, Any]:
        """The keywords of `seasonal`."""
        return self.given("how", "above", "below", "issued", "covers", "stamp", "max_missing_days")


class Zones(Section):
    path: str = _key("GeoJSON, a shapefile or a GeoPackage, in any projection.", ...)
    name: str | None = _key("The column that names the zones. By default, one that tells them apart.")
    with_cells: bool = _key(
        "Also run the stations or gridpoints themselves, into `cells/` in the output folder.", False
    )


def _zones(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class NextSeasons(Section):
    next: int = _key("How many overlapping seasons, each a month after the last.", ..., ge=1, le=12)
    months: int = _key("The length of each.", 3, ge=1, le=12)
    lead: int = _key("The months from the issue date to the start of the first.", 1, ge=0, le=11)

    @model_validator(mode="after")
    def _is_within_a_year(self) -> Self:
        if self.lead + self.next > 12:
            raise ValueError("the last season would begin a year or more after the issue date")
        return self


def _seasons(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower().startswith("next"):
        value = {"next": value.strip()[len("next") :].strip() or 1}
    if isinstance(value, dict):
        return NextSeasons.model_validate(value)
    names = [_season(name) for name in _words(value) or []]
    if not names:
        raise ValueError("give at least one season")
    return names


class Predictand(Data):
    path: Annotated[list[str], Listed] = _key("A file, pattern, Zarr store or URL, or a list of them.", ...)
    season: Annotated[list[str] | NextSeasons, BeforeValidator(_seasons)] = _key(
        "`DJF`, `Dec-Feb` or `Jul`. With a list, each season gets a folder of its own. "
        "With an issue date, `next 3` takes the seasons that follow it.",
        ...,
    )
    zones: Annotated[Zones | None, BeforeValidator(_zones)] = _key("Predict the means over some polygons.")
    years: Years | None = _key("`[first, last]`, by the year of the season's last month. By default, all.")
    transform: Name = _key(
        "For forecasts: `sqrt`, `log`, `gamma`, `empirical`, `clip` or `none`. "
        "`auto` is `sqrt` if the units and the values are those of rainfall.",
        MethodSettings.transform,
    )
    dry_below: float | None = _key("Cells whose climatological mean is less than this get no terciles.")


class Predictor(Data):
    kind: Annotated[Kind | None, Lower] = _key(
        "`trend`; `persistence`, the predictand's own earlier season; `multimodel`, for forecast systems; "
        "`factor`, for a table's column of words; `product`, of two other predictors; "
        "or `pattern`, `eofs`, `screened` or `best_region`, which are learnt in each fold. "
        "Otherwise the kind is found from the file, "
        "but a CSV of stations needs `field`."
    )
    column: str | None = _key("The name of an index's column, or its place counted from 1.")
    season: SeasonName | None = _key(
        "Its last occurrence before the target, or before the issue date, is used. A hindcast takes the target."
    )
    months_before: int | None = _key(
        f"In place of `season`: this many months before the target or the issue date. By default {MONTHS_BEFORE}.",
        ge=1,
        le=12,
    )
    gap: int = _key("With `months_before`: months left between those and the target or issue date.", 0, ge=0, le=11)
    concurrent: bool = _key("Pair observations with the season that they overlap. This gives no forecast.", False)
    first_lead: Literal[0, 1] | None = _key("The number that a hindcast with whole-number leads gives its start month.")
    box: BoxOrName = _key(
        "Make an index from the mean of `nino12`, `nino3`, `nino34`, `nino4`, or a box like `region`; or `iod`."
    )
    minus: BoxOrName = _key("With `box`: a second one, whose mean is subtracted.")
    regrid: Annotated[Literal["linear", "nearest"] | None, Lower] = _key("Put a field on the predictand's cells.")

    breaks: Annotated[list[float] | None, Listed] = _key(
        "Make an index a factor, by cutting it at these values, such as `[-0.5, 0.5]`. One on a break goes above it."
    )
    levels: Annotated[list[str] | None, Words] = _key(
        "With `breaks`: the names, such as `[cold, neutral, warm]`. With `factor`: the words' order. The first level "
        "is the one that the others are measured from."
    )
    of: tuple[str, str] | None = _key("With `product`: two predictors before it, such as `[nino34, nino34]`.")
    modes: int | None = _key("With `eofs`: how many. By default 3.", ge=1)
    keep: int | None = _key("With `screened`: how many candidates each cell keeps. By default 1.", ge=1)
    candidates: dict[str, "Predictor"] | None = _key(
        "With `screened`, in place of `path`: indices, given as predictors are."
    )
    systems: dict[str, "Predictor"] | None = _key(
        "With `multimodel`, in place of `path`: each system's files, given as a predictor's are. Keys that stand "
        "beside `systems`, such as `issued` or `region`, apply to all of them. One of several files may be absent."
    )
    within: float | None = _key("With `best_region`: the least share of the peak correlation. By default 0.8.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = self.model_dump(exclude_defaults=True)
        if self.kind == "trend" and len(given) > 1:
            raise ValueError("a trend takes no other key")
        for key, kind in _KIND_OF_KEY.items():
            if key in given and self.kind != kind:
                raise ValueError(f"{key} goes with kind: {kind}")
        if self.kind == "product" and given.keys() != {"kind", "of"}:
            raise ValueError("a product takes of: [FIRST, SECOND], and no other key")
        if self.kind == "multimodel":
            self._check_systems()
        if self.levels and self.breaks is None and self.kind != "factor":
            raise ValueError("levels goes with breaks, or with kind: factor")
        if self.breaks is not None:
            self._check_breaks()
        needs_path = self.kind not in ("trend", "persistence", "multimodel", "product") and not self.candidates
        if needs_path != bool(self.path):
            raise ValueError("give either a path, or kind: trend or kind: persistence")
        if self.season and (self.months_before or self.gap):
            raise ValueError("give either season, or months_before and gap")
        if self.minus and not self.box:
            raise ValueError("minus goes with box")
        if self.kind == "persistence" and self.concurrent:
            raise ValueError("persistence cannot be concurrent, as it would be the predictand itself")
        return self

    def _check_breaks(self) -> None:
        if not self.breaks or self.breaks != sorted(set(self.breaks)):
            raise ValueError("breaks must be values that rise, such as [-0.5, 0.5]")
        count = len(self.breaks) + 1
        if self.levels and (len(self.levels) != count or len(set(self.levels)) != count):
            raise ValueError(f"these breaks need {count} different levels")
        if self.kind not in (None, "index", "factor", "field", "hindcast", "persistence"):
            raise ValueError(f"breaks cannot cut a predictor of kind: {self.kind}")

    def _check_systems(self) -> None:
        if self.path or not self.systems:
            raise ValueError("kind: multimodel takes systems: {NAME: {path: ...}}, and no path of its own")
        for name, system in self.systems.items():
            if system.kind not in (None, "field", "hindcast"):
                raise ValueError(f"the system {name} cannot be of kind: {system.kind}")
            for key in ("regrid", "box", "concurrent", "months_before"):
                if getattr(system, key) or getattr(self, key):
                    raise ValueError(f"a system is used whole, and as a forecast, so it takes no {key}")


class Selection(Section):
    methods: Annotated[list[Name] | None, Words] = _key(
        "By default, Tippett's nine or, for counts and `errors: ar1`, all that suit them."
    )
    min_years: int | None = _key("The fewest complete years at a cell. By default 70% of the period, and at least 10.")
    alpha: float = _key("The level of the significance tests.", SelectionSettings.alpha)
    count_variance: bool = _key(
        "Whether the error variance counts as a parameter, as it does in R.", SelectionSettings.count_variance
    )
    max_predictors: int | None = _key("The most that a model may hold, those of `always` included.")
    always: Annotated[list[str] | None, Listed] = _key("Predictors that every model holds.")
    apart: list[list[str]] | list[str] | None = _key(
        "Groups of predictors, such as `[[nino3, nino34]]`. No model holds two of one group."
    )
    requires: dict[str, Annotated[list[str], Words]] | None = _key(
        "What a predictor needs beside it, such as `{iod: [nino34]}`. A product needs its parts anyway."
    )
    leave_out: int = _key("The odd window of years that the method `cv` leaves out.", SelectionSettings.leave_out)
    family: Name = _key(
        "`gaussian`; or for counts `poisson`, `negbin`, `binomial` or `betabinomial`.", SelectionSettings.family
    )
    trials: int | None = _key("The most that a binomial count can be. `how: count` supplies it.")
    errors: Name = _key(
        "`independent`; or `ar1`, if a year's error carries over into the next.", SelectionSettings.errors
    )
    coefficients: Name | None = _key("The method whose coefficients are saved. By default `aicc`, or else the first.")

    @property
    def lead(self) -> str:
        """The method whose coefficients are saved, and that other sections take by default."""
        if self.coefficients:
            return self.coefficients
        if self.methods and DEFAULT_CRITERION not in self.methods:
            return self.methods[0]
        return DEFAULT_CRITERION


class Diagnostics(Section):
    method: Name | None = _key("A selection method. By default, that of `selection.coefficients`.")


class Skill(Section):
    method: Name | None = _key(
        "Any method of `forecast`. By default, the one that would be issued. "
        "A selection method gives its price of selection. Without this key or a forecast, that of "
        "`selection.coefficients` is given."
    )
    scheme: Annotated[Scheme, Lower] = _key(
        "`cv` leaves out a window of years; `past` uses earlier years only.", FoldSettings.scheme
    )
    leave_out: int = _key("With `cv`: the odd window.", FoldSettings.leave_out)
    initial_years: int = _key("With `past`: the years before the first hindcast.", FoldSettings.initial_years)
    reference: Annotated[Reference, Lower] = _key(
        "What skill is measured against: `climatology`; `trend`; `normal`, the 30 latest training years; or "
        "`persistence`, last year's value.",
        DEFAULT_REFERENCE,
    )
    leads: Annotated[list[Annotated[int, Field(ge=0, le=11)]] | None, Listed] = _key(
        "Adds a table and a heat map of each season's skill, if it were issued these many months before it begins."
    )

    @model_validator(mode="after")
    def _suits_its_scheme(self) -> Self:
        idle = "initial_years" if self.scheme == "cv" else "leave_out"
        if idle in self.model_dump(exclude_defaults=True):
            raise ValueError(f"{idle} does nothing under scheme: {self.scheme}")
        return self


class Noise(Section):
    surrogates: int = _key("How many sets of surrogate predictors.", NoiseSettings.surrogates)
    seed: int = _key("The seed of their random phases.", NoiseSettings.seed)
    fdr: float = _key("The false discovery rate of the maps of significance.", NoiseSettings.fdr)


class Forecast(Section):
    issue: Issue | None = _key(
        "The issue date, such as `2023-09`, as `--issue` gives it. See [Each month](monthly.md)."
    )
    year: int | None = _key("By the season's last month. By default, the year after the predictand's last.")
    method: Name | None = _key(
        f"`pooled`, `cca`, `average_aicc`, `average_bic` or a selection method. By default `{DEFAULT_FORECAST_METHOD}`."
    )
    base_period: Years | None = _key(
        "`[first, last]` year of the normal, for the forecast and for its skill. By default, the training years."
    )
    intervals: Annotated[list[float], Listed] = _key("Central intervals.", list(OutlookSettings.intervals))
    exceed: Annotated[list[float], Listed] = _key(
        "Values whose probability of being passed is wanted.", list(OutlookSettings.exceed)
    )
    exceed_percentiles: Annotated[list[float], Listed] = _key(
        "The same for percentiles of the base period, 0 to 100.", list(OutlookSettings.exceed_percentiles)
    )
    under: Annotated[list[float], Listed] = _key(
        "Values whose probability of not being reached is wanted.", list(OutlookSettings.under)
    )
    under_percentiles: Annotated[list[float], Listed] = _key(
        "The same for percentiles.", list(OutlookSettings.under_percentiles)
    )
    categories: Annotated[list[str], Words] = _key(
        "Words for the outer terciles or for all three, such as `[early, late]`.", list(OutlookSettings.categories)
    )
    mask: bool = _key("Whether the outlook is grey where the hindcasts have [no skill](outputs.md#the-outlook).", True)
    boundaries: str | None = _key("A file of polygons or lines, drawn in place of the coasts and borders.")

    @model_validator(mode="after")
    def _has_one_date(self) -> Self:
        if self.issue and self.year:
            raise ValueError("give either issue or year")
        return self


def _switch(given: Any) -> Any:
    """A section that is named is wanted, even if it is empty, unless it is `false`."""
    if given is False:
        return None
    return {} if given is None else given


Switch = BeforeValidator(_switch)


Colour = Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]


class Colours(Section):
    heading: Colour = _key("Of the title and the rules, in quotes, such as `'#1f4e79'`.", "#1f4e79")
    below: Colour | None = _key("Of the lowest tercile at its strongest. By default, the outlook's.")
    normal: Colour | None = _key("The same for the middle tercile.")
    above: Colour | None = _key("The same for the highest.")


class Bulletin(Section):
    title: str | None = _key("Such as the name of your service. By default, that in the file of words.")
    logo: str | None = _key("A PNG, JPEG or SVG file.")
    colours: Colours = _key("See below.", Colours())
    words: str | None = _key("Your translation of `bulletin.yaml`, which is in `gridsel.SAMPLE`.")


class Compute(Section):
    scheduler: str = _key(
        "`threads`; `distributed`, for a cluster on this machine; or a scheduler's address.", "threads"
    )
    workers: int | None = _key("Threads, or the cluster's processes. By default, one for each core.", ge=1, le=1024)


class Config(Section):
    predictand: Predictand = _key("What is to be predicted.", ...)
    predictors: dict[str, Predictor] = _key("The candidates, by name.", ..., min_length=1)
    selection: Selection = _key("The keywords of `gridsel.select`.", Selection())
    diagnostics: Annotated[Diagnostics | None, Switch] = _key("Adds maps of doubt and of the models' assumptions.")
    skill: Annotated[Skill | None, Switch] = _key(
        "Adds hindcasts and their skill. Its scheme also scores the forecast's method."
    )
    noise: Annotated[Noise | None, Switch] = _key("Adds the noise test, for the methods of `selection`.")
    forecast: Annotated[Forecast | None, Switch] = _key("Adds the forecast, with the skill of its own method.")
    bulletin: Bulletin = _key("The look of `bulletin.html`, which comes with a forecast and its figures.", Bulletin())
    compute: Compute = _key("Where the work runs.", Compute())
    figures: Annotated[bool | list[str], BeforeValidator(_figures)] = _key(
        "`true` for all figures, `false` for none, or the names of some, such as `[outlook, skill*]`.", True
    )
    output: str = _key("The folder for results.", "results")

    def without_zones(self) -> Self:
        """The same run for the stations or gridpoints themselves."""
        predictand = self.predictand.model_copy(update={"zones": None})
        return self.model_copy(update={"predictand": predictand, "output": str(Path(self.output) / "cells")})

    @property
    def issue(self) -> int | None:
        """As a month number."""
        return parse_month(self.forecast.issue) if self.forecast and self.forecast.issue else None

    @property
    def folder(self) -> Path:
        """Each issue has one of its own."""
        return Path(self.output) if self.issue is None else Path(self.output) / month_label(self.issue)

    @property
    def seasons(self) -> dict[str, str]:
        """Each season once, with the prefix of its results' names."""
        wanted = self.predictand.season
        if isinstance(wanted, NextSeasons):
            if self.issue is None:
                raise GridselError("predictand.season: the next seasons need an issue date, such as --issue 2023-09.")
            starts = range(self.issue + wanted.lead, self.issue + wanted.lead + wanted.next)
            wanted = [str(Season.spanning(start, start + wanted.months - 1)) for start in starts]
        if len(set(wanted)) == 1:
            return {wanted[0]: ""}
        return {season: f"{season}/" for season in wanted}
