"""The other families, with a different right-censoring limit for each row."""

from functools import partial
from typing import Any

import lifelines
import numpy as np
import scipy.stats
import surpyval
from race import Race, Runner, as_benchmark
from survival import regression

import fastem
from fastem._families import FAMILIES

SIZES = (100, 10**4, 10**6)
TRUTH = {"normal": (1, 2), "lognormal": (1, 0.6), "exponential": (2,), "poisson": (6.5,)}


def draw(family: str, size: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    x, limits = FAMILIES[family].draw(rng, (2, size), *TRUTH.get(family, (2.5, 2))).astype(float)
    return np.minimum(x, limits), x > limits


def ours(family: str, size: int) -> Runner:
    values, mask = draw(family, size)

    def work() -> Any:
        fit = fastem.fit(fastem.Sample(values, right_censored=mask), family)
        return fit.params, fit.se

    return Runner(work, lambda result: list(result[0].values()))


def weibull(size: int) -> dict[str, Runner]:
    values, mask = draw("weibull", size)
    flags, observed, ones = mask.astype(int), (~mask).astype(np.int32), np.ones((size, 1))
    censored = scipy.stats.CensoredData.right_censored
    return {
        "fastem": ours("weibull", size),
        "SciPy": Runner(lambda: scipy.stats.weibull_min.fit(censored(values, mask), floc=0)[::2]),
        "surpyval": Runner(lambda: surpyval.Weibull.fit(x=values, c=flags).params[::-1]),
        "lifelines": Runner(
            lambda: lifelines.WeibullFitter().fit(values, observed),
            lambda model: (model.rho_, model.lambda_),
        ),
        "survival": Runner(
            lambda: regression.survreg_fit(
                regression.SurvregData(values, observed, ones),
                regression.SurvregDistribution("weibull"),
            ),
            lambda model: (1 / np.ravel(model.scale)[0], np.exp(model.coefficients[0])),
        ),
    }


def beside_weibull(family: str, size: int) -> dict[str, Runner]:
    return {"fastem": ours(family, size), "the Weibull": ours("weibull", size)}


PEERS = ("SciPy", "surpyval", "lifelines", "survival")
test_families = as_benchmark(
    [
        *(
            Race(f"Weibull, n = {size:,}", partial(weibull, size), PEERS, target)
            for size, target in zip(SIZES, (8, 40, 80), strict=True)
        ),
        *(
            Race(
                f"{name}, n = {size:,}",
                partial(beside_weibull, name, size),
                ("the Weibull",),
                0.5,
                None,
            )
            for name in ("loglogistic", *TRUTH)
            for size in SIZES
        ),
    ]
)
