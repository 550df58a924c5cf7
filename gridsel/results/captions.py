"""What results are, in the words that figures and summaries share."""

import math

import xarray as xr

from gridsel.geography import area_weights
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor, by_system
from gridsel.results.variables import CATEGORIES
from gridsel.results.verdicts import favoured_place, printed_percents, remark

_REFERENCES = {"trend": "a trend alone", "normal": "the 30 latest years", "persistence": "last year's value"}


def rule_sentences(record: Record) -> list[str]:
    """What a selection's settings forbid."""
    settings = record.selection
    rules = [f"no two of {', '.join(group)} meet" for group in settings.apart or ()]
    rules += [f"{name} needs {', '.join(needed)}" for name, needed in (settings.requires or {}).items() if needed]
    return [f"Rules: {'; '.join(rules)}"] if rules else []


def independence_sentences(record: Record) -> list[str]:
    """How far a selection's residuals are from independent, if a run has measured that, and what that does."""
    if record.autocorrelated_share is None:
        return []
    correlate = f"correlate from year to year at {record.autocorrelated_share:.0%} of cells"
    if record.selection.errors == "ar1":
        return [f"With errors: ar1, the residuals still {correlate}"]
    sentences = [
        f"Residuals {correlate}, where chance gives 5%; the median correlation is {record.autocorrelation:z.2f}"
    ]
    if record.ar1_method:
        assert record.autocorrelation is not None
        # Years that alternate make a trend seem less sure than it is.
        effect = "fake a trend" if record.autocorrelation > 0 else "hide a real trend"
        sentences.append(
            f"That can {effect}. With errors: ar1, {record.ar1_method} chooses "
            f"another model at {record.ar1_changed_share:.0%} of cells"
        )
    return sentences


def own_parts(issued: xr.Dataset) -> dict[str, xr.DataArray]:
    """The parts that sum to a forecast's anomaly: each predictor's and, under AR(1) errors, what carries over."""
    carried_over = {"(recent errors)": issued["carried_over"]} if "carried_over" in issued else {}
    return by_predictor(issued, "contribution") | carried_over


def summary_words(mean: float, low: float, high: float) -> str:
    """A score's area mean with its interval. A map that is dry everywhere has no scores of terciles."""
    if math.isnan(mean):
        return "none"
    return f"{mean:.2f}" if math.isnan(low) else f"{mean:.2f} ({low:.2f} to {high:.2f})"


def price_of_selection(skill: xr.Dataset) -> tuple[float, float]:
    """The mean MSSS of selecting once on all years, and that of selecting in each fold."""
    once = float(skill["msss_once_mean"])
    return once, once - float(skill["selection_price"].weighted(area_weights(skill)).mean())


def validation_word(record: Record) -> str:
    """How far the hindcasts were kept from what they predict, in one word that can begin a title."""
    if record.select_once:
        return "Inflated"
    return "Past-only" if record.scheme == "past" else "Cross-validated"


def scheme_words(record: Record) -> str:
    """Which years the hindcasts learnt from."""
    if record.scheme == "past":
        words = f"from earlier years only, after the first {record.initial_years}"
    elif record.leave_out == 1:
        words = "leaving out 1 year at a time"
    else:
        words = f"leaving out {record.leave_out} years at a time"
    if record.select_once:
        return f"selected once on all years, then refitted {words}"
    return words


def reference_words(record: Record) -> str:
    """What the skill in a result of `score` or `with_skill` is measured against."""
    base_period = record.skill_base_period if record.target else record.base_period
    if record.reference == "climatology" and base_period:
        return f"the {base_period} normal"
    return _REFERENCES.get(record.reference, record.reference)


def skill_mismatch(record: Record) -> str | None:
    """A sentence, if the skill beside a forecast is measured against anything but that forecast's normal."""
    skill_normal = record.skill_base_period or f"{record.first_year}-{record.last_year}"
    if record.reference == "climatology" and skill_normal == record.base_period:
        return None
    against = reference_words(record)
    if against == "climatology":
        against = "the climatology of all training years"
    return f"Skill is against {against}, not this outlook's base period of {record.base_period}"


def predictor_sources(record: Record) -> str:
    """A forecast's predictors, with those of the same months named together."""
    names_by_source: dict[str, list[str]] = {}
    for name, source in zip(record.predictors, record.sources, strict=True):
        names_by_source.setdefault(source, []).append(name)
    groups = []
    for source, names in names_by_source.items():
        listed = ", ".join(names)
        groups.append(f"{listed} ({source})" if source else listed)
    return "; ".join(groups)


def forecast_parts(issued: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each predictor's contribution, and then each system's, which is a part of its predictor's."""
    of_systems = {f"(system {name})": part for name, part in by_system(issued, "system_contribution").items()}
    return own_parts(issued) | of_systems


def contribution_units(issued: xr.Dataset) -> str:
    """In a forecast of format 1, those of an amount are on the scale of its fit."""
    record = Record.of(issued)
    contribution = next(iter(by_predictor(issued, "contribution").values()))
    if contribution.attrs.get("units"):
        return str(contribution.attrs["units"])
    return (
        f"{record.transform} of {record.predictand_units or 1}" if record.family == "gaussian" else "linear predictor"
    )


def forecast_sentence(issued: xr.Dataset) -> str:
    """The forecast of one cell."""
    record = Record.of(issued)
    units = "" if record.predictand_units in ("", "1") else f" {record.predictand_units}"
    climatology = f"{float(issued['climatology']):.4g}{units}"
    sentence = f"Mean {float(issued['mean']):.4g}, against a climatology of {climatology}"
    if issued["prob_below"].isnull():
        return f"{sentence}; no terciles"
    words = record.categories or CATEGORIES
    chances = [f"{word} {percent:.0f}%" for word, percent in zip(words, printed_percents(issued), strict=True)]
    return f"{sentence}; {', '.join(chances)}; {verdict_words(float(issued['outlook']), record)}"


def verdict_words(verdict: float, record: Record) -> str:
    """Which tercile is favoured at a cell, or why none is."""
    place = favoured_place(verdict)
    return remark(verdict) if place is None else f"{record.category_words[place]} is favoured"


def system_shares(forecast: xr.Dataset) -> dict[str, float]:
    """Each system's share of a forecast: the area mean of its contribution's size, over the sum of those."""
    sizes = {}
    for system, contribution in by_system(forecast, "system_contribution").items():
        sizes[system] = float(abs(contribution).weighted(area_weights(forecast)).mean())
    total = sum(sizes.values())
    return {system: size / total if total > 0 else 0.0 for system, size in sizes.items()}


def outside_ranges(forecast: xr.Dataset) -> dict[str, xr.DataArray]:
    """Each local or learnt predictor that lies outside its training range at some cells, with a map that marks them."""
    # A forecast of format 1 does not say which predictor it was.
    flags = by_predictor(forecast, "outside") or {"a local or learnt predictor": forecast["extrapolated"]}
    return {name: is_outside for name, is_outside in flags.items() if is_outside.any()}


def cautions(forecast: xr.Dataset) -> list[str]:
    """A sentence for each of a forecast's cautions, whether it holds at every cell or at some."""
    lines = Record.of(forecast).warnings.splitlines()
    fitted = int((forecast["model"] != NOT_FITTED).sum())
    for name, is_outside in outside_ranges(forecast).items():
        lines.append(f"{name} is outside its training range at {int(is_outside.sum()):,} of {fitted:,} cells")
    return lines
