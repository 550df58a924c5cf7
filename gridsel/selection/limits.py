"""What is too much for an exact search. Such a request is refused at once, with the way out."""

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.pairing import Paired
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.tolerances import WELL_POSED
from gridsel.selection.methods import MAX_ENUMERATED

# With more models than this, bounds must prune, and they do only if the full model leaves some years spare.
_UNPRUNED = 2**20
_SPARE_YEARS = 10
# Each predictor that depends on the others multiplies the parts into which the search is split.
_MOST_REDUNDANT = 5


def years_to_prune(subsets: Subsets, further: int) -> int:
    """The years without which a search of so many models would never end. Factors add `further` columns."""
    return subsets.count + further + _SPARE_YEARS if len(subsets) > _UNPRUNED else 0


def redundant_predictors(paired: Paired, subsets: Subsets) -> list[str]:
    """The shared predictors that are combinations of those before them. It matters only in a large search."""
    if len(subsets) <= MAX_ENUMERATED or not paired.is_complete.any():
        return []
    anomalies = {}
    for name, column in paired.columns.items():
        if column.is_shared:
            values = column.values.values[paired.is_complete]
            if np.ptp(values) > 0:
                anomalies[name] = values - values.mean()
    if not anomalies:
        return []
    x = np.column_stack(list(anomalies.values()))
    # Rows of zeros make R square, even if there are more predictors than years.
    unit_columns = np.vstack([x / np.linalg.norm(x, axis=0), np.zeros((len(anomalies), len(anomalies)))])
    # In a QR factorisation, R_jj² is the share of column j that the earlier columns leave unexplained.
    unexplained = np.diag(np.linalg.qr(unit_columns, mode="r")) ** 2
    return [name for name, share in zip(anomalies, unexplained, strict=True) if share < WELL_POSED]


def refuse_slow_search(subsets: Subsets, needed: int, fewest_years: int, redundant: list[str]) -> None:
    """`fewest_years` is the least that a fitted cell may have, and `needed` is `years_to_prune`."""
    if fewest_years < needed:
        raise GridselError(
            f"{subsets.count} predictors make {len(subsets):,} models, and an exact search of so many needs {needed} "
            f"years at every cell, not {fewest_years}. Set max_predictors, drop some, or raise min_years."
        )
    if len(redundant) > _MOST_REDUNDANT:
        raise GridselError(
            f"In these years, {', '.join(redundant)} are combinations of the other predictors. With {len(subsets):,} "
            f"models, the limit is {_MOST_REDUNDANT} such. Drop them, or set max_predictors."
        )


def refuse_too_many_models(subsets: Subsets, limits: dict[str, int], other_cure: str = "") -> None:
    """`limits` are the most models that each of the things asked for can take, by its name."""
    exceeded = [name for name, limit in limits.items() if len(subsets) > limit]
    if not exceeded:
        return
    limit = min(limits.values())
    largest_size = max(most for most in range(subsets.forced, subsets.most) if len(subsets.with_at_most(most)) <= limit)
    cure = f"Set max_predictors to {largest_size} or less"
    if other_cure:
        cure += f", or {other_cure}"
    raise GridselError(
        f"{subsets.count} predictors make {len(subsets):,} models, past the limit of {limit:,} for "
        f"{', '.join(exceeded)}. {cure}."
    )
