"""How far a score may be from its long-run value. `scripts/simulate_skill.py` measures how well this covers."""

from typing import NamedTuple

import numpy as np
from scipy import special

# Under "cv", each year also trains the others' hindcasts, which leaving it out of a score does not undo.
_REFITTING = {"cv": 1.15, "past": 1.0}
# More would leave a record of 20 years with too few independent ones to say anything.
_MOST_AUTOCORRELATION = 0.7
# Theory has 1/4 for one slope at one cell. Shrinkage, which is learnt too, calls for more.
_SKEW = 0.375
# Two forecasts whose means all but agree would otherwise get no upper end.
_MOST_STRETCH = 5.0


class Uncertainty(NamedTuple):
    standard_error: np.ndarray
    dof: np.ndarray

    @classmethod
    def of_mean(cls, series: np.ndarray, scheme: str) -> "Uncertainty":
        """That of the mean of each column of `series` (year, ...), as a first-order autoregression. NaN is a gap."""
        is_present = np.isfinite(series)
        n = is_present.sum(axis=0)
        with np.errstate(all="ignore"):
            anomalies = np.where(is_present, series - np.nansum(series, axis=0) / n, 0)
            squares = (anomalies**2).sum(axis=0)
            lag_one = np.nan_to_num((anomalies[1:] * anomalies[:-1]).sum(axis=0) / squares)
            # A sample's autocorrelation is too low by about this much.
            lag_one = (lag_one + (1 + 4 * lag_one) / n).clip(0, _MOST_AUTOCORRELATION)
            independent_years = n * (1 - lag_one) / (1 + lag_one)
            standard_error = _REFITTING[scheme] * np.sqrt(squares / (n - 1) / independent_years)
        return cls(standard_error, np.maximum(independent_years - 1, 2))

    @classmethod
    def of_jackknife(cls, scores: np.ndarray, scheme: str) -> "Uncertainty":
        """From the scores that leave out each year, or each run of years, in turn."""
        # But for a constant and a sign, n - 1 times those scores are the pseudo-values, whose mean is the score.
        return cls.of_mean((len(scores) - 1) * scores, scheme)

    @property
    def margin(self) -> np.ndarray:
        """Half the width of a 90% interval."""
        return self.standard_error * special.stdtrit(self.dof, 0.95)

    def p_value(self, mean: np.ndarray) -> np.ndarray:
        """Two-sided, against a mean of zero. Two forecasts that never differ have 1."""
        with np.errstate(all="ignore"):
            return np.where(mean == 0, 1, 2 * special.stdtr(self.dof, -np.abs(mean) / self.standard_error))


def jackknife_counts(years: int, most: int) -> np.ndarray:
    """(sample, year): 0 for the years that each of at most `most` samples leaves out, and otherwise 1."""
    samples = min(years, most)
    left_out_by = np.arange(years) * samples // years
    return np.where(left_out_by == np.arange(samples)[:, None], 0.0, 1.0)


def upward_stretch(msss_margin: float, boldness: float) -> float:
    """How much further an interval of skill reaches up than down.

    Skill goes as the square of the signal. So a record whose signal is weak by chance gives timid forecasts, whose
    skill is both too low and deceptively steady. `boldness` is the forecasts' mean squared departure from the
    reference, over the reference's mean squared error.
    """
    if not boldness > 0:
        return 1.0
    return min(1 + _SKEW * msss_margin / boldness, _MOST_STRETCH)
