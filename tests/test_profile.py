"""Profile limits, against SciPy's likelihood maximised under the constraint by SciPy."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import (
    BY_NAME,
    CONTINUOUS,
    GAMMA,
    POSITIVE,
    SHARED,
    among,
    as_sample,
    mixed_rows,
    real_sample,
    truncated_rows,
)

import fastem
from fastem import Sample

DROP = stats.chi2.ppf(0.95, 1) / 2
REAL = json.loads((SHARED / "expected_fits.json").read_text()) if SHARED.exists() else []


def meeting(model, shape, summary, value):
    """The parameters with this shape (or sigma) at which a summary takes a value."""
    if model.name == "normal":
        standard, shift = model.freeze(0, shape), lambda at: (value - at, shape)
    elif model.name == "lognormal":
        standard, shift = model.freeze(0, shape), lambda at: (np.log(value / at), shape)
    else:
        standard, shift = model.freeze(shape, 1), lambda at: (shape, value / at)
    return shift(summary(standard))


def highest(function, centre, reach=1.5):
    def loss(z):
        value = function(centre * np.exp(z))
        return -value if np.isfinite(value) else 1e300

    options = {"xatol": 1e-6}
    return -optimize.minimize_scalar(loss, bounds=(-reach, reach), options=options).fun


def drops_at_limits(model, fit, rows):
    """How far the constrained maximum lies below the fit's, at each limit of each quantity."""
    names = list(model.truth)
    shape_name, position_name = names if "shape" in names else names[::-1]
    t = model.dist.ppf(0.8)
    origin = {"normal": 0}.get(model.name, 1)
    position = np.array(fit.confint()[position_name])
    constraints = [
        *(
            (lambda d: origin, x)
            for x in (np.exp(position) if model.name == "lognormal" else position)
        ),
        *((lambda d: d.mean(), x) for x in fit.mean()[2:]),
        *((lambda d: d.ppf(0.1), x) for x in fit.quantile(0.1)[2:]),
        *((lambda d, s=s: d.isf(s), t) for s in fit.sf(t)[2:]),
    ]
    tops = [
        highest(
            lambda k, c=constraint: model.loglik(meeting(model, k, *c), *rows),
            fit.params[shape_name],
        )
        for constraint in constraints
    ]
    for k in fit.confint()[shape_name]:
        shift = 10 * (model.name == "normal")
        tops.append(
            highest(
                lambda x, k=k, shift=shift: model.loglik(
                    meeting(model, k, lambda d: d.median(), x - shift), *rows
                ),
                fit.dist.median() + shift,
                0.7,
            )
        )
    return fit.loglik - np.array(tops)


@among([model for model in CONTINUOUS if len(model.truth) == 2])
@pytest.mark.parametrize("make", [mixed_rows, truncated_rows])
def test_every_limit_is_where_the_profile_has_dropped(model, make):
    rows = make(model, 70)
    fit = fastem.fit(as_sample(*rows), model.name)
    assert_allclose(drops_at_limits(model, fit, rows), DROP, atol=1e-7)


@among([BY_NAME["exponential"], BY_NAME["poisson"]])
@pytest.mark.parametrize("make", [mixed_rows, truncated_rows])
def test_with_one_parameter_the_summaries_follow_it(model, make):
    rows = make(model, 40)
    fit = fastem.fit(as_sample(*rows), model.name)
    (limits,) = fit.confint().values()
    assert_allclose([fit.loglik - model.loglik([x], *rows) for x in limits], DROP, atol=1e-9)
    ends = model.freeze(np.array(limits))
    assert_allclose(fit.mean()[2:], ends.mean(), rtol=1e-9)
    assert_allclose(fit.quantile(0.9)[2:], ends.ppf(0.9), rtol=1e-9)
    assert_allclose(fit.sf(4.5)[2:], ends.sf(4.5), rtol=1e-9)


@pytest.mark.parametrize("expected", [fit for fit in REAL if "profile95" in fit])
def test_real_data(expected):
    limits = fastem.fit(real_sample(expected["set"]), expected["family"]).confint()
    for name, pair in expected["profile95"].items():
        assert_allclose(limits[name], pair, rtol=1e-9)


