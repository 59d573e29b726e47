"""`fastem.maximize` on every kind of function and of row."""

import ctypes
import pickle
import runpy
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy
from densities import (
    RNG,
    X,
    assert_gaussian,
    by_mu,
    by_sigma,
    gaussian,
    scalar_gaussian,
    student,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import GAMMA, as_sample, assert_same_fit, truncated_rows

import fastem
from fastem import ConvergenceError, DataError, Sample, maximize, reference

SIGNATURE = "float64(float64, CPointer(float64))"
COMPILED = [numba.cfunc(SIGNATURE)(f) for f in (gaussian, by_mu, by_sigma)]
KINDS = {
    "numpy": ([gaussian, by_mu, by_sigma], True),
    "scalar": ([scalar_gaussian, by_mu, by_sigma], False),
    "numba": (COMPILED, True),
    "ctypes": ([f.ctypes for f in COMPILED], True),
    "low level": ([scipy.LowLevelCallable(f.ctypes) for f in COMPILED], True),
}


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


@pytest.mark.parametrize("slip", [stats.norm.sf, stats.norm.logcdf])
def test_a_wrong_tail_is_refused(slip):
    with pytest.raises(ValueError, match="runs the wrong way"):
        maximize(gaussian, (1, 2), Sample.from_limits(X, right=1), logsf=lambda x, p: slip(x, *p))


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
