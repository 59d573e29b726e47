"""The EM iteration for the censored gamma."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from fastem.reference._special import digamma, log_gammainc, log_gammaincc, trigamma


class Row(NamedTuple):
    """A value in (lower, upper]. Equal ends are exact; 0 and inf are open ends."""

    lower: float
    upper: float
    weight: float = 1.0


class Iterate(NamedTuple):
    shape: float
    scale: float
    loglik: float


def log_probability(shape: float, lower: float, upper: float) -> tuple[float, float]:
    """Return log Pr(lower < X <= upper) at scale 1, and its derivative in the shape."""
    if lower == 0:
        return log_gammainc(shape, upper)
    if upper == math.inf:
        return log_gammaincc(shape, lower)
    if lower > shape:  # take the difference in the smaller tail
        outer, inner = log_gammaincc(shape, lower), log_gammaincc(shape, upper)
    else:
        outer, inner = log_gammainc(shape, upper), log_gammainc(shape, lower)
    ratio = math.exp(inner[0] - outer[0])
    return outer[0] + math.log1p(-ratio), (outer[1] - ratio * inner[1]) / (1 - ratio)


def gamma_tail_moments(
    shape: float, scale: float, lower: float, upper: float
) -> tuple[float, float, float]:
    """Return E[X] and E[log X] given lower < X <= upper, and the log probability of that."""
    value, derivative = log_probability(shape, lower / scale, upper / scale)
    raised, _ = log_probability(shape + 1, lower / scale, upper / scale)
    mean = shape * scale * math.exp(raised - value)
    return mean, math.log(scale) + digamma(shape) + derivative, value


def solve_shape(spread: float) -> float:
    """Solve log k - psi(k) = spread by Newton-Raphson in log k."""
    shape = (3 - spread + math.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
    step = 1.0
    while abs(step) > 1e-8:
        step = (spread - math.log(shape) + digamma(shape)) / (1 - shape * trigamma(shape))
        shape *= math.exp(step)
    return shape


def gamma_em_steps(rows: Iterable[Row], shape: float, scale: float) -> Iterator[Iterate]:
    """Yield the start and then, without end, each EM iterate.

    Examples
    --------
    >>> from fastem.reference import Row, gamma_em_steps
    >>> steps = gamma_em_steps([Row(1, 1), Row(2, 2), Row(3, float("inf"))], 1.0, 1.0)
    >>> print(*(f"{next(steps).loglik:.4f}" for _ in range(3)))
    -6.0000 -3.6981 -3.6954
    """
    count = exact_sum = exact_logs = 0.0
    censored: dict[tuple[float, float], float] = defaultdict(float)
    for lower, upper, weight in rows:
        if lower == upper:
            count += weight
            exact_sum += weight * lower
            exact_logs += weight * math.log(lower)
        else:
            censored[lower, upper] += weight
    total_weight = count + sum(censored.values())

    while True:
        loglik = (shape - 1) * exact_logs - exact_sum / scale
        loglik -= count * (math.lgamma(shape) + shape * math.log(scale))
        total, logs = exact_sum, exact_logs
        for (lower, upper), weight in censored.items():  # E-step
            mean, mean_log, term = gamma_tail_moments(shape, scale, lower, upper)
            total += weight * mean
            logs += weight * mean_log
            loglik += weight * term
        yield Iterate(shape, scale, loglik)
        shape = solve_shape(math.log(total / total_weight) - logs / total_weight)  # M-step
        scale = total / total_weight / shape


def fit_gamma_em(
    rows: Iterable[Row], shape: float, scale: float, tol: float = 1e-10, max_iter: int = 100_000
) -> Iterate:
    """Iterate from a start until the remaining error, judged by how steps shrink, is below tol."""
    steps = gamma_em_steps(rows, shape, scale)
    old, last_step = next(steps), 0.0
    for new in islice(steps, max_iter):
        step = max(abs(new.shape / old.shape - 1), abs(new.scale / old.scale - 1))
        if step * step <= tol * (last_step - step):  # the sum of a geometric series
            return new
        old, last_step = new, step
    raise RuntimeError(f"EM did not converge in {max_iter} steps.")
