"""What each forecast system is worth, alone and together, and beside CPT's method."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.forecasting.hindcasts import HindcastPlan
from gridsel.inputs.columns import Predictors, by_name
from gridsel.inputs.pairing import pair
from gridsel.inputs.systems import system_names, with_only_systems
from gridsel.parameters import shared_parameters
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import as_result
from gridsel.results.variables import HEADLINE_SCORES, SUMMARIES
from gridsel.selection.rules import allowed_subsets
from gridsel.settings import DEFAULT_DIM, DEFAULT_REFERENCE, FoldSettings, MethodSettings, SelectionSettings
from gridsel.verification.slabs import Against, scores_of_plan

ALL_SYSTEMS = "all systems"
BY_CCA = "all systems, by CCA"
OTHERS = "other predictors alone"
EVERYTHING = "all systems and other predictors"


@shared_parameters
def system_skill(
    predictand: xr.DataArray,
    predictors: Predictors,
    *,
    scheme: str = FoldSettings.scheme,
    leave_out: int = FoldSettings.leave_out,
    initial_years: int = FoldSettings.initial_years,
    transform: str | None = MethodSettings.transform,
    dry_below: float | None = None,
    min_years: int | None = None,
    apart: Iterable[Iterable[str]] | None = None,
    requires: Mapping[str, Iterable[str]] | None = None,
    dim: str = DEFAULT_DIM,
) -> xr.Dataset:
    """The skill of each system of a `MultiModel` alone, of all together, and of CPT's method on the same data.

    Every row is a hindcast by the default method, but for the one by "cca". So this takes as long as one hindcast for
    each system, and four more. The rules hold in the row of all the predictors and in that of the others alone.

    Parameters
    ----------
    {predictand, predictors}
    {folds}
    {transform, dry_below, min_years, apart, requires, dim}

    Returns
    -------
    xarray.Dataset
        Along `forecast`: the area means `msss_mean` and `rpss_mean`, the ends of their 90% intervals, and `n_years`.
        A system is scored in its own years, and has NaN if those are too few. The maps `msss_added` and `rpss_added`
        are the skill of all predictors against that of those which are no systems or, without any, against climatology.

    Examples
    --------
    >>> import numpy as np
    >>> import gridsel
    >>> sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM")
    >>> errors = np.random.default_rng(0).normal(size=(2, *sst.shape))
    >>> models = gridsel.MultiModel({"good": sst + errors[0], "useless": sst.copy(data=errors[1])})
    >>> table = gridsel.system_skill(sst, {"models": models})
    >>> (table.msss_low > 0).to_series().to_dict()
    {'good': True, 'useless': False, 'all systems': True, 'all systems, by CCA': True}
    """
    everything = by_name(predictors)
    of_systems = {name: predictor for name, predictor in everything.items() if system_names(predictor)}
    others = {name: predictor for name, predictor in everything.items() if name not in of_systems}
    if not of_systems:
        raise GridselError("system_skill needs a gridsel.MultiModel among the predictors.")
    for predictor in of_systems.values():
        for name in {ALL_SYSTEMS, BY_CCA, OTHERS, EVERYTHING} & set(system_names(predictor)):
            raise GridselError(f"A row of the table is called '{name}', so give that system another name.")
    # All rows have the period that every predictor reaches, so that they can be compared.
    paired = pair(predictand, everything, dim)
    folds = FoldSettings.among({"scheme": scheme, "leave_out": leave_out, "initial_years": initial_years})
    selection = SelectionSettings.among({"min_years": min_years, "apart": apart, "requires": requires})
    # This refuses any rule that is wrong in itself.
    allowed_subsets(paired, selection)
    against_climatology = Against(DEFAULT_REFERENCE, is_brief=True)

    def plan_of(some: dict[str, Any], unruled: Collection[str], method: str | None = None) -> HindcastPlan:
        settings = MethodSettings.among({"method": method, "transform": transform, "dry_below": dry_below})
        return HindcastPlan.of(paired.predictand, some, folds, settings, selection.without_rules_on(unruled), dim=dim)

    def skill_of(plan: HindcastPlan) -> xr.Dataset:
        (skill,) = scores_of_plan(plan, [against_climatology])
        return skill

    def skill_alone(system: str) -> xr.Dataset | None:
        try:
            return skill_of(plan_of(with_only_systems(of_systems, [system]), paired.names))
        except GridselError:
            # The settings have served all the predictors already, so this system has too few years.
            return None

    against_others = [Against(plan_of(others, of_systems), is_brief=True)] if others else []
    skills = scores_of_plan(plan_of(everything, ()), [against_climatology, *against_others])
    of_whole = skills[0]
    added = skills[-1]
    rows = {system.name: skill_alone(system.name) for system in paired.systems}
    rows[ALL_SYSTEMS] = skill_of(plan_of(of_systems, paired.names)) if others else of_whole
    rows[BY_CCA] = skill_of(plan_of(of_systems, paired.names, "cca"))
    if others:
        rows[OTHERS] = skill_of(plan_of(others, of_systems))
        rows[EVERYTHING] = of_whole

    variables = _table(rows)
    for name in HEADLINE_SCORES:
        variables[f"{name}_added"] = added[name]
        for summary in SUMMARIES:
            variables[f"{name}_added_{summary}"] = added[f"{name}_{summary}"]
    reference = f"{', '.join(others)} alone" if others else "climatology"
    return as_result(variables, replace(Record.of(of_whole), kind=Kind.SYSTEMS, reference=reference))


def _table(rows: dict[str, xr.Dataset | None]) -> xr.Dataset:
    table = xr.Dataset(coords={"forecast": list(rows)})
    for name in HEADLINE_SCORES:
        for summary in SUMMARIES:
            column = f"{name}_{summary}"
            table[column] = "forecast", [np.nan if skill is None else float(skill[column]) for skill in rows.values()]
    years = [0 if skill is None else int(skill["n_years"].max()) for skill in rows.values()]
    table["n_years"] = "forecast", np.array(years, np.int32)
    return table
