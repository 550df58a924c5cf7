"""The settings that the Python functions and the config share. Each default is written here, and nowhere else.

Settings are checked here as far as that needs no data.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

from gridsel.errors import GridselError, unknown, whole_number

Scheme = Literal["cv", "past"]
Reference = Literal["climatology", "trend", "normal", "persistence"]
How = Literal["mean", "sum", "total", "count"]
ERRORS = ("independent", "ar1")
SCHEMES: tuple[str, ...] = get_args(Scheme)
REFERENCES: tuple[str, ...] = get_args(Reference)
HOWS: tuple[str, ...] = get_args(How)

DEFAULT_DIM = "year"
DEFAULT_HOW = "mean"
DEFAULT_CRITERION = "aicc"
DEFAULT_FORECAST_METHOD = "pooled"
DEFAULT_REFERENCE = "climatology"
MAX_SURROGATES = 100_000


def odd_window(name: str, value: object) -> int:
    window = whole_number(name, value, 1)
    if window % 2 == 0:
        raise GridselError(f"{name} must be odd, so that the window has a middle year, not {value}.")
    return window


def _optional_whole_number(name: str, value: object, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least)


@dataclass(frozen=True)
class Settings:
    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """These settings, picked by name from a function's arguments or a config's keys, and checked."""
        given = {field.name: keywords[field.name] for field in fields(cls) if field.name in keywords}
        return cls(**given).checked()

    def checked(self) -> Self:
        """The settings as plain Python values, or an error that names the one at fault."""
        return self


@dataclass(frozen=True)
class SelectionSettings(Settings):
    """Which models are candidates, and how they are compared."""

    min_years: int | None = None
    alpha: float = 0.05
    count_variance: bool = True
    max_predictors: int | None = None
    always: Iterable[str] | None = None
    apart: Iterable[Iterable[str]] | None = None
    requires: Mapping[str, Iterable[str]] | None = None
    leave_out: int = 5
    family: str = "gaussian"
    trials: Any = None
    errors: str = "independent"

    def checked(self) -> Self:
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise GridselError(f"alpha must lie between 0 and 1, such as 0.05, not {self.alpha!r}.")
        errors = "".join(filter(str.isalnum, str(self.errors).lower()))
        if errors not in ERRORS:
            raise unknown("errors:", self.errors, ERRORS)
        return replace(
            self,
            min_years=_optional_whole_number("min_years", self.min_years, 2),
            alpha=float(self.alpha),
            count_variance=bool(self.count_variance),
            max_predictors=_optional_whole_number("max_predictors", self.max_predictors, 0),
            always=_names("always", self.always or ()),
            apart=_groups(self.apart or ()),
            requires=_requirements(self.requires or {}),
            leave_out=odd_window("leave_out", self.leave_out),
            errors=errors,
        )

    def without_rules_on(self, names: Collection[str]) -> Self:
        def others(listed: Iterable[str]) -> tuple[str, ...]:
            return tuple(name for name in listed if name not in names)

        apart = tuple(group for group in map(others, self.apart or ()) if len(group) > 1)
        requires = {name: others(needed) for name, needed in (self.requires or {}).items() if name not in names}
        return replace(self, apart=apart, requires=requires)

    def for_other_predictors(self) -> Self:
        """Without the settings that name or count predictors."""
        return replace(self, always=None, apart=None, requires=None, max_predictors=None)


def _names(setting: str, given: object) -> tuple[str, ...]:
    """One predictor's name or several, each once."""
    if isinstance(given, str):
        return (given,)
    if not isinstance(given, Iterable):
        raise GridselError(f"{setting} takes names of predictors, not {given!r}.")
    return tuple(dict.fromkeys(map(str, given)))


def _groups(apart: object) -> tuple[tuple[str, ...], ...]:
    """A plain list of names is one group."""
    listed = list(apart) if isinstance(apart, Iterable) and not isinstance(apart, str) else [apart]
    is_one_group = bool(listed) and all(isinstance(name, str) for name in listed)
    groups = tuple(_names("apart", group) for group in ([listed] if is_one_group else listed))
    if any(len(group) < 2 for group in groups):
        raise GridselError(f"apart takes groups of two or more predictors, such as [[nino3, nino34]], not {apart!r}.")
    return groups


def _requirements(requires: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(requires, Mapping):
        raise GridselError(f"requires says what each predictor needs, such as {{square: [nino34]}}, not {requires!r}.")
    return {str(name): _names("requires", needed) for name, needed in requires.items()}


@dataclass(frozen=True)
class MethodSettings(Settings):
    """How a forecast is made, whether it is issued or is one of the hindcasts."""

    method: str | None = None
    base_period: tuple[int, int] | None = None
    transform: str | None = "auto"
    dry_below: float | None = None

    def checked(self) -> Self:
        if not isinstance(self.dry_below, Real | None):
            raise GridselError(f"dry_below must be a number, not {self.dry_below!r}.")
        dry_below = None if self.dry_below is None else float(self.dry_below)
        return replace(self, transform=str(self.transform).strip().lower(), dry_below=dry_below)


@dataclass(frozen=True)
class FoldSettings(Settings):
    """Which years each hindcast may learn from."""

    scheme: str = "cv"
    leave_out: int = 5
    initial_years: int = 20

    def checked(self) -> Self:
        scheme = str(self.scheme).lower()
        if scheme not in SCHEMES:
            raise unknown("scheme", scheme, SCHEMES)
        settings = replace(self, scheme=scheme, leave_out=odd_window("leave_out", self.leave_out))
        if scheme == "past":
            return replace(settings, initial_years=whole_number("initial_years", self.initial_years, 3))
        return settings


@dataclass(frozen=True)
class OutlookSettings(Settings):
    """Which year is forecast, and what is wanted of its distribution beside the mean and the terciles."""

    year: int | None = None
    intervals: Iterable[float] = (0.8, 0.95)
    exceed: Iterable[float] = ()
    exceed_percentiles: Iterable[float] = ()
    under: Iterable[float] = ()
    under_percentiles: Iterable[float] = ()
    categories: Iterable[str] = ()

    def checked(self) -> Self:
        words = [self.categories] if isinstance(self.categories, str) else [str(word) for word in self.categories]
        if len(words) == 2:
            words.insert(1, "near normal")
        if len(words) not in (0, 3) or len({word.strip() for word in words} - {""}) < len(words):
            raise GridselError(f"categories must be two or three different words, such as early and late, not {words}.")
        return replace(self, categories=tuple(words), year=_optional_whole_number("year", self.year, 0))


@dataclass(frozen=True)
class NoiseSettings(Settings):
    """The surrogates of the noise test."""

    surrogates: int = 1000
    seed: int = 0
    fdr: float = 0.1

    def checked(self) -> Self:
        seed = whole_number("seed", self.seed, 0)
        surrogates = whole_number("surrogates", self.surrogates, 1)
        if surrogates > MAX_SURROGATES:
            raise GridselError(f"surrogates may be at most {MAX_SURROGATES:,}, not {surrogates:,}.")
        if not isinstance(self.fdr, Real) or not 0 < self.fdr < 1:
            raise GridselError(f"fdr must lie between 0 and 1, not {self.fdr!r}.")
        return replace(self, surrogates=surrogates, seed=seed, fdr=float(self.fdr))
