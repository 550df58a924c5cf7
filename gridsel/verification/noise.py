"""What selection would find in noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.geography import area_mean, area_weights
from gridsel.inputs.folds import Design
from gridsel.inputs.pairing import Column, Paired, Predictors, pair
from gridsel.inputs.subsample import at_cells, representative_cells
from gridsel.kernels.prediction import predict
from gridsel.kernels.tolerances import EXACT
from gridsel.results.models import identifiers, result_attrs
from gridsel.results.status import Status
from gridsel.selection.methods import method_title
from gridsel.selection.selector import Selector
from gridsel.tiles import CellJob, Output, map_cells
from gridsel.verification.discoveries import discoveries
from gridsel.verification.surrogates import Surrogates, random_phases

MAX_SURROGATES = 100_000
# The test of one predictor needs only an area mean, so a large map is represented by this many of its cells.
_TESTED_CELLS = 1024


def noise_test(
    predictand: xr.DataArray,
    predictors: Predictors,
    methods: str | Iterable[str] | None = None,
    *,
    surrogates: int = 1000,
    seed: int = 0,
    fdr: float = 0.1,
    dim: str = "year",
    **selection: Any,
) -> xr.Dataset:
    """Repeat `select`, screening included, on surrogate predictors that have nothing to do with the predictand.

    Surrogates keep the real predictors' autocorrelation, cross-correlation and linear trends. `Trend()` and the
    predictors in `always` stay real, so warming alone passes no test. The predictand is left whole.

    Parameters
    ----------
    predictand, predictors, methods, dim, **selection
        As for `select`.
    surrogates : int, default 1000
        How many sets. No p-value can be less than 1 / (surrogates + 1).
    seed : int, default 0
        Of their random phases.
    fdr : float, default 0.1
        The false discovery rate that the maps of significance are held to.

    Returns
    -------
    xarray.Dataset
        For each method: `coloured_<method>`, the share of the fitted area where a predictor that does not stay real
        is selected; `chance_<method>(surrogate)`, that share for each surrogate; `field_p_<method>`; the maps
        `p_<method>`, the chance of a fit as close as the selected model's, and `significant_<method>`; and
        `predictor_p_<method>_<name>`, the chance of as close a fit over the map if only that predictor is replaced.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> noise = gridsel.noise_test(sst, {"nino34": nino, "trend": gridsel.Trend()}, "aicc", surrogates=99)
    >>> float(noise.predictor_p_aicc_nino34)
    0.01
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, methods, **selection)
    check_noise_settings(surrogates, seed, fdr)
    phases = random_phases(surrogates, len(paired.years), seed)
    trends = frozenset(k for k, column in enumerate(paired.columns.values()) if column.is_trend)
    trials = _Trials(selector, Design.of(paired), phases, trends)
    found = _map_test(paired, trials)
    with np.errstate(invalid="ignore"):
        shares = found.attrs["coloured"] / found.attrs["fitted"]
    predictor_ps = _predictor_tests(paired, trials)
    result: dict[str, Any] = {}
    for row, name in enumerate(selector.methods):
        title = method_title(name)
        result |= _map_variables(name, shares[:, row], found["p"][row], fdr)
        for k, word in enumerate(identifiers(paired.names)):
            meaning = f"p-value of what {paired.names[k]} adds to the other predictors, under {title}"
            result[f"predictor_p_{name}_{word}"] = (), predictor_ps[k, row], {"long_name": meaning, "units": "1"}
    kept_real = [name for k, name in enumerate(paired.names) if k not in trials.tested_together]
    attrs = {"seed": seed, "fdr": fdr, "kept_real": ", ".join(kept_real)}
    return xr.Dataset(result, attrs=result_attrs(paired) | attrs)


def check_noise_settings(surrogates: int, seed: int, fdr: float) -> None:
    whole_number("seed", seed, 0)
    if whole_number("surrogates", surrogates, 1) > MAX_SURROGATES:
        raise GridselError(f"surrogates may be at most {MAX_SURROGATES:,}, not {surrogates:,}.")
    if not 0 < fdr < 1:
        raise GridselError(f"fdr must lie between 0 and 1, not {fdr:g}.")


def noise_methods(noise: xr.Dataset) -> list[str]:
    return [str(name).removeprefix("coloured_") for name in noise if str(name).startswith("coloured_")]


def _map_variables(name: str, shares: np.ndarray, p: xr.DataArray, fdr: float) -> dict[str, Any]:
    """One method's. The first of `shares` is that of the real predictors."""
    title = method_title(name)
    meaning = f"Share of the fitted area where {title} selects a tested predictor"
    field_p = (shares >= shares[0] - 1e-12).mean() if np.isfinite(shares[0]) else np.nan
    significant = np.where(np.isnan(p.values), -1, discoveries(p.values, fdr)).astype(np.int8)
    flags = {"flag_values": np.array([-1, 0, 1], np.int8), "flag_meanings": "not_fitted not_significant significant"}
    return {
        f"coloured_{name}": ((), shares[0], {"long_name": meaning, "units": "1"}),
        f"chance_{name}": ("surrogate", shares[1:], {"long_name": f"{meaning} from noise", "units": "1"}),
        f"field_p_{name}": ((), field_p, {"long_name": f"Field significance of {title}", "units": "1"}),
        f"p_{name}": p.assign_attrs(long_name=f"Local p-value of {title}", units="1"),
        f"significant_{name}": (p.dims, significant, {"long_name": f"Significance of {title}", **flags}),
    }


class _Selected(NamedTuple):
    """Each is (method, cell)."""

    masks: np.ndarray  # with bits in the user's order
    misfit: np.ndarray  # -2 ln L, up to a constant for each cell


