"""The stages of one season's run, each a call of a public function."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.forecasts import forecast
from gridsel.forecasting.hindcasts import hindcast
from gridsel.io.boundaries import read_boundaries
from gridsel.selection.comparison import compare
from gridsel.selection.diagnostics import diagnose
from gridsel.selection.families import COUNTS
from gridsel.selection.maps import select
from gridsel.selection.methods import AVERAGES
from gridsel.selection.overdispersion import family_test
from gridsel.verification.attachments import with_price, with_skill, with_trend_skill
from gridsel.verification.noise import check_noise_settings, noise_test
from gridsel.verification.scores import score
from gridsel.workflow.inputs import Inputs, selection_keywords, under
from gridsel.workflow.progress import stage
from gridsel.workflow.schedulers import held
from gridsel.workflow.schema import Config, Forecast, Skill
from gridsel.workflow.summary import why_nothing_fits

Results = dict[str, xr.Dataset]


def result_names(config: Config) -> list[str]:
    optional = {
        "diagnostics": config.diagnostics,
        "hindcast": config.skill,
        "skill": config.skill,
        "noise": config.noise,
        "forecast": config.forecast,
    }
    return ["selection", "comparison", *(name for name, section in optional.items() if section)]


def _procedure(config: Config) -> dict[str, Any]:
    return selection_keywords(config) | {
        "transform": config.predictand.transform,
        "dry_below": config.predictand.dry_below,
    }


def select_stage(config: Config, inputs: Inputs) -> xr.Dataset:
    own = config.selection
    with under("selection"):
        return select(
            inputs.predictand, inputs.predictors, own.methods, coefficients=own.lead, **selection_keywords(config)
        )


def hindcast_stage(config: Config, inputs: Inputs, method: str, **options: Any) -> xr.Dataset:
    keywords = _procedure(config)
    # The selection's window is the inner one here, since `leave_out` is the scheme's.
    keywords["inner_leave_out"] = keywords.pop("leave_out")
    keywords |= (config.skill or Skill()).keywords("method", "reference")
    with under("skill"):
        return hindcast(inputs.predictand, inputs.predictors, method, **keywords, **options)


def forecast_stage(config: Config, inputs: Inputs, section: Forecast) -> xr.Dataset:
    with under("forecast"):
        issued = forecast(inputs.predictand, inputs.predictors, **section.keywords("boundaries"), **_procedure(config))
        return (
            issued.assign_attrs(boundaries=read_boundaries(Path(section.boundaries))) if section.boundaries else issued
        )


def rehearse(config: Config, inputs: Inputs) -> xr.Dataset | None:
    """Build the lazy results, which checks their settings and computes nothing. Returns the forecast, if any."""
    lazy = Inputs(inputs.predictand.chunk() if not inputs.predictand.chunks else inputs.predictand, inputs.predictors)
    select_stage(config, lazy)
    if config.noise:
        with under("noise"):
            check_noise_settings(**config.noise.keywords())
    if config.diagnostics:
        with under("diagnostics"):
            method = config.diagnostics.method or config.selection.lead
            diagnose(lazy.predictand, lazy.predictors, method, **selection_keywords(config))
    issued = forecast_stage(config, lazy, config.forecast) if config.forecast else None
    if config.skill:
        hindcast_stage(config, lazy, _skill_method(config, config.skill, issued))
    return issued


def _skill_method(config: Config, section: Skill, issued: xr.Dataset | None) -> str:
    return section.method or (config.selection.lead if issued is None else issued.attrs["method"])


def analyse(config: Config, inputs: Inputs, season: str) -> Results:
    if inputs.predictand.chunks:
        with stage(f"{season}: reading"):
            inputs = Inputs(held(inputs.predictand), {name: held(data) for name, data in inputs.predictors.items()})
    with stage(f"{season}: selecting"):
        maps = select_stage(config, inputs).compute()
        results = {"selection": maps, "comparison": compare(maps)}
    if not results["comparison"]["n_cells"].any():
        raise GridselError(why_nothing_fits(maps))
    # Before the slower stages, since an unpublished predictor is the likeliest reason for a run to stop.
    if config.forecast:
        with stage(f"{season}: forecasting"):
            results["forecast"] = forecast_stage(config, inputs, config.forecast).compute()
    if config.diagnostics:
        with stage(f"{season}: diagnosing"), under("diagnostics"):
            results["diagnostics"] = _diagnostics(config, inputs, config.diagnostics.method or config.selection.lead)
    if config.skill or config.forecast:
        with stage(f"{season}: hindcasting"):
            if config.skill:
                method = _skill_method(config, config.skill, results.get("forecast"))
                results |= _skill(config, inputs, method, config.skill.reference)
            if config.forecast:
                results["forecast"] = _with_skill(config, inputs, config.forecast, results)
    if config.noise:
        with stage(f"{season}: testing noise"), under("noise"):
            options = config.noise.keywords() | selection_keywords(config)
            results["noise"] = noise_test(inputs.predictand, inputs.predictors, config.selection.methods, **options)
    return results


def _diagnostics(config: Config, inputs: Inputs, method: str) -> xr.Dataset:
    data, keywords = (inputs.predictand, inputs.predictors), selection_keywords(config)
    found = diagnose(*data, method, **keywords)
    if COUNTS.get(found.attrs["family"], (False, None))[1]:
        found = found.assign(family_test(*data, **keywords).data_vars)
    return found.compute()


def _scores(past: xr.Dataset, reference: str = "climatology") -> xr.Dataset:
    """With the skill beyond the trend, wherever a trend is a candidate."""
    skill = score(past, reference)
    if past.attrs["has_trend"] and reference != "trend":
        return with_trend_skill(skill, score(past, "trend"))
    return skill


def _skill(config: Config, inputs: Inputs, method: str, reference: str) -> Results:
    past = hindcast_stage(config, inputs, method).compute()
    skill = _scores(past, reference)
    if method not in AVERAGES:
        skill = with_price(
            skill, score(hindcast_stage(config, inputs, method, select_once=True), reference, resamples=0)
        )
    return {"hindcast": past, "skill": skill}


def _skill_against_base(config: Config, inputs: Inputs, method: str, base_period: tuple[int, int] | None) -> xr.Dataset:
    if base_period and config.skill and config.skill.scheme == "past":
        # Too few years may follow a recent base period. The outlook then says what its skill is against instead.
        with suppress(GridselError):
            return _scores(hindcast_stage(config, inputs, method, base_period=base_period).compute())
        base_period = None
    return _scores(hindcast_stage(config, inputs, method, base_period=base_period).compute())


def _with_skill(config: Config, inputs: Inputs, section: Forecast, results: Results) -> xr.Dataset:
    """The forecast with its own method's skill, against its normal and before its year, as `skill` may be already."""
    issued, skill = results["forecast"], results.get("skill")
    own = {"method": issued.attrs["method"], "last_year": issued.attrs["last_year"], "reference": "climatology"}
    if section.base_period or skill is None or any(skill.attrs[key] != value for key, value in own.items()):
        earlier = Inputs(inputs.predictand.sel(year=slice(issued.attrs["year"] - 1)), inputs.predictors)
        skill = _skill_against_base(config, earlier, issued.attrs["method"], section.base_period)
    return with_skill(issued, skill)
