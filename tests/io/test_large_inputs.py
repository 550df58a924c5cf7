"""Large tables and many files have faster routes, which must read what the plain ones do."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from gridsel import GridselError, open_field, seasonal
from gridsel.io import alike_files, fields, rows
from samples import monthly_field, with_bounds

CELLS = st.sampled_from(["", " ", "1", " 1 ", "1.5-9.9", "Ségou", '"a,b"', ' "a;b" c', '"a""b,"', 'a"b', '"open', "#"])


@given(st.lists(st.lists(CELLS, max_size=5), min_size=1), st.sampled_from([",", ";", "\t", None]))
def test_the_kernel_splits_as_python_does(table, separator):
    def split(large_text):
        with patch.multiple(rows, _LARGE_TEXT=large_text, _SEPARATORS=[separator]):
            lines = [(separator or " ").join(cells) for cells in table]
            return list(rows.split_rows(Path("table.csv"), lines, bool)[0])

    assert split(0) == split(10**9)


def test_a_large_daily_table_of_unrounded_values(stored):
    days = pd.date_range("1991", "2020-12-31")
    rain = np.random.default_rng(0).gamma(0.8, 8, (14, len(days)))
    index = pd.MultiIndex.from_product([list("abcdefghijklmn"), [-20], [25], days], names=["ID", "Lat", "Lon", "Date"])
    text = pd.DataFrame({"rain": rain.ravel()}, index).to_csv()
    np.testing.assert_array_equal(open_field(stored(text)), rain.T)
    with pytest.raises(GridselError, match=f"line {rain.size + 2}: 'wet' is not a plain number"):
        open_field(stored(f"{text}a,-20,25,2021-01-01,wet"))


FIELD = monthly_field()[:16]


def bounded(step):
    return with_bounds(step, step.time.values, (step.indexes["time"] + pd.offsets.MonthBegin()).values)


def with_own_packing(step):
    step.encoding.update(
        dtype="i2", scale_factor=0.01, add_offset=float(step.time.dt.year[0] - 1970), _FillValue=-32767
    )
    return step


STEPS = {
    "each counts from its own day": lambda step: step,
    "scalar time": lambda step: step[0],
    "bounds": bounded,
    "a level": lambda step: step.expand_dims(level=[850], axis=1),
    "packing that changes": with_own_packing,
    "latitudes that turn": lambda step: step[:, ::-1] if step.time.dt.year == 1971 else step,
}


def monthly_files(folder, made=lambda step: step, **options):
    for place in range(len(FIELD)):
        made(FIELD[[place]]).to_netcdf(folder / f"{place}.nc", **options)
    return sorted(folder.glob("*.nc"), key=lambda path: int(path.stem))


@pytest.mark.parametrize("eager_bytes", [0, 1e9])
@pytest.mark.parametrize("way", STEPS)
def test_many_files_give_the_values_of_one(way, eager_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "_EAGER_BYTES", eager_bytes)
    files = monthly_files(tmp_path, STEPS[way])
    with patch.object(alike_files, "_as_one", wraps=alike_files._as_one) as joining:
        found = open_field(files)
    assert len(joining.call_args.args[0]) >= 12
    np.testing.assert_allclose(found, FIELD, atol=1e-9)
    np.testing.assert_array_equal(found.time, FIELD.time)
    xr.testing.assert_allclose(seasonal(open_field(tmp_path / "*.nc"), "JFM").compute(), seasonal(found, "JFM"))


@pytest.mark.parametrize("eager_bytes", [0, 1e9])
@pytest.mark.parametrize("fault", ["units", "grid", "cut short", "code"])
def test_the_odd_one_among_many_files_is_refused(fault, eager_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "_EAGER_BYTES", eager_bytes)
    files = monthly_files(tmp_path, format="NETCDF3_64BIT")
    step = FIELD[[14]]
    odd = {"units": step.assign_attrs(units="K"), "grid": step.assign_coords(lon=step.lon + 3)}
    odd["code"] = step.where(step.lat > 0, -999)
    if fault in odd:
        odd[fault].to_netcdf(files[14], format="NETCDF3_64BIT")
    else:
        files[14].write_bytes(files[14].read_bytes()[:-100])
    with pytest.raises(GridselError, match="holds -999" if fault == "code" else r"14\.nc"):
        open_field(files).load()
