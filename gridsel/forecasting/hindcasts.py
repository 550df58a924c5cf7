"""Forecasts of past years, each made without that year."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.driver import Driver
from gridsel.forecasting.methods.one_model import SelectingMethod
from gridsel.forecasting.methods.selected_once import SelectedOnce
from gridsel.forecasting.normals import Observations
from gridsel.inputs.columns import Predictors
from gridsel.inputs.folds import Fold, base_years, hindcast_folds
from gridsel.inputs.pairing import Paired, pair, pair_all_years
from gridsel.inputs.subsample import maps_at
from gridsel.inputs.training import TrainingSet
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.record import Record
from gridsel.results.schema import Schema, as_result
from gridsel.results.status import Status
from gridsel.results.variables import OUTLOOK
from gridsel.settings import DEFAULT_DIM, FoldSettings, MethodSettings, SelectionSettings, odd_window
from gridsel.tiles import CellJob, Maps, Tile


@shared_parameters
def hindcast(
    predictand: xr.DataArray,
    predictors: Predictors,
    method: str | None = None,
    *,
    scheme: str = FoldSettings.scheme,
    leave_out: int = FoldSettings.leave_out,
    initial_years: int = FoldSettings.initial_years,
    base_period: tuple[int, int] | None = None,
    transform: str | None = MethodSettings.transform,
    dry_below: float | None = None,
    select_once: bool = False,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    inner_leave_out: int = SelectionSettings.leave_out,
    family: str = SelectionSettings.family,
    trials: int | xr.DataArray | None = None,
    errors: str = SelectionSettings.errors,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """Each year's forecast, with everything that learns from data repeated without that year.

    Parameters
    ----------
    {predictand, predictors, method}
    {folds}
    base_period : (int, int), optional
        The first and last year of the climatology and its terciles, less those that a fold may not see. By
        default, each fold's training years. A fold that may see neither ten of them nor half is left missing.
    {transform, dry_below}
    select_once : bool, default False
        Choose the model and learn predictors from all years, and refit only the coefficients. This is the common
        mistake, and is here to be measured. The result, its scores and their figures say so.
    {min_years, alpha, count_variance, max_predictors, always, apart, requires}
    inner_leave_out : int, default 5
        The window by which the method "cv" chooses inside each fold. `select` and `forecast` call it `leave_out`.
    {family, trials, errors, dim}

    Returns
    -------
    xarray.Dataset
        For each year and cell: `mean`, `prob_below`, `prob_normal`, `prob_above` and `model`; the fold's
        `climatology`, `threshold_low` and `threshold_high`, and climatology's probabilities `climate_below` and
        `climate_above`; `observed`, in the years that have every predictor; and `crps` and `crps_climatology`.
        With a base period, `base_observed` holds its observations, along `base_year`. With a factor, `status` says
        why a year has no hindcast, such as an unseen level. If the predictand is dask-backed, all these are lazy.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> past = gridsel.hindcast(sst, {"trend": gridsel.Trend()}, base_period=(1981, 2010))
    >>> past.sizes["year"], past.attrs["base_period"]
    (50, '1981-2010')
    """
    arguments = locals()
    # Here `leave_out` is the scheme's window, so the selection's has another name.
    selection = SelectionSettings.among(arguments | {"leave_out": odd_window("inner_leave_out", inner_leave_out)})
    settings = FoldSettings.among(arguments), MethodSettings.among(arguments), selection
    return HindcastPlan.of(predictand, predictors, *settings, bool(select_once), dim).run()


@dataclass(frozen=True)
class HindcastPlan:
    """Hindcasts whose inputs and settings have been checked, but of which nothing has been computed."""

    paired: Paired  # over the period, and over the base period too if there is one
    driver: Driver
    folds: list[Fold]
    is_base: np.ndarray | None
    record: Record

    @classmethod
    def of(
        cls,
        predictand: xr.DataArray,
        predictors: Predictors,
        scheme: FoldSettings,
        method: MethodSettings,
        selection: SelectionSettings,
        select_once: bool = False,
        dim: str = DEFAULT_DIM,
    ) -> "HindcastPlan":
        over_period = pair(predictand, predictors, dim)
        # A base period may reach years that the predictors do not.
        paired = over_period if method.base_period is None else pair_all_years(predictand, predictors, dim)
        is_base = base_years(paired.years, method.base_period, paired.years)
        driver = Driver.of(paired, method, selection)
        if select_once and not isinstance(driver.method, SelectingMethod):
            raise GridselError(f"select_once needs a method that selects, and {driver.method.name} does not.")
        record = over_period.record(
            Kind.HINDCAST,
            **driver.record_details(paired.predictand),
            scheme=scheme.scheme,
            leave_out=scheme.leave_out if scheme.scheme == "cv" else None,
            initial_years=scheme.initial_years if scheme.scheme == "past" else None,
            select_once=select_once,
        )
        if is_base is not None:
            record = replace(record, base_period=f"{paired.years[is_base][0]}-{paired.years[is_base][-1]}")
        return cls(paired, driver, hindcast_folds(paired, scheme, selection.min_years, is_base), is_base, record)

    @property
    def hindcaster(self) -> "Hindcaster":
        return Hindcaster(self.paired, self.driver, self.folds, bool(self.record.select_once))

    def run(self) -> xr.Dataset:
        return self.described(self.hindcaster.run())

    def described(self, past: xr.Dataset) -> xr.Dataset:
        """Some variables of the hindcast, with any base period's observations, their attributes and the record."""
        if self.is_base is not None:
            of_base = self.paired.predictand.variable[self.is_base]
            past["base_observed"] = ("base_year", *of_base.dims[1:]), of_base.data.astype(float)
            past.coords["base_year"] = self.paired.years[self.is_base]
        return as_result(past, self.record)


