"""The intervals and chances that a forecast is asked for, beside its mean and terciles."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

import numpy as np

from gridsel.errors import GridselError
from gridsel.forecasting.outlooks import Outlook
from gridsel.results.schema import Words
from gridsel.settings import OutlookSettings
from gridsel.tiles import Maps


@dataclass(frozen=True)
class Request:
    """Each number is listed by the word that stands for it in a variable's name."""

    intervals: dict[str, float]  # from 0 to 1
    values: dict[str, float]
    percentiles: dict[str, float]
    low_values: dict[str, float]  # that may not be reached, where the others may be passed
    low_percentiles: dict[str, float]

    @classmethod
    def of(cls, settings: OutlookSettings) -> "Request":
        intervals = _numbers("intervals", settings.intervals, below=1)
        values = _numbers("exceed", settings.exceed)
        percentiles = _numbers("exceed_percentiles", settings.exceed_percentiles, below=100)
        low_percentiles = _numbers("under_percentiles", settings.under_percentiles, below=100)
        return cls(
            intervals={_word(100 * level): level for level in intervals},
            values={_word(value): value for value in values},
            percentiles={_word(percent): percent for percent in percentiles},
            low_values={_word(value): value for value in _numbers("under", settings.under)},
            low_percentiles={_word(percent): percent for percent in low_percentiles},
        )

    @property
    def words(self) -> dict[str, Words]:
        """For the table of variables."""
        return {
            "level": {word: f"{100 * level:g}" for word, level in self.intervals.items()},
            "value": {word: f"{value:g}" for word, value in (self.values | self.low_values).items()},
            "percentile": {word: f"{percent:g}" for word, percent in (self.percentiles | self.low_percentiles).items()},
        }

    @property
    def names(self) -> list[str]:
        return [*self._quantile_levels(), *self._over_names(), *self._under_names()]

    def answer(self, outlook: Outlook) -> Maps:
        answers: Maps = {}
        levels = self._quantile_levels()
        if levels:
            answers.update(zip(levels, outlook.distribution.quantiles(np.array(list(levels.values()))), strict=True))
        points = _points(outlook, self.values, self.percentiles)
        if points:
            answers.update(zip(self._over_names(), outlook.distribution.above(np.array(points)), strict=True))
        low_points = _points(outlook, self.low_values, self.low_percentiles)
        if low_points:
            answers.update(zip(self._under_names(), outlook.distribution.below(np.array(low_points)), strict=True))
        return answers

    def _quantile_levels(self) -> dict[str, float]:
        levels = {}
        for word, level in self.intervals.items():
            levels[f"lower_{word}"] = (1 - level) / 2
            levels[f"upper_{word}"] = (1 + level) / 2
        return levels

    def _over_names(self) -> list[str]:
        return [f"prob_over_{word}" for word in self.values] + [f"prob_over_p{word}" for word in self.percentiles]

    def _under_names(self) -> list[str]:
        words = [*self.low_values, *(f"p{word}" for word in self.low_percentiles)]
        return [f"prob_under_{word}" for word in words]


def _points(outlook: Outlook, values: dict[str, float], percentiles: dict[str, float]) -> list[np.ndarray]:
    points = [np.full(len(outlook.cells), value) for value in values.values()]
    normal = outlook.normals.normal
    for percent in percentiles.values():
        # A base period that is too short for a mean is too short for a percentile.
        points.append(np.where(np.isnan(normal.mean), np.nan, normal.quantile(percent / 100)))
    return points


def _numbers(name: str, given: Iterable[float] | float, below: float | None = None) -> list[float]:
    """One number or several, which must lie between 0 and `below` if that is given."""
    is_unordered = isinstance(given, Set | Iterator)
    values = np.atleast_1d(np.asarray(sorted(given) if is_unordered else given))  # type: ignore[arg-type]
    are_numbers = values.dtype.kind in "fiu" and np.isfinite(values).all()
    if below is None and not are_numbers:
        raise GridselError(f"{name} must be numbers, not {given}.")
    if below is not None and not (are_numbers and ((values > 0) & (values < below)).all()):
        raise GridselError(f"{name} must be numbers between 0 and {below}, not {given}.")
    return values.astype(float).tolist()


def _word(number: float) -> str:
    """-2.5 as "minus_2_5"."""
    return np.format_float_positional(round(number, 12), trim="-").replace("-", "minus_").replace(".", "_")
