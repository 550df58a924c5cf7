"""What a config's inputs hold, without fitting anything."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from gridsel.errors import GridselError
from gridsel.inputs.pairing import Paired, checked_predictand, pair, pair_one, year_span
from gridsel.inputs.timeline import origin
from gridsel.io.folder import OutputFolder
from gridsel.selection.coverage import coverage
from gridsel.selection.selector import Selector
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import rehearse
from gridsel.workflow.summary import cell_counts, why_nothing_fits

_COLLINEAR = 0.8


def check(config: Config) -> str:
    OutputFolder(Path(config.output)).check_writable()
    sources = Sources(config)
    seasons = config.predictand.folders
    return "\n\n".join("\n".join(_season(sources, sources.inputs(season))) for season in seasons)


def _held(data: xr.DataArray) -> str:
    return f"{data.name} ({data.attrs.get('units') or 'no units'}) in {origin(data)}"


def _season(sources: Sources, inputs: Inputs) -> list[str]:
    config, (predictand, years) = sources.config, checked_predictand(inputs.predictand, "year")
    paired = pair(predictand, inputs.predictors)
    keywords = selection_keywords(config)
    selector = Selector.of(paired, config.selection.methods, **keywords)
    found = coverage(paired, selector)
    shape = " x ".join(f"{size} {dim}" for dim, size in predictand.sizes.items() if dim != "year")
    lines = [
        f"Predictand: {_held(predictand)}",
        f"  {predictand.attrs['season']} {predictand.attrs['how']}, {year_span(years)}, on {shape}",
        "Predictors",
    ]
    for name, predictor in inputs.predictors.items():
        column = pair_one(name, predictor, predictand, years)
        lines.append(f"  {name}: {column.sentence}")
        if name in sources.series:
            kind = "learnt in each fold" if column.learner else "local" if column.values.ndim > 1 else "shared"
            lines.append(f"    {kind}: {_held(sources.series[name])}; how: {config.predictors[name].how}")
            first = name if name in paired.columns else f"{name}_1"
            empty = paired.years[found["empty_years"].sel(series=first).values]
            if len(lost := np.union1d(years[~column.covered], empty)):
                lines.append(f"    years lost to {origin(sources.series[name])}: {year_span(lost)}")
    usable = found["status"].values == 0
    gappy = int((found["n_years"].values[usable] < len(paired.years)).sum())
    lines += [
        f"Period: {paired.years[0]}-{paired.years[-1]}, {len(paired.years)} years; a cell needs {selector.min_years}",
        f"Cells that can be fitted: {cell_counts(found['status'].values)}; {gappy:,} of those fitted have gaps",
    ]
    if len(empty := paired.years[found["empty_years"].values[0]]):
        lines.append(f"Years with no value anywhere in {origin(predictand)}: {year_span(empty)}")
    lines += _collinear(paired)
    if not usable.any():
        raise GridselError("\n".join([*lines, why_nothing_fits(found.assign_attrs(min_years=selector.min_years))]))
    if (issued := rehearse(config, inputs)) is not None:
        lines += [
            f"Forecast for {issued.attrs['target']}",
            *(f"  {line}" for key in ("pairing", "warnings") for line in issued.attrs[key].splitlines()),
        ]
    return [*lines, f"Models: {len(selector.subsets):,} at each cell, for {', '.join(selector.methods)}"]


def _collinear(paired: Paired) -> list[str]:
    """Local predictors are judged by their typical cell."""
    series = {name: xr.DataArray(column.values) for name, column in paired.columns.items()}
    lines = []
    with np.errstate(all="ignore"):
        for a, b in combinations(series, 2):
            r = pd.Series(np.ravel(xr.corr(series[a], series[b], paired.dim))).dropna()
            if len(r) and abs(r.median()) >= _COLLINEAR:
                lines.append(f"Strongly collinear: {a} and {b} correlate at {r.median():.2f}")
    return lines or [f"No two predictors correlate beyond {_COLLINEAR}"]
