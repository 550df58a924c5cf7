"""Results in words and small tables."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from gridsel.analysis.status import Status

_STATUS_WORDS = {
    Status.NO_DATA: "with no data",
    Status.TOO_FEW_YEARS: "with too few years",
    Status.CONSTANT: "constant",
    Status.NO_CANDIDATE_MODEL: "where a method has no candidate model",
    Status.NO_FULL_MODEL_FOR_CP: "where Cp has no full model",
    Status.DRY: "too dry for terciles",
    Status.PREDICTOR_MISSING: "without this year's predictor",
}


def tabulate(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lines of a table whose first column is aligned left, and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells]


def cell_counts(status: np.ndarray) -> str:
    counts = np.bincount(status.ravel(), minlength=len(Status))
    others = [f"{counts[code]:,} {words}" for code, words in _STATUS_WORDS.items() if counts[code]]
    return f"{counts[Status.FITTED]:,} of {status.size:,}" + (f" ({', '.join(others)})" if others else "")


def why_nothing_fits(maps: xr.Dataset) -> str:
    most, needed = int(maps["n_years"].max()), maps.attrs["min_years"]
    cure = f" The best has {most} complete years, and selection.min_years is {needed}." if most < needed else ""
    return f"No cell could be fitted: {cell_counts(maps['status'].values)}.{cure} gridsel check shows the gaps."


def summarise(results: Mapping[str, xr.Dataset]) -> str:
    maps = results["selection"]
    attrs = maps.attrs
    lines = [f"{attrs['predictand']}, {attrs['season']} {attrs['first_year']}-{attrs['last_year']}"]
    lines += [f"  {sentence}" for sentence in attrs["pairing"].split("\n")]
    lines += ["", f"Cells fitted: {cell_counts(maps['status'].values)}", "", *_comparison(results["comparison"])]
    return "\n".join(lines)


def _comparison(comparison: xr.Dataset) -> list[str]:
    few = comparison.sizes["predictor"] <= 2
    shares = comparison["frequency" if few else "inclusion"].fillna(0)
    counts = (shares * comparison["n_cells"]).round().astype(int)
    table = np.column_stack([comparison["method"].values, counts.values]).tolist()
    header = ["Cells choosing" if few else "Cells using", *comparison["terms" if few else "predictor"].values]
    rows = [header, *table]
    lines = tabulate(rows if len(header) <= len(rows) else list(zip(*rows, strict=True)))
    if comparison.sizes["method"] > 1:
        lines += ["", "Agreement"]
        groups = zip(
            comparison["group"].values, comparison["members"].values, comparison["group_agreement"].values, strict=True
        )
        lines += tabulate(
            [("all methods" if name == "all" else members, f"{share:.1%}") for name, members, share in groups]
        )
    return lines
