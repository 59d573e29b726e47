"""Log densities that the tests of `fastem.maximize` share."""

import math

import numpy as np
from numpy.testing import assert_allclose
from scipy import special

RNG = np.random.default_rng
X = RNG(0).normal(0.1, 2.0, 1000)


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


def assert_gaussian(fit, x, rtol=1e-7):
    deviation = x.std()
    assert_allclose(fit.params, [x.mean(), deviation], rtol=rtol, atol=rtol * deviation)
    assert_allclose(fit.se, deviation / np.sqrt([len(x), 2 * len(x)]), rtol=100 * rtol)
