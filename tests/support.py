"""Sample builders and independent answers that the tests share."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose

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
    freeze: object

    @property
    def dist(self):
        return self.freeze(*self.truth.values())

    def draw(self, size, seed=0):
        return self.dist.rvs(size, random_state=np.random.default_rng(seed))

    def loglik(self, params, lower, upper, weights=1.0):
        dist = self.freeze(*params)
        with np.errstate(all="ignore"):
            mass = np.where(
                dist.cdf(lower) < 0.5,
                dist.cdf(upper) - dist.cdf(lower),
                dist.sf(lower) - dist.sf(upper),
            )
            return np.sum(weights * np.where(lower == upper, dist.logpdf(lower), np.log(mass)))

    def improvement(self, fit, *data):
        """How much higher than `fit` an independent optimiser gets, starting there."""
        params = np.array(list(fit.params.values()))
        steps = np.minimum(list(fit.se.values()), np.abs(params))

        def loss(z):
            value = -self.loglik(params + steps * z, *data)
            return value if np.isfinite(value) else 1e300

        zero = np.zeros(len(params))
        simplex = np.vstack([zero, 0.1 * np.eye(len(params))])
        options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-8}
        best = scipy.optimize.minimize(loss, zero, method="Nelder-Mead", options=options)
        return loss(zero) - best.fun


GAMMA = Model(
    "gamma", {"shape": 2.5, "scale": 2.0}, lambda k, scale: scipy.stats.gamma(k, scale=scale)
)
MODELS = [GAMMA]


def mixed_rows(model, size, seed=0):
    """The ends of rows of all four kinds."""
    x, limit = model.draw(size, seed), model.draw(size, seed + 1000)
    kind = np.random.default_rng(seed).integers(4, size=size)
    low, high = np.minimum(x, limit), np.maximum(x, limit)
    return np.choose(kind, [x, low, -np.inf, low]), np.choose(kind, [x, np.inf, high, high])


def mixed_sample(model, size, seed=0):
    return Sample.from_intervals(*mixed_rows(model, size, seed))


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
