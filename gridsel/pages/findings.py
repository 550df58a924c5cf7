"""What a season's run did and found, in a few plain sentences."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from gridsel.forecasting.methods import method_title
from gridsel.geography import area_mean, cell_areas, names_dim
from gridsel.results.captions import cautions, independence_sentences, reference_words
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.status import Status
from gridsel.results.verdicts import FAVOURING


def findings(results: Mapping[str, xr.Dataset]) -> list[str]:
    maps = results[Kind.SELECTION]
    record = Record.of(maps)
    cells = f"{names_dim(maps) or 'gridpoint'}s"
    fitted = int((maps["status"] == Status.FITTED).sum())
    sentences = [
        f"gridsel tried {_joined(record.predictors)} for predicting {record.predictand} in {record.season}, "
        f"at {fitted:,} {cells if fitted > 1 else cells[:-1]}, from the years {record.first_year}–{record.last_year}."
    ]
    if Kind.COMPARISON in results:
        sentences += _of_selection(results[Kind.COMPARISON], record.lead_method, cells)
    if Kind.FORECAST in results:
        sentences.append(_of_outlook(results[Kind.FORECAST]))
    scored = next((results[kind] for kind in (Kind.FORECAST, Kind.SKILL) if "rpss_mean" in results.get(kind, ())), None)
    if scored is not None and scored["rpss_mean"].notnull():
        sentences.append(_of_skill(scored))
    if Kind.FORECAST in results:
        sentences += [f"Take care: {caution}." for caution in cautions(results[Kind.FORECAST])]
    if record.ar1_method or record.selection.errors == "ar1":
        sentences += [f"{sentence}." for sentence in independence_sentences(record)]
    return sentences


def _joined(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def _of_selection(comparison: xr.Dataset, lead_method: str, cells: str) -> list[str]:
    methods = comparison["method"].values.tolist()
    method = lead_method if lead_method in methods else methods[0]
    shares = comparison["inclusion"].sel({"method": method}).to_series().fillna(0).nlargest(3)
    uses = _joined([f"{name} at {share:.0%}" for name, share in shares.items() if share >= 0.005])
    sentences = [f"{method_title(method)} selects {uses or 'no predictor at nearly all'} of the {cells}."]
    if len(methods) > 1:
        agreement = float(comparison["group_agreement"].sel(group="all"))
        sentences.append(f"The {len(methods)} methods all choose the same model at {agreement:.0%} of them.")
    return sentences


def _of_outlook(forecast: xr.Dataset) -> str:
    record = Record.of(forecast)
    verdicts = forecast["outlook"].values.ravel()
    area = cell_areas(forecast["mean"])
    shares = {}
    for verdict, word in zip(FAVOURING, record.category_words, strict=True):
        shares[word] = area_mean(np.where(np.isnan(verdicts), np.nan, verdicts == verdict), area)
    favoured = [f"{word} for {max(share, 0.01):.0%}" for word, share in shares.items() if share > 0]
    whole = f"{names_dim(forecast)}s" if names_dim(forecast) else "area"
    if not favoured:
        return f"The outlook for {record.target} favours no outcome."
    return f"The outlook for {record.target} favours {_joined(favoured)} of the {whole}."


def _of_skill(scored: xr.Dataset) -> str:
    record = Record.of(scored)
    mean, low, high = (float(scored[f"rpss_{summary}"]) for summary in ("mean", "low", "high"))
    verdict = "no better"
    if mean > 0:
        verdict = "clearly better" if low > 0 else "better, but perhaps by chance,"
    return (
        f"In years that they had not seen, the forecasts ({method_title(record.method)}) did {verdict} than "
        f"{reference_words(record)}: their RPSS is {mean:.2f} (90% interval {low:.2f} to {high:.2f})."
    )
