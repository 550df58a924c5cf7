"""The skill of every season of a run, at each of several leads."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr

from gridsel.errors import GridselError
from gridsel.months import Season
from gridsel.results.kinds import Kind
from gridsel.results.record import Record
from gridsel.results.schema import as_result
from gridsel.results.variables import HEADLINE_SCORES, SUMMARIES
from gridsel.verification.slabs import Against, scores_of_plan
from gridsel.workflow.inputs import Inputs, Sources
from gridsel.workflow.leads import Target
from gridsel.workflow.progress import stage
from gridsel.workflow.stages import hindcast_plan

_NAMES = [f"{score}_{summary}" for score in HEADLINE_SCORES for summary in SUMMARIES]


class SkillByLead:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        skill = sources.config.skill
        self.leads = sorted(set(skill.leads or [])) if skill else []
        self.notes: list[str] = []  # why a season has no skill at some lead
        self._rows: dict[str, np.ndarray] = {}  # (lead, name) for each season
        self._records: list[Record] = []

    def add(self, season: str, inputs: Inputs, results: Mapping[str, xr.Dataset]) -> None:
        """Hindcasts a season at each lead, by the method and against the reference of its own skill."""
        if not self.leads:
            return
        record = Record.of(results[Kind.SKILL])
        self._records.append(record)
        self._rows[season] = np.full((len(self.leads), len(_NAMES)), np.nan)
        with stage(f"{season}: other leads") as advance:
            for place, lead in enumerate(self.leads):
                try:
                    at_lead = self._sources.with_predictors(inputs.predictand, Target(Season.parse(season), lead))
                    plan = hindcast_plan(self._sources.config, at_lead, record.method)
                    (skill,) = scores_of_plan(plan, [Against(record.reference, is_brief=True)])
                    self._rows[season][place] = [float(skill[name]) for name in _NAMES]
                except GridselError as error:
                    self.notes.append(f"  {season} at lead {lead}: {error}")
                advance(place + 1, len(self.leads))

    def result(self) -> xr.Dataset:
        values = np.array(list(self._rows.values()))
        variables = {name: (("season", "lead"), values[..., place]) for place, name in enumerate(_NAMES)}
        coords = {"season": list(self._rows), "lead": ("lead", self.leads, {"long_name": "Months from the issue"})}
        record = replace(
            self._records[0],
            kind=Kind.LEADS,
            season="",
            first_year=min(record.first_year for record in self._records),
            last_year=max(record.last_year for record in self._records),
            pairing="",
            timing=None,
            lead=None,
        )
        return as_result(xr.Dataset(variables, coords), record)
