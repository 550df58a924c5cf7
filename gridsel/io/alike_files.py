"""NetCDF files that differ only in their times and values, such as one for each day, read as if they were one.

Making sense of a file costs several times as much as opening it. So that is done once, for the files together.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from xarray.core import indexing

from gridsel.errors import GridselError
from gridsel.io.axes import find_roles
from gridsel.io.containers import opened_to_read
from gridsel.io.model_runs import is_model_run
from gridsel.io.times import bounds_name

# Any other attribute of a variable must be the same in every file.
_HARMLESS_ATTRS = {"actual_range", "history", "comment", "long_name"}
_UNITS = re.compile(
    r"(?P<unit>days|hours|minutes|seconds) since (?P<epoch>(1[6-9]|2\d)\d\d-\d\d-\d\d([ T][\d:]{5,8})?)"
)
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}
_OUR_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


class _Layout(NamedTuple):
    """The variables that matter, by their names."""

    field: str
    timing: list[str]  # the time, and then any bounds
    labels: list[str]  # of the cells, levels and members
    has_time_axis: bool  # or else each file is one step, with a scalar time


class _Contents(NamedTuple):
    """Of one file."""

    likeness: list[Any]  # all that must be the same in the others
    time_units: str
    timing: list[np.ndarray]  # each (step, ...)
    values: Any  # (step, ...), if they have been read


def joined_alike(files: Sequence[Path], first: xr.Dataset, name: str, is_lazy: bool) -> tuple[xr.Dataset, int]:
    """The undecoded dataset of the first file, lengthened by the next ones for as long as they are like it.

    Also returns how many files that is.
    """
    layout = _layout(first, name)
    if layout is None:
        return first, 1
    attrs = first[layout.timing[0]].attrs
    may_shift = str(attrs.get("calendar", "standard")).lower() in _OUR_CALENDARS
    may_shift = may_shift and not any("units" in first[bounds].attrs for bounds in layout.timing[1:])
    # A missing time would no longer equal its code.
    may_shift = may_shift and np.isnan(attrs.get("_FillValue", np.nan))
    alike: list[_Contents] = []
    for path in files:
        try:
            contents = _contents(path, layout, is_lazy)
        except (OSError, RuntimeError, ValueError, IndexError, KeyError):
            # It is then opened by itself, which says what is wrong.
            break
        if alike and may_shift:
            contents = _counted_from(contents, alike[0].time_units)
        if alike and (contents.likeness, contents.time_units) != (alike[0].likeness, alike[0].time_units):
            break
        alike.append(contents._replace(likeness=[]) if alike else contents)
    if len(alike) < 2:
        return first, 1
    return _as_one(files[: len(alike)], alike, first, layout), len(alike)


def _layout(dataset: xr.Dataset, name: str) -> _Layout | None:
    """None, unless the field runs along plain times, on cells whose positions are given."""
    field = dataset[name].variable
    roles = find_roles(dataset, field)
    if not {"time", "lat", "lon"} <= set(roles) or "start" in roles or is_model_run(dataset, roles, field):
        return None
    time = dataset[roles["time"]]
    if time.dims not in ((), field.dims[:1]) or time.dtype.kind not in "fiu" or "trials" in dataset.variables:
        return None
    if " since " not in str(time.attrs.get("units")):
        return None
    bounds = bounds_name(dataset, time)
    if bounds and dataset[bounds].dims[: time.ndim] != time.dims:
        return None
    other_dims = set(field.dims) - set(time.dims)
    labels = [str(roles["lat"]), str(roles["lon"])]
    for label, variable in dataset.variables.items():
        is_label = variable.ndim == 1 or (variable.ndim == 2 and variable.dtype.kind == "S")
        if is_label and variable.dims[0] in other_dims and label != name and label not in labels:
            labels.append(str(label))
    if any(set(dataset[label].dims) & set(time.dims) for label in labels):
        return None
    return _Layout(name, [str(time.name), *([bounds] if bounds else [])], labels, time.ndim == 1)


def _contents(path: Path, layout: _Layout, is_lazy: bool) -> _Contents:
    with opened_to_read(path) as file:
        variables = file.variables
        field = variables[layout.field]
        time = variables[layout.timing[0]]
        likeness = [list(variables), field.dimensions, field.shape[time.ndim :], field.dtype, _attrs(field)]
        likeness += [_attrs(time, ["units"]), *(_attrs(variables[bounds]) for bounds in layout.timing[1:])]
        likeness += [_comparable(variables[label][...]) for label in layout.labels]
        timing = [_by_step(variables[name], layout) for name in layout.timing]
        if not timing[0].size:
            raise ValueError("no steps")
        return _Contents(
            likeness, str(time.__dict__.get("units")), timing, None if is_lazy else _by_step(field, layout)
        )


def _by_step(variable: Any, layout: _Layout) -> np.ndarray:
    values = np.asarray(variable[...])
    return values if layout.has_time_axis else values[None]


def _attrs(variable: Any, left_out: Iterable[str] = ()) -> dict[str, Any]:
    names = set(variable.ncattrs()) - _HARMLESS_ATTRS - set(left_out)
    return {name: _comparable(variable.getncattr(name)) for name in names}


def _comparable(values: Any) -> Any:
    """As bytes, NaN equals itself."""
    array = np.asarray(values)
    return array.tolist() if array.dtype.kind in "OU" else (array.dtype, array.tobytes())


def _counted_from(contents: _Contents, units: str) -> _Contents:
    """The times in other units, if those differ only in their epoch. Many files count from their own day."""
    if contents.time_units == units:
        return contents
    own = _UNITS.fullmatch(contents.time_units)
    wanted = _UNITS.fullmatch(units)
    if not own or not wanted or own["unit"] != wanted["unit"]:
        return contents
    try:
        seconds = (np.datetime64(own["epoch"]) - np.datetime64(wanted["epoch"])) / np.timedelta64(1, "s")
    except ValueError:
        return contents
    shift = seconds / _SECONDS_IN[own["unit"]]
    return contents._replace(time_units=units, timing=[counts.astype(float) + shift for counts in contents.timing])


def _as_one(files: Sequence[Path], alike: list[_Contents], first: xr.Dataset, layout: _Layout) -> xr.Dataset:
    new_dims = () if layout.has_time_axis else (layout.timing[0],)

    def lengthened(name: str, values: Any) -> xr.Variable:
        return xr.Variable((*new_dims, *first[name].dims), values, first[name].attrs)

    variables = {label: first[label].variable.compute() for label in layout.labels}
    for place, name in enumerate(layout.timing):
        variables[name] = lengthened(name, np.concatenate([contents.timing[place] for contents in alike]))
    field = first[layout.field].variable
    if alike[0].values is not None:
        variables[layout.field] = lengthened(layout.field, np.concatenate([contents.values for contents in alike]))
        return xr.Dataset(variables)

    first_steps = np.cumsum([0, *(len(contents.timing[0]) for contents in alike)])
    shape = (int(first_steps[-1]), *(field.shape[1:] if layout.has_time_axis else field.shape))
    values = _AcrossFiles([path.absolute() for path in files], layout, first_steps, shape, field.dtype)
    variables[layout.field] = lengthened(layout.field, indexing.LazilyIndexedArray(values))
    if field.encoding.get("chunksizes") and layout.has_time_axis:
        variables[layout.field].encoding["chunksizes"] = field.encoding["chunksizes"]
    return xr.Dataset(variables)


@dataclass(eq=False)
class _AcrossFiles(xr.backends.BackendArray):
    """A variable whose steps lie in many files. Each is opened when some of its steps are wanted."""

    files: list[Path]
    layout: _Layout
    first_steps: np.ndarray  # of each file
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        wanted_steps, *within_step = key
        steps = np.arange(self.shape[0])[wanted_steps]
        file_of_step = np.searchsorted(self.first_steps, steps, side="right") - 1
        parts = []
        for place in np.unique(file_of_step):
            in_file = np.atleast_1d(steps)[np.atleast_1d(file_of_step) == place] - self.first_steps[place]
            parts.append(self._read_file(self.files[place], in_file, within_step))
        if not parts:
            return np.broadcast_to(np.zeros((), self.dtype), self.shape)[key]
        values = np.concatenate(parts)
        return values if steps.ndim else values[0]

    def _read_file(self, path: Path, steps: np.ndarray, within_step: list[Any]) -> np.ndarray:
        try:
            with opened_to_read(path) as file:
                variable = file.variables[self.layout.field]
                if not self.layout.has_time_axis:
                    return np.asarray(variable[tuple(within_step)])[None]
                return variable[steps[0] : steps[-1] + 1, *within_step][steps - steps[0]]
        except (OSError, RuntimeError, ValueError, IndexError) as error:
            raise GridselError(f"{path} is cut short or damaged: {error}.") from None
