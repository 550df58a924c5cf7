import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import gridsel
from gridsel.verification.discoveries import discoveries
from gridsel.verification.surrogates import Surrogates, random_phases
from samples import labelled, regression


def red(rng, *shape):
    return signal.lfilter([1], [1, -0.5], rng.normal(size=(shape[0] + 20, *shape[1:])), axis=0)[20:]


def test_surrogates_keep_autocorrelation_and_cross_correlation():
    rng = np.random.default_rng(0)
    x, phases = red(rng, 41, 3) @ rng.normal(size=(3, 3)), random_phases(1, 41, 0)[0]
    fake = Surrogates(x, []).turned(phases)
    for lag in (0, 1, 2):
        np.testing.assert_allclose(fake.T @ np.roll(fake, lag, 0), x.T @ np.roll(x, lag, 0))
    assert np.abs(fake - x).mean() > 0.5


def test_the_field_test_rejects_at_its_nominal_rate_on_correlated_red_noise():
    rng, found, discoveries = np.random.default_rng(1), [], []
    for trial in range(200):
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
    in_chunks = gridsel.noise_test(predictand.chunk(cell=25), predictors, ["bic", "loo"], surrogates=199)
    xr.testing.assert_allclose(in_chunks, noise, rtol=1e-12)


def test_the_noise_test_screens_its_surrogates_too():
    predictand, many = labelled(*regression(n=40, count=200, cells=50, signal=0, rho=0))
    noise = gridsel.noise_test(predictand, {"best": gridsel.Screened(many)}, "ftest", surrogates=50)
    assert noise.coloured_ftest > 0.9 and noise.chance_ftest.mean() > 0.9 and not (noise.significant_ftest == 1).any()


def warming(seed, slope_of_real=0.0):
    """A warming field, with a real index, a random one that has a trend of its own, and a noisy copy of the real."""
    rng, trend = np.random.default_rng(seed), np.linspace(-1.5, 1.5, 40)[:, None]
    real, useless = red(rng, 40, 1), red(rng, 40, 1) + 1.5 * trend
    y = trend + slope_of_real * real + red(rng, 40, 3) @ rng.normal(0, 0.4, (3, 32)) + 0.7 * red(rng, 40, 32)
    predictand, indices = labelled(np.hstack([real, useless, real + red(rng, 40, 1)]), y)
    return predictand, dict(zip(("real", "useless", "copy"), indices.values(), strict=True))


@pytest.mark.parametrize("beside", [{}, {"trend": gridsel.Trend()}], ids=["alone", "beside the trend"])
def test_an_index_does_not_pass_on_the_warming_that_it_shares(beside):
    passes = []
    for seed in range(120):
        predictand, indices = warming(seed)
        noise = gridsel.noise_test(predictand, {"x": indices["useless"], **beside}, "aicc", surrogates=19, seed=seed)
        passes.append([noise.field_p_aicc <= 0.1, noise.predictor_p_aicc_x <= 0.1])
    assert np.mean(passes, axis=0).max() < 0.17


def test_each_predictor_is_tested_for_what_it_adds_to_the_others():
    passes = []
    for seed in range(50):
        predictand, indices = warming(seed, 0.6)
        noise = gridsel.noise_test(predictand, indices | {"trend": gridsel.Trend()}, "bic", surrogates=19, seed=seed)
        passes.append([noise[f"predictor_p_bic_{name}"] <= 0.1 for name in indices])
    real, useless, copy = np.mean(passes, axis=0)
    assert real > 0.9 and useless < 0.2 and copy < 0.2 and noise.kept_real == "trend"


def test_a_trend_alone_is_itself_tested():
    predictand, _ = warming(0)
    noise = gridsel.noise_test(3 * predictand.year / 40 + predictand, {"trend": gridsel.Trend()}, "bic", surrogates=99)
    assert noise.coloured_bic == 1 and noise.predictor_p_bic_trend < 0.05 and noise.kept_real == ""


def test_a_screened_signal_is_found_although_noise_too_colours_the_whole_map():
    x, y = regression(n=40, count=200, cells=50, signal=0, rho=0)
    predictand, many = labelled(x, y + x[:, [7]])
    noise = gridsel.noise_test(predictand, {"best": gridsel.Screened(many)}, "ftest", surrogates=49)
    assert noise.chance_ftest.mean() > 0.9 and noise.predictor_p_ftest_best == 0.02


def test_surrogates_keep_a_series_gaps_and_its_trend():
    years = np.arange(40.0)
    x = red(np.random.default_rng(0), 40, 2) + 0.1 * years[:, None]
    x[:3, 1] = np.nan
    fake = Surrogates(x, [years]).turned(random_phases(1, 40, 0)[0])
    np.testing.assert_array_equal(np.isnan(fake), np.isnan(x))
    np.testing.assert_allclose(np.polyfit(years, fake[:, 0], 1), np.polyfit(years, x[:, 0], 1))


def test_only_nino_passes_on_tippett_s_data(shared):
    import skill_tables

    data = skill_tables.Data(shared)
    winter = data.field(*skill_tables.LAND, "DJF").sel(year=slice(1962, 2003))
    indices = [gridsel.seasonal(data.indices["nino34"], "SON")]
    indices += [gridsel.ByLabel(np.random.default_rng(seed).normal(size=42)) for seed in range(5)]
    tests = [gridsel.noise_test(winter, {"x": x, "trend": gridsel.Trend()}, "aicc", surrogates=99) for x in indices]
    nino, *random = (float(noise.field_p_aicc) for noise in tests)
    assert nino == 0.01 and np.median(random) > 0.2


@given(p=st.lists(st.floats(0, 1), min_size=1), fdr=st.sampled_from([0.0517, 0.1013, 0.4999]))
def test_discoveries_are_those_of_scipy(p, fdr):
    found = discoveries(np.array([np.nan, *p]), fdr)
    assert found.tolist() == [False, *(stats.false_discovery_control(p) <= fdr)]


def test_a_small_patch_is_found_below_the_floor_of_one_cell_s_surrogates():
    x, y = regression(n=40, count=1, cells=3000, signal=0)
    y[:, :6] += 1.5 * x
    for cells in (1500, 3000):
        found = gridsel.noise_test(*labelled(x, y[:, :cells]), "aicc", surrogates=200).significant_aicc == 1
        assert found[:6].all() and found[6:].sum() <= 3


@pytest.mark.parametrize("copies", [1, 2], ids=["pooled", "too collinear to pool"])
def test_on_a_large_map_red_and_white_cells_each_get_their_own_chance(copies, monkeypatch):
    monkeypatch.setattr("gridsel.verification.noise._TRIED_CELLS", 400)
    rng = np.random.default_rng(0)
    very_red = signal.lfilter([1], [1, -0.8], rng.normal(size=(60, 1501)), axis=0)[20:]
    y = np.hstack([very_red[:, 1:], rng.normal(size=(40, 1500))])
    inputs = labelled(very_red[:, [0] * copies], y)
    noise = gridsel.noise_test(*inputs, "aic", surrogates=100)
    of_red, of_white = (noise.p_aic.values.reshape(2, -1) <= 0.05).mean(axis=1)
    assert 0.02 < of_red < 0.08 and 0.02 < of_white < 0.08 and (noise.significant_aic == 1).sum() <= 3
    assert noise.coloured_aic == pytest.approx((gridsel.select(*inputs, "aic").model_aic > 0).mean())
