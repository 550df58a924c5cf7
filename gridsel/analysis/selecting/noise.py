"""What selection would find in noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.analysis.data.chunks import CellJob, Output, map_cells
from gridsel.analysis.data.pairing import Column, Predictors, pair
from gridsel.analysis.selecting.folds import Design
from gridsel.analysis.selecting.methods import method_title
from gridsel.analysis.selecting.models import result_attrs
from gridsel.analysis.selecting.selector import Selector
from gridsel.analysis.selecting.status import Status
from gridsel.errors import GridselError, whole_number
from gridsel.geography import area_weights
from gridsel.kernels.prediction import predict

MAX_SURROGATES = 100_000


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

    All predictors, a trend too, get the same random Fourier phases, which keeps their autocorrelation and their
    cross-correlation. Those named in `always` stay real. The predictand is left whole.

    Args:
        fdr: The false discovery rate that the maps of significance are held to.
        selection: The keywords of `select`.

    Returns:
        For each method: `coloured_<method>`, the share of the fitted area where a predictor is selected;
        `chance_<method>(surrogate)`, that share for each surrogate; `field_p_<method>`; and the maps
        `p_<method>`, the chance of a fit as close as the selected model's, and `significant_<method>`.
    """
    paired = pair(predictand, predictors, dim)
    selector = Selector.of(paired, methods, **selection)
    names = selector.methods
    if whole_number("surrogates", surrogates, 1) > MAX_SURROGATES or not 0 < fdr < 1:
        raise GridselError(f"surrogates may be at most {MAX_SURROGATES:,}, and fdr must lie between 0 and 1.")
    phases = np.exp(
        2j
        * np.pi
        * np.random.default_rng(whole_number("seed", seed, 0)).random((surrogates, len(paired.years) // 2 + 1))
    )
    phases[:, 0] = 1
    if len(paired.years) % 2 == 0:
        phases[:, -1] = np.sign(phases[:, -1].real)
    # The areas travel as one more local column, so that each tile can add up its own.
    area = area_weights(paired.predictand).variable.set_dims(dict(paired.predictand.sizes))
    carrying = replace(paired, columns={**paired.columns, "\0area": Column(area, paired.complete, str)})
    outputs = {"p": Output(float, {"method": len(names)})}
    # Short tasks would each pay Python's overhead once for every surrogate.
    job = CellJob(
        _NoiseCells(selector, Design.of(paired), phases),
        outputs,
        selector.cost * surrogates / 20,
        width=selector.width,
        totals=("coloured", "fitted"),
    )
    found = map_cells(job, carrying)
    with np.errstate(invalid="ignore"):
        shares = found.attrs["coloured"] / found.attrs["fitted"]
    result: dict[str, Any] = {}
    for name, share, p in zip(names, shares.T, found["p"], strict=True):
        title, field_p = method_title(name), (share >= share[0] - 1e-12).mean() if np.isfinite(share[0]) else np.nan
        meaning = f"Share of the fitted area where {title} selects a predictor"
        result[f"coloured_{name}"] = (), share[0], {"long_name": meaning, "units": "1"}
        result[f"chance_{name}"] = "surrogate", share[1:], {"long_name": f"{meaning} from noise", "units": "1"}
        result[f"field_p_{name}"] = (), field_p, {"long_name": f"Field significance of {title}", "units": "1"}
        result[f"p_{name}"] = p.assign_attrs(long_name=f"Local p-value of {title}", units="1")
        flags = {
            "flag_values": np.array([-1, 0, 1], np.int8),
            "flag_meanings": "not_fitted not_significant significant",
        }
        result[f"significant_{name}"] = (
            p.dims,
            _discoveries(p.values, fdr),
            {"long_name": f"Significance of {title}", **flags},
        )
    return xr.Dataset(result, attrs=result_attrs(paired) | {"seed": seed, "fdr": fdr})


def noise_methods(noise: xr.Dataset) -> list[str]:
    return [str(name).removeprefix("coloured_") for name in noise if str(name).startswith("coloured_")]


def _discoveries(p: np.ndarray, fdr: float) -> np.ndarray:
    """Benjamini and Hochberg's rule: 1 where significant, 0 where not, and -1 where there is no test."""
    ordered = np.sort(p[np.isfinite(p)])
    limit = ordered[ordered <= fdr * np.arange(1, len(ordered) + 1) / len(ordered)].max(initial=-1)
    return np.where(np.isnan(p), -1, p <= limit).astype(np.int8)


def surrogate(values: np.ndarray, phases: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The series (year, ...) with its phases turned. Its gaps, and its regression on `kept` (year, k), stay."""
    flat = values.reshape(len(values), -1)
    held = np.isfinite(flat)
    filled = np.where(held, flat, np.where(held, flat, 0).sum(axis=0) / np.maximum(held.sum(axis=0), 1))
    fixed = kept @ (kept.T @ filled)
    turned = np.fft.irfft(np.fft.rfft(filled - fixed, axis=0) * phases[:, None], len(values), axis=0)
    return np.where(held, fixed + turned, np.nan).reshape(values.shape)


@dataclass(frozen=True)
class _NoiseCells:
    selector: Selector
    design: Design
    phases: np.ndarray

    def __call__(self, y: np.ndarray, columns: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        *real, area = columns
        selector, p = self.selector, np.full((len(self.selector.methods), y.shape[1]), np.nan)
        cells = np.flatnonzero(selector.status(self.design.sample(selector, y, real)) == Status.FITTED)
        y, real, area = (
            y[:, cells],
            [c if c.ndim == 1 else c[:, cells] for c in real],
            area.reshape(len(y), -1)[0, cells],
        )
        forced = selector.order[len(real) - selector.subsets.forced :]
        basis = [real[k] for k in forced if real[k].ndim == 1 and np.isfinite(real[k]).all() and np.ptp(real[k])]
        kept = np.linalg.qr(np.column_stack([np.ones(len(y)), *basis]))[0]
        coloured, as_good = np.zeros((len(self.phases) + 1, len(p))), np.ones((len(p), len(cells)))
        masks, best = self._select(self.design, y, real)
        coloured[0] = (masks > selector.subsets.base) @ area
        for turn, phases in enumerate(self.phases if len(cells) else (), 1):
            fakes = [values if k in forced else surrogate(values, phases, kept) for k, values in enumerate(real)]
            learners = self.design.learners.items()
            turned = {
                k: own if k in forced else replace(own, values=surrogate(own.values, phases, kept))
                for k, own in learners
            }
            chosen, sse = self._select(replace(self.design, learners=turned), y, fakes)
            coloured[turn] = (chosen > selector.subsets.base) @ area
            as_good += ~(sse > best)
        p[:, cells] = np.where(masks < 0, np.nan, np.where(masks > selector.subsets.base, as_good / len(coloured), 1))
        return {"p": p, "coloured": coloured, "fitted": (masks >= 0) @ area}

    def _select(self, design: Design, y: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each method's masks, and their error sums or, for counts, their negative log-likelihoods."""
        sample, family = design.sample(self.selector, y, columns), self.selector.family
        masks, sse = (
            np.full((len(self.selector.methods), y.shape[1]), -1),
            np.full((len(self.selector.methods), y.shape[1]), np.nan),
        )
        for group in sample.groups(np.ones(y.shape[1], bool)):
            for row, chosen in enumerate(self.selector.choose_in(sample, group, design.years)):
                masks[row, group.cells] = chosen
                if family.is_count:
                    sse[row, group.cells] = -family.fit(sample, chosen, group.cells).loglik
                else:
                    sse[row, group.cells] = predict(sample, group, chosen.astype(int)).sse
        return masks, sse
