"""Newton's method for the families whose logarithm is a location-scale variable z = k log x - a."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from fastem.reference._rows import Params, Row, log_or_minus_inf


class Standard(NamedTuple):
    log_density: Callable[[float], float]
    slope: Callable[[float], float]  # of the log density
    log_survival: Callable[[float], float]


STANDARDS = {
    "weibull": Standard(
        lambda z: z - math.exp(z), lambda z: -math.expm1(z), lambda z: -math.exp(z)
    ),
    "loglogistic": Standard(
        lambda z: z - 2 * math.log1p(math.exp(z)),
        lambda z: -math.tanh(z / 2),
        lambda z: -math.log1p(math.exp(z)),
    ),
}


def _terms(standard: Standard, a: float, k: float, lower: float, upper: float) -> list[float]:
    """Return the log density or log probability of a row, and its derivatives in a and k."""
    low, high = log_or_minus_inf(lower), math.log(upper)
    if lower == upper:
        z = k * low - a
        slope = standard.slope(z)
        return [standard.log_density(z) + math.log(k) - low, -slope, slope * low + 1 / k]
    outer, inner = (standard.log_survival(k * y - a) for y in (low, high))
    terms = [outer + math.log(-math.expm1(inner - outer)), 0.0, 0.0]
    for y, sign in ((low, -1), (high, 1)):
        if math.isfinite(y):
            density = sign * math.exp(standard.log_density(k * y - a) - terms[0])
            terms[1] -= density
            terms[2] += density * y
    return terms


def newton_steps(
    family: str, rows: Iterable[Row], params: Params
) -> Iterator[tuple[Params, float]]:
    """Yield the start and then each iterate, with their log-likelihoods.

    The information comes from differences of the score, so convergence is fast but not quadratic.
    """
    standard, data = STANDARDS[family], list(rows)

    def evaluate(a: float, k: float) -> list[float]:
        sums = [0.0, 0.0, 0.0]
        for lower, upper, weight, below, above in data:
            own = _terms(standard, a, k, max(lower, below), min(upper, above))
            window = _terms(standard, a, k, below, above)
            sums = [s + weight * (x - y) for s, x, y in zip(sums, own, window, strict=True)]
        return sums

    k, a, h = params[0], params[0] * math.log(params[1]), 1e-6
    while True:
        value, by_a, by_k = evaluate(a, k)
        yield (k, math.exp(a / k)), value
        _, moved_a, moved_k = evaluate(a + h, k)
        aa, ak, kk = by_a - moved_a, by_k - moved_k, by_k - evaluate(a, k + h)[2]
        scale = h / abs(aa * kk - ak * ak)
        step_a, step_k = scale * (kk * by_a - ak * by_k), scale * (aa * by_k - ak * by_a)
        while k + step_k <= 0 or evaluate(a + step_a, k + step_k)[0] < value - 1e-12 * abs(value):
            step_a, step_k = step_a / 2, step_k / 2
        a, k = a + step_a, k + step_k
