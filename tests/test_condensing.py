"""Condensing must never be visible in an answer."""

import tracemalloc

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from support import CONTINUOUS, among, as_sample, assert_same_fit, passes, truncated_rows

import fastem
from fastem import Sample
from fastem.special import log_gammainc, log_gammaincc

SHAPES = [0.01, 0.2, 1.0, 2.5, 30.0, 1e4, 1e6]


def draw(shape, size, seed):
    return np.maximum(np.random.default_rng(seed).gamma(shape, 2.0, size), 1e-300)


def summed_directly(values, censored, side, **options):
    """The kernel does not condense intervals, and these are open for every purpose."""
    if side == "right":
        sample = Sample.from_intervals(values, np.where(censored, 1.7e308, values))
    else:
        sample = Sample.from_intervals(np.where(censored, 5e-324, values), values)
    return fastem.fit(sample, **options)


@pytest.mark.parametrize("design", ["random", "heavy", "sorted", "outliers", "rounded"])
@pytest.mark.parametrize("shape", SHAPES)
def test_right_censored_fit_equals_the_direct_sum(shape, design):
    x = draw(shape, 4000, 1)
    limits = draw(shape, (20 if design == "heavy" else 1, 4000), 2).min(axis=0)
    if design == "outliers":
        x[:3], limits[:3] = np.inf, x.max() * np.array([1e-200, 1.5, 30.0])
    if design == "rounded":
        limits = limits[np.arange(4000) % 400]
    values, censored = np.minimum(x, limits), x > limits
    order = np.argsort(values) if design == "sorted" else slice(None)
    fit = fastem.fit(Sample(values[order], right_censored=censored[order]))
    assert_same_fit(fit, summed_directly(values, censored, "right"))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("shape", SHAPES)
def test_loglik_and_shape_score_equal_a_sum_over_rows(shape, side):
    x, limits = draw(shape, 20_000, 3), draw(shape, 20_000, 4)
    fit = fastem.fit(Sample.from_limits(x, **{side: limits}))
    k, scale = fit.params.values()
    censored = x >= limits if side == "right" else x <= limits
    tail = log_gammaincc if side == "right" else log_gammainc
    value, slope = tail(k, limits[censored] / scale, derivatives=1)
    z = x[~censored] / scale
    with mp.workdps(30):  # the density's terms cancel at a large shape
        logs = mp.fsum(map(mp.log, z))
        exact = (k - 1) * logs - mp.fsum(z) - len(z) * (mp.loggamma(k) + mp.log(scale))
    assert fit.loglik == pytest.approx(float(exact) + value.sum(), rel=1e-11)
    score = float(logs) - len(z) * scipy.special.digamma(k) + slope.sum()
    assert abs(score) / (len(x) * scipy.special.polygamma(1, k)) < 1e-12 * k


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_trace_from_far_away_is_exact(side):
    x, limits = draw(2.5, 3000, 5), draw(2.5, 3000, 6)
    censored = x > limits if side == "right" else x < limits
    options = {"method": "em", "start": {"shape": 900.0, "scale": 0.002}, "trace": True}
    fit = fastem.fit(Sample.from_limits(x, **{side: limits}), **options)
    direct = summed_directly(np.where(censored, limits, x), censored, side, **options)
    np.testing.assert_allclose(fit.trace.loglik[:20], direct.trace.loglik[:20], rtol=1e-11)


@pytest.mark.parametrize("shape", [0.5, 2.5, 1e4])
def test_ordinary_data_is_read_once(shape):
    x, limits = np.sort(draw(shape, 100_000, 7)), draw(shape, 100_000, 8)
    for options in ({}, {"right": 2 * shape}, {"right": limits}, {"left": limits}):
        assert passes(fastem.fit(Sample.from_limits(x, **options))) == 1


@pytest.mark.parametrize("spread", [1e-12, 1e-7, 1e-3, 0.05, 1.0, 60.0])
def test_exact_values_keep_their_digits_at_any_spread(spread):
    x = np.sort(250 * np.exp(spread * np.random.default_rng(9).normal(size=2500)))
    with mp.workdps(60):
        gap = mp.log(mp.fsum(x) / len(x)) - mp.fsum(map(mp.log, x)) / len(x)
        shape = mp.findroot(
            lambda k: (mp.log(k) - mp.digamma(k)) / gap - 1, (0.5 / gap, 1 / gap), "anderson"
        )
    assert fastem.fit(x).params["shape"] == pytest.approx(float(shape), rel=1e-12)


