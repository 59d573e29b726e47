"""The incomplete gamma function and its shape derivative.

The kernel's two main regions cover every argument here. Without its other two, the cost grows
as the square root of the shape, and digits are lost below a shape of about 0.01.
"""

import math

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B_2, B_4, ...
_ASYMPTOTIC = 12.0


def digamma(a: float) -> float:
    """Return psi(a), by recurrence and DLMF 5.11.2."""
    total = 0.0
    while a < _ASYMPTOTIC:
        total -= 1 / a
        a += 1
    series = sum(b / (2 * n * a ** (2 * n)) for n, b in enumerate(_BERNOULLI, 1))
    return total + math.log(a) - 0.5 / a - series


def trigamma(a: float) -> float:
    """Return psi'(a), by recurrence and DLMF 5.15.8."""
    total = 0.0
    while a < _ASYMPTOTIC:
        total += 1 / a**2
        a += 1
    series = sum(b / a ** (2 * n + 1) for n, b in enumerate(_BERNOULLI, 1))
    return total + 1 / a + 0.5 / a**2 + series


def positive_series(a: float, x: float) -> tuple[float, float]:
    """Return log P and its derivative in a (DLMF 8.7.1)."""
    term = total = 1.0
    harmonic = first = 0.0
    n = 0
    while term > 1e-18 * total:
        n += 1
        term *= x / (a + n)
        harmonic += 1 / (a + n)
        total += term
        first -= term * harmonic
    value = a * math.log(x) - x - math.lgamma(a + 1) + math.log(total)
    return value, math.log(x) - digamma(a + 1) + first / total


def continued_fraction(a: float, x: float) -> tuple[float, float]:
    """Return log Q and its derivative in a, for x >= a + 1 (DLMF 8.9.2, summed backwards)."""
    rest = first = 0.0
    for n in range(int(12 + 100 / x + 8 * math.sqrt(a)), 0, -1):
        bottom = x - a + 2 * n + 1 - rest
        rest = n * (n - a) / bottom
        first = (rest * (1 + first) - n) / bottom
    bottom = x - a + 1 - rest
    value = a * math.log(x) - x - math.lgamma(a) - math.log(bottom)
    return value, math.log(x) - digamma(a) + (1 + first) / bottom


def to_other_tail(value: float, derivative: float) -> tuple[float, float]:
    tail = math.exp(value)
    return math.log1p(-tail), derivative * tail / math.expm1(value)


def log_gammainc(a: float, x: float) -> tuple[float, float]:
    """Return log P(a, x) and its derivative in a, for 0 < x < inf."""
    return positive_series(a, x) if x < a + 1 else to_other_tail(*continued_fraction(a, x))


def log_gammaincc(a: float, x: float) -> tuple[float, float]:
    """Return log Q(a, x) and its derivative in a, for 0 < x < inf."""
    return to_other_tail(*positive_series(a, x)) if x < a + 1 else continued_fraction(a, x)
