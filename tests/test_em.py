"""The plain iteration, and the reference that specifies it."""

from itertools import islice

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose
from support import (
    DATA,
    GAMMA,
    MODELS,
    among,
    as_sample,
    assert_same_fit,
    each_method,
    mixed_rows,
    mixed_sample,
    truncated_rows,
)

import fastem
from fastem import Sample, reference


def reference_rows(columns):
    return list(map(reference.Row, *(column.tolist() for column in columns)))


def test_reference_incomplete_gamma():
    table = np.genfromtxt(DATA / "incomplete_gamma.csv", delimiter=",", names=True)
    for row in table[(table["a"] > 0.01) & (table["a"] < 500)]:
        for function, tail in ((reference.log_gammainc, "p"), (reference.log_gammaincc, "q")):
            expected = row[f"log{tail}"], row[f"dlog{tail}_da"]
            assert_allclose(function(row["a"], row["x"]), expected, rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize("a", [0.01, 0.9, 7.0, 1e5])
def test_reference_polygamma(a):
    expected = scipy.special.polygamma([0, 1], a)
    assert_allclose([reference.digamma(a), reference.trigamma(a)], expected, rtol=1e-14)


@among([model for model in MODELS if "em" in model.methods])
@pytest.mark.parametrize("factors", [(1, 1), (0.2, 3), (2, 0.5)])
@pytest.mark.parametrize("size", [25, 1500])
@pytest.mark.parametrize("truncated", [False, True])
def test_kernel_follows_the_reference_iterate_by_iterate(model, truncated, size, factors):
    columns = truncated_rows(model, size) if truncated else mixed_rows(model, size)
    start = {name: x * f for (name, x), f in zip(model.truth.items(), factors, strict=False)}
    trace = fastem.fit(as_sample(*columns), model.name, method="em", start=start, trace=True).trace
    steps = reference.em_steps(model.name, reference_rows(columns), tuple(start.values()))
    expected = np.transpose([(*params, value) for params, value in islice(steps, 10)])
    assert_allclose(np.array([*trace.params.values(), trace.loglik])[:, :10], expected, rtol=1e-10)


def test_reference_fit_reaches_the_maximum(model):
    columns = truncated_rows(model, 60)
    best = fastem.fit(as_sample(*columns), model.name)
    params, loglik = reference.fit(model.name, reference_rows(columns), (*model.truth.values(),))
    assert_allclose([*params, loglik], [*best.params.values(), best.loglik], rtol=1e-9)


@among([model for model in MODELS if "em" not in model.methods])
def test_em_is_refused_outside_the_exponential_families(model):
    with pytest.raises(ValueError, match="not an exponential family"):
        fastem.fit([1, 2], model.name, method="em")


@each_method
@pytest.mark.parametrize("seed", range(10))
def test_trace_never_falls(model, method, seed):
    fit = fastem.fit(mixed_sample(model, 15, seed), model.name, method=method, trace=True)
    loglik = fit.trace.loglik
    assert np.all(np.diff(loglik) >= -1e-13 * np.abs(loglik[1:]))
    assert (len(loglik), loglik[-1]) == (fit.n_iter + 1, fit.loglik)
    assert {name: path[-1] for name, path in fit.trace.params.items()} == fit.params


@pytest.mark.parametrize("tol", [1e-4, 1e-10, 1e-17])
def test_slow_em_stops_on_the_remaining_error_not_on_the_step(tol):
    sample = Sample.from_limits(GAMMA.draw(2000), right=GAMMA.dist.ppf(0.05))
    best, plain = fastem.fit(sample), fastem.fit(sample, method="em", tol=tol)
    assert plain.params == pytest.approx(best.params, rel=max(1.1 * tol, 1e-11))
    assert plain.n_iter > 50 * best.n_iter


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_em_recovers_from_a_start_in_the_wrong_units(scale):
    sample = Sample.from_limits(GAMMA.draw(100), left=2.0)
    fit = fastem.fit(sample, method="em", start={"shape": 2.0, "scale": scale})
    assert_same_fit(fit, fastem.fit(sample), rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "em"])
def test_running_out_of_iterations_raises_with_the_last_iterate(method):
    sample = mixed_sample(GAMMA, 50)
    with pytest.raises(fastem.ConvergenceError, match="max_iter") as caught:
        fastem.fit(sample, method=method, max_iter=2)
    last = caught.value.fit
    assert (last.n_iter, last.converged, last.status.name) == (2, False, "NOT_CONVERGED")
    path = fastem.fit(sample, method=method, trace=True).trace.params
    assert last.params["shape"] == path["shape"][2]