def test_published_summaries():
    fans = fastem.fit(real_sample("genfan"), "weibull")
    assert_allclose(fans.quantile(0.1)[::3], (3137, 5662), atol=0.5)
    assert_allclose(fans.quantile(0.1).low, 1420, atol=0.5)
    assert_allclose(fans.quantile(0.1, method="wald")[2:], (1686, 5837), atol=0.5)
    mean = fastem.fit(real_sample("nh4")).mean(side="upper")
    assert_allclose((mean.value, mean.low, mean.high), (0.01863, 0, 0.02357), atol=5e-6)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95, 1 - 1e-12])
@pytest.mark.parametrize(("centre", "spread"), [(3, 2), (1e9, 1), (0, 1e-200), (-1e300, 1e299)])
def test_the_normal_mean_in_closed_form(level, centre, spread):
    z = np.random.default_rng(0).normal(size=9)
    fit = fastem.fit(centre + spread * z, "normal")
    half = fit.params["sigma"] * np.sqrt(np.expm1(stats.chi2.isf(1 - level, 1) / len(z)))
    for limits in fit.confint(level)["mu"], fit.mean(level)[2:], fit.quantile(0.5, level)[2:]:
        assert_allclose(limits, fit.params["mu"] + np.array([-half, half]), 1e-15, 1e-8 * half)


def test_one_side_at_a_level_is_two_sides_at_a_lower_one(model):
    fit = fastem.fit(as_sample(*mixed_rows(model, 30)), model.name)
    for method in ("profile", "wald", "bootstrap"):
        options = {"method": method, "resamples": 200}
        both = fit.mean(0.9, **options)
        floor = -np.inf if model.name == "normal" else 0
        assert fit.mean(side="upper", **options)[2:] == (floor, pytest.approx(both.high))
        assert fit.mean(side="lower", **options)[2:] == (pytest.approx(both.low), np.inf)


@among([model for model in CONTINUOUS if len(model.truth) == 2])
@pytest.mark.parametrize("held", [0, 1])
def test_a_fixed_parameter_leaves_a_line(model, held):
    rows, names = mixed_rows(model, 25), list(model.truth)
    truth = model.truth[names[held]]
    fit = fastem.fit(as_sample(*rows), model.name, fixed={names[held]: truth})
    limits = fit.confint()
    assert limits[names[held]] == (truth, truth)
    line = [np.linspace(*limits[name], 2001) for name in names]
    for end in (0, -1):
        drop = fit.loglik - model.loglik([x[end] for x in line], *rows)
        assert drop == pytest.approx(DROP, abs=1e-8)
    dist = model.freeze(*line)
    for estimate, values in (fit.mean(), dist.mean()), (fit.quantile(0.3), dist.ppf(0.3)):
        assert_allclose(estimate[2:], (values.min(), values.max()), rtol=1e-7)


def test_with_all_fixed_there_is_no_doubt():
    fit = fastem.fit([1.0, 2.0], fixed=GAMMA.truth)
    for method in ("profile", "wald"):
        assert fit.mean(method=method) == pytest.approx((5, 0, 5, 5))


@among(POSITIVE)
def test_a_known_location_shifts_the_limits(model):
    x = model.draw(20)
    plain, shifted = fastem.fit(x, model.name), fastem.fit(x - 7, model.name, loc=-7)
    for method in ("profile", "wald"):
        assert_allclose(
            np.add(shifted.quantile(0.2, method=method), (7, 0, 7, 7)),
            plain.quantile(0.2, method=method),
            rtol=1e-7,
        )
        assert_allclose(shifted.sf(-5, method=method), plain.sf(2, method=method), rtol=1e-7)
    assert shifted.mean(side="upper").low == -7


def test_zeros_count_in_the_limits():
    x = GAMMA.draw(30)
    fit = fastem.fit(np.append(x, np.zeros(12)), zeros="separate")

    def drop(fraction, shape, scale):
        binomial = special.xlogy(12, fraction) + 30 * np.log1p(-fraction)
        return fit.loglik - binomial - stats.gamma.logpdf(x, shape, scale=scale).sum()

    def least_drop(scale):
        start, options = [0.3, 2.5], {"xatol": 1e-6, "fatol": 1e-11}
        return optimize.minimize(
            lambda v: np.nan_to_num(drop(*v, scale(*v)), nan=1e9),
            start,
            method="Nelder-Mead",
            options=options,
        ).fun

    drops = [drop(z, *list(fit.params.values())[:2]) for z in fit.confint()["zero_fraction"]]
    drops += [least_drop(lambda z, k, m=m: m / (1 - z) / k) for m in fit.mean()[2:]]
    drops += [
        least_drop(lambda z, k, q=q: q / special.gammainccinv(k, 0.2 / (1 - z)))
        for q in fit.quantile(0.8)[2:]
    ]
    drops += [
        least_drop(lambda z, k, s=s: 3 / special.gammainccinv(k, s / (1 - z)))
        for s in fit.sf(3)[2:]
    ]
    assert_allclose(drops, DROP, atol=1e-7)
    assert fit.quantile(0.05)[:] == (0, 0, 0, 0)
    assert fit.quantile(0.25).value == fit.quantile(0.25).low == 0 < fit.quantile(0.25).high
    assert_allclose(fit.sf(0)[2:], 1 - np.array(fit.confint()["zero_fraction"][::-1]))