@among(CONTINUOUS)
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("power", [1e-3, 1.0, 30.0])
def test_every_family_equals_its_direct_sum(model, side, power):
    """Samples too small for panels give the log-likelihood and, by differences, the score."""
    x, limits = (model.draw((40, 200), seed) for seed in (1, 2))
    if model.positive:
        x, limits = x**power, limits**power
    whole = Sample.from_limits(x.ravel(), **{side: limits.ravel()})
    fit = fastem.fit(whole, model.name)

    def direct(**changes):
        parts = Sample.from_limits(x, **{side: limits})
        return fastem.fit(parts, model.name, axis=1, fixed=fit.params | changes).loglik.sum()

    assert fit.loglik == pytest.approx(direct(), rel=1e-11)
    errors = np.array(list(fit.se.values()))
    steps = 1e-3 * errors / np.sqrt(np.diag(np.linalg.inv(fit.cov / np.outer(errors, errors))))
    for (name, value), step in zip(fit.params.items(), steps, strict=True):
        up, down = direct(**{name: value + step}), direct(**{name: value - step})
        assert abs(up - down) / 2e-3 < 1e-5  # standard errors from the maximum


def test_intervals_too_many_to_keep_are_read_again(model):
    lower, upper, weights, below, above = truncated_rows(model, 200_000)
    fit = fastem.fit(as_sample(lower, upper, weights, below, above), model.name)
    expected = model.loglik(fit.params.values(), lower, upper, weights, below, above)
    assert fit.loglik == pytest.approx(expected, rel=1e-11)
    backwards = as_sample(*(column[::-1] for column in (lower, upper, weights, below, above)))
    assert_same_fit(fastem.fit(backwards, model.name), fit)


@pytest.mark.parametrize("outlier", [1e12, 1e18, 1e100])
@pytest.mark.parametrize("method", ["auto", "em"])
def test_a_far_outlier_at_a_fixed_scale(outlier, method):
    x = np.append(np.linspace(1, 3, 999), outlier)
    shape = fastem.fit(x, fixed={"scale": 1}, method=method).params["shape"]
    assert scipy.special.digamma(shape) == pytest.approx(np.log(x).mean(), rel=1e-10)


def test_a_normal_with_a_limit_beyond_every_panel():
    x, limits = np.random.default_rng(0).normal(size=(2, 5000))
    far = np.arange(5000) % 97 == 1
    far[::53] = False  # unseen by the rows that place the panels
    limits[far], x[far] = -1e40 * np.arange(1, far.sum() + 1), 0
    expected = fastem.fit(Sample.from_limits(x[~far], right=limits[~far]), "normal")
    assert_same_fit(fastem.fit(Sample.from_limits(x, right=limits), "normal"), expected)


def test_float64_input_is_not_copied():
    x, limits = draw(2.5, 1_000_000, 10), draw(2.5, 1_000_000, 11)
    mask = x > limits
    tracemalloc.start()
    fastem.fit(Sample(x[::2], right_censored=mask[::2], weights=limits[::2]))
    fastem.fit(Sample.from_limits(x.reshape(1000, 1000), right=limits[:1000]), axis=0, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


@pytest.mark.parametrize("shape", [0.01, 600, 1e6, 1e14])
@pytest.mark.parametrize("arrange", [np.sort, lambda x: np.insert(x, [0, 700], np.nan)])
def test_the_gamma_statistics_keep_their_digits(shape, arrange):
    x = np.maximum(np.random.default_rng(0).gamma(shape, 3.7, 2500), 1e-300)
    found = fastem.fit(arrange(x), nan_policy="omit").params["shape"]
    with mp.workdps(50):
        spread = mp.log(mp.fsum(x) / len(x)) - mp.fsum(map(mp.log, x)) / len(x)
        assert float((mp.log(found) - mp.digamma(found)) / spread) == pytest.approx(1, abs=1e-11)


def test_sorted_intervals_beyond_those_kept_give_the_same_fit(model):
    x = np.sort(model.draw(70_000) + np.arange(70_000) * model.discrete)
    ends = np.array([x - model.discrete, x + 0.3 + 400 * model.discrete])
    shuffled = np.random.default_rng(0).permutation(ends, axis=1)
    fits = (fastem.fit(Sample.from_intervals(*rows), model.name) for rows in (ends, shuffled))
    assert_same_fit(*fits, rtol=1e-9)
