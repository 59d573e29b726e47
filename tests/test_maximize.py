import ctypes
import math
import pickle
import runpy
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import GAMMA, as_sample, assert_same_fit, truncated_rows

import fastem
from fastem import ConvergenceError, DataError, NoMLEError, Sample, Status, maximize, reference

RNG = np.random.default_rng
X = RNG(0).normal(0.1, 2.0, 1000)
SIGNATURE = "float64(float64, CPointer(float64))"


def gaussian(x, p):
    return -0.5 * ((x - p[0]) / p[1]) ** 2 - np.log(p[1]) - 0.9189385332046727


def scalar_gaussian(x, p):
    return -0.5 * ((x - p[0]) / p[1]) ** 2 - math.log(p[1]) - 0.9189385332046727


def by_mu(x, p):
    return (x - p[0]) / p[1] ** 2


def by_sigma(x, p):
    return (((x - p[0]) / p[1]) ** 2 - 1) / p[1]


def student(x, p):
    df, loc, scale = p
    constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df * np.pi) / 2
    return constant - np.log(scale) - (df + 1) / 2 * np.log1p(((x - loc) / scale) ** 2 / df)


def laplace(x, p):
    return -np.abs(x - p[0]) / p[1] - np.log(2 * p[1])


def cauchy(x, p):
    return -np.log1p((x - p[0]) ** 2)


COMPILED = [numba.cfunc(SIGNATURE)(f) for f in (gaussian, by_mu, by_sigma)]
KINDS = {
    "numpy": ([gaussian, by_mu, by_sigma], True),
    "scalar": ([scalar_gaussian, by_mu, by_sigma], False),
    "numba": (COMPILED, True),
    "ctypes": ([f.ctypes for f in COMPILED], True),
    "low level": ([scipy.LowLevelCallable(f.ctypes) for f in COMPILED], True),
}


def assert_gaussian(fit, x, rtol=1e-7):
    deviation = x.std()
    assert_allclose(fit.params, [x.mean(), deviation], rtol=rtol, atol=rtol * deviation)
    assert_allclose(fit.se, deviation / np.sqrt([len(x), 2 * len(x)]), rtol=100 * rtol)


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_function(kind, explicit):
    (logpdf, *partials), vectorized = KINDS[kind]
    options = {"grad": partials if explicit else None, "vectorized": vectorized}
    assert_gaussian(maximize(logpdf, (0, 10), X, **options), X)

    fit = maximize(logpdf, (0, 10), X, method="fixed_step", trace=True, **options)
    steps = reference.fixed_steps(
        scalar_gaussian, (0.0, 10.0), X.tolist(), [by_mu, by_sigma] if explicit else None
    )
    assert_allclose(fit.trace.params.T, list(steps), rtol=1e-9, atol=1e-11)
    assert fit.trace.loglik[3] == pytest.approx(gaussian(X, fit.trace.params[:, 3]).sum())
    assert_gaussian(fit, X, rtol=1e-3)


@pytest.mark.parametrize(
    "wrong",
    [
        numba.cfunc("float64(float64, float64)")(lambda x, p: x),
        numba.cfunc("float32(float64, CPointer(float64))")(lambda x, p: x),
        scipy.LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)),
        ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs),
    ],
)
def test_a_wrong_signature_is_refused(wrong):
    with pytest.raises(TypeError, match="signature"):
        maximize(wrong, (0, 1), X)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.tile(X, 100), {}, "diverged"),
        (X, {"max_iter": 20}, "ran out of iterations"),
        (X, {"step": 1e-8}, "stalled far"),
    ],
)
def test_a_fixed_step_says_how_it_failed(x, options, message):
    with pytest.raises(ConvergenceError, match=message) as caught:
        maximize(gaussian, (0, 10), x, method="fixed_step", **options)
    assert not caught.value.fit.converged


