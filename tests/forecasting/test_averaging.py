"""Averages that do not keep every model apart stay within 0.002 of those that do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridsel
import slow_forecasts
from gridsel.forecasting.methods import pooled
from gridsel.kernels import averaging, batches
from gridsel.kernels.sample import Sample
from gridsel.kernels.subsets import Subsets
from gridsel.kernels.trees import Tree
from samples import labelled, regression, world

CHANCES = ["prob_below", "prob_normal", "prob_above", "prob_over_p90"]


def in_full(monkeypatch):
    monkeypatch.setattr(averaging, "_MOST_KEPT_APART", 2**18)
    monkeypatch.setattr(batches, "MOST_LISTED", 2**18)


def largest_gap(first, second):
    assert first.prob_below.notnull().equals(second.prob_below.notnull()) and first.prob_below.count()
    return float(abs(first[CHANCES] - second[CHANCES]).to_dataarray().max())


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(6, 9),
    n=st.integers(12, 60),
    rho=st.sampled_from([0, 0.5, 0.97]),
    signal=st.sampled_from([0, 0.5, 3]),
    far=st.sampled_from([1, 4]),
    prior=st.tuples(st.floats(0.02, 0.6), st.sampled_from([1, 4, 300])),
)
def test_four_components_stand_for_the_whole_mixture(seed, count, n, rho, signal, far, prior):
    x, y = regression(seed, n + 1, count, 70, rho, signal, gaps=0.01)
    x[-1] *= far
    sample = Sample.of(y[:-1], list(x.T), np.arange(n))
    arguments = sample, Subsets.of_all(count), averaging.Prior(np.full(count, prior[0]), prior[1])
    few = averaging.Average(*arguments).mixture()
    with pytest.MonkeyPatch.context() as patch:
        in_full(patch)
        whole = averaging.Average(*arguments).mixture()
    # The middle third has two ends, so each may have half of the error.
    points = whole.mean + whole.spread * np.linspace(-3, 3, 13)[:, None]
    np.testing.assert_allclose([few.mean, few.spread], [whole.mean, whole.spread], atol=1e-9)
    assert len(few.weight) == 4 and np.abs(few.cdf(points) - whole.cdf(points)).max() < 0.001


@settings(max_examples=max(5, settings().max_examples // 4))
@given(seed=st.integers(0, 10**6), count=st.integers(1, 6), gaps=st.sampled_from([0, 0.1]))
def test_the_sums_are_those_of_a_fit_of_every_model(seed, count, gaps):
    x, y = regression(seed, 25, count, 3, gaps=gaps)
    inclusion = np.random.default_rng(seed).uniform(0.05, 0.9, count)
    average = averaging.Average(
        Sample.of(y[:-1], list(x.T), np.arange(24)), Subsets.of_all(count), averaging.Prior(inclusion, 3.0)
    )
    for cell in range(3):
        rows = np.append(np.isfinite(y[:-1, cell]), True)
        slow = slow_forecasts.Average(x[rows], y[rows, cell][:-1], inclusion, 3.0)
        anomalies = x[rows] - x[rows][:-1].mean(axis=0)
        np.testing.assert_allclose(anomalies @ average.slopes[:, cell], slow.weights @ slow.fits, atol=1e-9)
        np.testing.assert_allclose(average.inclusion()[:, cell], slow.weights @ slow.holds, atol=1e-9)
        assert average.likeliest()[cell] == slow.holds[slow.weights.argmax()] @ 2 ** np.arange(count)


@given(masks=st.lists(st.integers(0, 2**12), min_size=1, max_size=40))
def test_a_tree_holds_every_parent_and_knows_what_lies_below(masks):
    tree = Tree.of(np.array(masks, np.int32))
    assert dict(zip(tree.masks[tree.times > 0], tree.times[tree.times > 0], strict=True)) == {
        mask: masks.count(mask) for mask in masks
    }
    for mask, below in zip(tree.masks, tree.below, strict=True):
        lower_bits = (mask & -mask) - 1 if mask else -1
        descendants = [other for other in masks if other & ~lower_bits == mask]
        assert mask & (mask - 1) in tree.masks and below == np.bitwise_or.reduce(descendants) & lower_bits


@pytest.mark.parametrize(
    ("method", "count", "options"),
    [("pooled", 17, {}), ("average_bic", 18, {"always": ["x3"]}), ("average_aicc", 17, {"max_predictors": 9})],
)
def test_a_sample_of_the_models_gives_the_probabilities_of_them_all(method, count, options, monkeypatch):
    x, y = regression(n=41, count=count, cells=32 if method == "pooled" else 4, signal=0.15, gaps=0.01)
    options = options | {"intervals": []}
    # Otherwise the cells that take the most draws have all their models summed, which one case is left to show.
    if method != "average_aicc":
        monkeypatch.setattr(batches, "_MOST_WORTH_LISTING", 0)
    learn, pools = pooled.Pooled.learn, []
    monkeypatch.setattr(pooled.Pooled, "learn", lambda *arguments: pools.append(learn(*arguments)) or pools[0])
    sampled = gridsel.forecast(*labelled(x, y), 2011, method, exceed_percentiles=[90], **options)
    contributions = sampled[[name for name in sampled if name.startswith("contribution")]].to_dataarray()
    np.testing.assert_allclose(contributions.sum("variable"), sampled["mean"] - sampled.climatology, atol=1e-9)
    in_full(monkeypatch)
    monkeypatch.setattr(pooled.Pooled, "learn", lambda self, whole_map: pools[0])
    whole = gridsel.forecast(*labelled(x, y), 2011, method, exceed_percentiles=[90], **options)
    assert largest_gap(sampled, whole) < 0.002
    assert abs(sampled.inclusion_x1 - whole.inclusion_x1).max() < 0.02 and (sampled.model == whole.model).mean() > 0.7


def test_sampling_the_regions_moves_little_and_any_chunks_give_the_same_draws(monkeypatch):
    rain, system = world(years=36)
    predictors = {f"x{j}": system(signal=0.3 * (j < 3))[:, 0, 0].drop_vars(["lat", "lon"]) for j in range(17)}
    rain = rain[:, :6, :8] + predictors["x5"] * (rain.lon - 4) / 6
    sampled = gridsel.forecast(rain, predictors, 2016, exceed_percentiles=[90])
    assert largest_gap(sampled, gridsel.forecast(rain.chunk(lon=5), predictors, 2016, exceed_percentiles=[90])) < 1e-9
    in_full(monkeypatch)
    assert 0 < largest_gap(sampled, gridsel.forecast(rain, predictors, 2016, exceed_percentiles=[90])) < 0.004


def test_thirty_candidates_need_no_spare_years_and_the_true_ones_are_found():
    x, y = regression(n=29, count=30, cells=20, rho=0, signal=0)
    y += 1.5 * x[:, [4]] - 1.5 * x[:, [27]]
    issued = gridsel.forecast(*labelled(x, y), 1999)
    truth = 1.5 * (x[-1, 4] - x[-1, 27])
    assert issued["mean"].notnull().all() and abs(issued["mean"].mean() - truth) < 0.25


def test_a_nearly_perfect_fit_of_a_long_record_does_not_overflow():
    x, y = regression(n=400, count=7, cells=2, signal=0)
    y = x[:, [2]] + y * [1e-5, 1]
    issued = gridsel.forecast(*labelled(x, y), 2370, "average_bic")
    assert issued["mean"][0] == pytest.approx(x[-1, 2], abs=1e-4) and (issued.model == 4).all()
