"""Small made-up inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml
from click.testing import CliRunner

from gridsel.cli import main
from gridsel.forecasting.methods import FORECAST_METHODS
from gridsel.selection import methods

# Every method that can forecast a Gaussian predictand.
METHODS = [name for name in FORECAST_METHODS if name in methods.GAUSSIAN_METHODS or name not in methods.METHODS]


def reference(name):
    return pd.read_csv(Path(__file__).parent / "reference" / f"{name}.csv")


def regression(seed=0, n=30, count=3, cells=6, rho=0.3, signal=0.5, gaps=0.0):
    """x (year, predictor) and y (year, cell), where each cell depends on some of the predictors."""
    rng = np.random.default_rng(seed)
    x = np.sqrt(rho) * rng.normal(size=(n, 1)) + np.sqrt(1 - rho) * rng.normal(size=(n, count))
    y = signal * x @ (rng.normal(size=(count, cells)) * (rng.random((count, cells)) < 0.4)) + rng.normal(
        size=(n, cells)
    )
    y[rng.random(y.shape) < gaps] = np.nan
    return x, y


def labelled(x, y, first=1971):
    """The predictand and predictors. `x` is (year, predictor) or a list of (year,) and (year, cell) arrays."""

    def series(values):
        return xr.DataArray(values, {"year": first + np.arange(len(y))}, ("year", "cell")[: values.ndim])

    return series(y), {f"x{j + 1}": series(column) for j, column in enumerate(x if isinstance(x, list) else x.T)}


def monthly_index(first=1970, years=32, seed=1):
    time = pd.date_range(f"{first}-01-01", periods=12 * years, freq="MS")
    values = np.random.default_rng(seed).normal(size=years).repeat(12) + np.sin(np.arange(12 * years))
    return xr.DataArray(values.round(2), {"time": time}, name="nino")


def monthly_field(lat=(-10, 0, 10), lon=(-20, -10, 0, 10), years=32, seed=0):
    """Rounded to 0.01, so that packing and text lose nothing. It follows the index of three months before."""
    rng, index = np.random.default_rng(seed), monthly_index(years=years)
    shape = len(lat), len(lon)
    values = np.roll(index.values, 3)[:, None, None] * rng.normal(size=shape) * 0.3 + rng.normal(
        size=(12 * years, *shape)
    )
    coords = {"time": index.time, "lat": np.array(lat, float), "lon": np.array(lon, float)}
    return xr.DataArray((values + 15).round(2), coords, ("time", "lat", "lon"), "tas", {"units": "degC"})


def project(folder, field=None, **sections):
    """Write a field, an index and a config. Returns the config's path."""
    (monthly_field() if field is None else field).to_netcdf(folder / "field.nc")
    monthly_index().to_dataframe().to_csv(folder / "index.csv")
    config = {
        "predictand": {"path": "field.nc", "season": "DJF"},
        "predictors": {"nino": {"path": "index.csv", "season": "SON"}, "trend": {"kind": "trend"}},
        "figures": False,
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config | sections, sort_keys=False))
    return folder / "config.yaml"


def command(*arguments, fails=False):
    """The command's output. An exception other than a clean exit is raised."""
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def series(values, time, name="v", **attrs):
    return xr.DataArray(np.broadcast_to(values, len(time)).astype(float), {"time": time}, name=name, attrs=attrs)


def with_bounds(data, first, last, key="bounds"):
    """A Dataset whose steps run from `first` to `last`."""
    dataset = data.to_dataset().assign(edges=(("time", "side"), np.stack([first, last], axis=1)))
    dataset["time"].attrs[key] = "edges"
    for name in ("time", "edges"):
        dataset[name].encoding.update(units="days since 1950-01-01", dtype="f8")
    return dataset


def world(seed=0, years=30, signal=1.0):
    """A predictand on a grid that follows one hidden driver, and a function that makes a system which knows of it."""
    rng = np.random.default_rng(seed)
    driver = rng.normal(size=(years, 1, 1))

    def field(lat=range(10), lon=range(12), signal=1.0):
        coords = {"year": 1981 + np.arange(years), "lat": np.array(lat, float), "lon": np.array(lon, float)}
        return xr.DataArray(signal * driver + rng.normal(size=(years, len(lat), len(lon))), coords)

    return field(signal=signal), field
