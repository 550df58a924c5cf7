"""The stages of one season's run, each a call of a public function."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.forecasts import ForecastPlan
from gridsel.forecasting.hindcasts import HindcastPlan
from gridsel.forecasting.leading_patterns import patterns
from gridsel.inputs.pairing import pair
from gridsel.inputs.predictors import ByLabel
from gridsel.inputs.systems import with_only_systems
from gridsel.io.boundaries import read_boundaries
from gridsel.report.summary import why_nothing_fits
from gridsel.results.cautions import Caution, Concern
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.selection.candidates import Candidates
from gridsel.selection.comparison import compare
from gridsel.selection.diagnostics import diagnose, diagnosing_selector
from gridsel.selection.families import NESTED_FAMILIES
from gridsel.selection.independence import with_autocorrelation
from gridsel.selection.maps import lead_method, select
from gridsel.selection.methods import METHODS
from gridsel.selection.overdispersion import family_test
from gridsel.selection.selector import Selector
from gridsel.settings import (
    DEFAULT_FORECAST_METHOD,
    DEFAULT_REFERENCE,
    FoldSettings,
    MethodSettings,
    NoiseSettings,
    OutlookSettings,
    SelectionSettings,
)
from gridsel.tiles import in_memory
from gridsel.verification.attachments import with_price, with_skill, with_trend_skill
from gridsel.verification.noise import noise_test
from gridsel.verification.slabs import Against, Keep, Watch, scores_of_plan
from gridsel.verification.systems import system_skill
from gridsel.workflow.details import cell_details, cells_to_keep
from gridsel.workflow.inputs import Inputs, selection_keywords, under
from gridsel.workflow.progress import stage
from gridsel.workflow.saving import Shelf
from gridsel.workflow.schema import Config, Forecast, Skill

Results = dict[str, xr.Dataset]
Keeper = Callable[[xr.Dataset], Keep]


def result_kinds(config: Config) -> list[Kind]:
    """The results that a run of this config saves for each season."""
    kinds = {spec.kind for spec in config.predictors.values()}
    optional = {
        Kind.DIAGNOSTICS: config.diagnostics,
        Kind.HINDCAST: config.skill,
        Kind.SKILL: config.skill,
        Kind.NOISE: config.noise,
        Kind.FORECAST: config.forecast,
        Kind.SYSTEMS: "multimodel" in kinds and (config.skill or config.forecast),
        Kind.PATTERNS: kinds & {"multimodel", "pattern", "eofs"},
    }
    return [Kind.SELECTION, Kind.COMPARISON, Kind.CELLS, *(kind for kind, section in optional.items() if section)]


def check_settings(config: Config, inputs: Inputs) -> Record | None:
    """Refuses whatever a stage would, before any work is done. Returns the record of the forecast, if there is one."""
    if config.predictand.zones and config.selection.family != "gaussian":
        raise GridselError("A zone's mean is no whole number, so zones need selection.family: gaussian.")
    with under("selection"):
        selection = SelectionSettings.among(selection_keywords(config))
        candidates = Candidates.of(pair(*inputs), selection)
        lead_method(config.selection.lead, Selector.of(candidates, config.selection.methods))
    if config.noise:
        with under("noise"):
            NoiseSettings.among(config.noise.keywords())
    if config.diagnostics:
        with under("diagnostics"):
            diagnosing_selector(candidates, config.diagnostics.method or config.selection.lead)
    issued = None
    if config.forecast:
        with under("forecast"):
            issued = forecast_plan(config, inputs, config.forecast).record
            if config.forecast.boundaries:
                read_boundaries(Path(config.forecast.boundaries))
    if config.skill:
        with under("skill"):
            hindcast_plan(config, inputs, skill_method(config, config.skill, issued))
    return issued


def analyse(config: Config, inputs: Inputs, season: str, shelf: Shelf, warnings: list[Caution]) -> None:
    """Puts every result of one season on the shelf. `warnings` are added to those of the forecast."""
    results = shelf.results
    # The forecast says which systems it leaves out, and every other result is then of those that it uses.
    all_inputs = inputs
    inputs = with_forecast_systems(config, inputs)
    with stage(f"{season}: selecting"):
        shelf.put(_with_autocorrelation(config, inputs, in_memory(select_stage(config, inputs))))
        maps = results[Kind.SELECTION]
        shelf.put(compare(maps))
    if not results[Kind.COMPARISON]["n_cells"].any():
        raise GridselError(why_nothing_fits(maps, Record.of(maps).min_years))
    kept = cells_to_keep(config, inputs, maps["status"].values)
    watch = Watch(kept.places)
    curves = None
    # Before the slower stages, since an unpublished predictor is the likeliest reason for a run to stop.
    if config.forecast:
        with stage(f"{season}: forecasting"), under("forecast"):
            plan = forecast_plan(config, all_inputs, config.forecast)
            shelf.put(_forecast(plan, config.forecast, warnings))
            _, curves = plan.at(kept.places)
    if config.diagnostics:
        with stage(f"{season}: diagnosing"), under("diagnostics"):
            shelf.put(_diagnostics(config, inputs, config.diagnostics.method or config.selection.lead))
    if config.skill or config.forecast:
        with stage(f"{season}: hindcasting"), under("skill"):
            if config.skill:
                method = skill_method(config, config.skill, Record.find(results.get(Kind.FORECAST)))
                shelf.put(_skill(config, inputs, method, config.skill.reference, shelf.hindcast_keeper, watch))
            if config.forecast:
                skill = _skill_of_forecast(config, inputs, config.forecast, results, watch)
                shelf.put(with_skill(results[Kind.FORECAST], skill, mask=config.forecast.mask))
    shelf.put(cell_details(config, inputs, watch, curves, kept.stride))
    if Kind.SYSTEMS in result_kinds(config) and Record.of(maps).systems and Record.of(maps).family == "gaussian":
        with stage(f"{season}: scoring systems"), under("skill"):
            shelf.put(_system_skill(config, inputs, Record.find(results.get(Kind.FORECAST))))
    if Kind.PATTERNS in result_kinds(config):
        with stage(f"{season}: finding patterns"):
            shelf.put(patterns(*inputs))
    if config.noise:
        with stage(f"{season}: testing noise"), under("noise"):
            keywords = config.noise.keywords() | selection_keywords(config)
            shelf.put(noise_test(*inputs, config.selection.methods, **keywords))


def forecast_plan(config: Config, inputs: Inputs, section: Forecast) -> ForecastPlan:
    keywords = section.keywords() | _scale_keywords(config)
    selection = SelectionSettings.among(selection_keywords(config))
    return ForecastPlan.of(*inputs, OutlookSettings.among(keywords), MethodSettings.among(keywords), selection)


def with_forecast_systems(config: Config, inputs: Inputs) -> Inputs:
    """The inputs, less any system that the config's forecast leaves out."""
    if not config.forecast or Kind.SYSTEMS not in result_kinds(config):
        return inputs
    used = forecast_plan(config, inputs, config.forecast).record.systems
    return Inputs(inputs.predictand, with_only_systems(inputs.predictors, used))


