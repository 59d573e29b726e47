"""Maximum likelihood for densities that you write. The last part needs Numba."""

import math

import numba
import numpy as np

import fastem

rng = np.random.default_rng(0)


# 1. The Gaussian check: the textbook ascent must arrive at the closed form.
def gaussian(x, params):
    mu, sigma = params
    return -0.5 * ((x - mu) / sigma) ** 2 - np.log(sigma) - 0.5 * math.log(2 * math.pi)


partials = [
    lambda x, params: (x - params[0]) / params[1] ** 2,
    lambda x, params: (((x - params[0]) / params[1]) ** 2 - 1) / params[1],
]
x = rng.normal(0.1, 2.0, 1000)
print(f"closed form          mu {x.mean():.3f}  sigma {x.std():.3f}")
for name, grad in (("explicit derivatives", partials), ("forward differences ", None)):
    mu, sigma = fastem.maximize(gaussian, (0, 10), x, grad=grad, method="fixed_step").params
    print(f"{name} mu {mu:.3f}  sigma {sigma:.3f}")


# 2. A density that SciPy lacks: Kumaraswamy's, on (0, 1).
def kumaraswamy(x, params):
    a, b = params[0], params[1]
    return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * np.log1p(-(x**a))


shares = (1 - rng.random((2000, 200)) ** (1 / 5)) ** (1 / 2)
print(fastem.maximize(kumaraswamy, {"a": 1, "b": 1}, shares[0]))

# 3. The same one compiled, so that a batch runs on threads.
compiled = numba.cfunc("float64(float64, CPointer(float64))")(kumaraswamy)
print(fastem.maximize(compiled, {"a": 1, "b": 1}, shares, axis=1))
