"""The models that may be chosen, and the cells that may be fitted. Every method starts from these."""

from dataclasses import dataclass, replace

import numpy as np

from gridsel.errors import GridselError
from gridsel.inputs.folds import default_min_years
from gridsel.inputs.pairing import Paired
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets
from gridsel.results.status import Status
from gridsel.selection.correlated import Ar1
from gridsel.selection.families import GAUSSIAN, Family, family_of
from gridsel.selection.limits import redundant_predictors, years_to_prune
from gridsel.selection.methods import METHODS
from gridsel.selection.rules import allowed_subsets
from gridsel.settings import SelectionSettings


@dataclass(frozen=True)
class Candidates:
    settings: SelectionSettings
    family: Family
    subsets: Subsets  # of the predictors. `of_sample` gives those of a sample's columns
    further: int  # how many columns the factors may add
    year_count: int  # of the pairing, which no cell can exceed
    min_years: int  # that a cell needs
    years_to_search: int  # that it needs whatever is set, if an exact search of so many models is to end
    redundant: list[str]  # in a large search, the predictors that are combinations of the others

    @classmethod
    def of(cls, paired: Paired, settings: SelectionSettings) -> "Candidates":
        family = _family(paired, settings)
        subsets = allowed_subsets(paired, settings)
        further = len(paired.terms) - len(paired.names)
        years_to_search = years_to_prune(subsets, further)
        year_count = len(paired.years)
        min_years = settings.min_years or max(default_min_years(year_count), years_to_search)
        redundant = redundant_predictors(paired, subsets)
        return cls(
            replace(settings, family=family.name, trials=None),
            family,
            subsets,
            further,
            year_count,
            min_years,
            years_to_search,
            redundant,
        )

    def status(self, sample: Sample, min_years: int | None = None) -> np.ndarray:
        """Whether each cell can be fitted, or why not. A fold has its own `min_years`."""
        self.family.refuse_impossible(sample)
        needed = max(min_years or self.min_years, self.years_to_search)
        # Each reason overrides those before it.
        status = np.full(sample.cell_count, Status.FITTED, np.int8)
        status[sample.moments.norm == 0] = Status.CONSTANT
        status[self.family.is_all_zero(sample)] = Status.ALL_ZERO
        status[sample.moments.n < needed] = Status.TOO_FEW_YEARS
        status[sample.moments.n == 0] = Status.NO_DATA
        return status

    def score_terms(self, method: str) -> np.ndarray:
        """Cp or a criterion of a Gaussian model, as a score `a * SSE + b * MSE_full` that orders models as it does.

        The array is (count of years, size of model, 2), with a and then b.
        """
        years = np.arange(self.year_count + 1)[:, None]
        coefficients = np.arange(self.subsets.most + self.further + 1) + 1
        terms = np.zeros((len(years), len(coefficients), 2))
        penalty = METHODS[method].penalty
        if penalty is None:
            # Cp is SSE / MSE_full + 2 P, less a constant.
            terms[..., 0] = 1
            terms[..., 1] = 2 * coefficients
        else:
            # -2 ln L is n ln SSE plus a constant, so the criterion rises with SSE * exp(penalty / n).
            parameters = coefficients + self.family.extra_parameters(self.settings.count_variance)
            with np.errstate(over="ignore"):
                terms[..., 0] = np.exp(penalty(parameters, years) / np.maximum(years, 1))
        terms[years <= coefficients, 0] = np.inf
        return terms


def _family(paired: Paired, settings: SelectionSettings) -> Family:
    family = family_of(settings.family, settings.trials, paired)
    if settings.errors != "ar1":
        return family
    if family is not GAUSSIAN:
        raise GridselError(f"errors: ar1 is for the gaussian family, not {family.name}.")
    if paired.is_numbered:
        raise GridselError(
            f"errors: ar1 needs to know how far apart the rows are, so label '{paired.dim}' with whole numbers, such "
            f"as years, and not with the like of {paired.predictand[paired.dim].values[0]}."
        )
    return Ar1(family.name)
