"""Which of the files given to `gridsel init` belong to one forecast system, and what to call it."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.io.system_numbers import SYSTEM_ATTRS

# What tells a system's hindcast file from its forecast file: one of these words, or years.
_ROLE = re.compile(
    r"re-?forecasts?|forecasts?|hindcasts?|real-?time|fcst|hcst|fcast|hcast|(?<!\d)(19|20)\d\d(?!\d)", re.I
)
_SEPARATORS = "_-. "


def system_stem(source: str) -> str:
    """A file's name, less its ending and whatever marks it as a hindcast or a forecast."""
    name = re.sub(r"(\.(nc4?|tsv|txt|grib2?|grb2?|zarr|gz))+$", "", Path(source).name, flags=re.I)
    return "_".join(word for word in re.split(r"[_ *]+", _ROLE.sub("", name)) if word.strip(_SEPARATORS))


def group_by_system(sources: Sequence[str], runs: Sequence[xr.DataArray]) -> list[list[int]]:
    """The places of the files of each system, in any order of the files.

    Files are of one system if they have the same variable, no start in common, and either the same stem or, among
    those that are then still alone, the same system number and then the names that begin most alike. Of equals, the
    nearest in the list is taken.
    """
    groups = [[place] for place in range(len(sources))]

    def can_join(first: list[int], second: list[int]) -> bool:
        return all(_continues(runs[one], runs[other]) for one in first for other in second)

    def stem(group: list[int]) -> str:
        return system_stem(sources[group[0]]).lower()

    for later in groups[1:]:
        for earlier in groups[: groups.index(later)]:
            if stem(earlier) == stem(later) and can_join(earlier, later):
                earlier += later
                groups.remove(later)
                break

    def closeness(pair: tuple[list[int], list[int]]) -> tuple[bool, int, int]:
        first, second = pair
        alike = takewhile(lambda letters: letters[0] == letters[1], zip(stem(first), stem(second), strict=False))
        has_same_system = all(runs[first[0]].attrs.get(key) == runs[second[0]].attrs.get(key) for key in SYSTEM_ATTRS)
        return has_same_system, len(list(alike)), first[0] - second[0]

    alone = [group for group in groups if len(group) == 1]
    pairs = [(first, second) for first in alone for second in alone if first[0] < second[0] and can_join(first, second)]
    for first, second in sorted(pairs, key=closeness, reverse=True):
        if len(first) == 1 and len(second) == 1:
            first.append(second.pop())
    return [group for group in groups if group]


def _continues(first: xr.DataArray, second: xr.DataArray) -> bool:
    return first.name == second.name and not np.isin(first["start"], second["start"]).any()


def short_names(stems: Sequence[str]) -> list[str]:
    """The stems, less the words that all of them begin or end with."""
    words = [stem.split("_") for stem in stems]
    while len(words) > 1 and all(len(of_stem) > 1 for of_stem in words):
        if len({of_stem[0] for of_stem in words}) == 1:
            words = [of_stem[1:] for of_stem in words]
        elif len({of_stem[-1] for of_stem in words}) == 1:
            words = [of_stem[:-1] for of_stem in words]
        else:
            break
    return ["_".join(of_stem) for of_stem in words]
