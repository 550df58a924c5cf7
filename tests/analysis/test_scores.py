from itertools import combinations

import numpy as np
import pytest
from scipy import signal, stats
from scores.continuous import mse, rmse
from scores.probability import brier_score

import gridsel
from gridsel.analysis.selecting.noise import surrogate
from samples import labelled, regression


@pytest.fixture(scope="module")
def past():
    predictand, predictors = labelled(*regression(n=35, cells=30, gaps=0.03, signal=1))
    return gridsel.hindcast(
        predictand.assign_coords(lat=("cell", np.arange(30.0)), lon=("cell", np.zeros(30))), predictors, "aicc"
    )


def test_scores_match_the_scores_package_and_their_definitions(past):
    skill, by = gridsel.score(past), {"preserve_dims": "cell"}
    np.testing.assert_allclose(skill.rmse, rmse(past["mean"], past.observed, **by))
    np.testing.assert_allclose(
        skill.msss, 1 - mse(past["mean"], past.observed, **by) / mse(past.climatology, past.observed, **by), atol=1e-12
    )
    np.testing.assert_allclose(skill.crpss, 1 - past.crps.sum("year") / past.crps_climatology.sum("year"))
    below, above = (
        event.where(past.observed.notnull())
        for event in (past.observed < past.threshold_low, past.observed > past.threshold_high)
    )
    own = [brier_score(past.prob_below, below, **by), brier_score(past.prob_below + past.prob_normal, 1 - above, **by)]
    plain = [brier_score(0 * below + 1 / 3, below, **by), brier_score(0 * below + 2 / 3, 1 - above, **by)]
    np.testing.assert_allclose(skill.bss_below, 1 - own[0] / plain[0])
    np.testing.assert_allclose(skill.rpss, 1 - sum(own) / sum(plain))
    for cell in range(5):
        one = past.assign(category=above - below).isel(cell=cell).dropna("year", subset=["observed"])
        wet = one.category == 1
        u = stats.mannwhitneyu(one.prob_above[wet], one.prob_above[~wet]).statistic
        assert skill.roc_above[cell] == pytest.approx(u / int(wet.sum() * (~wet).sum()))
        pairs = list(combinations(zip(one.category.values, (one.prob_above - one.prob_below).values, strict=True), 2))
        assert skill.discrimination[cell] == pytest.approx(
            np.mean([(a - b) * (f - g) > 0 for (a, f), (b, g) in pairs if a != b])
        )
        assert skill.stability[cell] == past.model[:, cell].to_series().value_counts(normalize=True).max()
        if skill.msss[cell] > 1e-9:
            assert skill.correlation[cell] == pytest.approx(stats.pearsonr(one["mean"], one.observed)[0])
    assert skill.msss_low < skill.msss_mean < skill.msss_high and skill.msss_mean == pytest.approx(skill.msss.mean())
    assert skill.correlation[skill.msss <= 0].isnull().all() and (skill.msss <= 0).any()
    assert skill.reliability_share_above.sum() == pytest.approx(1) and skill.roc_hit_rate_below[
        [0, -1]
    ].values.tolist() == [0, 1]


def test_the_trend_reference_is_a_hindcast_of_trend_alone(past):
    alone = gridsel.hindcast(past.observed, {"trend": gridsel.Trend()}, "aic", always="trend")
    expected = 1 - ((past["mean"] - past.observed) ** 2).sum("year") / ((alone["mean"] - past.observed) ** 2).sum(
        "year"
    )
    np.testing.assert_allclose(gridsel.score(past, "trend").msss, expected)
    np.testing.assert_allclose(gridsel.score(alone, "trend").rpss, 0, atol=1e-12)


def test_the_trend_reference_trains_on_the_same_years():
    predictand, predictors = labelled(*regression())
    candidates = {"x": predictors["x1"].where(predictand.year % 5 > 0), "t": gridsel.Trend()}
    alone = gridsel.hindcast(predictand, candidates, "bic", always="t", max_predictors=1)
    np.testing.assert_allclose(gridsel.score(alone, "trend").msss, 0, atol=1e-12)


def red(rng, *shape):
    return signal.lfilter([1], [1, -0.5], rng.normal(size=(shape[0] + 20, *shape[1:])), axis=0)[20:]


def test_surrogates_keep_autocorrelation_and_cross_correlation():
    rng = np.random.default_rng(0)
    x, phases = red(rng, 41, 3) @ rng.normal(size=(3, 3)), np.exp(2j * np.pi * rng.random(21))
    fake = surrogate(x, phases, np.full((41, 1), 41**-0.5))
    for lag in (0, 1, 2):
        np.testing.assert_allclose(fake.T @ np.roll(fake, lag, 0), x.T @ np.roll(x, lag, 0))
    assert np.abs(fake - x).mean() > 0.5


def test_the_field_test_rejects_at_its_nominal_rate_on_correlated_red_noise():
    rng, found, discoveries = np.random.default_rng(1), [], []
    for trial in range(300):
        y = red(rng, 40, 4) @ rng.normal(size=(4, 64)) + 0.7 * red(rng, 40, 64)
        noise = gridsel.noise_test(*labelled(red(rng, 40, 2), y), "aicc", surrogates=19, seed=trial)
        found.append(noise.field_p_aicc <= 0.1)
        discoveries.append((noise.significant_aicc == 1).any())
    assert 0.05 < np.mean(found) < 0.15 and np.mean(discoveries) < 0.15


def test_the_noise_test_finds_a_real_signal_and_is_the_same_for_any_chunks():
    x, y = regression(n=40, count=2, cells=60, signal=0, gaps=0.02)
    y[:, :30] += 1.5 * x[:, [0]]
    predictand, predictors = labelled(x, y)
    noise = gridsel.noise_test(predictand, predictors, ["bic", "loo"], surrogates=199)
    assert noise.field_p_bic <= 0.01 and noise.chance_bic.mean() < noise.chance_loo.mean() < 0.4
    assert noise.coloured_bic == pytest.approx((gridsel.select(predictand, predictors, "bic").model_bic > 0).mean())
    assert (noise.significant_bic[:30] == 1).all() and (noise.significant_bic[30:] == 1).sum() < 6
    np.testing.assert_array_equal(noise.significant_bic, stats.false_discovery_control(noise.p_bic) <= 0.1)
    assert gridsel.noise_test(predictand.chunk(cell=25), predictors, ["bic", "loo"], surrogates=199).equals(noise)


def test_the_noise_test_screens_its_surrogates_too():
    predictand, many = labelled(*regression(n=40, count=200, cells=50, signal=0, rho=0))
    noise = gridsel.noise_test(predictand, {"best": gridsel.Screened(many)}, "ftest", surrogates=50)
    assert noise.coloured_ftest > 0.9 and noise.chance_ftest.mean() > 0.9 and not (noise.significant_ftest == 1).any()
