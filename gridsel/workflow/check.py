"""What a config's inputs hold, without fitting anything."""

import numpy as np
import xarray as xr
import yaml

from gridsel.errors import GridselError
from gridsel.inputs.columns import Column, column_of
from gridsel.inputs.pairing import Paired, checked_predictand, pair, year_span
from gridsel.inputs.predictors import Product
from gridsel.inputs.timeline import origin
from gridsel.inputs.whole_fields import SystemsLearner
from gridsel.io.folder import OutputFolder
from gridsel.kernels.subsets import Subsets
from gridsel.report.summary import cell_counts, indented, why_nothing_fits
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.collinearity import COLLINEAR, collinear_pairs
from gridsel.selection.coverage import coverage
from gridsel.selection.selector import Selector
from gridsel.settings import SelectionSettings
from gridsel.workflow.estimates import estimate
from gridsel.workflow.inputs import Inputs, Sources, selection_keywords
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import check_settings, skill_method


def check(config: Config) -> str:
    OutputFolder(config.folder).check_writable()
    if config.figures and config.forecast:
        from gridsel.workflow.publishing import house_style

        house_style(config.bulletin)
    sources = Sources(config)
    paragraphs = [_season_lines(sources, sources.inputs(season)) for season in config.seasons]
    return "\n\n".join("\n".join(lines) for lines in [sources.notes, *paragraphs] if lines)


def _season_lines(sources: Sources, inputs: Inputs) -> list[str]:
    config = sources.config
    paired = pair(*inputs)
    candidates = Candidates.of(paired, SelectionSettings.among(selection_keywords(config)))
    selector = Selector.of(candidates, config.selection.methods)
    survey = coverage(paired, candidates)
    lines = [
        *_input_lines(sources, inputs, paired, survey),
        *_coverage_lines(paired, survey, candidates.min_years),
        *_collinearity_lines(paired, candidates.subsets, survey),
    ]
    if not (survey["status"] == Status.FITTED).any():
        raise GridselError("\n".join([*lines, why_nothing_fits(survey, candidates.min_years)]))
    issued = check_settings(config, inputs)
    if issued:
        lines += [f"Forecast for {issued.target}", *indented(issued.pairing), *indented(issued.warnings)]
        lines += [f"  {warning.sentence}" for warning in sources.warnings[sources.target(issued.season)]]
    lines.append(f"Models: {len(candidates.subsets):,} at each cell, for {', '.join(selector.methods)}")
    hindcast_methods = {issued.method} if issued else set()
    if config.skill:
        hindcast_methods.add(skill_method(config, config.skill, issued))
    return [*lines, estimate(config, inputs, paired, selector, hindcast_methods).sentence()]


def _contents(data: xr.DataArray) -> str:
    return f"{data.name} ({data.attrs.get('units') or 'no units'}) in {origin(data)}"


def _input_lines(sources: Sources, inputs: Inputs, paired: Paired, survey: xr.Dataset) -> list[str]:
    """What each file holds, over all the predictand's years and not only those of the period."""
    predictand, years = checked_predictand(inputs.predictand, paired.dim)
    shape = " x ".join(f"{size} {dim}" for dim, size in predictand.sizes.items() if dim != paired.dim)
    lines = [
        f"Predictand: {_contents(predictand)}",
        f"  {predictand.attrs['season']} {predictand.attrs['how']}, {year_span(years)}, on {shape}",
        "Predictors",
    ]
    for name, predictor in inputs.predictors.items():
        column = (
            paired.columns[name] if isinstance(predictor, Product) else column_of(name, predictor, predictand, years)
        )
        lines.append(f"  {name}: {column.sentence(column.first_covered)}")
        for system in column.learner.sources if isinstance(column.learner, SystemsLearner) else ():
            contents = _contents(sources.series[f"{name}.{system.name}"])
            lines.append(f"    {system.name}: {contents}; hindcasts of {year_span(years[system.is_present])}")
        if name not in sources.series:
            continue
        source = sources.series[name]
        lines.append(f"    {_sharing(column)}: {_contents(source)}; how: {_how(sources.config, name)}")
        if column.levels:
            codes = paired.columns[name].values.values
            counts = [f"{level} {(codes == code).sum()}" for code, level in enumerate(column.levels)]
            lines.append(f"    years of each level: {', '.join(counts)}")
        first_column = name if name in paired.columns else f"{name}_1"
        empty_years = paired.years[survey["is_empty"].sel(series=first_column).values]
        lost_years = np.union1d(years[~column.is_covered], empty_years)
        if len(lost_years):
            lines.append(f"    years lost to {origin(source)}: {year_span(lost_years)}")
    return lines


def _how(config: Config, name: str) -> str:
    spec = config.predictors[name]
    is_inherited = spec.kind == "persistence" and "how" not in spec.model_fields_set
    return config.predictand.how if is_inherited else spec.how


def _sharing(column: Column) -> str:
    if column.learner:
        return "learnt in each fold"
    return "shared" if column.is_shared else "local"


def _coverage_lines(paired: Paired, survey: xr.Dataset, min_years: int) -> list[str]:
    years = paired.years
    status = survey["status"].values
    with_gaps = int((survey["n_years"].values[status == Status.FITTED] < len(years)).sum())
    lines = [
        f"Period: {years[0]}-{years[-1]}, {len(years)} years; a cell needs {min_years}",
        f"Cells that can be fitted: {cell_counts(status)}; {with_gaps:,} of those fitted have gaps",
    ]
    empty_years = years[survey["is_empty"].values[0]]
    if len(empty_years):
        lines.append(f"Years with no value anywhere in {origin(paired.predictand)}: {year_span(empty_years)}")
    return lines


def _comes_with(subsets: Subsets, place: int, other: int) -> bool:
    return bool((subsets.base | subsets.rules.needs[other]) >> place & 1)


def _collinearity_lines(paired: Paired, subsets: Subsets, survey: xr.Dataset) -> list[str]:
    """With the rule that would part each pair, unless one of the two is in every model that holds the other."""
    rules = subsets.rules
    lines = []
    to_part = []
    for first, second, correlation, share in collinear_pairs(paired, survey["status"].values == Status.FITTED):
        names = [paired.names[first], paired.names[second]]
        line = f"Strongly collinear: {names[0]} and {names[1]} correlate at {correlation:.2f}"
        if share is not None:
            line += f", at {share:.0%} of cells"
        if rules.excludes[first] >> second & 1:
            line += ", and are kept apart"
        elif not (_comes_with(subsets, first, second) or _comes_with(subsets, second, first)):
            to_part.append(names)
        lines.append(line)
    if to_part:
        groups = yaml.safe_dump(to_part, default_flow_style=True, allow_unicode=True, width=10**6).strip()
        lines.append(f"  So that no model holds both, add under selection:  apart: {groups}")
    return lines or [f"No two predictors correlate beyond {COLLINEAR}"]
