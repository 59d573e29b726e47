"""`fastem.maximize` on a three-parameter Student t, and on the Gaussian check."""

import math
from functools import partial
from typing import Any

import numba
import numpy as np
import scipy.stats
from iminuit import Minuit
from race import Race, Runner, as_benchmark

import fastem
from fastem import reference

START = (10.0, 0.0, 1.0)
compile_term = numba.cfunc("float64(float64, CPointer(float64))", error_model="numpy")


def student(x: Any, p: Any) -> Any:
    df, z = p[0], (x - p[1]) / p[2]
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - np.log(p[2] * np.sqrt(df * np.pi))
    return constant - (df + 1) / 2 * np.log1p(z * z / df)


def gaussian(x: float, p: Any) -> float:
    return -0.5 * ((x - p[0]) / p[1]) ** 2 - math.log(p[1])


def by_mu(x: float, p: Any) -> float:
    return (x - p[0]) / p[1] ** 2


def by_sigma(x: float, p: Any) -> float:
    return (((x - p[0]) / p[1]) ** 2 - 1) / p[1]


def ours(*arguments: Any, **options: Any) -> Runner:
    def work() -> Any:
        fit = fastem.maximize(*arguments, workers=1, **options)
        return fit.params, fit.se

    return Runner(work, lambda result: result[0])


def t_runners(size: int, compiled: bool) -> dict[str, Runner]:
    x = scipy.stats.t.rvs(4, 1, 2, size, random_state=0)
    density = compile_term(student) if compiled else student
    # Through its pointer, the compiled density is the very function that fastem calls.
    term = density.ctypes if compiled else numba.njit(student, error_model="numpy")

    @numba.njit
    def cost(p: Any) -> float:
        total = 0.0
        for value in x:
            total -= term(value, p.ctypes) if compiled else term(value, p)
        return total

    def minuit() -> Any:
        search = Minuit(cost, np.array(START), name=("df", "loc", "scale"))
        search.errordef = Minuit.LIKELIHOOD
        search.limits["df", "scale"] = (0, None)
        return search.migrad().hesse().values

    minuit()  # compiles
    return {
        "fastem": ours(density, START, x),
        "iminuit": Runner(minuit),
        "SciPy": Runner(lambda: scipy.stats.t.fit(x)),
    }


def gaussian_check(compiled: bool) -> dict[str, Runner]:
    x = np.random.default_rng(0).normal(0.1, 2, 1000)
    values = x.tolist()
    logpdf, *grad = (compile_term(f) if compiled else f for f in (gaussian, by_mu, by_sigma))
    return {
        "fastem": ours(logpdf, (0, 10), x, grad=grad, vectorized=False, method="fixed_step"),
        "reference": Runner(
            lambda: list(reference.fixed_steps(gaussian, (0.0, 10.0), values, [by_mu, by_sigma]))[
                -1
            ]
        ),
    }


test_maximize = as_benchmark(
    [
        Race(
            "t, NumPy density, n = 100,000", partial(t_runners, 10**5, False), ("iminuit",), 5, 5e-3
        ),
        Race("t, compiled density, n = 100", partial(t_runners, 100, True), ("iminuit",), 2, 2e-2),
        Race("t, NumPy density, n = 100", partial(t_runners, 100, False), ("SciPy",), 10),
        Race("fixed_step, compiled", partial(gaussian_check, True), ("reference",), 30, 1e-9),
        Race(
            "fixed_step, scalar Python",
            partial(gaussian_check, False),
            ("reference",),
            1 / 1.2,
            1e-9,
        ),
    ]
)