def test_a_free_location():
    x = 10 + GAMMA.draw(300)
    fit = fastem.fit(x, loc="fit")
    limits, gap = fit.confint(), x.min() - fit.params["loc"]
    drops = [fit.loglik - fastem.fit(x, loc=loc).loglik for loc in limits["loc"]]
    for name in ("shape", "scale"):
        for value in limits[name]:
            top = highest(
                lambda g, f={name: value}: fastem.fit(x, fixed=f, loc=x.min() - g).loglik, gap, 3
            )
            drops.append(fit.loglik - top)

    def at(loc, q):
        rows = x - loc, x - loc
        return highest(
            lambda k: GAMMA.loglik((k, (q - loc) / special.gammaincinv(k, 0.9)), *rows), 2.5
        )

    drops += [
        fit.loglik - highest(lambda g, q=q: at(x.min() - g, q), gap, 3)
        for q in fit.quantile(0.9)[2:]
    ]
    assert_allclose(drops, DROP, atol=2e-6)


def test_a_location_that_the_normal_limit_leaves_open():
    x = np.random.default_rng(0).gamma(20, size=60)
    fit = fastem.fit(x, loc="fit")
    assert fit.loglik - fastem.fit(x, "normal").loglik < DROP
    limits = fit.confint()
    assert (limits["loc"][0], limits["shape"][1], limits["scale"][0]) == (-np.inf, np.inf, 0)
    assert_allclose(fit.mean()[2:], fastem.fit(x, "normal").mean()[2:], rtol=3e-3)


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
@pytest.mark.parametrize(
    ("name", "truth", "n"),
    [
        ("exponential", (2,), 15),
        ("exponential", (2,), 100),
        ("weibull", (0.7, 2), 40),
        ("gamma", (2, 1), 50),
    ],
)
def test_limits_with_a_free_location_cover_and_are_of_use(name, truth, n):
    dist = BY_NAME[name].freeze(*truth)
    fits = fastem.fit(10 + dist.rvs((600, n), random_state=0), name, loc="fit", axis=1)
    cases = [(10, fits.confint()["loc"]), (0.9, fits.sf(10 + dist.ppf(0.1))[2:])]
    cases += [(10 + dist.ppf(p), fits.quantile(p)[2:]) for p in (0.01, 0.1, 0.5)]
    for value, (low, high) in cases:
        assert np.mean(((low <= value) & (value <= high))[fits.converged]) > 0.91
    assert np.nanmax(high - low) < 3 * dist.std()


@among([model for model in CONTINUOUS if len(model.truth) == 2])
def test_what_the_data_does_not_bound_is_open(model):
    """A flat distribution, with half its mass on either side, fits this nearly as well."""
    sample = Sample(
        [1, 2, 3, 4, 5, 6], left_censored=[0, 1, 0, 0, 1, 1], right_censored=[1, 0, 1, 1, 0, 0]
    )
    fit = fastem.fit(sample, model.name)
    assert fit.loglik - 6 * np.log(0.5) < DROP
    limits, floor = fit.confint(), 0 if model.positive else -np.inf
    if "shape" in limits:
        assert limits["shape"][0] == 0 < limits["shape"][1] < np.inf
        assert limits["scale"][1] == np.inf
    else:
        assert limits["mu"] == (-np.inf, np.inf)
        assert 0 < limits["sigma"][0] < limits["sigma"][1] == np.inf
    assert fit.quantile(0.5)[2:] == (floor, np.inf)
    assert fit.mean().high == np.inf
    assert 0.05 < fit.sf(3).low < fit.sf(3).high < 0.95


