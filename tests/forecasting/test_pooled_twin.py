"""`pooled` gives the numbers of its slow twin."""

import numpy as np
import pytest
import xarray as xr

import gridsel
import slow_forecasts as slow

YEARS = np.arange(1981, 2007)
CHANCES = ["prob_below", "prob_normal", "prob_above"]


class Strip:
    """A map of 30 by 2 cells with a signal in every band. Its rows are uneven, so no two cells tie to be a node."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.lat = (np.linspace(0, 70, 30) + 0.7 * rng.random(30)).round(2)
        self.lon = np.array([10.0, 11.0])
        edges = np.convolve(np.pad(self.lat, 1, "reflect", reflect_type="odd"), [0.5, 0.5], "valid")
        area = np.diff(np.sin(np.deg2rad(edges)))
        self.bands = slow.bands_of(area.repeat(2), self.lat.repeat(2), np.tile(self.lon, 30))

        self.x = rng.normal(size=(26, 3)) + 0.5 * rng.normal(size=(26, 1))
        self.x[-1, 0] = 4
        self.labels = np.array(list("abc"))[np.arange(26) % 3]
        self.fields = [self.x[:, [1]] + rng.normal(size=(26, 1)) + rng.normal(size=(26, size)) for size in (40, 25)]
        slopes = np.array([np.full(60, 0.4), np.linspace(-1, 1, 60), 3 * (np.arange(60) == 7)])
        in_common = 0.4 * (self.labels == "b") + 0.4 * np.sin(YEARS / 3) + 0.02 * YEARS + 0.5 * rng.normal(size=26)
        self.y = self.x @ slopes + in_common[:, None] + rng.normal(size=(26, 60)) - 40
        self.local = self.y * rng.random(60) + rng.normal(0, 2, self.y.shape)
        self.local[-1, 3] = 9

    def on_map(self, values):
        return xr.DataArray(values.reshape(26, 30, 2), {"year": YEARS, "lat": self.lat, "lon": self.lon})


@pytest.fixture(scope="module")
def strip():
    return Strip()


def yearly(values, *other_dims):
    return xr.DataArray(values, {"year": YEARS}, ("year", *other_dims))


def indices(strip):
    return {f"x{j}": yearly(values) for j, values in enumerate(strip.x.T)}, [slow.index(x) for x in strip.x.T]


def assert_as_slow(found, forecasts):
    np.testing.assert_allclose(found["mean"].values.ravel(), [cell.mean for cell in forecasts], atol=1e-6)
    chances = found[CHANCES].to_dataarray().values.reshape(3, -1).T
    np.testing.assert_allclose(chances, [cell.chances() for cell in forecasts], atol=1e-6)


def test_indices_a_factor_a_trend_and_systems_each_give_their_part(strip):
    predictors, blocks = indices(strip)
    fields = {name: yearly(field, name) for name, field in zip("ab", strip.fields, strict=True)}
    predictors |= {"phase": yearly(strip.labels), "models": gridsel.MultiModel(fields), "trend": gridsel.Trend()}
    blocks += [slow.factor(strip.labels), slow.systems(strip.fields), *slow.trend(YEARS)]
    issued = gridsel.forecast(strip.on_map(strip.y), predictors, 2006)
    forecasts, parts = slow.pooled(blocks, strip.y[:-1], strip.bands)
    assert_as_slow(issued, forecasts)
    for name, part in zip(predictors, [*parts[:5], parts[5] + parts[6]], strict=True):
        np.testing.assert_allclose(issued[f"contribution_{name}"].values.ravel(), part, atol=1e-6)
    np.testing.assert_allclose(issued.upper_80.values.ravel(), [cell.quantile(0.9) for cell in forecasts], atol=5e-3)


def test_a_local_predictor_and_the_blocks_take_turns(strip):
    predictors, blocks = indices(strip)
    issued = gridsel.forecast(strip.on_map(strip.y), predictors | {"local": strip.on_map(strip.local)}, 2006)
    forecasts, parts = slow.pooled(blocks, strip.y[:-1], strip.bands, strip.local)
    assert_as_slow(issued, forecasts)
    np.testing.assert_allclose(issued.contribution_local.values.ravel(), parts[-1], atol=1e-6)


@pytest.mark.parametrize(("leave_out", "year"), [(1, 1995), (3, 1995), (5, 1995), (3, 1981)])
def test_a_hindcast_hides_slow_variation_only_if_a_later_year_is_close(strip, leave_out, year):
    past = gridsel.hindcast(strip.on_map(strip.y), {"trend": gridsel.Trend()}, leave_out=leave_out)
    is_training = abs(YEARS - year) > leave_out // 2
    blocks = slow.trend(np.append(YEARS[is_training], year))
    assert_as_slow(past.sel(year=year), slow.pooled(blocks, strip.y[is_training], strip.bands)[0])


def test_amounts_have_their_own_priors_for_a_trend(strip):
    rain = strip.on_map(strip.y + 50).rename("precip").assign_attrs(units="mm")
    issued = gridsel.forecast(rain, {"trend": gridsel.Trend()}, 2006, transform="clip")
    forecasts, _ = slow.pooled(slow.trend(YEARS, is_amount=True), strip.y[:-1] + 50, strip.bands)
    assert_as_slow(issued, forecasts)


def test_ar1_errors_take_the_place_of_slow_variation(strip):
    issued = gridsel.forecast(strip.on_map(strip.y), {"trend": gridsel.Trend()}, 2006, errors="ar1")
    forecasts, parts = slow.pooled([slow.index(YEARS), *slow.carried_over(YEARS)], strip.y[:-1], strip.bands)
    assert_as_slow(issued, forecasts)
    np.testing.assert_allclose(issued.carried_over.values.ravel(), parts[1] + parts[2], atol=1e-6)


def test_cells_without_positions_have_two_bands_and_a_forced_predictor_is_still_shrunk(strip):
    predictors, blocks = indices(strip)
    blocks[2] = slow.index(strip.x[:, 2], useful=1)
    issued = gridsel.forecast(yearly(strip.y, "cell"), predictors, 2006, always="x2")
    assert_as_slow(issued, slow.pooled(blocks, strip.y[:-1], slow.bands_of(np.ones(60)))[0])
