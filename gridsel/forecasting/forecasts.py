"""The forecast of one season."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.driver import Driver, FoldForecast
from gridsel.forecasting.methods.interface import MapMethod, Prediction
from gridsel.forecasting.methods.pooled.method import Pooled
from gridsel.forecasting.normals import Observations
from gridsel.forecasting.outlooks import Outlook
from gridsel.forecasting.ranges import (
    after_lazy_checks,
    check_ranges,
    is_outside,
    refuse_missing_predictors,
    refuse_wrapped_dates,
    systems_left_out,
    without_placeholders,
)
from gridsel.forecasting.requests import Request
from gridsel.forecasting.transforms import holds_amounts
from gridsel.inputs.columns import Predictors, by_name
from gridsel.inputs.folds import Fold, forecast_fold
from gridsel.inputs.issues import NEARLY_A_YEAR, lead_of, year_to_forecast
from gridsel.inputs.pairing import Paired, checked_predictand, pair_all_years
from gridsel.inputs.seasons import without_empty_ends
from gridsel.inputs.subsample import maps_at
from gridsel.inputs.systems import with_only_systems
from gridsel.inputs.timeline import dates_like, season_months
from gridsel.inputs.training import MOST_TREND_YEARS
from gridsel.kernels.climate import Climate
from gridsel.kernels.glm import Failure
from gridsel.months import month_label
from gridsel.parameters import shared_parameters
from gridsel.results.cautions import Caution, Concern
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.schema import Schema, predictor_variables
from gridsel.results.status import Status
from gridsel.results.variables import OUTLOOK
from gridsel.results.verdicts import with_outlook
from gridsel.selection.families import STATUS_OF_FAILURE, Counts
from gridsel.settings import DEFAULT_DIM, MethodSettings, OutlookSettings, SelectionSettings
from gridsel.tiles import CellJob, Maps, Tile, is_lazy

# Those of being exceeded, at which a curve is given.
_CURVES = ("exceeded", "exceeded_normally", "its_chance", "its_normal_chance")
_CHANCES = np.array([0.975, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.025])


@shared_parameters
def forecast(
    predictand: xr.DataArray,
    predictors: Predictors,
    year: int | None = None,
    method: str | None = None,
    *,
    base_period: tuple[int, int] | None = None,
    intervals: Iterable[float] = OutlookSettings.intervals,
    exceed: Iterable[float] = OutlookSettings.exceed,
    exceed_percentiles: Iterable[float] = OutlookSettings.exceed_percentiles,
    under: Iterable[float] = OutlookSettings.under,
    under_percentiles: Iterable[float] = OutlookSettings.under_percentiles,
    categories: Iterable[str] = OutlookSettings.categories,
    transform: str | None = MethodSettings.transform,
    dry_below: float | None = None,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    leave_out: int = SelectionSettings.leave_out,
    family: str = SelectionSettings.family,
    trials: int | xr.DataArray | None = None,
    errors: str = SelectionSettings.errors,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """The forecast of one year's season, from the years before it alone.

    Parameters
    ----------
    {predictand, predictors}
    year : int, optional
        The year of the season's last month. By default, the one after the last with data or, if `seasonal` was given
        `known_by`, the next. Every predictor must have its value for that year.
    {method}
    base_period : (int, int), optional
        The first and last year of the normal, from which the forecast departs. By default, the training years.
    intervals : iterable of float, default (0.8, 0.95)
        Central intervals, which become `lower_80`, `upper_80` and so on.
    exceed : iterable of float, default ()
        Values whose chance of being passed is wanted. Each becomes `prob_over_<value>`.
    exceed_percentiles : iterable of float, default ()
        The same for percentiles (0 to 100) of the base period. Each becomes `prob_over_p<percentile>`.
    under : iterable of float, default ()
        Values whose chance of not being reached is wanted. Each becomes `prob_under_<value>`.
    under_percentiles : iterable of float, default ()
        The same for percentiles. Each becomes `prob_under_p<percentile>`.
    categories : iterable of str, default ()
        Words for the outer terciles or for all three, such as ("early", "late"). Maps then have neutral colours.
    {transform, dry_below}
    {min_years, alpha, count_variance, max_predictors, always, apart, requires, leave_out, family, trials, errors}
    {dim}

    Returns
    -------
    xarray.Dataset
        `outlook`, which is what is issued: 1, 2 or 3 for the favoured tercile, from the lowest; 0 for no signal; and
        -2 where it is too dry. `with_skill` makes it -1 where there is no skill.
        `mean`, `prob_below`, `prob_normal` and `prob_above`, and the intervals and chances asked for; the normal's
        `climatology`, `threshold_low`, `threshold_high`, `climate_below` and `climate_above`; `model`, `status`,
        `extrapolated`, `first_observed` and `last_observed`; and each `contribution_<predictor>` and
        `inclusion_<predictor>`. A `MultiModel` adds each `system_contribution_<system>`. `outside_<predictor>` marks
        where a local or learnt predictor is outside its training range. The attribute `warnings` names the shared
        ones that are, and any system that was left out.
        With AR(1) errors, `carried_over` is what the latest years' errors add. With "pooled", `year_weight` is each
        training year's weight in the forecast of the map's mean, and is largest for the years most like this one.
        Rainfall and counts have `percent_of_normal`. If the predictand is dask-backed, the maps are lazy.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> outlook = gridsel.forecast(sst, {"nino34": nino}, 2011, base_period=(1981, 2010))
    >>> bool(outlook.prob_below.sel(lat=2.5, lon=212.5) > 0.9)
    True
    """
    arguments = locals()
    settings = OutlookSettings.among(arguments), MethodSettings.among(arguments), SelectionSettings.among(arguments)
    return ForecastPlan.of(predictand, predictors, *settings, dim).run()


@dataclass(frozen=True)
class ForecastPlan:
    """A forecast whose inputs and settings have been checked, but of which nothing has been computed."""

    paired: Paired  # whose last year is the one to forecast
    driver: Driver
    fold: Fold
    request: Request
    record: Record

    @classmethod
    def of(
        cls,
        predictand: xr.DataArray,
        predictors: Predictors,
        outlook: OutlookSettings,
        method: MethodSettings,
        selection: SelectionSettings,
        dim: str = DEFAULT_DIM,
    ) -> "ForecastPlan":
        paired = pair_all_years(_up_to_target(predictand, outlook.year, dim), predictors, dim)
        refuse_missing_predictors(paired)
        refuse_wrapped_dates(paired.predictand)
        left_out = systems_left_out(paired, forecast_fold(paired, selection.min_years, None))
        if left_out:
            kept = [source.name for source in paired.systems if source.name not in left_out]
            paired = pair_all_years(paired.predictand, with_only_systems(by_name(predictors), kept), dim)
        fold = forecast_fold(paired, selection.min_years, method.base_period)
        cautions = [*left_out.values(), *check_ranges(paired, fold), *_far_apart(paired, fold)]
        cautions += _old_trends(paired, fold)
        driver = _without_idle_transform(Driver.of(paired, method, selection), paired, fold)
        return cls(
            paired,
            driver,
            fold,
            Request.of(outlook),
            _record(paired, driver, fold, cautions, tuple(outlook.categories)),
        )

    def run(self, learn_now: bool = False) -> xr.Dataset:
        """With `learn_now`, lazy inputs are read once for the whole map's part, and dask need not then hold them."""
        job, schema = self._job()
        context = self._context()
        if learn_now:
            import dask

            (context,) = dask.compute(context, traverse=False)
        maps = self.paired.map_cells(job, context)
        if isinstance(self.driver.method, Pooled):
            maps["year_weight"] = self._year_weights(self.driver.method, context)
        return self._issued(schema.describe(maps))

    def _year_weights(self, method: Pooled, context: Any) -> xr.DataArray:
        """They are lazy if what was learnt is."""
        years = self.paired.years[self.fold.is_training & self.paired.is_complete]
        if isinstance(context, list):
            weights = method.year_weights(context[0].learnt, len(years))
        else:
            import dask.array

            later = dask.delayed(method.year_weights)(context[0].learnt, len(years))
            weights = dask.array.from_delayed(later, years.shape, float)
        # A dimension called "year" would hide the attribute of that name, which is the target.
        return xr.DataArray(weights, {"training_year": years})

    def at(self, cells: np.ndarray) -> tuple[xr.Dataset, xr.Dataset]:
        """The forecast at some places of the flattened map, along `cell`; and its curves of exceedance there."""
        import dask

        (context,) = dask.compute(self._context(), traverse=False)
        job, schema = self._job()
        issued = xr.Dataset(
            {name: ("cell", values) for name, values in maps_at(self.paired, job, context, cells).items()}
        )
        fill = _ForecastTiles.of(self.paired, self.driver, self.request).fill_curves
        job = self.driver.job(fill, dict.fromkeys(_CURVES, float), 1, {"chance": len(_CHANCES)})
        curves = {
            name: (("chance", "cell"), values) for name, values in maps_at(self.paired, job, context, cells).items()
        }
        return self._issued(schema.describe(issued)), xr.Dataset(curves, {"chance": _CHANCES})

    def _issued(self, maps: xr.Dataset) -> xr.Dataset:
        return self.record.attach(with_outlook(maps, self.record.is_amount))

    def _job(self) -> tuple[CellJob, Schema]:
        tiles = _ForecastTiles.of(self.paired, self.driver, self.request)
        names = [*OUTLOOK, *self.request.names, "first_observed", "last_observed"]
        names += ["percent_of_normal"] if self.record.is_amount or self.record.family != "gaussian" else []
        names += [*tiles.contribution_names, *tiles.system_names.values(), *tiles.inclusion_names]
        names += ["carried_over"] if self.record.selection.errors == "ar1" else []
        names += ["model", "status", "extrapolated", *tiles.outside_names.values()]
        schema = Schema.of(self.record, **self.request.words)
        # Explaining a forecast takes about as long as a second fold.
        return self.driver.job(tiles.fill, schema.dtypes(names), folds=2, dims={}), schema

    def _context(self) -> Any:
        learnt = self.driver.prepare(self.paired, [self.fold], without_placeholders)
        return after_lazy_checks(self.paired, self.fold, learnt)


