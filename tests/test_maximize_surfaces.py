"""`fastem.maximize` on ridges, kinks, edges, noise and several peaks."""

from contextlib import suppress

import numpy as np
import pytest
from densities import (
    RNG,
    X,
    assert_gaussian,
    cauchy,
    gaussian,
    laplace,
    student,
)
from numpy.testing import assert_allclose
from scipy import special, stats

import fastem
from fastem import ConvergenceError, NoMLEError, Status, maximize


@pytest.mark.parametrize("shape", [0.05, 300.0, 1e4])
def test_strongly_correlated_parameters(shape):
    x = RNG(0).gamma(shape, 3.0, 200)
    fit = maximize(
        lambda x, p: stats.gamma.logpdf(x, p[0], scale=p[1]), {"shape": 1, "scale": 1}, x
    )
    assert fit.params == pytest.approx(fastem.fit(x).params, rel=1e-6)
    assert fit.se == pytest.approx(fastem.fit(x).se, rel=2e-3)


@pytest.mark.parametrize("shape", [1e3, 1e4, 1e5, 1e6])
def test_a_noisy_ridge_gives_the_right_answer_or_an_error(shape):
    def logpdf(x, p):  # loses up to nine digits
        return (p[0] - 1) * np.log(x) - x / p[1] - special.gammaln(p[0]) - p[0] * np.log(p[1])

    answers = 0
    for seed in range(12):
        x = RNG(seed).gamma(shape, 10.0 ** (seed - 6), 4 + 10 * seed)
        with suppress(ConvergenceError, NoMLEError):
            fit = maximize(logpdf, {"shape": shape / 3, "scale": 3 * x.mean() / shape}, x)
            assert fit.params == pytest.approx(fastem.fit(x).params, rel=1e-3)
            assert fit.se == pytest.approx(fastem.fit(x).se, rel=0.03)
            answers += 1
    assert answers >= (10 if shape == 1e3 else 0)


@pytest.mark.parametrize("size", [7, 200, 201, 100_001])
def test_a_kink(size):
    x = RNG(size).laplace(3, 1.5, size)
    fit = maximize(laplace, (0, 1), x)
    scale = np.mean(np.abs(x - np.median(x)))
    assert (
        np.quantile(x, 0.5, method="lower") - 1e-8
        < fit.params[0]
        < np.quantile(x, 0.5, method="higher") + 1e-8
    )
    assert fit.params[1] == pytest.approx(scale, rel=1e-7)
    assert fit.se[0] == pytest.approx(scale / np.sqrt(size), rel=0.02 if size > 7 else 0.3)
    assert "outer product" in str(fit)


def test_a_poor_peak_among_many_kinks_is_left():
    def skewed(x, p):
        m, s, k = p
        return np.log(k / (1 + k * k) / s) - np.where(x > m, k * (x - m), (m - x) / k) / s

    rng = RNG(27)
    x = rng.exponential(2, 200) - rng.exponential(0.5, 200) + 1
    above, below = (np.maximum(sign * (x - x[:, None]), 0).mean(axis=1) for sign in (1, -1))
    profile = -200 * (1 + 2 * np.log(np.sqrt(above) + np.sqrt(below)))
    assert maximize(skewed, (0, 1, 1), x).loglik == pytest.approx(profile.max(), abs=0.05)


@pytest.mark.parametrize("seed", [8, 9, 10])
@pytest.mark.parametrize("mean", [1e5, 1e6, 1e7])
def test_a_density_that_loses_digits(mean, seed):
    x = RNG(seed).poisson(mean, 100)
    fit = maximize(lambda x, p: stats.poisson.logpmf(x, p[0]), (1,), x)
    assert_allclose([fit.params[0], fit.se[0]], [x.mean(), np.sqrt(x.mean()) / 10], rtol=2e-3)


def test_a_density_in_single_precision():
    fit = maximize(lambda x, p: gaussian(x, p).astype(np.float32), (1, 2), X)
    assert_gaussian(fit, X, rtol=1e-3)


def test_a_given_step_is_used_unless_it_spoils_the_answer():
    assert_gaussian(maximize(gaussian, (1, 2), X, diff_step=(1e-3, 1e-4)), X)
    for step in (1e-8, 0.5):
        with pytest.raises((ConvergenceError, NoMLEError), match="diff_step"):
            maximize(gaussian, (1, 2), X, diff_step=step)


