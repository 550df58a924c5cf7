from itertools import combinations

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats
from scores.continuous import mse, rmse
from scores.probability import brier_score

import gridsel
from gridsel.verification.references import Forecasts
from samples import labelled, monthly_field, monthly_index, regression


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
    np.testing.assert_allclose(skill.rpss, 1 - sum(own) / sum(plain), atol=1e-12)
    for cell in range(5):
        one = past.assign(category=above - below).isel(cell=cell).dropna("year", subset=["observed"])
        wet = one.category == 1
        below_steps, above_steps = (((one[f"prob_{side}"] - 1 / 3) * 20).round() for side in ("below", "above"))
        u = stats.mannwhitneyu(above_steps[wet], above_steps[~wet]).statistic
        assert skill.roc_above[cell] == pytest.approx(u / int(wet.sum() * (~wet).sum()))
        pairs = list(combinations(zip(one.category.values, (above_steps - below_steps).values, strict=True), 2))
        assert skill.discrimination[cell] == pytest.approx(
            np.mean([(1 + np.sign((a - b) * (f - g))) / 2 for (a, f), (b, g) in pairs if a != b])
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
    alone = gridsel.hindcast(past.observed, {"trend": gridsel.Trend()}, "aicc")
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


@pytest.mark.parametrize(
    "options", [{}, {"always": "trend"}, {"base_period": (1975, 1995)}, {"transform": "sqrt"}], ids=str
)
@pytest.mark.parametrize("method", ["pooled", "average_bic", "ftest"])
def test_a_trend_has_no_skill_beyond_itself(method, options):
    predictand, _ = labelled(*regression(cells=40, gaps=0.1))
    predictand = predictand + 0.04 * (predictand.year - 1800)
    skill = gridsel.score(
        gridsel.hindcast(predictand, {"trend": gridsel.Trend()}, method, alpha=0.2, **options), "trend"
    )
    np.testing.assert_allclose(skill[["msss", "rpss", "crpss"]].to_dataarray().fillna(0), 0, atol=1e-12)


def test_a_random_index_does_not_beat_the_trend():
    predictand, predictors = labelled(*regression(n=40, count=1, cells=200, signal=0))
    past = gridsel.hindcast(predictand + 0.03 * predictand.year, predictors | {"trend": gridsel.Trend()})
    assert gridsel.score(past).msss_mean > 0.05 and gridsel.score(past, "trend").msss_mean < 0.002


def test_the_normal_is_the_thirty_latest_training_years():
    predictand, predictors = labelled(*regression(n=60))
    predictand = predictand + 0.05 * predictand.year
    past = gridsel.hindcast(predictand, predictors, scheme="past")
    normal = predictand.rolling(year=30, min_periods=20).mean().shift(year=1)
    expected = 1 - ((past["mean"] - predictand) ** 2).sum("year") / ((normal - predictand) ** 2).sum("year")
    skill = gridsel.score(past, "normal")
    np.testing.assert_allclose(skill.msss, expected)
    assert skill.rpss_mean < gridsel.score(past).rpss_mean - 0.05


@pytest.mark.parametrize("scheme", ["cv", "past"])
def test_persistence_is_hard_to_beat_only_where_years_persist(scheme):
    x, white = regression(n=50, count=1, cells=100, signal=0)
    skills = []
    for y in (white, signal.lfilter([1], [1, -0.8], white, axis=0)):
        past = gridsel.hindcast(*labelled(x, y), scheme=scheme, leave_out=1)
        skills.append(gridsel.score(past, "Persistence")[["msss_mean", "rpss_mean"]].to_dataarray())
    assert abs(skills[0]).max() < 0.015 and skills[1].max() < -0.3


def test_two_hindcasts_on_other_terciles_cannot_each_beat_the_other():
    predictand, predictors = labelled(*regression(n=60, count=1, cells=200, signal=0))
    predictand = predictand + 0.04 * predictand.year
    candidates = predictors | {"trend": gridsel.Trend()}
    long, short = (gridsel.hindcast(years, candidates) for years in (predictand, predictand[25:]))
    one, other = gridsel.score(long, short), gridsel.score(short, long)
    for name in ("msss", "rpss", "crpss", "bss_below", "bss_above"):
        np.testing.assert_allclose((1 - one[name]) * (1 - other[name]), 1)
    assert (one.n_years == 35).all() and abs(one.rpss_mean) < 0.05


def test_probabilities_move_to_other_thresholds_along_a_normal_distribution():
    truth, low, high = stats.norm(0.7, 2), np.array([-1.0]), np.array([0.5])
    moved = Forecasts(low, low, truth.cdf(low), truth.sf(high), low, high).cut_at(low + 1, high + 2)
    np.testing.assert_allclose([moved.prob_below, moved.prob_above], [truth.cdf(low + 1), truth.sf(high + 2)])


def test_the_map_of_significance_finds_where_two_hindcasts_differ():
    x, y = regression(n=50, count=2, cells=150, signal=0, rho=0)
    y[:, :50] += 2 * x[:, [0]]
    y[:, 50:100] += 2 * x[:, [1]]
    predictand, predictors = labelled(x, y)
    first, second = (gridsel.hindcast(predictand, {name: predictors[name]}, "aicc") for name in predictors)
    for name in ("msss_significant", "rpss_significant"):
        verdict = gridsel.score(first, second)[name]
        assert verdict[:50].mean() > 0.9 and verdict[50:100].mean() < -0.9 and abs(verdict[100:]).mean() < 0.1
        np.testing.assert_array_equal(gridsel.score(second, first)[name], -verdict)
    with pytest.raises(gridsel.GridselError, match="other observations"):
        gridsel.score(first, gridsel.hindcast(predictand + 1, predictors))


def test_the_mean_correlation_counts_the_cells_that_lost(past):
    skill = gridsel.score(past)
    assert skill.correlation_mean == pytest.approx(float(xr.corr(past["mean"], past.observed, "year").mean()))
    assert skill.correlation_mean < skill.correlation.mean()


@pytest.fixture(scope="module")
def winter():
    return gridsel.seasonal(monthly_field(), "DJF"), {"nino": gridsel.seasonal(monthly_index(), "SON")}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda djf: djf, {}, "years up to 2001, which a forecast of 2000"),
        (lambda djf: djf[:-1], {}, "years up to 2000"),
        (lambda djf: djf[:-2] + 1, {}, "another predictand"),
        (lambda djf: djf[:-5] + 1, {}, "another predictand"),
        (lambda djf: djf[:-2].rename("sst"), {}, "predictand 'sst'"),
        (lambda djf: djf[:-2].assign_coords(lat=djf.lat + 1), {}, "its cells"),
        (lambda djf: djf[:-2], {"select_once": True}, "select_once"),
    ],
)
def test_a_forecast_takes_only_skill_of_its_own_predictand_and_of_earlier_years(winter, change, options, message):
    djf, predictors = winter
    skill = gridsel.score(gridsel.hindcast(change(djf), predictors, "aicc", **options))
    with pytest.raises(gridsel.GridselError, match=message):
        gridsel.with_skill(gridsel.forecast(djf, predictors, 2000, "aicc"), skill)


def test_a_forecast_refuses_the_skill_of_other_months(winter):
    djf, predictors = winter
    concurrent = {"nino": gridsel.Concurrent(gridsel.seasonal(monthly_index(), "DJF"))}
    with pytest.raises(gridsel.GridselError, match="other months"):
        gridsel.with_skill(gridsel.forecast(djf, predictors), gridsel.score(gridsel.hindcast(djf, concurrent)))


def test_skill_is_put_on_the_forecast_s_own_cells(winter):
    djf, predictors = winter
    skill = gridsel.score(gridsel.hindcast(djf[:-2].T.sortby("lat", ascending=False), predictors))
    issued = gridsel.with_skill(gridsel.forecast(djf, predictors, 2000), skill)
    xr.testing.assert_equal(issued.rpss, skill.rpss.sortby("lat").T)