@pytest.mark.parametrize("size", [2, 30, 50_000])
@pytest.mark.parametrize(
    ("mu", "sigma"), [(0, 1e-6), (1e-6, 1e-6), (1e6, 1), (-1e6, 1e6), (5, 1e6), (1e6, 1e-3)]
)
def test_no_tuning_is_needed_for_size_or_scale(size, mu, sigma):
    x = RNG(size).normal(mu, sigma, size)
    assert_gaussian(maximize(gaussian, (0, 1), x), x, rtol=1e-6)


@pytest.mark.parametrize("size", [2, 3, 30])
def test_long_climbs_end_as_precisely_as_short_ones(size):
    for seed in range(300):
        rng = RNG(seed)
        sigma = 10 ** rng.uniform(-6, 6)
        x = rng.normal(rng.choice([0, 1, -1e3]) * sigma, sigma, size)
        assert_gaussian(maximize(gaussian, (0, 1), x), x, rtol=1e-6)


def test_scalar_functions_are_not_led_out_of_their_domain():
    x = X[:50] * 1e-5
    assert_gaussian(maximize(scalar_gaussian, (3, 100), x, vectorized=False), x)


def test_a_large_sample_is_evaluated_in_full_only_a_few_times():
    x, seen = stats.t.rvs(4, 1, 2, 100_000, random_state=0), []
    fit = maximize(lambda x, p: seen.append(x) or student(x, p), (10, 0, 1), x)
    assert sum(map(len, seen)) < 45 * len(x)
    assert np.isin(np.unique(np.concatenate(seen[:40])), x).all()
    assert np.all(np.abs(fit.params - [4, 1, 2]) < 4 * fit.se)


@pytest.mark.parametrize("size", [60, 30_000])
def test_every_kind_of_row_agrees_with_the_built_in_families(model, size):
    def function(name):
        def call(x, params):
            family, arguments = model.scipy(*params)
            return getattr(family, name)(x, **arguments)

        return call

    if size > 100 and model.name not in ("normal", "poisson"):
        size = 300
    sample = as_sample(*truncated_rows(model, size))
    fit = maximize(
        function("logpmf" if model.discrete else "logpdf"),
        dict.fromkeys(model.truth, 1.5),
        sample,
        logcdf=function("logcdf"),
        logsf=function("logsf"),
    )
    expected = fastem.fit(sample, model.name)
    assert fit.params == pytest.approx(expected.params, rel=1e-6)
    assert_same_fit(fit, expected, rtol=2e-5)
    assert fit.counts == pytest.approx(expected.counts)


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


@pytest.mark.parametrize("given", ["logcdf", "logsf"])
@pytest.mark.parametrize("width", [1e-9, 0.5])
def test_intervals_need_only_one_tail(given, width):
    sample = Sample.from_intervals(X[:100], X[:100] + width)
    tail = {given: lambda x, p: getattr(stats.norm, given)(x, *p)}
    fit = maximize(gaussian, {"mu": 0, "sigma": 1}, sample, **tail)
    assert_same_fit(fit, fastem.fit(sample, "normal"), rtol=1e-5)


@pytest.mark.parametrize(
    ("sample", "missing"),
    [
        (Sample.from_limits(X, right=1), "logsf"),
        (Sample.from_limits(X, left=1), "logcdf"),
        (Sample(X, truncated_below=-99), "logsf"),
        (Sample.from_intervals(X, X + 1), "logcdf"),
    ],
)
def test_a_missing_tail_is_named(sample, missing):
    with pytest.raises(ValueError, match=missing):
        maximize(gaussian, (0, 1), sample)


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


@pytest.mark.parametrize("slip", [stats.norm.sf, stats.norm.logcdf])
def test_a_wrong_tail_is_refused(slip):
    with pytest.raises(ValueError, match="runs the wrong way"):
        maximize(gaussian, (1, 2), Sample.from_limits(X, right=1), logsf=lambda x, p: slip(x, *p))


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


