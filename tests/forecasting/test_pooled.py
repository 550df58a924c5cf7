"""What the default forecast promises."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal, stats

import gridsel
from gridsel.results.verdicts import FAVOURING
from samples import world

OUTLOOK = ["mean", "prob_below", "prob_above", "lower_80", "upper_80"]
few_examples = settings(max_examples=max(5, settings().max_examples // 8))


def labelled(values):
    """A series (year,) or a map (year, lat, lon), from 1981 on."""
    axes = zip(("year", "lat", "lon"), (1981, 0.0, 0.0), values.shape, strict=False)
    return xr.DataArray(values, {name: first + np.arange(size) for name, first, size in axes})


def indices(rng, years, count):
    return {f"x{j}": labelled(rng.normal(size=years)) for j in range(count)}


def persistent(rng, shape, correlation):
    """AR(1) series of unit variance."""
    shocks = rng.normal(size=(shape[0] + 50, *shape[1:]))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)[50:]


def msss(predictand, predictors, since=None, **options):
    past = gridsel.hindcast(predictand, predictors, **options).sel(year=slice(since, None))
    return 1 - ((past["mean"] - past.observed) ** 2).sum("year") / ((past.climatology - past.observed) ** 2).sum("year")


@pytest.mark.parametrize(("deviations", "least"), [(2.5, 0.76), (5, 0.71)])
def test_the_interval_widens_enough_for_an_extreme_predictor(deviations, least):
    rng = np.random.default_rng(0)
    chances = []
    for _ in range(100):
        index = np.append(rng.normal(size=30), deviations)
        noise = np.sqrt(0.8) * rng.normal(size=(31, 1, 1)) + np.sqrt(0.2) * rng.normal(size=(31, 4, 4))
        issued = gridsel.forecast(labelled(0.5 * index[:, None, None] + noise), {"index": labelled(index)}, 2011)
        # The chance that the interval holds the year has less sampling error than one draw of it.
        truth = stats.norm(0.5 * deviations)
        chances.append(np.mean(truth.cdf(issued.upper_80) - truth.cdf(issued.lower_80)))
    # The means of these runs have standard errors of 0.014 and 0.03.
    assert least < np.mean(chances) < 0.88


@pytest.mark.parametrize("options", [{"family": "poisson"}, {"errors": "ar1"}], ids=str)
def test_the_outlook_colours_little_of_a_noise_map(options):
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(8):
        noise = rng.poisson(5, (30, 8, 8)) if "family" in options else rng.normal(size=(30, 8, 8))
        data = labelled(1.0 * noise), indices(rng, 31, 3)
        skill = gridsel.score(gridsel.hindcast(*data, **options), resamples=0)
        issued = gridsel.with_skill(gridsel.forecast(*data, **options), skill)
        shares.append(issued.outlook.isin(FAVOURING).mean())
    assert issued.method == "pooled" and np.mean(shares) <= 0.03


def test_a_corner_without_the_map_s_signal_loses_little():
    rng = np.random.default_rng(0)
    slopes = np.full((24, 24), 0.6)
    slopes[:6, :6] = 0
    skills = []
    for _ in range(6):
        index = rng.normal(size=40)
        noise = ndimage.gaussian_filter(rng.normal(size=(40, 24, 24)), (0, 1.5, 1.5), mode="wrap")
        skills.append(msss(labelled(index[:, None, None] * slopes + noise / noise.std()), {"index": labelled(index)}))
    # Over many runs, the corner scores -0.07.
    assert np.mean(skills, where=slopes == 0) > -0.08 and np.mean(skills, where=slopes > 0) > 0.2


def test_the_years_weights_give_the_forecast_of_the_map_s_mean():
    rain, system = world()
    cells = rain.stack(cell=["lat", "lon"]).drop_vars(["cell", "lat", "lon"])
    index = system().mean(["lat", "lon"])
    issued = gridsel.forecast(cells, {"index": index, "sst": gridsel.Pattern(system()), "trend": gridsel.Trend()}, 2010)
    mean, deviation = cells[:-1].mean("year"), cells[:-1].std("year")
    of_map = ((cells[:-1] - mean) / deviation).mean("cell")
    assert issued.year_weight.sum() == pytest.approx(1)
    # Each cell takes its own multiple of the last band, so that band's mean is only nearly zero.
    forecast_of_map = ((issued["mean"] - mean) / deviation).mean()
    assert issued.year_weight.values @ of_map.values == pytest.approx(forecast_of_map.item(), abs=0.005)
    by_index = gridsel.forecast(cells, {"index": index}, 2010).year_weight.rename(training_year="year")
    assert xr.corr(by_index, index[:-1] * (index[-1].item() - index[:-1].mean())) == pytest.approx(1)


def test_slow_variation_adds_skill_and_cross_validation_does_not_flatter_it():
    rng = np.random.default_rng(0)
    wandering = labelled(persistent(rng, (50, 12, 12), 0.9) + rng.normal(size=(50, 12, 12)))
    trend = {"trend": gridsel.Trend()}

    def skill(predictors, **options):
        return msss(wandering, predictors, since=2006, **options).mean()

    as_issued = skill(trend, scheme="past")
    assert as_issued > skill({"line": wandering.year / 10}, scheme="past") + 0.1
    assert max(skill(trend, leave_out=years) for years in (1, 3, 5)) < as_issued


def test_a_line_in_rainfall_needs_stronger_evidence_than_in_temperature():
    line = np.linspace(-1, 1, 31)
    zigzag = (-1.0) ** np.arange(31)

    def share_that_rainfall_takes(slope):
        values = labelled(50 + 10 * (slope * line + zigzag))
        rain, heat = (
            gridsel.forecast(values.assign_attrs(units=units), {"trend": gridsel.Trend()}, 2011)
            for units in ("mm", "degC")
        )
        return float(rain.contribution_trend / heat.contribution_trend)

    assert 0 < share_that_rainfall_takes(0.7) < 0.6 and share_that_rainfall_takes(3) > 0.9


@pytest.mark.parametrize("margin", [3, 45])
def test_empty_cells_around_a_map_change_nothing(margin):
    rain, system = world()
    predictors = {"models": gridsel.MultiModel({"a": system()}), "trend": gridsel.Trend()}
    surrounded = rain.reindex(lat=np.arange(-margin, 10.0 + margin), lon=np.arange(-margin, 12.0 + margin))
    issued = gridsel.forecast(surrounded, predictors, 2010).sel(lat=rain.lat, lon=rain.lon)
    xr.testing.assert_allclose(issued, gridsel.forecast(rain, predictors, 2010), atol=1e-9)


def test_the_pattern_of_a_field_that_predicts_nothing_is_faint():
    def strongest(seed, is_related):
        rain, system = world(seed)
        unrelated, _ = world(seed + 100)
        maps = gridsel.patterns(rain, {"sst": gridsel.Pattern(system() if is_related else unrelated)})
        return float(max(abs(maps.pattern_sst).max(), abs(maps.response_sst).max()))

    assert np.mean([strongest(seed, is_related=False) for seed in range(8)]) < 0.15
    assert strongest(0, is_related=True) > 0.7


def test_patterns_may_be_the_first_function_that_is_imported():
    subprocess.run([sys.executable, "-c", "from gridsel import patterns"], check=True)


def some_of_each_kind(seed):
    rain, system = world(seed, signal=0.5)
    index = system(signal=0.05).mean(["lat", "lon"])
    return rain, {"index": index, "local": system(signal=0.3), "sst": system(lat=range(30, 34), signal=0.3)}


@few_examples
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([-1, 1e-6, 1e6]), shift=st.sampled_from([0, -40, 273]))
def test_the_units_of_the_predictors_change_nothing(seed, scale, shift):
    rain, predictors = some_of_each_kind(seed)

    def issued(own):
        return gridsel.forecast(rain, own | {"sst": gridsel.Pattern(own["sst"])}, 2010)[OUTLOOK]

    in_other_units = {name: scale * (values + shift) for name, values in predictors.items()}
    xr.testing.assert_allclose(issued(in_other_units), issued(predictors), atol=1e-7)


@few_examples
@given(seed=st.integers(0, 10**6), order=st.permutations("abc"))
def test_the_order_of_a_factor_s_levels_and_of_the_systems_changes_nothing(seed, order):
    rain, system = world(seed)
    level = np.arange(30) % 3
    rain += labelled(0.5 * level)
    systems = {name: system(signal=0.2) for name in "abc"}

    def issued(names):
        models = gridsel.MultiModel({name: systems[name] for name in names})
        return gridsel.forecast(rain, {"phase": labelled(np.array(names)[level]), "models": models}, 2010)[OUTLOOK]

    xr.testing.assert_allclose(issued(order), issued(list("abc")), atol=1e-7)


@few_examples
@given(seed=st.integers(0, 10**6), share=st.sampled_from([0.02, 0.2]))
def test_gaps_move_the_forecast_little_and_its_parts_still_add_up(seed, share):
    rain, predictors = some_of_each_kind(seed)
    predictors |= {"sst": gridsel.Pattern(predictors["sst"]), "trend": gridsel.Trend()}
    gappy = rain.where(np.random.default_rng(seed).random(rain.shape) > share)
    whole, issued = (gridsel.forecast(values, predictors, 2010, min_years=12) for values in (rain, gappy))
    parts = sum(issued[f"contribution_{name}"] for name in predictors)
    np.testing.assert_allclose(parts, issued["mean"] - issued.climatology, atol=1e-9)
    assert abs(issued["mean"] - whole["mean"]).mean() < 0.15
    assert 0.95 < ((issued.upper_80 - issued.lower_80) / (whole.upper_80 - whole.lower_80)).mean() < 1.08
