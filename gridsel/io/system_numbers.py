"""Which forecast system a file of Copernicus is from. Each system has its own bias, so two never make one record."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from gridsel.errors import GridselError

# The attributes in which a model's forecasts keep what their file says of their system.
SYSTEM_ATTRS = ("centre", "system")
_NUMBER_NAMES = ("system", "systemNumber", "GRIB_system", "GRIB_systemNumber")
_MET_OFFICE = "egrr"


def _model(centre: str, number: str) -> str:
    """The Met Office gives one model a new number each year: 12 to 15 were GloSea5, and GloSea6 began at 600."""
    if centre not in (_MET_OFFICE, "") or not number.isdigit() or int(number) < 10:
        return number
    first = int(number) // 10 * 10
    return f"{first}-{first + 9}"


def _mixed(path: Path, systems: Iterable[str]) -> GridselError:
    return GridselError(
        f"{path} holds forecasts of several systems ({', '.join(sorted(systems))}), which cannot be one record. "
        "Download each system into a file of its own. To use them all, list them under kind: multimodel."
    )


def grib_system(path: Path) -> dict[str, str]:
    """Read a GRIB file's system, as attributes. cfgrib passes over it, and keeps the first message of each date."""
    import eccodes

    systems_by_start = defaultdict(set)
    with path.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file, headers_only=True)) is not None:
            try:
                if not eccodes.codes_is_defined(message, "system"):
                    break
                centre, number, start = (eccodes.codes_get(message, key, str) for key in ("centre", "system", "date"))
                systems_by_start[start].add((centre, number))
            finally:
                eccodes.codes_release(message)
    systems = set().union(*systems_by_start.values())
    models = {(centre, _model(centre, number)) for centre, number in systems}
    if len(models) > 1 or any(len(of_start) > 1 for of_start in systems_by_start.values()):
        raise _mixed(path, map(" ".join, systems))
    return {"GRIB_system": max(systems)[1]} if systems else {}


def system_attrs(path: Path, dataset: xr.Dataset, name: str, kept_dims: Iterable[object]) -> dict[str, str]:
    """Find the centre and the system of a variable. Systems along one of the `kept_dims` are left for `pick`."""
    stated = dataset.attrs | dataset[name].attrs
    centre = str(stated.get("GRIB_centre", ""))
    numbers: set[str] = set()
    for key in _NUMBER_NAMES:
        if key in dataset.variables and set(dataset[key].dims).isdisjoint(kept_dims):
            numbers.update(np.unique(dataset[key]).astype(str))
        elif key in stated:
            numbers.add(str(stated[key]))
    # An attribute called system may as well name a computer.
    numbers = {number.removesuffix(".0") for number in numbers if number[:1].isdigit()}
    models = {_model(centre, number) for number in numbers}
    if len(models) > 1:
        raise _mixed(path, numbers)
    return {key: value for key, value in zip(SYSTEM_ATTRS, (centre, "".join(models)), strict=True) if value}


def refuse_several_systems(files: list[Path], parts: list[xr.DataArray]) -> None:
    """Files that do not state their centre or their system are taken on trust."""
    for key in SYSTEM_ATTRS:
        file_by_value = {part.attrs[key]: file for file, part in zip(files, parts, strict=True) if key in part.attrs}
        if len(file_by_value) > 1:
            described = " and ".join(f"{file} is of {key} {value}" for value, file in file_by_value.items())
            raise GridselError(
                f"{described}. Each forecast system has its own bias, so they cannot be joined. Download the "
                "hindcasts with the forecast's own centre and system number, and leave the other files out of path."
            )