def test_a_truncated_shape_that_may_be_zero():
    x = 5 + stats.gamma(1.2).ppf((np.arange(25) + 0.5) / 25)
    fit = fastem.fit(Sample(x, truncated_below=5))
    assert fit.loglik - fastem.fit(fit.sample, fixed={"shape": 1e-9}).loglik < DROP
    assert fit.confint()["shape"][0] == 0
    edge = fastem.fit(fit.sample, fixed={"shape": 1e-9})
    z = np.sqrt(2 * (DROP - fit.loglik + edge.loglik))
    expected = edge.confint(2 * stats.norm.cdf(z) - 1)["scale"][1]
    assert fit.confint()["scale"][1] == pytest.approx(expected, rel=1e-6)


def test_an_infinite_mean():
    fit = fastem.fit(stats.fisk(0.9).ppf((np.arange(30) + 0.5) / 30), "loglogistic")
    assert fit.params["shape"] < 1 < fit.confint()["shape"][1]
    assert fit.mean().value == fit.mean().high == np.inf
    assert 0 < fit.mean().low < np.inf


def test_estimates_on_an_edge():
    none = fastem.fit(np.zeros(10), "poisson")
    assert_allclose(none.confint()["mean"], (0, DROP / 10))
    assert_allclose(none.sf(0)[2:], (0, -np.expm1(-DROP / 10)))
    assert none.sf(0).value == 0
    for method in ("wald", "bootstrap"):
        assert none.confint(method=method)["mean"] == none.mean(method=method)[2:] == (0, np.inf)
    wet = fastem.fit(GAMMA.draw(10), zeros="separate")
    assert_allclose(wet.confint()["zero_fraction"], (0, -np.expm1(-DROP / 10)))
    for method in ("wald", "bootstrap"):
        exact = stats.binomtest(0, 10).proportion_ci().high
        assert_allclose(wet.confint(method=method)["zero_fraction"], (0, exact))
        assert_allclose(wet.sf(0, method=method)[2:], (1 - exact, 1))


@among([model for model in CONTINUOUS if len(model.truth) == 2])
def test_condensing_is_not_visible_where_the_region_is_wide(model):
    """Three failures among many distinct limits."""
    limits = model.dist.ppf(np.random.default_rng(0).uniform(0.001, 0.3, 3000))
    lower = np.append(limits, model.dist.ppf([0.02, 0.1, 0.2]))
    upper = np.append(np.full(3000, np.inf), lower[-3:])
    fit = fastem.fit(as_sample(lower, upper), model.name)
    far = 1e300 if model.name != "normal" else 1e90  # intervals are never put in panels
    direct = fastem.fit(as_sample(lower, np.minimum(upper, far)), model.name)
    assert_allclose(list(fit.confint().values()), list(direct.confint().values()), rtol=1e-8)
    assert_allclose(fit.quantile(0.01)[2:], direct.quantile(0.01)[2:], rtol=1e-8)


@pytest.mark.parametrize("weight", [1e9, 1e13, 1e20, 1e190])
def test_huge_weights_leave_wald_limits(weight):
    fit = fastem.fit(Sample(GAMMA.draw(9), weights=weight))
    for limit, wald in zip(fit.mean()[2:], fit.mean(method="wald")[2:], strict=True):
        assert limit == pytest.approx(wald, rel=1e-15, abs=1e-3 * fit.mean().se)


@pytest.mark.parametrize("options", [{"method": "em"}, {"tol": 0.01}, {"trace": True}])
def test_limits_do_not_depend_on_how_the_maximum_was_reached(options):
    sample = as_sample(*mixed_rows(GAMMA, 30))
    limits, expected = fastem.fit(sample, **options).confint(), fastem.fit(sample).confint()
    assert_allclose(pd.DataFrame(limits), pd.DataFrame(expected), rtol=1e-9)


def test_coverage():
    x = GAMMA.draw((20_000, 50))
    fits = fastem.fit(Sample.from_limits(x, right=GAMMA.dist.median()), axis=1)
    truth = [*GAMMA.truth.values(), 5.0, GAMMA.dist.ppf(0.1), GAMMA.dist.sf(8)]
    limits = [*fits.confint().values(), fits.mean()[2:], fits.quantile(0.1)[2:], fits.sf(8)[2:]]
    for value, (low, high) in zip(truth, limits, strict=True):
        assert 0.93 < np.mean((low < value) & (value < high)) < 0.97
