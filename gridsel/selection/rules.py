"""From the settings that name predictors to the models that they allow."""

from itertools import combinations

from gridsel.errors import GridselError, unknown
from gridsel.inputs.pairing import Paired
from gridsel.kernels.rules import Rules
from gridsel.kernels.subsets import Subsets
from gridsel.results.models import model_members
from gridsel.selection.methods import MAX_CANDIDATES
from gridsel.settings import SelectionSettings


def allowed_subsets(paired: Paired, settings: SelectionSettings) -> Subsets:
    names = paired.names
    _refuse_too_many_columns(paired)

    for place, codes in paired.levels.items():
        if len(codes) == 1 and paired.is_complete.any():
            level = paired.columns[names[place]].levels[codes[0]]
            raise GridselError(f"The factor {names[place]} has only the level '{level}' in these years. It needs two.")

    def place_of(name: str, setting: str) -> int:
        if name not in names:
            raise unknown(f"predictor in {setting}:", name, names)
        return names.index(name)

    apart: list[tuple[int, int]] = []
    for group in settings.apart or ():
        apart += combinations([place_of(name, "apart") for name in group], 2)
    requires = []
    of_products = {name: column.parts for name, column in paired.columns.items()}
    for name, needed in (*of_products.items(), *(settings.requires or {}).items()):
        requires += [(place_of(name, "requires"), place_of(other, "requires")) for other in needed]
    most = len(names) if settings.max_predictors is None else min(settings.max_predictors, len(names))
    rules = Rules.of(len(names), most, apart, requires)

    base = 0
    for name in settings.always or ():
        base |= rules.needs[place_of(name, "always")]
    clashing = base & ~rules.possible(base)
    if clashing:
        raise GridselError(
            f"No model is left: always puts {', '.join(model_members(clashing, names))} in every one, but apart "
            "forbids that."
        )
    if most < base.bit_count():
        raise GridselError(
            f"max_predictors is {most}, but it counts the {base.bit_count()} named in always or required by those."
        )
    return Subsets(rules, base, most)


def _refuse_too_many_columns(paired: Paired) -> None:
    count = len(paired.names)
    if count > MAX_CANDIDATES:
        raise GridselError(
            f"{count} predictors make {2**count:,} models. The limit is {MAX_CANDIDATES} predictors "
            "for every method and any max_predictors. Drop some, or screen them."
        )
    if len(paired.terms) > MAX_CANDIDATES:
        levels = ", ".join(f"{paired.names[place]} has {len(codes)}" for place, codes in paired.levels.items())
        raise GridselError(
            f"The predictors have {len(paired.terms)} coefficients, and the limit is {MAX_CANDIDATES}. A factor takes "
            f"one for each level but its first: {levels}. Merge some levels."
        )
