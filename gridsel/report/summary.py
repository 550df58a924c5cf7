"""The results of one season in words and small tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from gridsel.geography import area_weights
from gridsel.report.outlooks import outlook_lines
from gridsel.report.tables import tabulate, tabulate_narrow
from gridsel.results.captions import (
    cautions,
    independence_sentences,
    price_of_selection,
    reference_words,
    rule_sentences,
    scheme_words,
    system_shares,
    validation_word,
)
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor, noise_methods
from gridsel.results.status import WHY, Status
from gridsel.results.variables import CATEGORIES
from gridsel.results.verdicts import FAVOURING


def summarise(results: Mapping[str, xr.Dataset]) -> str:
    """`results` are named by their kinds, and hold at least the selection and its comparison."""
    maps = results[Kind.SELECTION]
    record = Record.of(maps)
    paragraphs = [
        [subject_line(record), *indented(record.pairing)],
        [
            f"Cells fitted: {cell_counts(maps['status'].values)}",
            *rule_sentences(record),
            *independence_sentences(record),
        ],
        _comparison(results[Kind.COMPARISON]),
    ]
    for kind, describe in {
        Kind.SKILL: _skill,
        Kind.SYSTEMS: _systems,
        Kind.NOISE: _noise,
        Kind.FORECAST: _forecast,
    }.items():
        if kind in results:
            paragraphs.append(describe(results[kind]))
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def subject_line(record: Record) -> str:
    return f"{record.predictand}, {record.season} {record.first_year}-{record.last_year}"


def indented(text: str | None) -> list[str]:
    return [f"  {line}" for line in (text or "").splitlines()]


def cell_counts(status: np.ndarray) -> str:
    """How many cells are fitted, and why the others are not."""
    counts = np.bincount(status.ravel(), minlength=len(Status))
    words = f"{counts[Status.FITTED]:,} of {status.size:,}"
    reasons = [f"{code.name.lower().replace('_', ' ')}: {counts[code]:,}" for code in WHY if counts[code]]
    if reasons:
        words += f" ({', '.join(reasons)})"
    return words


def why_nothing_fits(maps: xr.Dataset, min_years: int | None) -> str:
    """From maps of `status` and `n_years`."""
    message = f"No cell could be fitted: {cell_counts(maps['status'].values)}."
    most_years = int(maps["n_years"].max())
    if min_years and most_years < min_years:
        message += f" The best has {most_years} complete years, and selection.min_years is {min_years}."
    return message


def _comparison(comparison: xr.Dataset) -> list[str]:
    if comparison.sizes["predictor"] <= 2:
        header = ["Cells choosing", *comparison["terms"].values]
        shares = comparison["frequency"]
    else:
        header = ["Cells using", *comparison["predictor"].values]
        shares = comparison["inclusion"]
    counts = (shares.fillna(0) * comparison["n_cells"]).round().astype(int)
    rows = [[method, *row] for method, row in zip(comparison["method"].values, counts.values, strict=True)]
    lines = tabulate_narrow([header, *rows])
    if comparison.sizes["method"] == 1:
        return lines
    agreement = []
    for share in comparison["group_agreement"]:
        label = "all methods" if share["group"] == "all" else share["members"].item()
        agreement.append([label, f"{float(share):.1%}"])
    return [*lines, "", "Agreement", *tabulate(agreement)]


def _skill(skill: xr.Dataset) -> list[str]:
    record = Record.of(skill)
    lines = [_skill_heading(record, record.method), *_area_means(skill, ["msss", "rpss", "crpss"])]
    if "msss_once_mean" in skill:
        once, in_folds = price_of_selection(skill)
        lines.append(f"  Selecting once on all years would claim an MSSS of {once:.3f}")
        if record.lead_method:
            lines[-1] += f" for {record.lead_method}, which scores {in_folds:.3f} when it selects in each fold"
    return lines


def _skill_heading(record: Record, subject: str) -> str:
    return f"{validation_word(record)} skill of {subject} against {reference_words(record)}, {scheme_words(record)}"


def _area_means(skill: xr.Dataset, scores: Sequence[str]) -> list[str]:
    labels = {name: name.upper() for name in scores}
    labels |= {f"{name}_beyond_trend": f"{name.upper()} beyond the trend" for name in scores}
    rows = []
    for name, label in labels.items():
        if f"{name}_mean" not in skill:
            continue
        if skill[f"{name}_mean"].isnull():
            rows.append([label, "none", ""])
        else:
            interval = f"(90%: {float(skill[f'{name}_low']):.3f} to {float(skill[f'{name}_high']):.3f})"
            rows.append([label, f"{float(skill[f'{name}_mean']):.3f}", interval])
    return tabulate(rows)


def _systems(table: xr.Dataset) -> list[str]:
    record = Record.of(table)
    rows = [["Forecast from", "years", "MSSS", "(90%)", "RPSS", "(90%)"]]
    for name in table["forecast"].values:
        skill = table.sel(forecast=name)
        row = [str(name), str(int(skill["n_years"]))]
        for score in ("msss", "rpss"):
            mean, low, high = (float(skill[f"{score}_{summary}"]) for summary in ("mean", "low", "high"))
            row += [f"{mean:.3f}", f"({low:.3f} to {high:.3f})"] if np.isfinite(mean) else ["none", "-"]
        rows.append(row)
    return [
        f"{validation_word(record)} skill by {record.method} against climatology, {scheme_words(record)}",
        *tabulate(rows),
    ]


def lead_lines(table: xr.Dataset) -> list[str]:
    """The RPSS of each season at each lead."""
    record = Record.of(table)
    rows = [["RPSS at a lead of", *table["lead"].values]]
    for season, scores in zip(table["season"].values, table["rpss_mean"].values, strict=True):
        rows.append([season, *("-" if np.isnan(score) else f"{score:.3f}" for score in scores)])
    return [_skill_heading(record, record.method), *tabulate(rows)]


def _share_lines(issued: xr.Dataset) -> list[str]:
    shares = system_shares(issued)
    if len(shares) < 2:
        return []
    return [f"  Shares of the systems: {', '.join(f'{system} {share:.0%}' for system, share in shares.items())}"]


def _like_year_lines(issued: xr.Dataset) -> list[str]:
    """Without a signal the weights differ little, and only by chance."""
    if "year_weight" not in issued or not issued["outlook"].isin(FAVOURING).any():
        return []
    weights = issued["year_weight"].to_series()
    if weights.max() < 2 / len(weights):
        return []
    return [f"  Past years with the most weight: {', '.join(map(str, weights.nlargest(3).index))}"]


def _noise(noise: xr.Dataset) -> list[str]:
    record = Record.of(noise)
    areas = [["Area coloured", "real", "median of noise", "field p"]]
    predictor_ps = [["p of what each adds", *record.predictors]]
    for method in noise_methods(noise):
        real = float(noise[f"coloured_{method}"])
        by_chance = float(noise[f"chance_{method}"].median())
        areas.append([method, f"{real:.1%}", f"{by_chance:.1%}", f"{float(noise[f'field_p_{method}']):.3f}"])
        ps = by_predictor(noise, f"predictor_p_{method}")
        predictor_ps.append([method, *(f"{float(p):.3f}" for p in ps.values())])
    lines = tabulate(areas)
    if record.kept_real:
        lines.append(f"  Kept real, and not counted: {record.kept_real}")
    return [*lines, "", *tabulate_narrow(predictor_ps)]


def _forecast(issued: xr.Dataset) -> list[str]:
    record = Record.of(issued)
    heading = f"Forecast for {record.target} by {record.method}, base period {record.base_period}"
    if record.issue:
        heading += f", issued {record.issue}"
    if record.transform != "none":
        heading += f", transform {record.transform}"
    area = area_weights(issued)
    words = dict(zip(CATEGORIES, record.categories or CATEGORIES, strict=True))
    chances = [f"{word} {float(issued[f'prob_{side}'].weighted(area).mean()):.0%}" for side, word in words.items()]
    return [
        heading,
        *indented(record.pairing),
        f"  Cells: {cell_counts(issued['status'].values)}",
        f"  Mean probabilities: {', '.join(chances) if issued['prob_below'].notnull().any() else 'none'}",
        *_share_lines(issued),
        *_like_year_lines(issued),
        *(f"  Warning: {caution}" for caution in cautions(issued)),
        *outlook_lines(issued),
        _skill_heading(record, "this forecast's method"),
        *_area_means(issued, ["msss", "rpss"]),
    ]
