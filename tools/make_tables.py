"""Write the coefficient tables of the kernel: ``python tools/make_tables.py``.

Polynomials interpolate at Chebyshev points in 60-digit arithmetic, and the worst error of
each one, after rounding to doubles, is recorded beside it. Temme's coefficients are exact.
"""

import textwrap
from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import mpmath as mp

TARGET = Path(__file__).parents[1] / "src_pyx/fastem/_core/tables.pxd"
TEMME_ORDERS = 12
TEMME_TERMS = 24
MILLS_PIVOT = 4

Function = Callable[[Any], Any]


def temme_coefficients() -> list[list[Fraction]]:
    """Return the Taylor coefficients in eta of c_0, c_1, ... (DLMF 8.12.12)."""
    size = TEMME_TERMS + 2 * TEMME_ORDERS + 2
    # e = x/a - 1 as a series in eta, from e * de/deta = eta * (1 + e).
    excess = [Fraction(0), Fraction(1)]
    for n in range(2, size + 2):
        cross = sum(j * excess[j] * excess[n + 1 - j] for j in range(2, n))
        excess.append((excess[n - 1] - cross) / (n + 1))
    reciprocal = [Fraction(1)]  # of e / eta
    for n in range(1, size):
        reciprocal.append(
            -sum((excess[j + 1] * reciprocal[n - j] for j in range(1, n + 1)), Fraction(0))
        )
    rows = [reciprocal[1:]]
    for _ in range(TEMME_ORDERS - 1):
        last = rows[-1]
        rows.append([(n + 2) * last[n + 2] - last[1] * rows[0][n] for n in range(len(last) - 2)])
    return [row[:TEMME_TERMS] for row in rows]


def stirling(order: int) -> Function:
    """Return a**(order + 1) times that derivative of Stirling's remainder, in 1/a - 1/2."""

    def function(u: Any) -> Any:
        a = 1 / (u + 0.5)
        if order == 0:
            return a * (mp.loggamma(a) - (a - 0.5) * mp.log(a) + a - mp.log(2 * mp.pi) / 2)
        if order == 1:
            return a**2 * (mp.psi(0, a) - mp.log(a) + 1 / (2 * a))
        return a**3 * (mp.psi(1, a) - 1 / a - 1 / (2 * a**2))

    return function


def mean_excess(t: Any) -> Any:
    z = MILLS_PIVOT * (1 + t) / (1 - t)
    return (mp.npdf(z) / mp.ncdf(-z) - z) * (z + MILLS_PIVOT)


def atanh_remainder(square: Any) -> Any:
    v = mp.sqrt(square)
    return (mp.atanh(v) - v) / v**3


POLYNOMIALS: list[tuple[str, str, Function, float, float, int]] = [
    ("EXP", "(exp(r) - 1 - r) / r^2", lambda r: (mp.expm1(r) - r) / r**2, -0.3466, 0.3466, 12),
    ("ATANH_NARROW", "(atanh(v) - v) / v^3 in v^2", atanh_remainder, 0, 0.0401, 8),
    ("ATANH_WIDE", "(atanh(v) - v) / v^3 in v^2", atanh_remainder, 0, 0.1112, 12),
    ("LOG_GAMMA_1P", "log Gamma(1 + a) / a in a - 1/2",
     lambda u: mp.loggamma(1.5 + u) / (u + 0.5), -0.5, 0.5, 24),
    ("DIGAMMA_1P", "psi(1 + a) in a - 1/2", lambda u: mp.psi(0, 1.5 + u), -0.5, 0.5, 24),
    ("TRIGAMMA_1P", "psi'(1 + a) in a - 1/2", lambda u: mp.psi(1, 1.5 + u), -0.5, 0.5, 24),
    ("STIRLING", "a s(a) in 1/a - 1/2, for Stirling's remainder s", stirling(0), -0.5, 0.5, 32),
    ("STIRLING_FIRST", "a^2 s'(a) in 1/a - 1/2", stirling(1), -0.5, 0.5, 32),
    ("STIRLING_SECOND", "a^3 s''(a) in 1/a - 1/2", stirling(2), -0.5, 0.5, 32),
    ("MEAN_EXCESS", f"(z + {MILLS_PIVOT}) E[Z - z | Z > z] for a normal Z, in "
     f"(z - {MILLS_PIVOT}) / (z + {MILLS_PIVOT})", mean_excess, -1, 1, 32),
]  # fmt: skip


def interpolate(function: Function, low: float, high: float, size: int) -> tuple[list[float], Any]:
    """Return coefficients, lowest power first, and their worst absolute error."""
    nodes = [
        (low + high + (high - low) * mp.cospi(mp.mpf(2 * j + 1) / (2 * size))) / 2
        for j in range(size)
    ]
    powers = mp.matrix([[x**n for n in range(size)] for x in nodes])
    coefficients = [float(c) for c in mp.lu_solve(powers, [function(x) for x in nodes])]
    probes = [low + (high - low) * mp.mpf(2 * j + 1) / 400 for j in range(200)]
    error = max(
        abs(sum(c * x**n for n, c in enumerate(coefficients)) - function(x)) for x in probes
    )
    return coefficients, error


def c_array(name: str, comment: str, values: Sequence[float]) -> str:
    numbers = textwrap.fill(
        ", ".join(map(repr, values)), 96, initial_indent=" " * 8, subsequent_indent=" " * 8
    )
    declaration = f"static CYTHON_UNUSED const double {name}_TABLE[]"
    return f"    /* {comment} */\n    {declaration} = {{\n{numbers}}};\n"


def render() -> str:
    arrays = {}
    with mp.workdps(60):
        for name, meaning, function, low, high, size in POLYNOMIALS:
            values, error = interpolate(function, low, high, size)
            arrays[name] = (f"{meaning}; error {float(error):.0e}", values)
        arrays["TEMME"] = (
            f"Temme's c_0 to c_{TEMME_ORDERS - 1}, {TEMME_TERMS} powers of eta each",
            [float(c) for row in temme_coefficients() for c in row],
        )
    return (
        "# Written by tools/make_tables.py: edit that script, not this file.\n"
        "# The tables are C because a .pxd file cannot initialise an array.\n\n"
        'cdef extern from *:\n    """\n'
        + "".join(c_array(name, *entry) for name, entry in arrays.items())
        + '    """\n'
        + "".join(
            f"    const double {name}_TABLE[{len(values)}]\n"
            for name, (_, values) in arrays.items()
        )
        + f"\ncdef enum:\n    TEMME_ORDERS = {TEMME_ORDERS}\n    TEMME_TERMS = {TEMME_TERMS}\n"
        + f"    MILLS_PIVOT = {MILLS_PIVOT}\n"
    )


if __name__ == "__main__":
    TARGET.write_text(render())
