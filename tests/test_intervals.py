"""Summaries, Wald limits, batches of limits, and what all the methods share."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import GAMMA, POSITIVE, among, as_sample, mixed_rows, mixed_sample

import fastem
from fastem import Sample

Z = stats.norm.ppf(0.975)


def delta_method(fit, summary):
    params = np.array(list(fit.params.values()))
    steps = 1e-5 * np.diag(list(fit.se.values()))
    slope = [(summary(*params + h) - summary(*params - h)) / (2 * h.sum()) for h in steps]
    return np.sqrt(slope @ fit.cov @ slope)


def test_values_and_errors_are_those_of_the_distribution(model):
    fit = fastem.fit(mixed_sample(model, 60), model.name)
    p, t = np.array([1e-12, 0.1, 0.5, 0.999]), np.array([-np.inf, -1, 0, 0.3, 4.5, 30, np.inf])
    assert fit.mean().value == pytest.approx(fit.dist.mean(), rel=1e-13)
    assert_allclose(fit.quantile(p).value, fit.dist.ppf(p), rtol=1e-11)
    assert_allclose(fit.sf(t).value, fit.dist.sf(t), rtol=1e-10)
    cases = [(fit.mean(), lambda d: d.mean()), (fit.sf(3), lambda d: d.sf(3))]
    cases += [(fit.quantile(0.2), lambda d: d.ppf(0.2))] * (not model.discrete)
    for estimate, summary in cases:
        expected = delta_method(fit, lambda *x, f=summary: f(model.freeze(*x)))
        assert estimate.se == pytest.approx(expected, rel=1e-6)
    for method in ("profile", "wald"):
        assert fit.sf(-np.inf, method=method) == (1, 0, 1, 1)
        assert fit.sf(np.inf, method=method) == (0, 0, 0, 0)


@pytest.mark.parametrize("shape", [0.02, 1, 1e3, 1e8])
def test_the_error_of_a_gamma_mean_does_not_cancel_on_the_ridge(shape):
    fit = fastem.fit(np.random.default_rng(0).gamma(shape, 3, 200))
    assert fit.mean().se == pytest.approx(fit.dist.std() / np.sqrt(200), rel=1e-5)
    assert_allclose(fit.quantile([0.01, 0.9]).value, fit.dist.ppf([0.01, 0.9]), rtol=1e-10)


@pytest.mark.parametrize("mean", [0.01, 3.3, 1e4, 1e6])
def test_count_quantiles(mean):
    fit, p = fastem.fit([1], "poisson", fixed={"mean": mean}), [1e-9, 0.3, 0.5, 0.97, 1 - 1e-9]
    assert_array_equal(fit.quantile(p).value, stats.poisson.ppf(p, mean))


def test_wald_limits_are_on_the_scale_of_each_range(model):
    fit = fastem.fit(mixed_sample(model, 30), model.name)
    for name, limits in fit.confint(method="wald").items():
        value, half = fit.params[name], np.array([-Z, Z]) * fit.se[name]
        assert_allclose(limits, value + half if name == "mu" else value * np.exp(half / value))
    s = fit.sf(3, method="wald")
    assert_allclose(s[2:], s.value ** np.exp(np.array([-Z, Z]) * s.se / s.value / np.log(s.value)))
    if model.discrete:
        expected = stats.poisson.ppf(0.8, fit.confint(method="wald")["mean"])
        assert_array_equal(fit.quantile(0.8, method="wald")[2:], expected)


def test_wald_limits_with_a_location_and_zeros():
    x = 4 + GAMMA.draw(80)
    fit = fastem.fit(np.append(x, [0, 0]), loc="fit", zeros="separate")
    limits, (*_, loc, z), (*_, loc_se, z_se) = (
        fit.confint(method="wald"),
        *(numbers.values() for numbers in (fit.params, fit.se)),
    )
    gap, signs = x.min() - loc, np.array([-Z, Z])
    assert_allclose(limits["loc"], x.min() - gap * np.exp(-signs * loc_se / gap))
    logits = special.logit(z) + signs * z_se / z / (1 - z)
    assert_allclose(limits["zero_fraction"], special.expit(logits))
    expected = delta_method(fit, lambda k, scale, loc, z: (1 - z) * (loc + k * scale))
    assert fit.mean()[:2] == pytest.approx(((1 - z) * fit.dist.mean(), expected))


@among(POSITIVE)
@pytest.mark.parametrize("loc", [0, 1, -1])
def test_zeros_count_in_quantiles_and_survival(model, loc):
    fit = fastem.fit(
        np.append(model.draw(40) + loc, np.zeros(10)), model.name, zeros="separate", loc=loc
    )
    t, p = np.array([-0.5, 0, 0.5, 3]), np.linspace(0.01, 0.99, 25)
    assert_allclose(fit.sf(t).value, 0.8 * fit.dist.sf(t) + 0.2 * (t < 0))
    q = fit.quantile(p, method="wald").value
    assert np.all(0.8 * fit.dist.cdf(q) + 0.2 * (q >= 0) > p - 1e-12)
    assert np.all(0.8 * fit.dist.cdf(q) + 0.2 * (q > 0) < p + 1e-12)


@pytest.mark.parametrize("method", ["profile", "wald"])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_batch_has_each_samples_limits(model, method, axis):
    lower, upper = (np.reshape(end, (2, 3, 20)) for end in mixed_rows(model, 120))
    upper[1, 1], lower[1, 1] = np.inf, 1
    with pytest.warns(fastem.FitWarning):
        batch = fastem.fit(
            as_sample(np.moveaxis(lower, 2, axis), np.moveaxis(upper, 2, axis)),
            model.name,
            axis=axis,
        )
    t = np.array([[[1.0]], [[2.0]]]) + np.arange(3)
    limits, survival = batch.confint(0.9, method), batch.sf(t, 0.9, method)
    assert np.isnan(np.array(list(limits.values()))[..., 1, 1]).all()
    assert np.isnan(np.array(survival)[..., 1, 1]).all()
    for i, j in ((0, 0), (0, 2), (1, 2)):
        one = fastem.fit(as_sample(lower[i, j], upper[i, j]), model.name)
        for name, pair in one.confint(0.9, method).items():
            assert_array_equal(np.array(limits[name])[:, i, j], pair)
        assert_array_equal(np.array(survival)[..., i, j], one.sf(t[:, 0, j], 0.9, method))


def test_groups_and_threads():
    x, labels = GAMMA.draw(9000), np.arange(9000) % 900
    one, two = (fastem.fit(x, groups=labels, workers=workers).mean() for workers in (1, 2))
    assert_array_equal(one, two)
    assert_array_equal(np.array(one)[:, 7], fastem.fit(x[7::900]).mean())


def test_empty_questions_and_batches():
    assert fastem.fit([1, 2, 4]).quantile([]).low.shape == (0,)
    empty = fastem.fit(np.ones((0, 4)), axis=1)
    assert empty.mean().high.shape == empty.confint()["shape"][0].shape == (0,)


REREADS = {
    "confint": lambda fit: fit.confint(),
    "mean": lambda fit: fit.mean(),
    "bootstrap": lambda fit: fit.confint(method="bootstrap", resamples=50),
    "bias": lambda fit: fit.bias_corrected(resamples=50),
    "test": lambda fit: fit.goodness_of_fit(resamples=50),
}


@pytest.mark.parametrize("reread", REREADS.values(), ids=REREADS)
@pytest.mark.parametrize("change", ["value", "shift", "mask", "nan", "negative"])
def test_a_refilled_buffer_is_noticed(model, reread, change):
    x, mask = model.draw(500), np.arange(500) % 3 == 0
    fit = fastem.fit(Sample(x, right_censored=mask), model.name)
    wald = fit.confint(method="wald")
    if change == "mask":
        mask[1] = True
    elif change == "shift":
        x += 1
    else:
        x[7] = {"value": x[7] + (1 if model.discrete else 1e-4), "nan": np.nan, "negative": -3}[
            change
        ]
    with pytest.raises(fastem.DataError, match="has changed since it was fitted"):
        reread(fit)
    assert fit.confint(method="wald") == wald


def test_a_pickled_fit_has_its_limits():
    fit = fastem.fit(Sample.from_text(["<2", "3", "2", ">=7", "4"]), "poisson")
    assert pickle.loads(pickle.dumps(fit)).confint() == fit.confint()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.confint(95), "level must lie between 0 and 1"),
        (lambda fit: fit.confint(0.05, side="upper"), "level must lie between 0.5 and 1"),
        (lambda fit: fit.confint(method="bca"), "method must be one of"),
        (lambda fit: fit.mean(side="right"), "side must be one of"),
        (lambda fit: fit.quantile(10), "tenth percentile is 0.1"),
        (lambda fit: fit.sf(np.nan), "must not be NaN"),
        (lambda fit: fit.sf([1, 2, 3]), "does not broadcast"),
        (lambda fit: fit.confint(method="bootstrap"), "is for one sample"),
        (lambda fit: fit.goodness_of_fit(), "is for one sample"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(ValueError, match=message):
        call(fastem.fit(GAMMA.draw((2, 9)), axis=1))


def test_a_failed_fit_has_no_limits():
    with pytest.raises(fastem.ConvergenceError) as caught:
        fastem.fit(mixed_sample(GAMMA, 20), max_iter=1)
    with pytest.raises(ValueError, match="not an estimate"):
        caught.value.fit.confint()


def test_ctrl_c_stops_a_profile(ctrl_c):
    fit = fastem.fit(mixed_sample(GAMMA, 3000))
    with ctrl_c:
        fit.sf(np.linspace(1, 5, 100_000))
