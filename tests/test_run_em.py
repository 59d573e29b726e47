import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import GAMMA

import fastem
from fastem import ConvergenceError, Sample, reference, run_em

censored_gamma = runpy.run_path(str(Path(__file__).parents[1] / "examples/own_em.py"))[
    "censored_gamma"
]
LINKAGE = (lambda p: 125 * p / (2 + p), lambda hidden: (hidden + 34) / (hidden + 72))


def linkage_loglik(p):
    return 125 * np.log(2 + p) + 38 * np.log(1 - p) + 34 * np.log(p)


def gamma_problem(seed, share=0.95, unit=1.0):
    x, limit = unit * GAMMA.draw(2000, seed), unit * GAMMA.dist.isf(share)
    exact, censored = x[x < limit], np.sum(x >= limit)

    def loglik(p):
        return stats.gamma.logpdf(exact, p[0], 0, p[1]).sum() + censored * stats.gamma.logsf(
            limit, p[0], 0, p[1]
        )

    best = list(fastem.fit(Sample.from_limits(x, right=limit)).params.values())
    return censored_gamma(exact, limit, censored), loglik, best


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("loglik", [None, linkage_loglik])
def test_genetic_linkage(accelerate, loglik):
    result = run_em(*LINKAGE, [0.5], loglik=loglik, accelerate=accelerate)
    assert result.params == pytest.approx([(15 + np.sqrt(53809)) / 394], rel=1e-10)
    assert result.loglik == (loglik and linkage_loglik(result.params[0]))


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_acceleration_of_a_slow_problem(seed, guarded):
    steps, loglik, best = gamma_problem(seed, unit=10.0 ** (3 * seed - 6))
    start = (1, 10.0 ** (3 * seed - 6))
    plain = run_em(*steps, start, accelerate=False)
    fast = run_em(*steps, start, loglik=loglik if guarded else None, trace=True)
    assert_allclose([plain.params, fast.params], [best, best], rtol=3e-10)
    assert plain.n_iter > max(1000, 15 * fast.n_iter)
    assert not np.any(np.diff(fast.trace.loglik) < -1e-10)
    assert np.array_equal(fast.trace.params[:, [0, -1]].T, [start, fast.params])


@pytest.mark.parametrize("accelerate", [False, True])
@pytest.mark.parametrize("tol", [1e-3, 1e-6])
def test_tol_bounds_the_error_and_not_the_step(accelerate, tol):
    steps, _, best = gamma_problem(0)
    assert_allclose(run_em(*steps, (1, 1), accelerate=accelerate, tol=tol).params, best, 2 * tol)


@pytest.mark.parametrize("accelerate", [False, True])
def test_the_kernel_follows_the_reference(accelerate):
    steps, _, _ = gamma_problem(1, share=0.7)
    params, count = reference.run_em(*steps, (1.0, 1.0), accelerate, tol=1e-7)
    result = run_em(*steps, (1, 1), accelerate=accelerate, tol=1e-7)
    assert_allclose(result.params, params, rtol=1e-11)
    assert result.n_iter == count


@pytest.mark.parametrize("trouble", [ValueError, ZeroDivisionError, np.nan])
def test_a_failed_extrapolation_falls_back(trouble):
    legal, calls = {0.5}, []

    def e_step(p):
        calls.append(p)
        if p in legal:
            return LINKAGE[0](p)
        if isinstance(trouble, float):
            return trouble
        raise trouble

    def m_step(hidden):
        legal.add(LINKAGE[1](hidden))
        return LINKAGE[1](hidden)

    result = run_em(e_step, m_step, 0.5)
    assert (result.params, result.n_iter) == (pytest.approx(0.6268214979, abs=2e-10), len(calls))
    assert not legal.issuperset(calls)


def test_parameters_that_go_to_zero_or_change_sign():
    target, rates = np.array([[0.0, -3.0], [1e-9, 1e9]]), np.array([[0.9, 0.99], [0.95, 0.5]])
    result = run_em(
        lambda p: p, lambda p: target + rates * (p - target), target * -2 + [[1, 0], [0, 0]]
    )
    assert_allclose(result.params, target, rtol=1e-8, atol=1e-12)


def test_failures():
    with pytest.raises(ConvergenceError, match="E or M step is wrong"):
        run_em(LINKAGE[0], lambda h: (h + 20) / (h + 72), 0.62, loglik=linkage_loglik)
    with pytest.raises(ConvergenceError, match="max_iter") as caught:
        run_em(lambda p: p, lambda p: p + 1, 0.0, max_iter=20)
    assert caught.value.fit.n_iter == 20
    with pytest.raises(ConvergenceError, match="not finite"):
        run_em(lambda p: p, lambda p: np.nan, 1.0)
    with pytest.raises(ValueError, match="m_step returned shape"):
        run_em(lambda p: p, lambda p: [1, 2, 3], [1, 2])
    with pytest.raises(ZeroDivisionError):
        run_em(lambda p: 1 // 0, float, 1.0)