def _up_to_target(predictand: xr.DataArray, year: int | None, dim: str) -> xr.DataArray:
    """The predictand's years before `year`, and then that year, with its dates but no values."""
    predictand, years = checked_predictand(predictand, dim)
    if year is None:
        year = year_to_forecast(predictand)
    if year is None:
        predictand, years = checked_predictand(without_empty_ends(predictand, dim), dim)
        year = int(years[-1]) + 1
    if year <= years[0]:
        raise GridselError(f"A forecast of {year} needs earlier years, but the predictand begins in {years[0]}.")
    if predictand[dim].dtype.kind not in "fiu":
        raise GridselError(f"A forecast needs years as the labels of '{dim}'. gridsel.seasonal gives them.")
    labels = np.append(years[years < year], year)
    yearly_coords = [name for name, coord in predictand.coords.items() if dim in coord.dims and name != "trials"]
    known = predictand.drop_vars(yearly_coords).assign_coords({dim: years})[: len(labels) - 1]
    extended = known.reindex({dim: labels})
    return extended.assign_coords(dates_like(predictand, years[0], labels))


def _without_idle_transform(driver: Driver, paired: Paired, fold: Fold) -> Driver:
    """So that the record names no transform where it applies at no cell. Lazy values are not read to find that out."""
    if not (driver.scale.transform and driver.scale.may_be_amount) or is_lazy(paired.predictand):
        return driver
    y = paired.predictand.values.reshape(len(paired.years), -1)
    rows = np.flatnonzero(fold.is_training & paired.is_complete)
    for cells in np.array_split(np.arange(y.shape[1]), 1 + y.size // 1_000_000):
        if holds_amounts(y[np.ix_(rows, cells)].astype(float)).any():
            return driver
    return replace(driver, scale=driver.scale._replace(transform=None))


def _summing_to(total: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The parts (part, cell), with what they lack of the total shared out by their sizes."""
    sizes = np.abs(parts)
    shares = np.divide(sizes, sizes.sum(axis=0), out=np.zeros_like(sizes), where=sizes > 0)
    return parts + (total - parts.sum(axis=0)) * shares


def _percent_of_normal(mean: np.ndarray, normal: Climate) -> np.ndarray:
    """It means nothing for what can be negative, as anomalies in millimetres can."""
    is_amount = (normal.least >= 0) & (normal.mean > 0)
    return np.divide(100 * mean, normal.mean, out=np.full(len(mean), np.nan), where=is_amount)


def _far_apart(paired: Paired, fold: Fold) -> list[Caution]:
    """A caution for a season, or a predictor's months, that an issue date has put nearly a year from itself."""
    lead = lead_of(paired.predictand)
    dates = season_months(paired.predictand)
    if lead is None or dates is None:
        return []
    issue = dates.first[fold.target] - lead
    cautions = []
    if lead > NEARLY_A_YEAR:
        target = dates.words(fold.target)
        sentence = f"{target} begins {lead} months after the issue date, nearly a year ahead"
        cautions.append(Caution(Concern.FAR_AHEAD, target, sentence))
    for name, column in paired.columns.items():
        months = column.observed_months
        if months is not None and issue - 1 - months.last[fold.target] >= NEARLY_A_YEAR:
            sentence = f"{name} is of {months.words(fold.target)}, nearly a year before the issue date"
            cautions.append(Caution(Concern.FAR_AHEAD, name, sentence))
    return cautions


def _old_trends(paired: Paired, fold: Fold) -> list[Caution]:
    """A caution for each trend that no cell's record can carry to the target. Lazy values are not read."""
    training = paired.predictand[fold.is_training & paired.is_complete]
    if not is_lazy(training):
        training = without_empty_ends(training, paired.dim)
    last_year = int(training[paired.dim].max()) if len(training) else fold.year
    if fold.year - last_year <= MOST_TREND_YEARS:
        return []
    why = f"the record ends in {last_year}, {fold.year - last_year} years before the forecast"
    names = [name for name, column in paired.columns.items() if column.holds_trend]
    return [Caution(Concern.OLD_RECORD, name, f"{name} is not used: {why}") for name in names]


def _record(paired: Paired, driver: Driver, fold: Fold, cautions: list[Caution], categories: tuple[str, ...]) -> Record:
    training_years = paired.years[fold.is_training]
    normal_years = training_years if fold.is_base is None else paired.years[fold.is_base]
    dates = season_months(paired.predictand)
    lead = lead_of(paired.predictand)
    return paired.record(
        Kind.FORECAST,
        **driver.record_details(paired.predictand, categories),
        first_year=int(training_years[0]),
        last_year=int(training_years[-1]),
        pairing=paired.sentences(fold.target),
        sources=tuple(column.source(fold.target) for column in paired.columns.values()),
        year=fold.year,
        target=dates.words(fold.target) if dates else str(fold.year),
        base_period=f"{normal_years[0]}-{normal_years[-1]}",
        issue=month_label(dates.first[fold.target] - lead) if dates and lead is not None else "",
        cautions=tuple(cautions),
    )


@dataclass(frozen=True)
class _ForecastTiles:
    driver: Driver
    years: np.ndarray
    request: Request
    contribution_names: list[str]
    inclusion_names: list[str]
    system_names: dict[str, str]  # of each system's contribution, if the method reads whole fields
    outside_names: dict[int, str]  # by the place of each predictor whose range is checked cell by cell

    @classmethod
    def of(cls, paired: Paired, driver: Driver, request: Request) -> "_ForecastTiles":
        systems = [source.name for source in paired.systems] if isinstance(driver.method, MapMethod) else []
        outside_names = {}
        all_outside_names = predictor_variables("outside", paired.names)
        for place, column in enumerate(paired.columns.values()):
            if column.learnt_as or not column.is_shared:
                outside_names[place] = all_outside_names[place]
        return cls(
            driver,
            paired.years,
            request,
            contribution_names=predictor_variables("contribution", paired.names),
            inclusion_names=predictor_variables("inclusion", paired.names),
            system_names=dict(zip(systems, predictor_variables("system_contribution", systems), strict=True)),
            outside_names=outside_names,
        )

    def _forecast(self, tile: Tile) -> tuple[Tile, Observations, FoldForecast]:
        (ready,) = tile.context
        columns = without_placeholders(tile.columns)
        observations = Observations(tile.y, columns, self.years)
        # The learnt predictors are made here, and not by the driver, since their ranges are checked too.
        tile = ready.training.with_learnt_columns(tile._replace(y=observations.complete, columns=columns))
        return tile, observations, self.driver.forecast(ready.without_learners(), observations, tile)

    def fill_curves(self, tile: Tile, out: Maps) -> None:
        _, _, (_, outlooks) = self._forecast(tile)
        for values in out.values():
            values[:] = np.nan
        for outlook in outlooks:
            normal = outlook.normals.normal
            values = outlook.distribution.quantiles(1 - _CHANCES)
            of_normal = np.where(np.isnan(normal.mean), np.nan, [normal.quantile(1 - chance) for chance in _CHANCES])
            chances = normal_chances = np.broadcast_to(_CHANCES[:, None], values.shape)
            if isinstance(self.driver.method.candidates.family, Counts):
                # One count is the quantile of many chances, and has only one chance of being exceeded.
                of_normal = np.floor(of_normal)
                chances = outlook.distribution.above(values)
                normal_chances = (normal.values > of_normal[..., None]).sum(axis=2) / np.maximum(normal.n, 1)
            for name, curve in zip(_CURVES, (values, of_normal, chances, normal_chances), strict=True):
                out[name][:, outlook.cells] = curve

    def fill(self, tile: Tile, out: Maps) -> None:
        (ready,) = tile.context
        tile, observations, (status, outlooks) = self._forecast(tile)
        for values in out.values():
            values[:] = np.nan if values.dtype == float else NOT_FITTED
        out["status"][:] = status
        for outlook in outlooks:
            variables = self._variables(outlook, ready.fold.year)
            if "percent_of_normal" in out:
                variables["percent_of_normal"] = _percent_of_normal(variables["mean"], outlook.normals.normal)
            for name, values in variables.items():
                out[name][outlook.cells] = values

        training_rows = np.flatnonzero(ready.fold.is_training)
        out["first_observed"][:] = observations.complete[training_rows[0]]
        out["last_observed"][:] = observations.complete[training_rows[-1]]
        out["extrapolated"][:] = 0
        for place, name in self.outside_names.items():
            out[name][:] = is_outside(tile.columns[place]) & (out["model"] != NOT_FITTED)
            out["extrapolated"] |= out[name]

    def _variables(self, outlook: Outlook, year: int) -> Maps:
        variables = outlook.terciles() | self.request.answer(outlook)
        prediction = outlook.prediction
        evidence = prediction.evidence()
        variables["model"] = evidence.model
        variables.update(zip(self.inclusion_names, evidence.inclusion, strict=True))
        if prediction.signal is not None:
            effects = prediction.signal.effects(outlook.normals.base_years)
            effect_names = self.contribution_names
            if self.driver.method.candidates.settings.errors == "ar1":
                anomaly = prediction.regression.location - prediction.baseline(outlook.normals).location
                effects = np.vstack([effects, anomaly - effects.sum(axis=0)])
                effect_names = [*effect_names, "carried_over"]
            slope = self._real_per_fitted(outlook, year)
            if slope is not None:
                effects = _summing_to(variables["mean"] - outlook.normals.footing.mean, effects * slope)
            variables.update(zip(effect_names, effects, strict=True))
            variables |= self._system_contributions(prediction, effects, 1 if slope is None else slope)

        # Each reason overrides those before it.
        status = np.where(outlook.is_dry(), Status.DRY, Status.FITTED)
        status[np.isnan(variables["climatology"])] = Status.TOO_FEW_YEARS
        status[np.isnan(variables["mean"]) | (evidence.model == NOT_FITTED)] = Status.NO_CANDIDATE_MODEL
        for failure in (Failure.NOT_CONVERGED, Failure.SEPARATED):
            status[prediction.failure() == failure] = STATUS_OF_FAILURE[failure]
        return variables | {"status": status}

    def _real_per_fitted(self, outlook: Outlook, year: int) -> np.ndarray | None:
        """How much the predictand usually rises for a unit on the scale of the fit, unless the two are the same."""
        usual = outlook.normals.footing
        family = self.driver.method.candidates.family
        if isinstance(family, Counts) and isinstance(self.driver.method, MapMethod):
            return np.ones_like(usual.mean)
        if isinstance(family, Counts):
            trials = family.trials_in(year)
            return usual.mean if trials is None else usual.mean * (1 - usual.mean / trials)
        if not self.driver.scale.transform:
            return None
        moments = outlook.prediction.sample.moments
        real_variance = np.nansum((usual.values - usual.mean[:, None]) ** 2, axis=1) / usual.n
        return np.sqrt(real_variance * moments.n) / moments.norm

    def _system_contributions(self, prediction: Prediction, effects: np.ndarray, slope: np.ndarray | float) -> Maps:
        """They sum to their predictor's effect. What a base period or gaps add to that is shared equally."""
        contributions = {name: np.zeros(effects.shape[1]) for name in self.system_names.values()}
        for place, fitted_parts in prediction.source_parts().items():
            parts = {system: part * slope for system, part in fitted_parts.items()}
            remainder = effects[place] - sum(parts.values())
            for system in parts.keys() & self.system_names.keys():
                contributions[self.system_names[system]] = parts[system] + remainder / len(parts)
        return contributions