def _system_skill(config: Config, inputs: Inputs, issued: Record | None) -> xr.Dataset:
    """Beside a forecast, it is of the years before that."""
    predictand = inputs.predictand.sel(year=slice(issued.last_year)) if issued else inputs.predictand
    keywords = (config.skill or Skill()).keywords("method", "reference", "leads") | _scale_keywords(config)
    keywords |= {key: selection_keywords(config).get(key) for key in ("min_years", "apart", "requires")}
    return system_skill(predictand, inputs.predictors, **keywords)


def select_stage(config: Config, inputs: Inputs) -> xr.Dataset:
    section = config.selection
    with under("selection"):
        return select(*inputs, section.methods, coefficients=section.lead, **selection_keywords(config))


def _with_autocorrelation(config: Config, inputs: Inputs, maps: xr.Dataset) -> xr.Dataset:
    paired = pair(*inputs)
    candidates = Candidates.of(paired, SelectionSettings.among(selection_keywords(config)))
    return with_autocorrelation(maps, paired, candidates)


def hindcast_plan(
    config: Config, inputs: Inputs, method: str, base_period: tuple[int, int] | None = None, select_once: bool = False
) -> HindcastPlan:
    folds = FoldSettings.among((config.skill or Skill()).keywords())
    settings = MethodSettings.among({"method": method, "base_period": base_period} | _scale_keywords(config))
    return HindcastPlan.of(*inputs, folds, settings, SelectionSettings.among(selection_keywords(config)), select_once)


