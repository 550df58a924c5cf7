"""What was chosen and forecast at one cell, in words and small tables."""

import pandas as pd
import xarray as xr

from gridsel.report.tables import tabulate
from gridsel.results.captions import contribution_units, forecast_sentence, own_parts, validation_word
from gridsel.results.models import NOT_FITTED, model_name
from gridsel.results.record import Record
from gridsel.results.schema import by_predictor, by_system, model_maps
from gridsel.results.status import WHY, Status
from gridsel.selection.inference import importance

_SHOWN_MODELS = 12


def model_lines(models: pd.DataFrame, rank: str) -> list[str]:
    """The best rows of a table that is ranked by the criterion `rank`, and each predictor's importance."""
    columns = ["loglik", rank, "delta", "weight", "evidence_ratio"]
    rows = [["Model", "df", *columns]]
    for _, model in models.head(_SHOWN_MODELS).iterrows():
        rows.append([model["terms"], model["df"], *(_short(model[column]) for column in columns)])
    lines = tabulate(rows)
    if len(models) > _SHOWN_MODELS:
        lines.append(f"  and {len(models) - _SHOWN_MODELS:,} more in the CSV file")
    importances = [[name, f"{weight:.2f}"] for name, weight in importance(models).items()]
    return [*lines, "", "Importance", *tabulate(importances)]


def _short(number: float) -> str:
    return f"{number:.3f}" if abs(number) < 1e5 else f"{number:.2g}"


def choice_lines(maps: xr.Dataset) -> list[str]:
    """Which methods choose which model, in the selection of one cell."""
    predictors = Record.of(maps).predictors
    methods_by_mask: dict[int, list[str]] = {}
    for method, chosen in model_maps(maps).items():
        methods_by_mask.setdefault(int(chosen), []).append(method)
    lines = ["Chosen"]
    for mask, methods in methods_by_mask.items():
        model = "none" if mask == NOT_FITTED else model_name(mask, predictors)
        lines.append(f"  {model}: by {', '.join(methods)}")
    return lines


def forecast_lines(issued: xr.Dataset, saved_in: object) -> list[str]:
    """The forecast of one cell, with its skill."""
    record = Record.of(issued)
    status = Status(int(issued["status"]))
    if issued["model"] == NOT_FITTED:
        return [f"No forecast: this cell {WHY[status]}."]
    rpss = "none" if issued["rpss"].isnull() else f"{float(issued['rpss']):.2f}"
    skill = f"{validation_word(record)} RPSS here: {rpss}"
    if "rpss_nearby" in issued and issued["rpss_nearby"].notnull():
        skill += f"; nearby: {float(issued['rpss_nearby']):.2f}"
    if issued["extrapolated"]:
        outside = [name for name, is_outside in by_predictor(issued, "outside").items() if is_outside]
        skill += f". Outside the training range: {', '.join(outside) or 'a predictor'}"
    units = contribution_units(issued)
    scale = "" if units == "1" else f" ({units})"
    rows = [["Predictor", f"contribution{scale}", "inclusion"]]
    inclusions = by_predictor(issued, "inclusion")
    for name, contribution in own_parts(issued).items():
        inclusion = f"{float(inclusions[name]):.2f}" if name in inclusions and inclusions[name].notnull() else "-"
        rows.append([name, f"{float(contribution):.3g}", inclusion])
    systems = [[name, f"{float(part):.3g}"] for name, part in by_system(issued, "system_contribution").items()]
    return [
        f"Forecast for {record.target} by {record.method}, as saved in {saved_in}",
        f"  {forecast_sentence(issued)}",
        f"  {skill}",
        *tabulate(rows),
        *tabulate([["System", f"contribution{scale}"], *systems] if systems else []),
        "",
    ]
