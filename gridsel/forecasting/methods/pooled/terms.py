"""Each predictor as the model takes it: a block of columns with a prior, or a local value, or both."""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.field_modes import likeness
from gridsel.forecasting.methods.interface import WholeMap
from gridsel.inputs.whole_fields import FoldField, SystemsLearner
from gridsel.kernels.rules import places_in

# The variances that a block may explain, in units of the noise's.
VARIANCES = np.r_[0, np.geomspace(0.003, 30, 17)]
# The standard deviation of their logarithm, under every prior.
_LOG_SPREAD = 1.3


class Prior(NamedTuple):
    """A variance is zero, or else log-normal."""

    useful: float  # the chance that it is not zero
    typical: float  # its median if it is not

    def chances(self, is_forced: bool = False) -> np.ndarray:
        """Of each of VARIANCES. A predictor that must be in every model is surely useful."""
        useful = 1 if is_forced else self.useful
        bell = np.exp(-0.5 * (np.log(VARIANCES[1:] / self.typical) / _LOG_SPREAD) ** 2)
        return np.r_[1 - useful, useful * bell / bell.sum()]


USUAL = Prior(useful=0.3, typical=0.05)
FIELDS = Prior(useful=0.9, typical=0.3)
# Rainfall wanders, but seldom keeps to a straight line.
LINE_IN_AMOUNTS = Prior(useful=0.05, typical=0.05)
SLOW_IN_AMOUNTS = Prior(useful=0.3, typical=0.02)
CARRIED_OVER = Prior(useful=0.5, typical=0.3)
# Years that are d apart correlate at exp(-d / memory): in slow variation, and in the errors under `errors: ar1`.
SLOW_MEMORY = 10
ERROR_MEMORIES = (10, 1.5)
# Slow variation is held by so many of its modes.
SLOW_MODES = 12
# In a hindcast, a later year that is nearer to the target than this would give away its slow variation.
_LEAST_GAP = 3


class Block(NamedTuple):
    """Columns that are centred, and have a total variance of 1, over the training years."""

    place: int | None  # of its predictor, or None for what the errors carry over
    columns: np.ndarray  # (row, column), whose last row is the target's
    prior: np.ndarray  # the chance of each of VARIANCES
    scale: float  # by which the columns were divided
    by_source: dict[str, np.ndarray]  # if it is made of fields, each one's part in the last row before that


class Local(NamedTuple):
    """A predictor that has its own values at each cell."""

    place: int
    prior: np.ndarray
    is_system: bool
    is_screened: bool  # each cell picked its own series


class Terms(NamedTuple):
    rows: np.ndarray  # those of the sample in which the map has data, and then the target's
    blocks: list[Block]
    locals: list[Local]
    columns: np.ndarray  # (row, column): of all the blocks, side by side

    @property
    def owners(self) -> np.ndarray:
        """The number of the block that each column belongs to."""
        sizes = np.array([block.columns.shape[1] for block in self.blocks], int)
        return np.repeat(np.arange(len(sizes)), sizes)


def terms_of(whole_map: WholeMap, allowed: int, forced: int, has_ar1: bool) -> Terms:
    """`allowed` and `forced` are masks of predictors."""
    sample = whole_map.sample
    rows = np.append(np.flatnonzero(np.isfinite(sample.y).any(axis=1)), len(sample.y))
    years = np.append(sample.years, whole_map.target_year)[rows]
    columns = [column[rows] for column in sample.columns()]
    blocks: list[Block] = []
    local_terms = []

    def add(place: int | None, own: np.ndarray, prior: np.ndarray, parts: dict[str, np.ndarray] | None = None) -> None:
        mean = own[:-1].mean(axis=0)
        scale = np.sqrt(own[:-1].var(axis=0).sum())
        if scale > 1e-10 * np.linalg.norm(mean):
            blocks.append(Block(place, (own - mean) / scale, prior, scale, parts or {}))

    for place in places_in(allowed):
        is_forced = bool(forced >> place & 1)
        if place in whole_map.fields:
            learner = whole_map.fields[place].learner
            fields = whole_map.fields[place].fields()
            if fields:
                of_fields, parts = _field_columns(fields, len(sample.y))
                add(place, of_fields[rows], FIELDS.chances(is_forced), parts)
            if isinstance(learner, SystemsLearner) and learner.has_local_value:
                local_terms.append(Local(place, USUAL.chances(), is_system=True, is_screened=False))
        elif columns[place].ndim == 2:
            is_screened = place in whole_map.screened
            local_terms.append(Local(place, USUAL.chances(is_forced), is_system=False, is_screened=is_screened))
        elif np.array_equal(columns[place], years):
            line, slow = (LINE_IN_AMOUNTS, SLOW_IN_AMOUNTS) if whole_map.is_amount else (USUAL, USUAL)
            add(place, columns[place][:, None], line.chances(is_forced))
            if not has_ar1:
                add(place, _persistent_columns(years, SLOW_MEMORY)[:, -SLOW_MODES:], slow.chances())
        else:
            own = np.column_stack([columns[column] for column, owner in enumerate(sample.owners) if owner == place])
            if own.shape[1] > 1:
                # A factor's first level gets a column too, so that the order of its levels does not matter.
                own = np.column_stack([own, 1 - own.sum(axis=1)])
            add(place, own, USUAL.chances(is_forced))
    if has_ar1:
        for memory in ERROR_MEMORIES:
            add(None, _persistent_columns(years, memory), CARRIED_OVER.chances())
    side_by_side = np.hstack([np.empty((len(rows), 0)), *(block.columns for block in blocks)])
    return Terms(rows, blocks, local_terms, side_by_side)


def _persistent_columns(years: np.ndarray, memory: float) -> np.ndarray:
    """Columns F for which F F' is exp(-d / memory), with the largest last. The last of the years is the target.

    A real forecast knows no later year. So if one is close, the later years do not correlate with the earlier ones.
    """
    is_later = years > years[-1]
    correlations = np.exp(-np.abs(years[:, None] - years) / memory)
    if (years[is_later] < years[-1] + _LEAST_GAP).any():
        correlations[is_later[:, None] != is_later] = 0
    variances, vectors = np.linalg.eigh(correlations)
    return vectors * np.sqrt(variances.clip(0))


def _field_columns(fields: list[FoldField], training_count: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Columns F for which F F' is the likeness of the years, and each field's part in their last row."""
    parts = likeness(fields, training_count)
    variances, vectors = np.linalg.eigh(parts.sum(axis=0)[:-1])
    is_real = variances > 1e-9 * variances[-1]
    by_field = parts @ (vectors[:, is_real] / np.sqrt(variances[is_real]))
    return by_field.sum(axis=0), {field.name: part[-1] for field, part in zip(fields, by_field, strict=True)}
