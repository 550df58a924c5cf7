"""What is too much for an exact search. Such a request is refused at once, with the way out."""

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.pairing import Paired
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import WELL_POSED
from gridsel.selection.methods import AVERAGES, MAX_ENUMERATED, METHODS, methods_of

# With more models than this, bounds must prune, and they do only if the full model leaves some years spare.
_UNPRUNED, _SPARE_YEARS = 2**20, 10
# Each predictor that depends on the others multiplies the parts into which the search is split.
_MOST_REDUNDANT = 5


def fewest_years(subsets: Subsets) -> int:
    return subsets.count + _SPARE_YEARS if len(subsets) > _UNPRUNED else 0


def refuse_redundant(paired: Paired, subsets: Subsets) -> None:
    shared = {name: c.values.values[paired.complete] for name, c in paired.columns.items() if c.values.ndim == 1}
    varying = {name: values - values.mean() for name, values in shared.items() if len(values) and np.ptp(values)}
    if len(subsets) <= MAX_ENUMERATED or not varying:
        return
    x = np.column_stack(list(varying.values()))
    left = np.diag(np.linalg.qr(np.pad(x / np.linalg.norm(x, axis=0), ((0, len(varying)), (0, 0))), mode="r")) ** 2
    if (
        len(redundant := [name for name, share in zip(varying, left, strict=True) if share < WELL_POSED])
        > _MOST_REDUNDANT
    ):
        raise GridselError(
            f"In these years, {', '.join(redundant)} are combinations of the other predictors. With {len(subsets):,} "
            f"models, the limit is {_MOST_REDUNDANT} such. Drop them, or set max_predictors."
        )


def refuse_past(limits: dict[str, int], subsets: Subsets) -> None:
    """`limits` are the most models that each of the requested methods serves."""
    if over := [name for name, limit in limits.items() if len(subsets) > limit]:
        limit = min(limits.values())
        fits = max(most for most in range(subsets.most) if len(Subsets(subsets.count, subsets.forced, most)) <= limit)
        roomy = [name for name in methods_of(False) if METHODS[name].max_models >= len(subsets)]
        instead = "" if over[0] not in (*METHODS, *AVERAGES) else f", or use only these methods: {', '.join(roomy)}"
        raise GridselError(
            f"{subsets.count} predictors make {len(subsets):,} models, past the limit of {limit:,} for "
            f"{', '.join(over)}. Set max_predictors to {fits} or less{instead}."
        )
