"""The E and M steps of each exponential family."""

import math
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from fastem.reference._rows import Params, log_or_minus_inf
from fastem.reference._special import digamma, log_gammainc, log_gammaincc, trigamma

Statistics = tuple[float, ...]


class ExponentialFamily(NamedTuple):
    # Of an exact value: the sufficient statistics, then any other term of its log density.
    statistics: Callable[[float], Statistics]
    # The mean log density of exact values, from the means of those.
    log_density: Callable[[Params, Statistics], float]
    # The log probability of (lower, upper], and the sufficient statistics expected there.
    e_step: Callable[[Params, float, float], tuple[float, Statistics]]
    m_step: Callable[[Statistics], Params]  # from the means of the sufficient statistics


def gamma_log_probability(shape: float, lower: float, upper: float) -> tuple[float, float]:
    """Return log Pr(lower < X <= upper) at scale 1, and its derivative in the shape."""
    if lower <= 0:
        return (0.0, 0.0) if upper == math.inf else log_gammainc(shape, upper)
    if upper == math.inf:
        return log_gammaincc(shape, lower)
    if lower > shape:  # take the difference in the smaller tail
        outer, inner = log_gammaincc(shape, lower), log_gammaincc(shape, upper)
    else:
        outer, inner = log_gammainc(shape, upper), log_gammainc(shape, lower)
    ratio = math.exp(inner[0] - outer[0])
    return outer[0] + math.log1p(-ratio), (outer[1] - ratio * inner[1]) / (1 - ratio)


def gamma_e_step(params: Params, lower: float, upper: float) -> tuple[float, Statistics]:
    shape, scale = params
    value, derivative = gamma_log_probability(shape, lower / scale, upper / scale)
    raised, _ = gamma_log_probability(shape + 1, lower / scale, upper / scale)
    mean = shape * scale * math.exp(raised - value)
    return value, (mean, math.log(scale) + digamma(shape) + derivative)


def gamma_m_step(means: Statistics) -> Params:
    """Solve log k - psi(k) = log(mean) - mean(log) by Newton-Raphson in log k."""
    spread = math.log(means[0]) - means[1]
    shape = (3 - spread + math.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
    step = 1.0
    while abs(step) > 1e-8:
        step = (spread - math.log(shape) + digamma(shape)) / (1 - shape * trigamma(shape))
        shape *= math.exp(step)
    return shape, means[0] / shape


def gamma_log_density(params: Params, means: Statistics) -> float:
    shape, scale = params
    return (shape - 1) * means[1] - means[0] / scale - math.lgamma(shape) - shape * math.log(scale)


def exponential_e_step(params: Params, lower: float, upper: float) -> tuple[float, Statistics]:
    value, (mean, _) = gamma_e_step((1.0, *params), lower, upper)
    return value, (mean,)


def normal_e_step(params: Params, lower: float, upper: float) -> tuple[float, Statistics]:
    mu, sigma = params
    low, high = (lower - mu) / sigma, (upper - mu) / sigma
    near, far = (low, high) if low > 0 else (-high, -low)  # in the smaller tail
    probability = (math.erfc(near / math.sqrt(2)) - math.erfc(far / math.sqrt(2))) / 2
    first, second = 0.0, 1.0  # the moments of the standardised value
    for z, sign in ((low, 1), (high, -1)):
        if math.isfinite(z):
            density = sign * math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / probability
            first, second = first + density, second + z * density
    square = mu**2 + 2 * mu * sigma * first + sigma**2 * second
    return math.log(probability), (mu + sigma * first, square)


def normal_log_density(params: Params, means: Statistics) -> float:
    mu, sigma = params
    square = means[1] - 2 * mu * means[0] + mu**2
    return -square / (2 * sigma**2) - math.log(sigma * math.sqrt(2 * math.pi))


def normal_m_step(means: Statistics) -> Params:
    return means[0], math.sqrt(means[1] - means[0] ** 2)


def poisson_e_step(params: Params, lower: float, upper: float) -> tuple[float, Statistics]:
    (mean,) = params
    probability = total = 0.0
    for x in count(math.floor(max(lower, -1)) + 1):
        mass = math.exp(x * math.log(mean) - mean - math.lgamma(x + 1))
        if x > upper or (x > mean and mass < 1e-18 * probability):
            break
        probability, total = probability + mass, total + x * mass
    return math.log(probability), (total / probability,)


EXPONENTIAL_FAMILIES = {
    "gamma": ExponentialFamily(
        lambda x: (x, math.log(x)), gamma_log_density, gamma_e_step, gamma_m_step
    ),
    "exponential": ExponentialFamily(
        lambda x: (x,),
        lambda params, means: -means[0] / params[0] - math.log(params[0]),
        exponential_e_step,
        lambda means: means[:1],
    ),
    "normal": ExponentialFamily(
        lambda x: (x, x * x), normal_log_density, normal_e_step, normal_m_step
    ),
    "lognormal": ExponentialFamily(
        lambda x: (math.log(x), math.log(x) ** 2),
        lambda params, means: normal_log_density(params, means) - means[0],
        lambda params, *ends: normal_e_step(params, *map(log_or_minus_inf, ends)),
        normal_m_step,
    ),
    "poisson": ExponentialFamily(
        lambda x: (x, math.lgamma(x + 1)),
        lambda params, means: means[0] * math.log(params[0]) - params[0] - means[1],
        poisson_e_step,
        lambda means: means[:1],
    ),
}
