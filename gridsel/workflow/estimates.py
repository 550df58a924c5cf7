"""The time, memory and disk that a run will take, from formulas that were fitted to measured runs."""

from typing import NamedTuple

import dask.system

from gridsel.forecasting.methods.interface import MapMethod
from gridsel.inputs.pairing import Paired
from gridsel.selection.selector import Selector
from gridsel.workflow.holding import HELD_BYTES
from gridsel.workflow.inputs import Inputs
from gridsel.workflow.schema import Config
from gridsel.workflow.stages import hindcast_plan

_START_SECONDS = 1.5
_DRAWING_SECONDS = 4


class Estimate(NamedTuple):
    seconds: float
    memory: float  # bytes
    disk: float

    def sentence(self) -> str:
        return (
            f"Expect roughly {_duration(self.seconds)}, {self.memory / 1e9:.1f} GB of memory and {_size(self.disk)} "
            "on disk, besides reading the files and any first compiling"
        )


def estimate(config: Config, inputs: Inputs, paired: Paired, selector: Selector, methods: set[str]) -> Estimate:
    """For one season. `methods` are those that are hindcast."""
    cells = paired.predictand[0].size
    years = len(paired.years)
    predictors = len(paired.names)
    microseconds = cells * (selector.cost + 3)
    result_bytes = 60 + 8 * predictors
    for method in methods:
        microseconds += _hindcast_cost(config, inputs, method, cells)
    if config.forecast:
        result_bytes += 140 + 16 * predictors
    if config.skill:
        result_bytes += 130
    if config.diagnostics:
        microseconds += cells * (5 + 0.01 * len(selector.candidates.subsets))
    if config.noise:
        one_set = 1000 + min(cells, 2048) * (selector.cost + 0.1 * len(selector.methods))
        microseconds += config.noise.surrogates * one_set * (1 + predictors / 3) + 20 * cells

    workers = config.compute.workers or dask.system.CPU_COUNT
    # A small map is one task.
    busy_workers = min(workers, 1 + cells / 20_000)
    seconds = _START_SECONDS + microseconds / 1e6 / busy_workers + (_DRAWING_SECONDS if config.figures else 0)
    fields = 1 + sum(values.ndim > 1 for values in paired.arrays)
    held = min(8 * cells * years * fields, HELD_BYTES / 2)
    memory = 3e8 + held + busy_workers * 8e7 + cells * result_bytes + (2.5e8 if config.figures else 0)
    hindcast_bytes = 100 * years if config.skill else 0
    return Estimate(seconds, memory, 2e6 + cells * (result_bytes + hindcast_bytes))


def _hindcast_cost(config: Config, inputs: Inputs, method: str, cells: int) -> float:
    """In microseconds, with the scores."""
    plan = hindcast_plan(config, inputs, method)
    fit = plan.driver.method.cost
    one_fold = 1500 + cells * (fit + 1.2)
    if isinstance(plan.driver.method, MapMethod):
        one_fold += 4000 + 2 * min(cells, 8192)
    return len(plan.folds) * one_fold


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.0f} hours"


def _size(size: float) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:.1f} GB"