def test_bounds():
    def logpdf(x, p):
        assert 0.5 < p[0] < 9
        assert p[1] > 0
        return gaussian(x, p)

    fit = maximize(logpdf, {"mu": 9, "sigma": 1}, X, bounds={"mu": (0.5, 9), "sigma": (0, None)})
    deviation = np.sqrt(np.mean((X - 0.5) ** 2))
    assert (fit.status, fit.params["mu"], np.isnan(fit.se["mu"])) == (Status.BOUNDARY, 0.5, True)
    assert fit.params["sigma"] == pytest.approx(deviation, rel=1e-7)
    assert fit.se["sigma"] == pytest.approx(deviation / np.sqrt(2000), rel=1e-5)
    assert_gaussian(maximize(gaussian, (0.5, 1), X, bounds=[(-1, 1), (1e-9, None)]), X)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(10))
def test_a_maximum_on_either_bound(sign, seed):
    x = sign * RNG(seed).normal(4, 2, 30)
    fit = maximize(gaussian, (0, 1), x, bounds=[(-2, 2), None])
    assert fit.status == Status.BOUNDARY
    assert_allclose(fit.params, [2 * sign, np.sqrt(np.mean((x - 2 * sign) ** 2))], rtol=1e-6)
    narrow = maximize(gaussian, (0, 0.5), x, bounds=[None, (0, 1)])
    assert_allclose(narrow.params, [x.mean(), 1], rtol=1e-6)


def test_a_maximum_at_the_edge_of_the_domain():
    x = 2 + RNG(0).exponential(3, 50)
    fit = maximize(lambda x, p: stats.expon.logpdf(x, *p), (0, 1), x)
    assert_allclose(fit.params, [x.min(), x.mean() - x.min()], rtol=1e-7)
    assert fit.status == Status.BOUNDARY


@pytest.mark.filterwarnings("ignore::fastem.FitWarning")
def test_rounding_far_out_on_a_slope_does_not_pass_for_a_peak():
    """Uniform samples are lighter-tailed than any t, whose gamma functions then lose digits."""
    fits = maximize(student, (5, 0, 1), RNG(0).uniform(size=(150, 60)), axis=1)
    assert not fits.converged.any()


def test_a_start_on_a_saddle_is_left():
    x = np.concatenate([X[:200] / 2 + 3, -X[:200] / 2 - 3])
    fit = maximize(
        lambda x, p: np.logaddexp(gaussian(x, (p[0], 1)), gaussian(x, (p[1], 1))), (0, 0), x
    )
    assert_allclose(sorted(fit.params), [-x[:200].mean(), x[:200].mean()], rtol=1e-2)


@pytest.mark.parametrize(
    ("logpdf", "start", "x"),
    [
        (student, (5, 0, 1), RNG(0).uniform(size=200)),  # df runs to infinity
        (lambda x, p: special.log_expit(p[0] * x), (0,), np.arange(1.0, 9)),  # separation
        (gaussian, (0, 1), [2.0, 2.0, 2.0]),  # unbounded
        (lambda x, p: p[0] * x, (0,), [1.0, 2.0]),
        (lambda x, p: gaussian(x, (p[0] + p[1], 2)), (0, 1), X),  # a ridge
        (lambda x, p: gaussian(x, (0, p[0] * p[1])), (1, 1), X),  # a curved ridge
        (lambda x, p: gaussian(x, (p[0], 2)), (0, 1), X),  # an idle parameter
    ],
)
def test_what_is_not_a_maximum_is_not_returned(logpdf, start, x):
    with pytest.raises((NoMLEError, ConvergenceError), match=r"no maximum|not a maximum"):
        maximize(logpdf, start, x)


@pytest.mark.parametrize("starts", [12, [(-40,), (3,), (70,), (71,)]])
def test_several_starts_find_every_cluster(starts):
    x = np.concatenate([-40 + X[:6] / 9, X[6:10] / 9, 70 + X[10:25] / 9])
    grid = np.linspace(-50, 80, 130_001)
    profile = cauchy(x[:, None], (grid,)).sum(axis=0)
    peaks = grid[1:-1][profile[1:-1] > np.maximum(profile[:-2], profile[2:])]
    assert maximize(cauchy, (0,), x).params[0] == pytest.approx(peaks[1], abs=1e-3)
    fit = maximize(cauchy, (0,), x, starts=starts, seed=1)
    assert [peak.params[0] for peak in fit.local_maxima] == pytest.approx(
        peaks[[2, 0, 1]], abs=1e-3
    )
    assert fit.loglik == pytest.approx(profile.max(), abs=1e-4)
    batch = maximize(cauchy, (0,), np.array([x, -x]).T, axis=0, starts=12)
    assert_allclose(batch.params, [[peaks[2], -peaks[2]]], atol=1e-3)
