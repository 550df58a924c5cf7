"""Nothing may be got from nothing."""

import numpy as np
import pytest

import gridsel
import simulate_skill
from gridsel.forecasting.outlooks import Outlook
from gridsel.forecasting.transforms import TRANSFORMS
from samples import METHODS, labelled
from simulate_skill import AREAS, SCHEMES, SKILLS, WORLDS

CHANCES = ["prob_below", "prob_normal", "prob_above"]
WAYS = [
    *({"method": method} for method in METHODS),
    *({"transform": transform} for transform in TRANSFORMS),
    {"scheme": "past"},
    {"base_period": (1981, 2000)},
    {"base_period": (1981, 2000), "scheme": "past", "transform": "sqrt"},
]


def without_a_signal(values):
    """A constant is never a candidate, so every method is left with climatology."""
    return labelled([np.ones(len(values))], values)


def skewed_with_gaps():
    rng = np.random.default_rng(0)
    return np.where(rng.random((35, 20)) < 0.02, np.nan, rng.gamma(1.2, 40, (35, 20)))


@pytest.mark.parametrize("options", WAYS, ids=str)
def test_no_signal_gives_exactly_thirds_and_exactly_no_skill(options):
    past = gridsel.hindcast(*without_a_signal(skewed_with_gaps()), **options)
    np.testing.assert_allclose(past[CHANCES].isel(year=slice(-10, None)).to_dataarray(), 1 / 3, rtol=1e-14)
    skill = gridsel.score(past)
    for name in (*SKILLS, *AREAS):
        none = 0.5 if name in AREAS else 0
        assert (skill[name].dropna("cell") == none).all(), name
        assert [skill[f"{name}_{end}"] for end in ("low", "mean", "high")] == [none] * 3, name


@pytest.mark.parametrize("transform", ["none", *TRANSFORMS])
@pytest.mark.parametrize("rounding", [1e-9, 10])
def test_the_distribution_itself_is_climatology_s_before_any_rounding_is_removed(transform, rounding, monkeypatch):
    monkeypatch.setattr(Outlook, "_is_climatology", np.False_)
    rain = np.round(skewed_with_gaps() / rounding) * rounding
    past = gridsel.hindcast(*without_a_signal(rain), transform=transform)
    for own, reference in {"mean": "climatology", "crps": "crps_climatology"}.items():
        np.testing.assert_allclose(past[own], past[reference], rtol=1e-9)
    for side in ("below", "above"):
        expected = past[f"climate_{side}"].where(past.prob_below.notnull())
        np.testing.assert_allclose(past[f"prob_{side}"], expected, atol=1e-8 if rounding < 1 else 1e-3)


@pytest.mark.parametrize("base_period", [(1971, 2000), (1981, 2010), (2001, 2004)])
def test_a_base_period_outside_the_predictors_years_gives_no_skill_either(base_period):
    rng = np.random.default_rng(0)
    predictand, predictors = labelled(rng.normal(size=(60, 1)), rng.normal(size=(60, 256)))
    data = predictand[:-1], {"x": predictors["x1"][21:], "trend": gridsel.Trend()}
    blank = gridsel.forecast(*data, base_period=base_period, max_predictors=0)
    assert (abs(blank.prob_above - 1 / 3) < 1e-12).mean() > 0.99
    past = gridsel.hindcast(*data, base_period=base_period)
    for reference in ("trend", "persistence"):
        assert gridsel.score(past, reference).rpss_mean < 0.01


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("transform", ["sqrt", "gamma"])
def test_a_cell_that_is_nearly_always_dry_or_missing_does_not_sway_the_area_means(transform):
    rain, predictors = simulate_skill.noise("Rainfall", 0)
    rain[:-1, 0], rain[:7, 1] = 0, np.nan
    past = gridsel.hindcast(rain, predictors, base_period=(1981, 2000), transform=transform)
    skill = gridsel.score(past, "trend")
    assert max(abs(skill[f"{name}_mean"]) for name in SKILLS) < 0.02 and skill.rpss[1].isnull()