@dataclass(frozen=True)
class _Trials:
    """Selection from the real predictors and from their surrogates. Predictors are named by their places."""

    selector: Selector
    design: Design
    phases: np.ndarray
    trends: frozenset[int]

    @property
    def tested_together(self) -> frozenset[int]:
        """Those that the field test replaces. A trend is among them only if there is nothing else to test."""
        subsets = self.selector.subsets
        free = frozenset(self.selector.order[: subsets.count - subsets.forced])
        return free - self.trends or free

    def fitted_cells(self, y: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.flatnonzero(self.selector.status(self.design.sample(self.selector, y, columns)) == Status.FITTED)

    def run(self, y: np.ndarray, columns: Sequence[np.ndarray], tested: frozenset[int]) -> Iterable[_Selected]:
        """What the real predictors give, and then each set of surrogates for the `tested` ones."""
        yield self._select(self.design, y, columns)
        learnt = self.design.learnt_places
        kept = [column for k, column in enumerate(columns) if k not in tested | learnt and column.ndim == 1]
        if not tested & self.trends:
            kept.append(self.design.years)
        of_columns = {k: Surrogates(columns[k], kept) for k in tested - learnt}
        learners = self.design.learners
        of_learners = {k: Surrogates(learners[k].values, kept) for k in tested & set(learners)}
        for phases in self.phases:
            fakes = [of_columns[k].turned(phases) if k in of_columns else own for k, own in enumerate(columns)]
            turned = {k: replace(learners[k], values=source.turned(phases)) for k, source in of_learners.items()}
            yield self._select(replace(self.design, learners=learners | turned), y, fakes)

    def _select(self, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]) -> _Selected:
        selector = self.selector
        sample = design.sample(selector, y, columns)
        masks = np.full((len(selector.methods), y.shape[1]), -1)
        misfit = np.full(masks.shape, np.nan)
        for group in sample.groups(np.ones(y.shape[1], bool)):
            for row, chosen in enumerate(selector.choose_in(sample, group, design.years)):
                masks[row, group.cells] = chosen
                if selector.family.is_count:
                    misfit[row, group.cells] = -2 * selector.family.fit(sample, chosen, group.cells).loglik
                else:
                    sse = predict(sample, group, chosen.astype(int)).sse
                    misfit[row, group.cells] = group.n * np.log(np.maximum(sse, EXACT))
        return _Selected(selector.user_masks(masks), misfit)


def _at(columns: Sequence[np.ndarray], cells: np.ndarray) -> list[np.ndarray]:
    return [column if column.ndim == 1 else column[:, cells] for column in columns]


def _map_test(paired: Paired, trials: _Trials) -> xr.Dataset:
    """The local p-values, with the areas `coloured` (trial, method) and `fitted` (method,) as attributes."""
    # The areas travel as one more local column, so that each tile can add up its own.
    area = area_weights(paired.predictand).variable.set_dims(dict(paired.predictand.sizes))
    carrying = replace(paired, columns={**paired.columns, "\0area": Column(area, paired.complete, str, str)})
    selector = trials.selector
    outputs = {"p": Output(float, {"method": len(selector.methods)})}
    # Short tasks would each pay Python's overhead once for every surrogate.
    cost = selector.cost * len(trials.phases) / 20
    job = CellJob(partial(_test_cells, trials), outputs, cost, width=selector.width, totals=("coloured", "fitted"))
    return map_cells(job, carrying)


def _test_cells(trials: _Trials, y: np.ndarray, columns: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    *predictors, areas = columns
    methods = len(trials.selector.methods)
    p = np.full((methods, y.shape[1]), np.nan)
    coloured = np.zeros((len(trials.phases) + 1, methods))
    cells = trials.fitted_cells(y, predictors)
    if not len(cells):
        return {"p": p, "coloured": coloured, "fitted": np.zeros(methods)}
    area = areas.reshape(len(y), -1)[0, cells]
    tested_bits = sum(1 << k for k in trials.tested_together)

    def holds_tested(selected: _Selected) -> np.ndarray:
        return (selected.masks >= 0) & (selected.masks & tested_bits > 0)

    as_good = np.zeros((methods, len(cells)))
    for turn, selected in enumerate(trials.run(y[:, cells], _at(predictors, cells), trials.tested_together)):
        if turn == 0:
            real = selected
        coloured[turn] = holds_tested(selected) @ area
        as_good += ~(selected.misfit > real.misfit)
    p[:, cells] = np.select([real.masks < 0, holds_tested(real)], [np.nan, as_good / len(coloured)], 1)
    return {"p": p, "coloured": coloured, "fitted": (real.masks >= 0) @ area}


def _predictor_tests(paired: Paired, trials: _Trials) -> np.ndarray:
    """p-values (predictor, method). Those that are learnt from one source are tested as one."""
    import dask

    index, area = representative_cells(paired.predictand)
    y, *columns = dask.compute(*at_cells(paired, index))
    cells = np.sort(trials.fitted_cells(y, columns)[:_TESTED_CELLS])
    p = np.full((len(columns), len(trials.selector.methods)), np.nan)
    if not len(cells):
        return p
    y, columns, area = y[:, cells], _at(columns, cells), area[cells]
    first = 0
    while first < len(columns):
        count = paired.learners[first].count if first in paired.learners else 1
        tested = frozenset(range(first, first + count))
        misfits = (selected.misfit for selected in trials.run(y, columns, tested))
        real = next(misfits)
        # A surrogate that fits the same, but for rounding, is as good.
        as_good = sum(~(area_mean(fake - real, area) > 1e-9) for fake in misfits)
        p[first : first + count] = (1 + as_good) / (1 + len(trials.phases))
        first += count
    return p
