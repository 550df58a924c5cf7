"""Rules on subsets, factors and products."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st

import brute_force
import gridsel
from gridsel import GridselError
from gridsel.kernels import search as searches
from gridsel.kernels.rules import Rules
from gridsel.kernels.subsets import Subsets
from gridsel.selection.methods import TIPPETT
from samples import METHODS, labelled, reference, regression, world

RULES = {"apart": [["x2", "x3"]], "requires": {"x1sq": ["x1"]}}
LEVELS = np.array(["cold", "neutral", "warm", "wild"])


def structured(series):
    x = reference("structured_predictors").set_index("t")
    y = reference("structured_y").query("series == @series").set_index("t")["y"]
    return y, x[["x1", "x1sq", "x2", "x3", "phase"]]


def pairs(count, most):
    places = st.integers(0, count - 1)
    return st.lists(st.tuples(places, places).filter(lambda pair: pair[0] != pair[1]), max_size=most)


def named(apart, requires):
    needs = {}
    for needing, needed in requires:
        needs.setdefault(f"x{needing + 1}", []).append(f"x{needed + 1}")
    return {"apart": [[f"x{a + 1}", f"x{b + 1}"] for a, b in apart], "requires": needs}


def with_factors(x, y, factors):
    """The codes go into `x`, and the predictors hold their words."""
    for j in factors:
        x[:, j] = np.digitize(x[:, j], [-0.5, 0.5, 1.6])
    predictand, predictors = labelled(x, y)
    for j in factors:
        predictors[f"x{j + 1}"] = predictors[f"x{j + 1}"].copy(data=LEVELS[x[:, j].astype(int)])
    return predictand, predictors


def select_by(search, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searches, "_enumeration_is_faster", lambda *_: search == "enumeration")
        return gridsel.select(*arguments, min_years=10, **options)


@pytest.mark.parametrize("series", ["s1", "s2", "s3", "s4", "s5", "s6"])
def test_the_table_is_that_of_dredge(series):
    expected = reference("rules_dredge").query("series == @series")
    models = gridsel.table(*structured(series), dim="t", **RULES)
    assert models["model"].tolist() == expected["mask"].tolist()
    columns = ["df", "loglik", "aicc", "weight"]
    np.testing.assert_allclose(models[columns], expected[columns], atol=1e-9)
    y, x = structured(series)
    assert gridsel.select(y, x, "aicc", dim="t", **RULES).model_aicc == expected["mask"].iloc[0]


@given(data=st.data(), count=st.integers(2, 9))
def test_the_models_and_their_count_are_those_that_obey_the_rules(data, count):
    apart, requires = data.draw(pairs(count, 6)), data.draw(pairs(count, 6))
    most = data.draw(st.integers(0, count))
    rules = Rules.of(count, most, apart, requires)
    base = data.draw(st.sampled_from([0, *rules.needs]))
    masks = [m for m in range(2**count) if m & base == base and m.bit_count() <= most]
    expected = [mask for mask in masks if brute_force.obeys(mask, apart, requires)]
    assume(expected)
    subsets = Subsets(rules, base, most)
    assert subsets.masks.tolist() == expected and len(subsets) == len(expected)


def test_models_are_counted_without_listing_them():
    chain = Rules.of(30, 30, [(j, j + 1) for j in range(29)], [])
    assert chain.model_count(0) == 2_178_309  # a Fibonacci number
    assert Rules.of(30, 30, [(j, j + 15) for j in range(15)], []).model_count(0) == 3**15


@given(data=st.data(), seed=st.integers(0, 10**6), gaps=st.sampled_from([0, 0.15]))
def test_every_search_matches_brute_force(data, seed, gaps):
    rules = {"apart": data.draw(pairs(5, 3)), "requires": data.draw(pairs(5, 3))}
    factors = data.draw(st.sets(st.integers(0, 4), max_size=2))
    always = data.draw(st.sampled_from([0, 0, 0b100]))
    most = data.draw(st.sampled_from([None, None, 2, 3]))
    method = data.draw(st.sampled_from([*TIPPETT, "cv"]))
    assume(
        any(m & always == always and m.bit_count() <= (most or 5) for m in range(32) if brute_force.obeys(m, **rules))
    )
    x, y = regression(seed, 32, 5, 3, signal=1, gaps=gaps)
    inputs = with_factors(x, y, factors)
    expected = [
        brute_force.choose(method, x, series, np.arange(32), most=most, always=always, factors=factors, **rules)
        for series in y.T
    ]
    options = named(**rules) | {"always": ["x3"] if always else None, "max_predictors": most}
    for search in ("enumeration", "bound"):
        assert select_by(search, *inputs, method, **options)[f"model_{method}"].values.tolist() == expected


@given(data=st.data(), seed=st.integers(0, 10**6), rho=st.sampled_from([0, 0.9]), signal=st.sampled_from([0.3, 5]))
def test_branch_and_bound_agrees_with_enumeration_among_many_predictors(data, seed, rho, signal):
    options = named(data.draw(pairs(13, 6)), data.draw(pairs(13, 6)))
    options["max_predictors"] = data.draw(st.sampled_from([None, 6]))
    factors = data.draw(st.sets(st.integers(0, 12), max_size=2))
    inputs = with_factors(*regression(seed, 50, 13, 64, rho, signal, gaps=0.01), factors)
    by_bound = select_by("bound", *inputs, TIPPETT[:6], **options)
    assert by_bound.equals(select_by("enumeration", *inputs, TIPPETT[:6], **options))


@given(data=st.data(), seed=st.integers(0, 10**6), most=st.sampled_from([None, 1, 3]))
def test_methods_that_test_one_term_at_a_time_obey_the_rules(data, seed, most):
    rules = {"apart": data.draw(pairs(5, 3)), "requires": data.draw(pairs(5, 3))}
    inputs = with_factors(*regression(seed, 40, 5, 40, signal=2), {1})
    maps = gridsel.select(*inputs, ["lrt", "screening"], max_predictors=most, **named(**rules))
    for mask in np.unique([maps.model_lrt, maps.model_screening]).tolist():
        assert mask >= 0 and brute_force.obeys(mask, **rules) and mask.bit_count() <= (most or 5)


@pytest.mark.parametrize("method", ["lrt", "screening"])
def test_of_two_significant_predictors_that_must_be_apart_only_the_weaker_goes(method):
    x, noise = regression(5, 400, 3, 5, rho=0, signal=0)
    inputs = labelled(x, x @ np.array([[2], [3], [1.2]]) + noise)
    assert (gridsel.select(*inputs, method, apart=["x1", "x2"])[f"model_{method}"] == 0b110).all()


@pytest.mark.parametrize("method", ["lrt", "screening"])
def test_a_factor_is_tested_with_all_its_degrees_of_freedom(method):
    x, y = regression(3, 200, 1, 4000, signal=0)
    predictand, predictors = with_factors(x, y, {0})
    assert 0.04 < (gridsel.select(predictand, predictors, method)[f"model_{method}"] > 0).mean() < 0.065


@pytest.mark.parametrize("method", ["lrt", "screening"])
def test_a_square_is_not_carried_in_by_its_part(method):
    x, noise = regression(4, 60, 1, 2000, signal=0)
    predictand, predictors = labelled(x, 2 * x + noise)
    masks = gridsel.select(predictand, predictors | {"square": gridsel.Product("x1", "x1")}, method)[f"model_{method}"]
    assert set(np.unique(masks)) == {1, 3} and (masks == 3).mean() < 0.08


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_factor_has_the_fit_of_statsmodels(family):
    y, x = structured("s5")
    y = y if family == "gaussian" else np.round(np.exp(y / 3))
    models = gridsel.table(y, x, dim="t", family=family)
    row = models.set_index("terms").loc["x2 + phase"]
    model = smf.ols if family == "gaussian" else smf.poisson
    fit = model("y ~ phase + x2", x.assign(y=y)).fit(**({} if family == "gaussian" else {"disp": 0}))
    names = ["intercept", "coef_phase[neutral]", "coef_phase[warm]", "coef_x2"]
    np.testing.assert_allclose(row[names].astype(float), fit.params, rtol=1e-6)
    np.testing.assert_allclose([row["loglik"], row["se_phase[warm]"]], [fit.llf, fit.bse.iloc[2]], rtol=1e-6)
    assert gridsel.likelihood_ratio(models, "x2", "x2 + phase")["df"] == 2
    assert list(gridsel.importance(models).index) == list(x)
    assert gridsel.importance(models)["phase"] == pytest.approx(models["weight"][models["model"] >= 16].sum())
    assert "phase[warm]" in gridsel.averaged(models).index
    maps = gridsel.select(
        y, x[["phase", "x2"]], "aic", always=["phase", "x2"], coefficients="aic", dim="t", family=family
    )
    found = [maps[name] for name in ("intercept", "coef_phase_neutral", "coef_phase_warm", "coef_x2")]
    np.testing.assert_allclose(found, fit.params, rtol=1e-6)


@pytest.mark.parametrize(
    "written",
    [
        list,
        np.array,
        lambda words: pd.Series(words, dtype="category"),
        lambda words: pd.Series(words, dtype="string"),
        lambda words: pd.Categorical(words, ["unused", "warm", "cold", "neutral"]),
        lambda words: pd.Categorical(pd.factorize(np.array(words))[0]),
        lambda words: xr.DataArray(np.array(words, "S"), dims="t"),
        lambda words: [f" {word}" if place % 2 else word for place, word in enumerate(words)],
    ],
)
def test_any_way_to_write_a_factor_gives_the_same_models(written):
    y, x = structured("s1")
    models = gridsel.table(y, {"phase": written(x["phase"].tolist())}, dim="t")
    np.testing.assert_allclose(models["aicc"], gridsel.table(y, x[["phase"]], dim="t")["aicc"])


@pytest.mark.parametrize("blank", [None, np.nan, "", "nan"])
def test_a_blank_level_is_a_gap(blank):
    y, x = structured("s1")
    assert set(gridsel.table(y, {"phase": [blank, *x["phase"][1:]]}, dim="t")["n"]) == {41}


def test_a_level_that_gaps_hide_is_dropped_at_that_cell_alone():
    y, x = structured("s1")
    without = [y.where(x["phase"] != level) for level in ("none", "cold", "neutral")]
    both = xr.DataArray(np.column_stack(without), {"t": y.index}, ("t", "cell"))
    maps = gridsel.select(both, x[["phase"]], "aic", always="phase", coefficients="aic", min_years=10, dim="t")
    means = y.groupby(x["phase"]).mean()
    np.testing.assert_allclose(maps.intercept, [means["cold"], np.nan, means["cold"]])
    np.testing.assert_allclose(maps.intercept + maps.coef_phase_warm, [means["warm"], np.nan, means["warm"]])
    assert maps.coef_phase_neutral.notnull().values.tolist() == [True, False, False]
    assert maps.r2[1] == pytest.approx(smf.ols("y ~ phase", x.assign(y=y).query("phase != 'cold'")).fit().rsquared)


def phases(seed=0, years=36, cells=40):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(years) % 3)
    # No straight line through the codes fits this.
    y = np.array([1, -1, 1])[codes][:, None] + rng.normal(size=(years, cells))
    predictand, predictors = labelled(rng.normal(size=(years, 2)), y)
    return predictand, {"phase": predictors["x1"].copy(data=LEVELS[codes].astype(object))} | predictors


@pytest.mark.parametrize("method", [method for method in METHODS if method != "cca"])
def test_every_method_forecasts_by_a_factor_under_rules(method):
    y, x = phases()
    y[3:30:3, 0] = np.nan
    past = gridsel.hindcast(y, x, method, apart=["x1", "x2"], min_years=15)
    assert gridsel.score(past, resamples=0).msss_mean > 0.2
    assert past.model.max() < 6
    issued = gridsel.forecast(y, x, 2006, method, apart=["x1", "x2"], min_years=15)
    parts = issued.contribution_phase + issued.contribution_x1 + issued.contribution_x2
    np.testing.assert_allclose(issued["mean"] - issued.climatology, parts, atol=1e-9)
    assert (issued.inclusion_x1 + issued.inclusion_x2 <= 1 + 1e-9).all()


@pytest.mark.parametrize("method", ["aicc", "bic"])
def test_an_average_weights_just_the_models_of_the_table(method):
    y, x = phases(cells=2)
    rules = {"apart": ["x1", "x2"], "requires": {"x1": "phase"}}
    issued = gridsel.forecast(y, x, 2006, f"average_{method}", **rules).isel(cell=0)
    models = gridsel.table(y[:-1, 0], x, method, **rules)
    slopes = gridsel.averaged(models)["estimate"]
    point = {"intercept": 1, "x1": x["x1"][-1], "x2": x["x2"][-1], f"phase[{x['phase'].values[-1]}]": 1}
    assert issued["mean"] == pytest.approx(sum(slopes.get(name, 0) * float(at) for name, at in point.items()))
    for name, weight in gridsel.importance(models).items():
        assert issued[f"inclusion_{name}"] == pytest.approx(weight)


@pytest.mark.parametrize("method", ["aicc", "pooled", "average_bic"])
def test_an_unseen_level_gives_a_status_and_leaves_earlier_years_alone(method):
    y, x = phases()
    before = gridsel.hindcast(y, x, method, scheme="past")
    x["phase"][-1] = "a new one"
    past = gridsel.hindcast(y, x, method, scheme="past")
    xr.testing.assert_allclose(past.isel(year=slice(-1)), before.isel(year=slice(-1)))
    issued = gridsel.forecast(y, x, 2006, method)
    for result in (past.isel(year=-1), issued):
        assert (result.status == 11).all() and (result.model == -1).all() and result["mean"].isnull().all()
    assert "'a new one'" in issued.attrs["warnings"]


@pytest.mark.parametrize("method", ["aicc", "pooled"])
def test_a_level_that_one_cell_has_not_seen_gives_a_status_there(method):
    y, x = phases()
    y[:, 0] = y[:, 0].where(x["phase"] != x["phase"][-1])
    y[:, 1] = y[:, 1].where(x["phase"] != x["phase"].where(x["phase"] != x["phase"][-1], drop=True)[0])
    issued = gridsel.forecast(y, x, 2006, method, min_years=10)
    assert issued.status.values[:3].tolist() == [11, 0, 0] and issued.contribution_phase[1].notnull()


def test_a_factor_of_noise_has_no_skill_and_a_real_one_passes_the_noise_test():
    y, x = phases(cells=300)
    noise = y.copy(data=np.random.default_rng(5).normal(size=y.shape))
    assert gridsel.score(gridsel.hindcast(noise, x), resamples=0).msss_mean < 0.003
    assert gridsel.noise_test(noise, x, "aicc", surrogates=99).predictor_p_aicc_phase > 0.02
    assert gridsel.noise_test(y, x, "aicc", surrogates=99).predictor_p_aicc_phase == 0.01
    assert gridsel.diagnose(y, x).importance_phase.median() > 0.99


@pytest.mark.parametrize("against", ["trend", "normal", "persistence"])
def test_references_do_not_inherit_the_rules(against):
    past = gridsel.hindcast(*phases(), "aicc", apart=["x1", "x2"], requires={"x1": "phase"})
    assert gridsel.score(past, reference=against, resamples=0).msss_mean > 0.2


def test_a_product_of_a_product_is_refused():
    y, x = phases()
    with pytest.raises(GridselError, match="cannot be a product of both"):
        gridsel.select(y, x | {"both": gridsel.Product("x1", "x2"), "again": gridsel.Product("both", "x1")})


@pytest.mark.parametrize("other", [{"apart": ["x1", "x2"]}, {"requires": {"x1": "x2"}}, {"errors": "ar1"}])
def test_a_forecast_takes_no_skill_that_had_other_rules_or_errors(other):
    y, x = phases()
    skill = gridsel.score(gridsel.hindcast(y[:-1], x, "aicc", **other), resamples=0)
    assert "rpss" in gridsel.with_skill(gridsel.forecast(y, x, 2006, "aicc", **other), skill)
    with pytest.raises(GridselError, match="errors, apart or requires"):
        gridsel.with_skill(gridsel.forecast(y, x, 2006, "aicc"), skill)


@pytest.mark.parametrize(
    ("rules", "used"),
    [
        ({}, {"x1", "x2", "x3"}),
        ({"apart": ["x1", "x2"]}, {"x1", "x3"}),
        ({"apart": ["x1", "x2"], "always": "x2"}, {"x2", "x3"}),
        ({"max_predictors": 0}, set()),
        ({"max_predictors": 2}, {"x1", "x2"}),
        ({"max_predictors": 2, "requires": {"x1": "x3"}}, {"x1", "x3"}),
        ({"max_predictors": 1, "requires": {"x1": "x3"}}, {"x2"}),
        ({"apart": ["x1", "x3"], "requires": {"x2": "x3"}}, {"x1"}),
    ],
)
def test_pooled_uses_the_strongest_predictors_that_the_rules_allow(rules, used):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(81, 3))
    y, predictors = labelled(x, (x @ [3, 2, 1])[:, None] + rng.normal(size=(81, 6)))
    issued = gridsel.forecast(y[:-1], predictors, **rules)
    assert {name for name in predictors if abs(issued[f"contribution_{name}"]).max() > 1e-9} == used
    mask = sum(1 << place for place, name in enumerate(predictors) if name in used)
    assert not (issued.model & ~mask).any()


def test_the_table_of_systems_follows_the_rules():
    y, field = world()
    others = {"x1": field().mean(["lat", "lon"]), "x2": field().mean(["lat", "lon"]), "trend": gridsel.Trend()}
    predictors = {"models": gridsel.MultiModel({"one": field()})} | others
    skills = gridsel.system_skill(y, predictors, apart=["x1", "x2", "models"], requires={"x1": "trend"})
    alone = gridsel.score(gridsel.hindcast(y, others, apart=["x1", "x2"], requires={"x1": "trend"}))
    assert skills.msss_mean.sel(forecast="other predictors alone") == pytest.approx(float(alone.msss_mean), abs=1e-9)
    whole = gridsel.score(gridsel.hindcast(y, predictors, apart=["x1", "x2", "models"], requires={"x1": "trend"}))
    assert skills.msss_mean[-1] == pytest.approx(float(whole.msss_mean), abs=1e-9)


def test_a_product_pairs_each_part_by_its_own_season():
    sst = gridsel.seasonal(gridsel.open_field(gridsel.SAMPLE / "pacific_sst.nc"), "NDJFM").sel(lat=2.5, lon=212.5)
    index = gridsel.open_index(gridsel.SAMPLE / "nino34.csv")
    parts = {"autumn": gridsel.seasonal(index, "ASO"), "winter": gridsel.seasonal(index, "DJF")}
    models = gridsel.table(sst, parts | {"both": gridsel.Product("autumn", "winter")})
    by_hand = parts["autumn"].to_series() * parts["winter"].to_series()
    by_hand.index += 1
    expected = gridsel.table(sst, parts | {"both": gridsel.ByLabel(by_hand)}, requires={"both": list(parts)})
    columns = ["terms", "loglik", "coef_both", "se_both", "loo"]
    pd.testing.assert_frame_equal(models[columns], expected[columns])
    assert len(models) == 5


@pytest.mark.parametrize("is_local", [False, True])
def test_a_product_does_not_depend_on_the_zero_of_its_parts(is_local):
    x, noise = regression(count=1, signal=0)
    x = x + noise[::-1] if is_local else x[:, 0]
    y, predictors = labelled([x], (x**2).reshape(30, -1) + noise)
    predictors["x1"][2] = np.nan
    square = {"square": gridsel.Product("x1", "x1")}
    in_kelvin = {"x1": (predictors["x1"] + 300).chunk()}
    issued = gridsel.forecast(y, predictors | square, 2000)
    xr.testing.assert_allclose(gridsel.forecast(y, in_kelvin | square, 2000), issued)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"apart": [["x1", "x9"]]}, "Unknown predictor in apart"),
        ({"apart": [["x1"]]}, "two or more"),
        ({"apart": "x1"}, "two or more"),
        ({"requires": ["x1", "x2"]}, "what each predictor needs"),
        ({"requires": {"x1": 3}}, "names of predictors"),
        ({"requires": {"x9": "x1"}}, "Unknown predictor in requires"),
        ({"always": ["x1", "x2"], "apart": ["x1", "x2"]}, "No model is left: always puts x1, x2"),
        ({"always": "x1", "requires": {"x1": "x2"}, "max_predictors": 1}, "counts the 2"),
        ({"apart": ["x1", "x2"], "method": "cca"}, "takes no factor"),
    ],
)
def test_rules_that_cannot_hold_are_refused(options, message):
    with pytest.raises(GridselError, match=message):
        gridsel.hindcast(*labelled(*regression()), **options)


def test_what_a_factor_or_a_product_cannot_be_is_refused():
    y, x = phases()
    for predictor, message in [
        (x["x1"].astype(str), "numbers as text"),
        (x["x1"].copy(data=[f"year {number}" for number in range(36)]), "new has 36"),
        (y.copy(data=np.full(y.shape, "warm")), "one series for all cells"),
        (gridsel.Product("x1", "phase"), "a factor, a product or is learnt"),
        (x["x1"].copy(data=np.array(["-", *range(5), *range(5)] * 4, object)[:36]), "words such as '-'"),
        (x["x1"].copy(data=["same"] * 36), "only the level 'same'"),
        (gridsel.Product("x1", "x7"), "Unknown part"),
    ]:
        with pytest.raises(GridselError, match=message):
            gridsel.select(y, x | {"new": predictor})
