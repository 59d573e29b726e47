"""Sample builders and independent answers that the tests share."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from numpy.testing import assert_allclose
from scipy import stats

from fastem import Sample
from fastem._table import PASSES

DATA = Path(__file__).parent / "data"
SHARED = Path(__file__).parents[2] / "shared" / "data"  # real data sets, where present
HARD_CASES = json.loads((DATA / "hard_cases.json").read_text())


@dataclass(frozen=True)
class Model:
    """A family as SciPy has it, with true parameters to draw from."""

    name: str
    truth: dict
    scipy: object  # from the parameters to the distribution and its arguments
    methods: tuple = ("auto", "em", "gradient")

    def freeze(self, *params):
        family, arguments = self.scipy(*params)
        return family(**arguments)

    @property
    def dist(self):
        return self.freeze(*self.truth.values())

    def draw(self, size, seed=0):
        return self.dist.rvs(size, random_state=np.random.default_rng(seed)).astype(float)

    @property
    def discrete(self):
        return self.name == "poisson"

    @property
    def positive(self):
        return self.name not in ("normal", "poisson")

    def loglik(self, params, lower, upper, weights=1.0, below=-np.inf, above=np.inf, loc=0.0):
        family, arguments = self.scipy(*params)
        arguments["loc"] = arguments.get("loc", 0) + loc

        def log_mass(low, high):
            ends = np.broadcast_arrays(low, high, lower)[:2]
            cdf, sf = family.cdf(ends, **arguments), family.sf(ends, **arguments)
            return np.log(np.where(cdf[0] < 0.5, cdf[1] - cdf[0], sf[0] - sf[1]))

        with np.errstate(all="ignore"):
            density = (family.logpmf if self.discrete else family.logpdf)(lower, **arguments)
            mass = log_mass(np.maximum(lower, below), np.minimum(upper, above))
            own = np.where(lower == upper, density, mass)
            return np.sum(weights * (own - log_mass(below, above)))

    def improvement(self, fit, *data, **options):
        """How much higher than `fit` an independent optimiser gets, starting there."""
        params, size = np.array(list(fit.params.values())), len(self.truth)
        steps = np.minimum(list(fit.se.values()), np.abs(params))

        def loss(z):
            moved = params + steps * z
            shift = {"loc": moved[size]} if "loc" in fit.params else {}
            value = -self.loglik(moved[:size], *data, **options, **shift)
            return value if np.isfinite(value) else 1e300

        zero = np.zeros(len(params))
        simplex = np.vstack([zero, 0.1 * np.eye(len(params))])
        settings = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-8}
        best = scipy.optimize.minimize(loss, zero, method="Nelder-Mead", options=settings)
        return loss(zero) - best.fun


SHAPED = {"shape": 2.5, "scale": 2.0}
GAMMA = Model("gamma", SHAPED, lambda k, scale: (stats.gamma, {"a": k, "scale": scale}))
MODELS = [
    GAMMA,
    Model(
        "weibull",
        SHAPED,
        lambda k, s: (stats.weibull_min, {"c": k, "scale": s}),
        ("auto", "gradient"),
    ),
    Model(
        "loglogistic", SHAPED, lambda k, s: (stats.fisk, {"c": k, "scale": s}), ("auto", "gradient")
    ),
    Model("normal", {"mu": 1.0, "sigma": 2.0}, lambda mu, s: (stats.norm, {"loc": mu, "scale": s})),
    Model(
        "lognormal",
        {"mu": 1.0, "sigma": 0.6},
        lambda mu, s: (stats.lognorm, {"s": s, "scale": np.exp(mu)}),
    ),
    Model("exponential", {"scale": 2.0}, lambda scale: (stats.expon, {"scale": scale})),
    Model("poisson", {"mean": 6.5}, lambda mean: (stats.poisson, {"mu": mean})),
]
BY_NAME = {model.name: model for model in MODELS}
CONTINUOUS = [model for model in MODELS if not model.discrete]
POSITIVE = [model for model in MODELS if model.positive]


def among(models):
    """Run a test on these families only."""
    return pytest.mark.parametrize("model", models, ids=lambda model: model.name)


each_method = pytest.mark.parametrize(
    ("model", "method"),
    [pytest.param(m, method, id=f"{m.name}-{method}") for m in MODELS for method in m.methods],
)


def truncated_rows(model, size, seed=0):
    """Ends, weights and windows for rows of all kinds, seen through windows of all kinds."""
    rng = np.random.default_rng(seed)
    cuts = rng.uniform(0, 0.4, size), rng.uniform(0.7, 1, size)
    below = np.where(rng.random(size) < 0.6, model.dist.ppf(cuts[0]), -np.inf)
    above = np.where(rng.random(size) < 0.4, model.dist.ppf(cuts[1]), np.inf)
    x, limit = model.dist.ppf(
        rng.uniform(model.dist.cdf(below), model.dist.cdf(above), (2, *below.shape))
    )
    low, high = np.minimum(x, limit) - model.discrete, np.maximum(x, limit)
    kind = rng.integers(5, size=size)
    if model.discrete:  # no rows that fill their window, which EM would count as drawn
        kind[(low <= np.maximum(below, -1)) | (high >= above)] = 0
    lower, upper = (
        np.choose(kind, [x, x, low, -np.inf, low]),
        np.choose(kind, [x, x, np.inf, high, high]),
    )
    return lower, upper, rng.uniform(0.5, 2, size), below, above


def as_sample(lower, upper, weights=None, below=None, above=None):
    return Sample.from_intervals(
        lower, upper, weights=weights, truncated_below=below, truncated_above=above
    )


def mixed_rows(model, size, seed=0):
    """The ends of rows of all four kinds."""
    x, limit = model.draw(size, seed), model.draw(size, seed + 1000)
    kind = np.random.default_rng(seed).integers(4, size=size)
    low, high = np.minimum(x, limit) - model.discrete, np.maximum(x, limit)
    if model.discrete:  # an end below 0 would make the row say nothing
        kind[low < 0] = 0
    return np.choose(kind, [x, low, -np.inf, low]), np.choose(kind, [x, np.inf, high, high])


def mixed_sample(model, size, seed=0):
    return Sample.from_intervals(*mixed_rows(model, size, seed))


def censor(model, design, size, seed):
    """A sample under one of the designs that the test of fit can redraw."""
    x, limits = model.draw(size, seed), model.draw(size, seed + 10**6)
    low, middle, high = model.dist.ppf([0.2, 0.5, 0.8])
    if design == "none":
        return Sample(x)
    if design == "known limits":
        return Sample.from_limits(x, right=limits)
    if design == "both":
        return Sample(np.clip(x, low, high), left_censored=x <= low, right_censored=x > high)
    if design == "left":
        return Sample(np.maximum(x, limits), left_censored=x <= limits)
    limits = middle if design == "one limit" else limits
    return Sample(np.minimum(x, limits), right_censored=x > limits)


def numbers(fit):
    return np.array([*fit.params.values(), *fit.se.values(), fit.loglik])


def assert_same_fit(actual, expected, rtol=1e-10):
    assert_allclose(numbers(actual), numbers(expected), rtol=rtol)


def assert_identical(actual, expected):
    np.testing.assert_array_equal(numbers(actual), numbers(expected))
    np.testing.assert_array_equal(actual.status, expected.status)


def passes(fit):
    """How many times the kernel read the data through."""
    return fit._row(PASSES)


def real_sample(name):
    """One of the real data sets. The test is skipped where they are absent."""
    if not SHARED.exists():
        pytest.skip("the real data sets are not here")
    table = pd.read_csv(SHARED / "sets" / f"{name}.csv")
    return as_sample(table.lower, table.upper, table.get("weight"), table.get("truncated_below"))


def python(code, cwd=DATA, **environment):
    """Run code in a new interpreter, by default where no checkout hides the installed package."""
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
