"""How good hindcasts were."""

import xarray as xr

from gridsel.errors import GridselError, whole_number
from gridsel.geography import cell_areas
from gridsel.results.kinds import Kind
from gridsel.results.migrations import upgraded
from gridsel.results.record import Record
from gridsel.settings import DEFAULT_DIM, DEFAULT_REFERENCE
from gridsel.verification.cell_scores import Scoring, first_scored_row
from gridsel.verification.measures import Trial
from gridsel.verification.references import Forecasts, flat, reference_forecasts


def score(
    past: xr.Dataset,
    reference: str | xr.Dataset = DEFAULT_REFERENCE,
    *,
    resamples: int = Scoring.resamples,
    seed: int = 0,
) -> xr.Dataset:
    """Maps of skill, their area means, and the data of reliability and ROC diagrams.

    Parameters
    ----------
    past : xarray.Dataset
        The result of `hindcast`. If it has a base period, the years before that are not scored, since a trend makes
        them easier to place than the coming year. The last 15 years always count.
    reference : {"climatology", "trend", "normal", "persistence"} or xarray.Dataset, default "climatology"
        What skill scores are measured against. "climatology" is the hindcast's own, and "normal" that of the 30
        latest training years. "trend" and "persistence" are the hindcast's own method with only a trend, or only
        last year's value. Another hindcast of the same observations is compared in the years that both have.
    resamples : int, default 500
        The most jackknife samples behind the 90% intervals. Each leaves out one year or, if there are more years
        than this, a run of them. Less than 2 gives no intervals.
    seed : int, default 0
        Picks the 2,000 cells from which a larger map's intervals come.

    Returns
    -------
    xarray.Dataset
        Maps of `msss`, `rmse`, `correlation`, `rpss`, `bss_below`, `bss_above`, `crpss`, `roc_below`, `roc_above`
        and `discrimination`. Each has an area mean `<name>_mean`, whose interval is `<name>_low` to `<name>_high`.
        `msss_significant` and `rpss_significant` are 1 where the hindcast is significantly better than the
        reference, and -1 where it is worse. Also `stability`, `n_years`, `first_observed`, `last_observed`, and the
        `reliability_*` and `roc_*` curves of the whole map. The map of correlation is missing where the hindcast
        does not beat climatology, since cross-validation biases it there; its area mean counts every cell.

    Examples
    --------
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> nino = gridsel.seasonal(gridsel.open_index(gridsel.SAMPLE / "nino34.csv"), "ASO")
    >>> past = gridsel.hindcast(sst, {"nino34": nino, "trend": gridsel.Trend()})
    >>> bool(gridsel.score(past, reference="trend").rpss_low > 0)
    True
    """
    record = Record.of(past, Kind.HINDCAST, "score takes the Dataset that gridsel.hindcast returns.")
    resamples = whole_number("resamples", resamples, 0)
    seed = whole_number("seed", seed, 0)
    past = _years_first(past)
    reference_name, of_reference = reference_forecasts(past, record, reference)
    scoring = Scoring(record, reference_name, resamples, seed, first_scored_row(past["observed"], record))
    return scored_in_memory(past, of_reference, scoring)


def scored_in_memory(past: xr.Dataset, reference: Forecasts | None, scoring: Scoring) -> xr.Dataset:
    """The years of `past` must come first."""
    trial = Trial.of(past, reference)
    observed = past["observed"]
    scores = scoring.of_cells(trial, flat(past["model"]), cell_areas(observed[0]))
    return scoring.result(scores, observed, lambda cells: trial.at(slice(None), cells))


def _years_first(past: xr.Dataset) -> xr.Dataset:
    """The hindcast in memory, in the present format, and with its years as the first dimension."""
    past = upgraded(past)
    lost = [name for name in (*Forecasts._fields, "observed", "model") if name not in past]
    if lost:
        raise GridselError(f"score takes the Dataset that gridsel.hindcast returns. This lacks {', '.join(lost)}.")
    dim = DEFAULT_DIM if DEFAULT_DIM in past.dims else past["mean"].dims[0]
    return past.compute().transpose(dim, ...)
