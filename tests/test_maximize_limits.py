"""`confint` on the results of `fastem.maximize`."""

import gc
import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import GAMMA, mixed_sample

import fastem

DROP = stats.chi2.ppf(0.95, 1) / 2


def gamma(x, params):
    shape, scale = params
    return (shape - 1) * np.log(x / scale) - x / scale - special.gammaln(shape) - np.log(scale)


def student(x, params):
    return stats.t._logpdf((x - params[1]) / params[2], params[0]) - np.log(params[2])


@pytest.mark.parametrize("bounds", [None, {"shape": (0, None), "scale": (0, 100)}])
def test_the_gamma_has_the_built_in_limits(bounds):
    sample = mixed_sample(GAMMA, 30)
    tails = {
        "logcdf": lambda x, p: np.log(special.gammainc(p[0], x / p[1])),
        "logsf": lambda x, p: np.log(special.gammaincc(p[0], x / p[1])),
    }
    own = fastem.maximize(gamma, {"shape": 1, "scale": 1}, sample, bounds=bounds, **tails)
    for options in ({}, {"side": "lower"}, {"method": "bootstrap", "resamples": 60}):
        limits, expected = own.confint(**options), fastem.fit(sample).confint(**options)
        assert_allclose(limits["shape"], expected["shape"], rtol=1e-5)
        assert_allclose(limits["scale"][0], expected["scale"][0], rtol=1e-5)


def test_limits_take_the_form_of_the_start():
    x = GAMMA.draw((3, 40))
    batch = fastem.maximize(gamma, [1, 1], x, axis=1)
    assert_allclose(batch.confint(), list(fastem.fit(x, axis=1).confint().values()), rtol=1e-6)
    one = fastem.maximize(gamma, [1, 1], x[0])
    halves = stats.norm.ppf([0.025, 0.975]) * one.se[:, None]
    assert_allclose(one.confint(method="wald"), one.params[:, None] + halves)


def test_degrees_of_freedom_that_the_data_does_not_bound():
    x = stats.t(6).ppf((np.arange(60) + 0.5) / 60)
    fit = fastem.maximize(student, [5, 0.1, 1], x)
    assert fit.loglik - fastem.fit(x, "normal").loglik < DROP
    low, high = fit.confint()[0]
    assert high == np.inf
    held = fastem.maximize(lambda x, p: student(x, (low, *p)), [0.1, 1], x)
    assert fit.loglik - held.loglik == pytest.approx(DROP, abs=1e-6)


def test_limits_stay_within_the_bounds_and_the_domain():
    x = np.random.default_rng(0).normal(-0.2, 1, 20)
    fit = fastem.maximize(lambda x, p: -0.5 * (x - p[0]) ** 2, [1], x, bounds=[(0, None)])
    expected = x.mean() + np.sqrt(x.mean() ** 2 + 2 * DROP / 20)
    assert_allclose(fit.confint()[0], (0, expected), rtol=1e-6)
    x = np.abs(x)
    uniform = fastem.maximize(lambda x, p: np.where(x <= p[0], -np.log(p[0]), -np.inf), [9], x)
    assert_allclose(uniform.confint()[0], x.max() * np.exp([0, DROP / 20]), rtol=1e-6)


def pareto(x, params):
    scale, shape = params
    return -np.log(scale) - (1 + 1 / shape) * np.log1p(shape * x / scale)


@pytest.mark.parametrize("seed", range(8))
def test_a_support_that_moves_with_the_parameters(seed):
    x = stats.genpareto.rvs(-0.2, size=30, random_state=seed)
    fit = fastem.maximize(pareto, [1, 0.1], x, bounds=[None, (-0.99, None)])
    others = np.linspace(-0.99, 2, 30_000), np.geomspace(0.05, 9, 30_000)
    for j, pair in enumerate(fit.confint()):
        for limit in pair:
            with np.errstate(all="ignore"):
                params = (others[1], limit) if j else (limit, others[0])
                drop = fit.loglik - np.nanmax(pareto(x[:, None], params).sum(axis=0))
            assert drop < DROP if limit == -0.99 else drop == pytest.approx(DROP, abs=2e-3)


def test_limits_do_not_depend_on_where_zero_is():
    def extreme(x, p):
        t = np.log1p(p[2] * (x - p[0]) / p[1]) / p[2]
        return -np.log(p[1]) - (1 + p[2]) * t - np.exp(-t)

    x = stats.genextreme.rvs(0.2, size=25, random_state=4)
    near, far = (fastem.maximize(extreme, [a, 1.5, 0.1], x + a).confint()[0] - a for a in (0, 10))
    assert near[0] < -0.3
    assert_allclose(near, far, atol=1e-4)


def test_a_kink():
    x = stats.laplace.rvs(size=41, random_state=0)
    fit = fastem.maximize(lambda x, p: -np.abs(x - p[0]) / p[1] - np.log(2 * p[1]), [1, 1], x)
    drops = [41 * np.log(np.abs(x - centre).mean() / fit.params[1]) for centre in fit.confint()[0]]
    assert_allclose(drops, DROP, atol=1e-5)


def test_a_compiled_density_outlives_its_name_but_not_a_pickle():
    x = GAMMA.draw(30)
    density = numba.cfunc("float64(float64, CPointer(float64))")(
        lambda x, p: -x / p[0] - np.log(p[0])
    )
    fit = fastem.maximize(density, {"scale": 1}, x)
    del density
    gc.collect()
    assert_allclose(fit.confint()["scale"], fastem.fit(x, "exponential").confint()["scale"], 1e-6)
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.confint(method="wald") == fit.confint(method="wald")
    with pytest.raises(ValueError, match="left its density behind"):
        copy.confint()


def test_refusals():
    x = GAMMA.draw(30)
    fit = fastem.maximize(gamma, [1, 1], x)
    with pytest.raises(ValueError, match="needs a built-in family"):
        fit.mean()
    x[3] = np.nextafter(x[3], 0)
    for method in ("profile", "bootstrap"):
        with pytest.raises(fastem.DataError, match="has changed"):
            fit.confint(method=method)