@dataclass(frozen=True)
class Hindcaster:
    """Some folds, and the inputs to run them on."""

    paired: Paired
    driver: Driver
    folds: list[Fold]
    select_once: bool = False

    def job(self) -> CellJob:
        paired = self.paired
        names = [*OUTLOOK, "observed", "crps", "crps_climatology", "model"]
        if paired.levels:
            names.append("status")
        all_years = TrainingSet.of(paired, paired.is_in_period) if self.select_once else None
        tiles = _HindcastTiles(self.driver, paired.years, all_years)
        dtypes = Schema(Kind.HINDCAST, paired.names).dtypes(names)
        return self.driver.job(tiles.fill, dtypes, len(self.folds), {paired.dim: len(paired.years)})

    def context(self) -> Any:
        return self.driver.prepare(self.paired, self.folds)

    def means_at(self, cells: np.ndarray, context: Any) -> xr.DataArray:
        """The hindcasts' means (year, cell) at some places of the flattened map."""
        means = maps_at(self.paired, self.job(), context, cells)["mean"]
        return xr.DataArray(means, {"year": self.paired.years}, ("year", "cell"))

    def run(self) -> xr.Dataset:
        """The variables of a hindcast over the period, without their attributes."""
        return self.over_period(self.paired.map_cells(self.job(), self.context()))

    def over_period(self, past: xr.Dataset) -> xr.Dataset:
        """From variables that have all the years of the pairing."""
        paired = self.paired
        trials = self.driver.method.candidates.family.yearly_trials
        if trials is not None:
            past = past.assign_coords(trials=(paired.dim, trials))
        return past if paired.is_in_period.all() else past.isel({paired.dim: paired.period})


@dataclass(frozen=True)
class _HindcastTiles:
    driver: Driver
    years: np.ndarray
    all_years: TrainingSet | None  # to select from once, in place of each fold's own

    def fill(self, tile: Tile, out: Maps) -> None:
        observations = Observations(tile.y, tile.columns, self.years)
        observed = observations.complete
        out["observed"][:] = observed
        is_blank = np.ones(observed.shape, bool)

        if "status" in out:
            # This stays in the years that have no fold.
            out["status"][:] = Status.NO_DATA

        driver = self.driver
        folds = tile.context
        if self.all_years:
            tile = self.all_years.with_learnt_columns(tile._replace(y=observed))
            driver = self._selecting_once(self.all_years.without_learners(), tile)
            folds = [ready.without_learners() for ready in folds]
        for ready in folds:
            target = ready.fold.target
            status, outlooks = driver.forecast(ready, observations, tile)
            if "status" in out:
                out["status"][target] = status
            for outlook in outlooks:
                # A slice is several times as fast to fill as a list of all its places.
                cells = outlook.cells if len(outlook.cells) < observed.shape[1] else slice(None)
                variables = outlook.terciles() | outlook.crps(observed[target, cells])
                variables["model"] = outlook.prediction.model()
                for name, values in variables.items():
                    out[name][target, cells] = values
                is_blank[target, cells] = False
        if is_blank.any():
            for name in out.keys() - {"observed", "status"}:
                np.copyto(out[name], NOT_FITTED if name == "model" else np.nan, where=is_blank)

    def _selecting_once(self, all_years: TrainingSet, tile: Tile) -> Driver:
        assert isinstance(self.driver.method, SelectingMethod)
        sample, _ = self.driver.training_sample(all_years, tile)
        return replace(self.driver, method=SelectedOnce(self.driver.method, sample, all_years.period))