def _scale_keywords(config: Config) -> dict[str, Any]:
    return {"transform": config.predictand.transform, "dry_below": config.predictand.dry_below}


def skill_method(config: Config, section: Skill, issued: Record | None) -> str:
    if section.method:
        return section.method
    return issued.method if issued else DEFAULT_FORECAST_METHOD


def _forecast(plan: ForecastPlan, section: Forecast, warnings: list[Caution]) -> xr.Dataset:
    issued = plan.run(learn_now=True)
    record = Record.of(issued)
    record = replace(record, cautions=(*warnings, *(record.cautions or ())))
    if section.boundaries:
        record = replace(record, boundaries=read_boundaries(Path(section.boundaries)))
    return record.attach(issued)


def _diagnostics(config: Config, inputs: Inputs, method: str) -> xr.Dataset:
    keywords = selection_keywords(config)
    diagnostics = diagnose(*inputs, method, **keywords)
    if Record.of(diagnostics).family in NESTED_FAMILIES:
        diagnostics = diagnostics.assign(family_test(*inputs, **keywords).data_vars)
    return diagnostics


def _scores(
    plan: HindcastPlan, watch: Watch, reference: str = DEFAULT_REFERENCE, keeper: Keeper | None = None
) -> xr.Dataset:
    """With the skill beyond the trend, wherever a trend is a candidate."""
    if not plan.record.trends or reference == "trend":
        (skill,) = scores_of_plan(plan, [Against(reference)], keeper, watch)
        return skill
    return with_trend_skill(*scores_of_plan(plan, [Against(reference), Against("trend", is_brief=True)], keeper, watch))


def _skill(config: Config, inputs: Inputs, method: str, reference: str, keeper: Keeper, watch: Watch) -> xr.Dataset:
    """With the price of selection, if the method selects. A run without a forecast is about that, and has it too."""
    skill = _scores(hindcast_plan(config, inputs, method), watch, reference, keeper)
    assert config.skill
    if method not in METHODS and (config.forecast or config.skill.method):
        return skill
    briefly = [Against(reference, is_brief=True, resamples=0)]
    selecting = method if method in METHODS else config.selection.lead
    (once,) = scores_of_plan(hindcast_plan(config, inputs, selecting, select_once=True), briefly)
    if selecting == method:
        return with_price(skill, once)
    (honest,) = scores_of_plan(hindcast_plan(config, inputs, selecting), briefly)
    price = with_price(honest, once)[["msss_once", "msss_once_mean", "selection_price"]]
    return replace(Record.of(skill), lead_method=selecting).attach(skill.assign(price.data_vars))


def _skill_of_forecast(config: Config, inputs: Inputs, section: Forecast, results: Results, watch: Watch) -> xr.Dataset:
    """The skill of the forecast's own method, against its normal and before its year."""
    issued = Record.of(results[Kind.FORECAST])
    scored = Record.find(results.get(Kind.SKILL))
    unused = [caution.name for caution in issued.cautions or () if caution.concern == Concern.OLD_RECORD]
    if scored and not section.base_period and not unused:
        is_of_forecast = scored.method == issued.method and scored.last_year == issued.last_year
        if is_of_forecast and scored.reference == "climatology":
            return results[Kind.SKILL]
    assert issued.year is not None
    predictand = inputs.predictand.sel(year=slice(issued.year - 1))
    # A trend that the forecast does not use must not lend it skill.
    constant = ByLabel(xr.zeros_like(predictand["year"].reset_coords(drop=True)))
    earlier = Inputs(predictand, inputs.predictors | {name: constant for name in unused if name in issued.trends})
    if section.base_period and config.skill and config.skill.scheme == "past":
        with suppress(GridselError):
            return _scores(hindcast_plan(config, earlier, issued.method, section.base_period), watch)
        # Too few years follow so recent a base period, and only cross-validation can score against it.
        config = config.model_copy(update={"skill": Skill()})
    return _scores(hindcast_plan(config, earlier, issued.method, section.base_period), watch)
