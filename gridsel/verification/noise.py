"""What selection would find in noise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.geography import area_mean
from gridsel.inputs.columns import Predictors
from gridsel.inputs.pairing import Paired, pair
from gridsel.inputs.subsample import representative_cells
from gridsel.inputs.training import TrainingSet
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.models import NOT_FITTED
from gridsel.results.schema import as_result, predictor_variables
from gridsel.results.status import Status
from gridsel.selection.candidates import Candidates
from gridsel.selection.methods import METHODS
from gridsel.selection.selector import Selector
from gridsel.settings import DEFAULT_DIM, NoiseSettings, SelectionSettings
from gridsel.sites import Sites
from gridsel.tiles import CellJob, Maps, Tile, map_and_sum_cells
from gridsel.verification.discoveries import discoveries
from gridsel.verification.surrogates import Surrogates, random_phases

# The test of one predictor needs only an area mean, so a large map is represented by this many of its cells.
_TESTED_CELLS = 1024


@shared_parameters
def noise_test(
    predictand: xr.DataArray,
    predictors: Predictors,
    methods: str | Iterable[str] | None = None,
    *,
    surrogates: int = NoiseSettings.surrogates,
    seed: int = NoiseSettings.seed,
    fdr: float = NoiseSettings.fdr,
    min_years: int | None = None,
    alpha: float = SelectionSettings.alpha,
    count_variance: bool = SelectionSettings.count_variance,
    max_predictors: int | None = None,
    always: str | Iterable[str] | None = None,
    leave_out: int = SelectionSettings.leave_out,
    family: str = SelectionSettings.family,
    trials: int | xr.DataArray | None = None,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """Repeat `select`, screening included, on surrogate predictors that have nothing to do with the predictand.

    Surrogates keep the real predictors' autocorrelation, cross-correlation and linear trends. `Trend()` and the
    predictors in `always` stay real, so warming alone passes no test. The predictand is left whole.

    Parameters
    ----------
    {predictand, predictors, methods}
    surrogates : int, default 1000
        How many sets of surrogates. No p-value can be less than 1 / (surrogates + 1).
    seed : int, default 0
        The seed of their random phases.
    fdr : float, default 0.1
        The false discovery rate that the maps of significance are held to.
    {min_years, alpha, count_variance, max_predictors, always, leave_out, family, trials}
    {dim}

    Returns
    -------
    xarray.Dataset
        `coloured_<method>` is the share of the fitted area where a predictor that does not stay real is selected.
        `chance_<method>(surrogate)` is that share for each surrogate, and `field_p_<method>` compares the two. The
        map `p_<method>` is the chance of a fit as close as the selected model's, and `significant_<method>` its
        verdict. `predictor_p_<method>_<predictor>` is the chance of as close a fit over the whole map if only that
        predictor is replaced.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> noise = gridsel.noise_test(sst, {"nino34": nino, "trend": gridsel.Trend()}, "aicc", surrogates=99)
    >>> float(noise.predictor_p_aicc_nino34)
    0.01
    """
    arguments = locals()
    settings = NoiseSettings.among(arguments)
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(Candidates.of(paired, SelectionSettings.among(arguments)), methods)
    phases = random_phases(settings.surrogates, len(paired.years), settings.seed)
    trends = frozenset(place for place, column in enumerate(paired.columns.values()) if column.is_trend)
    experiment = _Experiment(selector, TrainingSet.of(paired), phases, trends)

    p_maps, coloured_shares = _map_test(paired, experiment)
    predictor_ps = _predictor_tests(paired, experiment)
    variables: dict[str, Any] = {}
    for row, method in enumerate(selector.methods):
        variables |= _method_variables(method, p_maps[row], coloured_shares[:, row], settings.fdr)
        names = predictor_variables(f"predictor_p_{method}", paired.names)
        variables.update(zip(names, predictor_ps[:, row], strict=True))
    kept_real = [name for place, name in enumerate(paired.names) if place not in experiment.tested_together]
    record = paired.record(
        Kind.NOISE, selector.candidates.settings, seed=settings.seed, fdr=settings.fdr, kept_real=", ".join(kept_real)
    )
    return as_result(xr.Dataset(variables), record, method={name: METHODS[name].title for name in selector.methods})


def _method_variables(method: str, p: xr.DataArray, coloured_shares: np.ndarray, fdr: float) -> dict[str, Any]:
    """The first of the shares is that of the real predictors, which counts as one of the trials."""
    real_share = coloured_shares[0]
    field_p = np.mean(coloured_shares >= real_share - 1e-12) if np.isfinite(real_share) else np.nan
    significant = np.where(np.isnan(p.values), NOT_FITTED, discoveries(p.values, fdr)).astype(np.int8)
    return {
        f"coloured_{method}": real_share,
        f"chance_{method}": ("surrogate", coloured_shares[1:]),
        f"field_p_{method}": field_p,
        f"p_{method}": p,
        f"significant_{method}": (p.dims, significant),
    }


class _Selected(NamedTuple):
    """Each is (method, cell)."""

    masks: np.ndarray
    misfit: np.ndarray  # -2 ln L, up to a constant for each cell


@dataclass(frozen=True)
class _Experiment:
    """Selection from the real predictors and from their surrogates. Predictors are named by their places."""

    selector: Selector
    training: TrainingSet
    phases: np.ndarray  # of each set of surrogates
    trends: frozenset[int]

    @property
    def tested_together(self) -> frozenset[int]:
        """Those that the field test replaces. A trend is among them only if there is nothing else to test."""
        free = frozenset(self.selector.candidates.subsets.free_places)
        return free - self.trends if free - self.trends else free

    def fitted_cells(self, tile: Tile) -> np.ndarray:
        status = self.selector.candidates.status(self.training.sample(tile))
        return np.flatnonzero(status == Status.FITTED)

    def real(self, tile: Tile) -> _Selected:
        return self._select(self.training, tile)

    def surrogates(self, tile: Tile, tested: frozenset[int]) -> Iterator[_Selected]:
        """What each set of surrogates for the `tested` predictors gives."""
        learnt = frozenset(self.training.learnt_places())
        # A surrogate keeps its regression on the shared series that stay real, and its trend unless that is tested.
        kept = [tile.columns[place] for place in range(len(tile.columns)) if place not in tested | learnt]
        kept = [column for column in kept if column.ndim == 1]
        if not tested & self.trends:
            kept.append(self.training.period)
        of_columns = {place: Surrogates(tile.columns[place], kept) for place in tested - learnt}
        real_learners = self.training.learners
        of_learners = {place: Surrogates(real_learners[place].values, kept) for place in tested & set(real_learners)}
        for phases in self.phases:
            columns = list(tile.columns)
            for place, source in of_columns.items():
                columns[place] = source.turned(phases)
            learners = dict(real_learners)
            for place, source in of_learners.items():
                learners[place] = replace(learners[place], values=source.turned(phases))
            yield self._select(replace(self.training, learners=learners), tile._replace(columns=columns))

    def _select(self, training: TrainingSet, tile: Tile) -> _Selected:
        """At cells that can all be fitted."""
        sample = training.sample(tile)
        shape = (len(self.selector.methods), sample.cell_count)
        selected = _Selected(masks=np.empty(shape, int), misfit=np.empty(shape))
        for cells in sample.split(np.ones(sample.cell_count, bool)):
            group = sample.group(cells)
            choice = self.selector.choose_in(sample, group, training.period)
            for row, method in enumerate(self.selector.methods):
                selected.masks[row, cells] = choice.masks[method]
                selected.misfit[row, cells] = self.selector.candidates.family.misfit(
                    sample, group, choice.masks[method]
                )
        return selected


def _map_test(paired: Paired, experiment: _Experiment) -> tuple[xr.DataArray, np.ndarray]:
    """The local p-values (method, *cells), and the coloured share of the fitted area (trial, method)."""
    selector = experiment.selector
    # Short tasks would each pay Python's overhead once for every surrogate.
    cost = selector.cost * len(experiment.phases) / 20
    dims = {"method": len(selector.methods)}
    job = CellJob(partial(_test_cells, experiment), {"p": float}, cost, selector.width, dims, needs_sites=True)
    maps, coloured_area = map_and_sum_cells(job, paired.predictand, paired.arrays)
    fitted_area = np.isfinite(maps["p"].values).reshape(len(selector.methods), -1) @ Sites.of(paired.predictand[0]).area
    with np.errstate(invalid="ignore"):
        return maps["p"], coloured_area / fitted_area


def _test_cells(experiment: _Experiment, tile: Tile, out: Maps) -> np.ndarray:
    """Fills in the p-values. Returns the area (trial, method) where a tested predictor is selected, real ones first."""
    out["p"][:] = np.nan
    coloured_area = np.zeros((1 + len(experiment.phases), len(experiment.selector.methods)))
    cells = experiment.fitted_cells(tile)
    if not len(cells):
        return coloured_area
    tile = tile.at(cells)
    tested_mask = sum(1 << place for place in experiment.tested_together)

    def is_coloured(selected: _Selected) -> np.ndarray:
        return (selected.masks != NOT_FITTED) & (selected.masks & tested_mask != 0)

    real = experiment.real(tile)
    coloured_area[0] = is_coloured(real) @ tile.sites.area
    worse_trials = np.zeros(real.masks.shape, int)
    for trial, selected in enumerate(experiment.surrogates(tile, experiment.tested_together), start=1):
        coloured_area[trial] = is_coloured(selected) @ tile.sites.area
        worse_trials += selected.misfit > real.misfit
    p = (len(coloured_area) - worse_trials) / len(coloured_area)
    # Where no tested predictor is selected, there is nothing that could be significant.
    p[~is_coloured(real)] = 1
    p[real.masks == NOT_FITTED] = np.nan
    out["p"][:, cells] = p
    return coloured_area


def _predictor_tests(paired: Paired, experiment: _Experiment) -> np.ndarray:
    """The p-values (predictor, method). Predictors that are learnt from one source are tested as one."""
    import dask

    some = representative_cells(paired)
    y, columns = dask.compute(some.y, some.columns)
    tile = Tile(y, columns, Sites(some.sites), None)
    cells = np.sort(experiment.fitted_cells(tile)[:_TESTED_CELLS])
    p = np.full((len(columns), len(experiment.selector.methods)), np.nan)
    if not len(cells):
        return p
    tile = tile.at(cells)
    real = experiment.real(tile)
    all_trials = 1 + len(experiment.phases)
    first = 0
    while first < len(columns):
        count = paired.learners[first].count if first in paired.learners else 1
        worse_trials = np.zeros(len(real.misfit), int)
        for selected in experiment.surrogates(tile, frozenset(range(first, first + count))):
            # A surrogate that fits the same, but for rounding, is as good.
            worse_trials += area_mean(selected.misfit - real.misfit, tile.sites.area) > 1e-9
        p[first : first + count] = (all_trials - worse_trials) / all_trials
        first += count
    return p
