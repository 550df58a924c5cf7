"""Small results of every method and family, which only a deliberate change of the statistics may move.

After such a change, `python tests/pinned.py` stores them again. Say in the changelog which numbers moved.
"""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import xarray as xr

import gridsel

FILE = Path(__file__).parent / "stored" / "pinned.npz"
YEARS = np.arange(1981, 2009)
CRITERIA = ["ftest", "ftest_bonferroni", "cp", "aic", "aicc", "bic", "lrt", "screening"]
HELD_OUT = ["split_forward", "split_backward", "loo", "cv"]
AVERAGES = ["average_aicc", "average_bic", "pooled"]
COUNT_METHODS = ["aic", "aicc", "bic", "lrt", "qaic", "qaicc"]


def inputs(family="gaussian", extra=None):
    """Six cells, of which one has gaps and one is constant, with an index, a trend and any `extra` predictor."""
    rng = np.random.default_rng(13)
    coords = {"year": YEARS, "lat": [10.0, 50.0], "lon": [0.0, 5.0, 10.0]}
    index = xr.DataArray(rng.normal(size=len(YEARS)), {"year": YEARS})
    noise = xr.DataArray(rng.normal(size=(len(YEARS), 2, 3)), coords)
    anomaly = noise + 0.6 * index + 0.04 * (noise.year - 1995) * noise.lon / 5
    field = xr.DataArray(rng.normal(size=noise.shape), coords) + 0.5 * anomaly
    if family == "gaussian":
        predictand = anomaly.rename("tas").assign_attrs(units="K")
    elif family == "rain":
        predictand = (10 * (anomaly + 2).clip(0) ** 2).round().rename("rain").assign_attrs(units="mm")
    else:
        predictand = anomaly.copy(data=rng.binomial(40, 1 / (1 + np.exp(1 - 0.5 * anomaly))).astype(float))
    predictand[[3, 17], 0, 1] = np.nan
    predictand[:, 1, 0] = 0
    extras = {
        "local": field,
        "eofs": gridsel.EOFs(field, 2),
        "screened": gridsel.Screened(field, 2),
        "region": gridsel.BestRegion(field),
        "systems": gridsel.MultiModel({"near": field, "far": field[4:].assign_coords(lon=field.lon + 90)}),
        "pattern": gridsel.Pattern(field),
    }
    predictors = {"trend": gridsel.Trend(), "index": index}
    if extra:
        predictors["field"] = extras[extra]
    return predictand, predictors


def forecasts(data, method, references=("climatology",), hindcast=None, **options):
    past = gridsel.hindcast(*data, method, **options, **(hindcast or {}))
    issued = gridsel.forecast(*data, 2008, method, exceed=[1], exceed_percentiles=[80], **options)
    results = {
        "hindcast": past.isel(year=[0, 14, -1]),
        "forecast": issued,
        "verification": gridsel.verify(issued, data[0]),
    }
    for reference in references:
        results[reference] = gridsel.score(past, reference)
    return results


def selections(data, **options):
    maps = gridsel.select(*data, coefficients="aicc", **options)
    models = gridsel.table(data[0][:, 0, 2], data[1], **options)
    results = {
        "selection": maps,
        "comparison": gridsel.compare(maps),
        "diagnostics": gridsel.diagnose(*data, **options),
        "noise": gridsel.noise_test(*data, ["aicc", "lrt"], surrogates=9, **options),
        "table": models.select_dtypes("number").to_xarray(),
        "averaged": gridsel.averaged(models).to_xarray(),
    }
    if options.get("family") in ("negbin", "betabinomial"):
        results["family_test"] = gridsel.family_test(*data, **options)
    return results


def cases():
    """A function that gives some results by name, for each case."""
    every_reference = ["climatology", "trend", "normal", "persistence"]
    past_only = {"scheme": "past", "initial_years": 15}
    found = {}
    for method in CRITERIA + HELD_OUT + AVERAGES:
        found[method] = partial(forecasts, inputs(), method)
    for transform in ("sqrt", "log", "gamma", "empirical", "clip", "none"):
        found[transform] = partial(forecasts, inputs("rain"), "pooled", transform=transform, dry_below=45)
    for method in ("aicc", "average_bic", "pooled"):
        options = {"references": every_reference, "always": "trend", "base_period": (1985, 2002)}
        found[f"{method}-base"] = partial(forecasts, inputs("rain", "local"), method, **options)
        found[f"{method}-past"] = partial(forecasts, inputs(), method, every_reference, past_only, min_years=12)
    for extra in ("local", "eofs", "screened", "region"):
        found[f"pooled-{extra}"] = partial(forecasts, inputs(extra=extra), "pooled", always="index")
        found[f"once-{extra}"] = partial(forecasts, inputs(extra=extra), "bic", hindcast={"select_once": True})
        found[f"selection-{extra}"] = partial(selections, inputs(extra=extra), always="trend", max_predictors=3)
    for extra, method in product(("systems", "pattern"), ("pooled", "cca", "bic")):
        found[f"{method}-{extra}"] = partial(forecasts, inputs(extra=extra), method)
    found["selection"] = partial(selections, inputs(), alpha=0.2, count_variance=False)
    for family in ("poisson", "negbin", "binomial", "betabinomial"):
        options = {"family": family, "trials": 40 if "binomial" in family else None}
        for method in COUNT_METHODS:
            found[f"{family}-{method}"] = partial(forecasts, inputs(family), method, **options)
        with_base = options | {"always": "trend", "base_period": (1985, 2002)}
        found[f"{family}-base"] = partial(forecasts, inputs(family, "local"), None, ["trend"], **with_base)
        found[f"selection-{family}"] = partial(selections, inputs(family, "local"), always="trend", **options)
    return found


def numbers(results):
    """Each variable's values, in a row, by the result's name and its own."""
    return {
        f"{kind}.{name}": variable.values.astype(float).ravel()
        for kind, result in results.items()
        for name, variable in sorted(result.data_vars.items())
    }


if __name__ == "__main__":
    stored = {}
    for case, run in cases().items():
        values = numbers(run())
        stored[f"{case} names"] = "\n".join(values).encode()
        stored[f"{case} values"] = np.concatenate(list(values.values())).astype(np.float32)
    np.savez_compressed(FILE, **stored)
