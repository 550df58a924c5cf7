"""Results in words and small tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from gridsel.geography import area_weights
from gridsel.results.captions import cautions, reference_words, scheme_words, validation_word
from gridsel.results.models import CATEGORIES, by_predictor, predictor_names
from gridsel.results.status import WHY, Status
from gridsel.verification.noise import noise_methods


def tabulate(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lines of a table whose first column is aligned left, and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]


def cell_counts(status: np.ndarray) -> str:
    counts = np.bincount(status.ravel(), minlength=len(Status))
    others = [f"{code.name.lower().replace('_', ' ')}: {counts[code]:,}" for code in WHY if counts[code]]
    return f"{counts[Status.FITTED]:,} of {status.size:,}" + (f" ({', '.join(others)})" if others else "")


def why_nothing_fits(maps: xr.Dataset) -> str:
    most, needed = int(maps["n_years"].max()), maps.attrs["min_years"]
    cure = f" The best has {most} complete years, and selection.min_years is {needed}." if most < needed else ""
    return f"No cell could be fitted: {cell_counts(maps['status'].values)}.{cure}"


def summarise(results: Mapping[str, xr.Dataset]) -> str:
    maps = results["selection"]
    attrs = maps.attrs
    lines = [f"{attrs['predictand']}, {attrs['season']} {attrs['first_year']}-{attrs['last_year']}"]
    lines += [f"  {sentence}" for sentence in attrs["pairing"].split("\n")]
    lines += ["", f"Cells fitted: {cell_counts(maps['status'].values)}", "", *_comparison(results["comparison"])]
    for name, describe in {"skill": _skill, "noise": _noise, "forecast": _forecast}.items():
        lines += ["", *describe(results[name])] if name in results else []
    return "\n".join(lines)


def _means(skill: xr.Dataset, names: Sequence[str]) -> list[str]:
    labels = {name: name.upper() for name in names}
    labels |= {f"{name}_beyond_trend": f"{name.upper()} beyond the trend" for name in names}
    rows = []
    for name, label in labels.items():
        if f"{name}_mean" in skill:
            mean, low, high = (float(skill[f"{name}_{end}"]) for end in ("mean", "low", "high"))
            rows.append((label, f"{mean:.3f}", f"(90%: {low:.3f} to {high:.3f})"))
    return tabulate(rows)


def _skill_heading(result: xr.Dataset, subject: str) -> str:
    return f"{validation_word(result)} skill of {subject} against {reference_words(result)}, {scheme_words(result)}"


def _skill(skill: xr.Dataset) -> list[str]:
    lines = [_skill_heading(skill, skill.attrs["method"]), *_means(skill, ["msss", "rpss", "crpss"])]
    if "msss_once_mean" in skill:
        lines.append(f"  Selecting once on all years would claim an MSSS of {float(skill['msss_once_mean']):.3f}")
    return lines


def _noise(noise: xr.Dataset) -> list[str]:
    rows = [("Area coloured", "real", "median of noise", "field p")]
    for name in noise_methods(noise):
        real, chance, p = (float(noise[f"{kind}_{name}"].median()) for kind in ("coloured", "chance", "field_p"))
        rows.append((name, f"{real:.1%}", f"{chance:.1%}", f"{p:.3f}"))
    lines = tabulate(rows)
    if noise.attrs["kept_real"]:
        lines.append(f"  Kept real, and not counted: {noise.attrs['kept_real']}")
    methods = noise_methods(noise)
    ps = {name: by_predictor(noise, f"predictor_p_{name}") for name in methods}
    table = [["p of what each adds", *predictor_names(noise)]]
    table += [[name, *(f"{float(p):.3f}" for p in ps[name].values())] for name in methods]
    return [*lines, "", *_narrow(table)]


def _narrow(rows: Sequence[Sequence[object]]) -> list[str]:
    """A table with a header, turned if it has more columns than rows."""
    return tabulate(rows if len(rows[0]) <= max(len(rows), 4) else list(zip(*rows, strict=True)))


def _forecast(issued: xr.Dataset) -> list[str]:
    attrs = issued.attrs
    lines = [
        f"Forecast for {attrs['target']} by {attrs['method']}, base period {attrs['base_period']}"
        + f", transform {attrs['transform']}" * (attrs["transform"] != "none")
    ]
    lines += [f"  {sentence}" for sentence in attrs["pairing"].split("\n")]
    lines.append(f"  Cells: {cell_counts(issued['status'].values)}")
    chances = {side: float(issued[f"prob_{side}"].weighted(area_weights(issued)).mean()) for side in CATEGORIES}
    lines.append(f"  Mean probabilities: {', '.join(f'{side} {chance:.0%}' for side, chance in chances.items())}")
    lines += [f"  Warning: {caution}" for caution in cautions(issued)]
    return [
        *lines,
        _skill_heading(issued, "this forecast's method"),
        *_means(issued, ["msss", "rpss"]),
    ]


def _comparison(comparison: xr.Dataset) -> list[str]:
    few = comparison.sizes["predictor"] <= 2
    shares = comparison["frequency" if few else "inclusion"].fillna(0)
    counts = (shares * comparison["n_cells"]).round().astype(int)
    table = np.column_stack([comparison["method"].values, counts.values]).tolist()
    header = ["Cells choosing" if few else "Cells using", *comparison["terms" if few else "predictor"].values]
    lines = _narrow([header, *table])
    if comparison.sizes["method"] > 1:
        lines += ["", "Agreement"]
        groups = zip(
            comparison["group"].values, comparison["members"].values, comparison["group_agreement"].values, strict=True
        )
        lines += tabulate(
            [("all methods" if name == "all" else members, f"{share:.1%}") for name, members, share in groups]
        )
    return lines