def test_a_maximum_at_the_edge_of_the_domain():
    x = 2 + RNG(0).exponential(3, 50)
    fit = maximize(lambda x, p: stats.expon.logpdf(x, *p), (0, 1), x)
    assert_allclose(fit.params, [x.min(), x.mean() - x.min()], rtol=1e-7)
    assert fit.status == Status.BOUNDARY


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


@pytest.mark.parametrize("method", ["auto", "fixed_step"])
def test_a_wrong_partial_derivative_is_named(method):
    grad = [by_mu, lambda x, p: 1.02 * by_sigma(x, p)]
    with pytest.raises(ValueError, match="grad for sigma"):
        maximize(gaussian, {"mu": 0, "sigma": 10}, X, grad=grad, method=method)


@pytest.mark.parametrize("calls", [0, 9, 25])
@pytest.mark.parametrize("size", [10, 20_000])
def test_the_users_exception_arrives_unchanged(calls, size):
    error, seen = KeyError("mine"), []

    def logpdf(x, p):
        seen.append(p)
        if len(seen) > calls:
            raise error
        return gaussian(x, p)

    with pytest.raises(KeyError) as caught:
        maximize(logpdf, (0, 1), RNG(0).normal(3, 2, size))
    assert (caught.value, len(seen)) == (error, calls + 1)


def test_a_batch_on_threads_equals_a_loop():
    x = RNG(0).normal(1, 2, (300, 40))
    x[7] = 5
    with pytest.warns(fastem.FitWarning, match="sample 7") as caught:
        batch = maximize(COMPILED[0], (0, 1), x, axis=1, workers=2)
    assert caught[0].filename == __file__
    assert batch.params.shape == (2, 300)
    assert np.isnan(batch.params[:, 7]).all()
    for i in (0, 8, 299):
        assert_array_equal(batch.params[:, i], maximize(COMPILED[0], (0, 1), x[i]).params)


def test_ctrl_c_stops_a_compiled_density(ctrl_c):
    with ctrl_c:
        maximize(
            COMPILED[0], (0, 9), X, method="fixed_step", step=1e-12, tol=1e-99, max_iter=10**12
        )


def test_a_fit_pickles_without_its_functions():
    fit = pickle.loads(pickle.dumps(maximize(lambda x, p: gaussian(x, p), (0, 1), X)))
    assert_gaussian(fit, X)
    assert "params[1]" in str(fit)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"data": [1, np.nan]}, DataError, "position 1 is missing"),
        ({"data": [1, np.inf]}, DataError, "position 1 is inf"),
        ({"data": []}, DataError, "empty"),
        ({"start": (0, -1)}, DataError, "not finite at the start"),
        ({"start": ()}, ValueError, "start"),
        ({"start": (0, np.nan)}, ValueError, r"params\[1\]"),
        ({"bounds": [(1, 2), None]}, ValueError, "within its bounds"),
        ({"bounds": [(1, 0), None]}, ValueError, "no room"),
        ({"grad": [by_mu]}, ValueError, "one entry for each"),
        ({"step": 0.1}, ValueError, "fixed_step"),
        ({"diff_step": 0}, ValueError, "diff_step"),
        ({"logpdf": lambda x, p: gaussian(x, p).sum()}, ValueError, "not their sum"),
        ({"logpdf": lambda x, p: None}, TypeError, "None"),
        ({"logpdf": 3}, TypeError, "must be a function"),
    ],
)
def test_wrong_calls(arguments, error, message):
    with pytest.raises(error, match=message):
        maximize(**({"logpdf": gaussian, "start": (0, 1), "data": X} | arguments))


def test_gradient_ascent_on_a_built_in_family_is_slower_but_arrives():
    sample = Sample.from_limits(GAMMA.draw(500), right=2.5)
    best, slow = fastem.fit(sample), fastem.fit(sample, method="gradient")
    assert_same_fit(slow, best, rtol=1e-9)
    assert slow.n_iter > 2 * best.n_iter


def test_example(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/own_density.py"))
    output = capsys.readouterr().out
    assert output.count(f"mu {X.mean():.3f}") == 3
    assert "2,000 CONVERGED" in output
