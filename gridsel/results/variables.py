"""The table of every variable that a result can hold.

A word in braces stands for one variable of each method, predictor and so on. `Schema` writes those out.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from gridsel.results.kinds import Kind

CATEGORIES = ("below", "normal", "above")
# What a running record is broken down by.
RECORD_GROUPS = ("lead", "zone", "forecast")
# The predictand's own units.
OWN = "{units}"


class Flags(Enum):
    """What the whole numbers of a variable stand for."""

    MODEL = auto()
    STATUS = auto()
    SIGNIFICANCE = auto()


class Variable(NamedTuple):
    long_name: str
    units: str = "1"  # an empty string leaves the attribute out
    dtype: type = float
    flags: Flags | None = None


class Score(NamedTuple):
    long_name: str
    least: float
    most: float
    units: str = "1"


SCORES = {
    "msss": Score("Mean-square skill score", -np.inf, 1),
    "rmse": Score("Root-mean-square error", 0, np.inf, OWN),
    "correlation": Score("Correlation with the observations", -1, 1),
    "rpss": Score("Ranked probability skill score", -np.inf, 1),
    "bss_below": Score("Brier skill score of the lowest third", -np.inf, 1),
    "bss_above": Score("Brier skill score of the highest third", -np.inf, 1),
    "crpss": Score("Continuous ranked probability skill score", -np.inf, 1),
    "roc_below": Score("ROC area of the lowest third", 0, 1),
    "roc_above": Score("ROC area of the highest third", 0, 1),
    "discrimination": Score("Generalised discrimination score", 0, 1),
}
# These are tested for significance, measured beyond the trend, and put beside a forecast.
HEADLINE_SCORES = ("msss", "rpss")
# What each score has for the whole map.
SUMMARIES = {"mean": "area mean", "low": "lower end of the 90% interval", "high": "upper end of the 90% interval"}


def _model(long_name: str) -> Variable:
    return Variable(long_name, "", np.int32, Flags.MODEL)


def _score_rows(name: str) -> dict[str, Variable]:
    score = SCORES[name]
    rows = {
        name: Variable(score.long_name, score.units),
        name + "_{summary}": Variable(score.long_name + ", {summary}", score.units),
    }
    if name in HEADLINE_SCORES:
        rows[name + "_beyond_trend_{summary}"] = Variable(score.long_name + ", {summary}, against a trend alone")
    return rows


def _with_area_twins(long_names: dict[str, str]) -> dict[str, Variable]:
    rows = {}
    for name, long_name in long_names.items():
        rows[name] = Variable(long_name)
        rows[f"{name}_area"] = Variable(f"{long_name}, by area")
    return rows


_STATUS = Variable("Why a cell has no model", "", np.int8, Flags.STATUS)

VERDICT = Variable("What is issued: 1, 2 or 3 for the favoured third; 0 no signal; -1 no skill; -2 too dry", "")

# What a hindcast and a forecast both give.
OUTLOOK = {
    "mean": Variable("Forecast mean", OWN),
    "prob_below": Variable("Probability of the lowest third"),
    "prob_normal": Variable("Probability of the middle third"),
    "prob_above": Variable("Probability of the highest third"),
    "climatology": Variable("Climatological mean", OWN),
    "threshold_low": Variable("Lower tercile", OWN),
    "threshold_high": Variable("Upper tercile", OWN),
    "climate_below": Variable("Climatological probability below the lower tercile"),
    "climate_above": Variable("Climatological probability above the upper tercile"),
}

_SELECTION = {
    "model_{method}": _model("Model chosen by {method}"),
    "n_years": Variable("Years with all data present", dtype=np.int32),
    "status": _STATUS,
    "intercept": Variable("Intercept ({fit_units}) in the model of {lead}", ""),
    "r2": Variable("R-squared in the model of {lead}", ""),
    "dispersion": Variable("Dispersion in the model of {lead}", ""),
    "phi": Variable("Correlation of one year's error with the next in the model of {lead}", ""),
    "coef_{term}": Variable("Coefficient of {term} in the model of {lead}", ""),
}

_COMPARISON = {
    "n_cells": Variable("Fitted cells", "", np.int32),
    **_with_area_twins(
        {
            "frequency": "Share of fitted cells that choose the model",
            "inclusion": "Share of fitted cells whose model holds the predictor",
            "size_frequency": "Share of fitted cells whose model has this many predictors",
            "agreement": "Share of fitted cells at which two methods choose the same model",
            "group_agreement": "Share of fitted cells at which all methods of the group choose the same model",
        }
    ),
}

_FAMILY_TEST = {
    "family_statistic": Variable("Likelihood ratio of {families}"),
    "family_p": Variable("p-value of {families}"),
    "family_dispersion": Variable("Dispersion of {families}"),
}

_DIAGNOSTICS = {
    "autocorrelation": Variable("Lag-one autocorrelation of the residuals"),
    "cooks_distance": Variable("Largest Cook's distance of one year"),
    "influential_year": Variable("Year with the largest Cook's distance"),
    "normality_p": Variable("p-value of the Shapiro-Francia test of the residuals"),
    "overdispersion": Variable("Pearson's chi-square over its degrees of freedom"),
    "weight": Variable("Weight of the chosen model"),
    "delta_runner_up": Variable("Criterion of the runner-up, less the chosen model's"),
    "delta_climatology": Variable("Criterion of the smallest candidate, less the chosen model's"),
    "importance_{predictor}": Variable("Importance of {predictor}"),
    "model": _model("Chosen model"),
    "status": _STATUS,
    **_FAMILY_TEST,
}

_HINDCAST = {
    **OUTLOOK,
    "observed": Variable("Observed", OWN),
    "crps": Variable("CRPS", OWN),
    "crps_climatology": Variable("CRPS of climatology", OWN),
    "model": _model("Model that the fold chose, or weighted most"),
    "status": _STATUS,
    "base_observed": Variable("Observed in the base period", OWN),
}

_CURVES = {
    "reliability_forecast_{category}": Variable("Mean forecast probability, {category}"),
    "reliability_observed_{category}": Variable("Observed frequency, {category}"),
    "reliability_share_{category}": Variable("Share of forecasts, {category}"),
    "roc_hit_rate_{category}": Variable("Hit rate, {category}"),
    "roc_false_alarm_rate_{category}": Variable("False alarm rate, {category}"),
}

_SKILL = {
    **{name: row for score in SCORES for name, row in _score_rows(score).items()},
    "{headline}_significant": Variable("{headline}: 1 where significantly above zero, and -1 where below"),
    "stability": Variable("Share of folds that chose the most chosen model"),
    "n_years": Variable("Years scored", dtype=np.int32),
    "first_observed": Variable("Observed in the first year", OWN),
    "last_observed": Variable("Observed in the last year", OWN),
    **_CURVES,
    "msss_once": Variable("MSSS when selecting once"),
    "msss_once_mean": Variable("MSSS when selecting once"),
    "selection_price": Variable("MSSS when selecting once, less that when selecting in each fold"),
}

_NOISE = {
    "coloured_{method}": Variable("Share of the fitted area where {method} selects a tested predictor"),
    "chance_{method}": Variable("Share of the fitted area where {method} selects a tested predictor from noise"),
    "field_p_{method}": Variable("Field significance of {method}"),
    "p_{method}": Variable("Local p-value of {method}"),
    "significant_{method}": Variable("Significance of {method}", "", np.int8, Flags.SIGNIFICANCE),
    "predictor_p_{method}_{predictor}": Variable(
        "p-value of what {predictor} adds to the other predictors, under {method}"
    ),
}

_FORECAST = {
    "outlook": VERDICT,
    **OUTLOOK,
    "lower_{level}": Variable("Lower end of the {level}% interval", OWN),
    "upper_{level}": Variable("Upper end of the {level}% interval", OWN),
    "prob_over_{value}": Variable("Probability of more than {value}"),
    "prob_over_p{percentile}": Variable("Probability of passing percentile {percentile}"),
    "prob_under_{value}": Variable("Probability of less than {value}"),
    "prob_under_p{percentile}": Variable("Probability of staying under percentile {percentile}"),
    "percent_of_normal": Variable("Forecast mean of an amount, over its climatological mean", "percent"),
    "first_observed": Variable("Observed in the first training year", OWN),
    "last_observed": Variable("Observed in the last training year", OWN),
    "contribution_{predictor}": Variable("Contribution of {predictor} to the mean", OWN),
    "carried_over": Variable("Contribution of the latest years' errors to the mean", OWN),
    "year_weight": Variable("Weight of each training year in the forecast of the map's mean"),
    "system_contribution_{system}": Variable("Contribution of {system} to the mean", OWN),
    "inclusion_{predictor}": Variable("Probability that the model holds {predictor}, by the cell's own record"),
    "model": _model("Model chosen or, where the method chooses none, the likeliest by the cell's own record"),
    "status": _STATUS,
    "extrapolated": Variable("1 where a local or learnt predictor is outside its training range", "", np.int8),
    "rpss_nearby": Variable("RPSS of the hindcasts, halfway between the means of the cell's region and of the map"),
    "outside_{predictor}": Variable("1 where {predictor} is outside its training range", "", np.int8),
    **{name: row for score in HEADLINE_SCORES for name, row in _score_rows(score).items()},
}

_VERIFICATION = {
    "observed": Variable("Observed", OWN),
    "category": Variable("Observed third: 0 lowest, 1 middle, 2 highest"),
    "likeliest": Variable("Third that was forecast as likeliest"),
    "outlook": VERDICT,
    "coloured": Variable("1 where the outlook favoured a third"),
    "error": Variable("Forecast mean less the observation", OWN),
    "rps": Variable("Ranked probability score"),
    "rps_climatology": Variable("Ranked probability score of climatology"),
    "hit": Variable("1 where the likeliest third came. Thirds that tie share the hit"),
    "prob_below": OUTLOOK["prob_below"],
    "prob_above": OUTLOOK["prob_above"],
    "climate_observed": Variable("Climatological probability of the observed third"),
    "prob_observed": Variable("Probability given to the observed third"),
    "rpss": Variable(SCORES["rpss"].long_name),
    "msss": Variable(SCORES["msss"].long_name),
    "hit_rate": Variable("Share where the likeliest third came, grey cells included"),
    "coloured_share": Variable("Share that the outlook coloured"),
    "coloured_hit_rate": Variable("Share of that where its third came"),
    "coverage_{level}": Variable("Share inside the {level}% interval"),
}

_OF_MANY = {
    "n_forecasts": Variable("Forecasts verified", dtype=np.int32),
    "rpss": Variable(SCORES["rpss"].long_name),
    "ignorance": Variable("Mean of -log2 of the probability given to the observed third", "bit"),
    "ignorance_climatology": Variable("Ignorance of climatology", "bit"),
    "hit_rate": Variable("Share where the likeliest third came"),
    "reliability": Variable("Reliability term of the Brier score, as the mean of the three thirds; 0 is perfect"),
    "roc_below": Variable(SCORES["roc_below"].long_name),
    "roc_above": Variable(SCORES["roc_above"].long_name),
    **_CURVES,
}
_RECORD = {**_OF_MANY, **{name + "_by_{group}": row for name, row in _OF_MANY.items()}}

_SYSTEMS = {
    "{headline}_{summary}": Variable("{headline}, {summary}"),
    "n_years": Variable("Years scored", dtype=np.int32),
    "{headline}_added": Variable("{headline} against the forecast without any system"),
    "{headline}_added_{summary}": Variable("{headline} against the forecast without any system, {summary}"),
}

_PATTERNS = {
    "pattern_{pattern}": Variable("Correlation of the field of {pattern} with its pattern's series, times their link"),
    "response_{pattern}": Variable("Correlation of the predictand with the series of {pattern}, times their link"),
}

_CELLS = {
    "stride": Variable("One cell in this many is held, along each axis of the map", dtype=np.int32),
    "observed": Variable("Observed", OWN),
    "hindcast": Variable("Mean of the hindcast, by the forecast's method if there is a forecast", OWN),
    "model": _model("One of the best models by the criterion"),
    "delta": Variable("Its criterion less the best model's"),
    "weight": Variable("Its weight among all the models"),
    "exceeded": Variable("Value that the forecast gives this chance of being exceeded", OWN),
    "exceeded_normally": Variable("Value that the normal gives this chance of being exceeded", OWN),
    "its_chance": Variable("Exact chance of more than that value of the forecast, which differs for counts"),
    "its_normal_chance": Variable("The same for the normal"),
}

_EXPLANATION = {
    "observed": Variable("Observed", OWN),
    "fit": Variable("Fitted mean", OWN),
    "residual": Variable("Pearson residual"),
    "contribution": Variable("Contribution of the predictor, on the scale of the fit", ""),
}

VARIABLES = {
    Kind.SELECTION: _SELECTION,
    Kind.COMPARISON: _COMPARISON,
    Kind.DIAGNOSTICS: _DIAGNOSTICS,
    Kind.HINDCAST: _HINDCAST,
    Kind.SKILL: _SKILL,
    Kind.NOISE: _NOISE,
    Kind.FORECAST: _FORECAST,
    Kind.VERIFICATION: _VERIFICATION,
    Kind.SYSTEMS: _SYSTEMS,
    Kind.PATTERNS: _PATTERNS,
    Kind.LEADS: {"{headline}_{summary}": Variable("{headline}, {summary}")},
    Kind.CELLS: _CELLS,
    Kind.RECORD: _RECORD,
    Kind.FAMILY_TEST: _FAMILY_TEST,
    Kind.EXPLANATION: _EXPLANATION,
}