def test_no_signal_gives_the_record_s_own_percentiles():
    predictand, predictors = without_a_signal(skewed_with_gaps())
    issued = gridsel.forecast(predictand, predictors, 2005, exceed_percentiles=[90], transform="sqrt")
    np.testing.assert_allclose(issued.prob_over_p90, 0.1, atol=2e-3)
    np.testing.assert_allclose(issued.upper_80, predictand[:-1].quantile(0.9, "year", method="weibull"), rtol=0.02)


@pytest.mark.parametrize("base_period", [None, (1981, 2000)])
@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin", "binomial", "betabinomial"])
def test_counts_without_a_signal_get_climatology_s_shares_and_no_skill(family, base_period):
    data = without_a_signal(np.random.default_rng(0).negative_binomial(8, 0.6, (35, 200)).astype(float))
    options = {"family": family, "trials": 90 if "binomial" in family else None, "base_period": base_period}
    past = gridsel.hindcast(*data, **options)
    past = past.where(past.prob_below.notnull(), past.assign(observed=past.observed * np.nan))
    known = past.observed.notnull()
    for side, event in {
        "below": past.observed < past.threshold_low,
        "above": past.observed > past.threshold_high,
    }.items():
        assert (past[f"prob_{side}"] == past[f"climate_{side}"]).where(known, True).all()
        assert past[f"prob_{side}"].mean() == pytest.approx(float(event.where(known).mean()), abs=0.02)
    skill = gridsel.score(past)
    assert [skill[f"{name}_mean"] for name in (*SKILLS, *AREAS)] == [0] * 5 + [0.5] * 3
    issued = gridsel.forecast(*data, 2005, **options)
    assert issued.prob_normal.max() > 0.4 and not (issued.outlook > 0).any()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("kind", ["Gaussian", "Rainfall"])
def test_every_score_finds_nothing_in_noise(kind, scheme):
    found = simulate_skill.on_noise(kind, scheme, runs=60)
    assert max(found[name] for name in (*SKILLS, "correlation")) <= 0.003
    assert all(0.45 <= found[name] <= 0.51 for name in AREAS)
    assert max(share for name, share in found.items() if name.endswith("_passes")) <= 0.1
    assert found["reach_40"] <= 0.05 and found["coloured"] <= 0.02 and found["significant"] <= 0.005


@pytest.mark.parametrize("step", [1e-6, 10, 25])
@pytest.mark.parametrize("slope", [0, 0.4])
def test_rainfall_does_not_lean_with_skew_zeros_or_ties(step, slope):
    rain, predictors = simulate_skill.noise("Rainfall", 0)
    rain = ((rain * np.exp(slope * predictors["index"]) + 30 * (rain > 0)) / step).round().assign_attrs(units="mm")
    past = gridsel.hindcast(rain, predictors)
    below, above = past.observed < past.threshold_low, past.observed > past.threshold_high
    for name, event in zip(CHANCES, (below, ~below & ~above, above), strict=True):
        assert past.transform == "sqrt" and abs((past[name] - event).mean()) < 0.02


def test_july_in_lesotho_does_not_lean(shared):
    import skill_tables

    data = skill_tables.Data(shared)
    chances, frequencies = data.trial(data.field(*skill_tables.LESOTHO, "Jul"), 2, 30, slice(1952, 2008)).terciles()
    np.testing.assert_allclose(chances, frequencies, atol=0.02)


@pytest.mark.parametrize("world", WORLDS)
def test_intervals_hold_the_long_run_score(world):
    # Where years persist, slow variation makes the score vary more between records. The intervals then cover 84%.
    least = 0.8 if WORLDS[world].autocorrelation else 0.85
    assert least <= np.mean(WORLDS[world].coverage("cv", 60, ("msss", "rpss", "crpss"))) <= 0.97


@pytest.mark.parametrize("method", METHODS)
def test_no_method_finds_skill_in_noise(method):
    rng = np.random.default_rng(0)
    skills = []
    for _ in range(12):
        # The cells share half of their noise, so that learning from the whole map is fooled too.
        noise = rng.normal(size=(35, 1)) + rng.normal(size=(35, 32))
        skill = gridsel.score(gridsel.hindcast(*labelled(rng.normal(size=(35, 3)), noise), method), resamples=0)
        skills.append([skill.msss_mean, skill.rpss_mean])
    assert np.mean(skills, axis=0).max() < 0.01
