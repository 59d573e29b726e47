"""The EM driver for any model whose parameters are not 0 at its fixed point."""

import math
from collections.abc import Callable, Sequence
from typing import Any

Vector = Sequence[float]


def run_em(
    e_step: Callable[[Vector], Any],
    m_step: Callable[[Any], Vector],
    start: Vector,
    accelerate: bool = True,
    tol: float = 1e-10,
    max_iter: int = 100_000,
) -> tuple[Vector, int]:
    """Return the fixed point, and the number of E-steps taken.

    Three plain iterates give the step length 1 / (1 - rate). Times the last step, that estimates
    the remaining distance; and SQUAREM extrapolates by it, in the logs of positive parameters.
    """
    old, now, steps = start, m_step(e_step(start)), 1
    lengths, longest = [1.0], 16.0
    while steps < max_iter:
        new, steps = m_step(e_step(now)), steps + 1
        triples = list(zip(old, now, new, strict=True))
        change = math.hypot(*((b - a) / b for a, b, _ in triples))
        bend = math.hypot(*((c - 2 * b + a) / b for a, b, c in triples))
        length = change / bend if bend > 1e-14 else 1.0
        lengths += [length] * (bend > 1e-14)
        if max(abs((c - b) / b) for _, b, c in triples) * max(lengths[-20:]) <= tol:
            return now, steps
        old, now = now, new
        if accelerate and length > 1:
            leap = [_extrapolate(a, b, c, min(length, longest)) for a, b, c in triples]
            steps += 2
            try:
                landing = m_step(e_step(leap))
                old, now = landing, m_step(e_step(landing))
                longest *= 4 if length > longest else 1
            except (ValueError, ArithmeticError):
                longest = max(min(length, longest) / 2, 2)
    raise RuntimeError(f"EM did not converge in {max_iter} steps.")


def _extrapolate(a: float, b: float, c: float, length: float) -> float:
    if min(a, b, c) <= 0:
        return a + length * (2 * (b - a) + length * (c - 2 * b + a))
    first, second = math.log(b / a), math.log(c / b)
    return a * math.exp(max(-5, min(5, length * (2 * first + length * (second - first)))))
