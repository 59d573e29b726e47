"""The EM iteration for censored and truncated data."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import mul

from fastem.reference._exponential_families import EXPONENTIAL_FAMILIES
from fastem.reference._rows import Params, Row


def em_steps(family: str, rows: Iterable[Row], params: Params) -> Iterator[tuple[Params, float]]:
    """Yield the start and then, without end, each EM iterate, with their log-likelihoods.

    Examples
    --------
    >>> from fastem.reference import Row, em_steps
    >>> steps = em_steps("gamma", [Row(1, 1), Row(2, 2), Row(3, float("inf"))], (1.0, 1.0))
    >>> print(*(f"{next(steps)[1]:.4f}" for _ in range(3)))
    -6.0000 -3.6981 -3.6954
    """
    model = EXPONENTIAL_FAMILIES[family]
    everywhere = (-math.inf, math.inf)
    exact, weights = [], []
    ranges: dict[tuple[float, float], float] = defaultdict(float)  # ties are collapsed
    windows: dict[tuple[float, float], float] = defaultdict(float)
    for lower, upper, weight, below, above in rows:
        if lower == upper:
            exact.append(model.statistics(lower))
            weights.append(weight)
        else:
            ranges[max(lower, below), min(upper, above)] += weight
        if (below, above) != everywhere:
            windows[below, above] += weight
    exact_weight = sum(weights)
    exact_sums = [sum(map(mul, column, weights)) for column in zip(*exact, strict=True)]

    while True:
        loglik, total, sums = 0.0, exact_weight, exact_sums[: len(params)] or [0.0] * len(params)
        if exact:
            loglik = total * model.log_density(params, tuple(s / total for s in exact_sums))
        for ends, weight in ranges.items():
            term, expected = model.e_step(params, *ends)
            loglik, total = loglik + weight * term, total + weight
            sums = [s + weight * e for s, e in zip(sums, expected, strict=True)]
        for ends, weight in windows.items():
            # For each row that was seen, 1 / p were drawn, and all but it fell outside the window.
            term, inside = model.e_step(params, *ends)
            _, overall = model.e_step(params, *everywhere)
            drawn = weight * math.exp(-term)
            loglik, total = loglik - weight * term, total + drawn - weight
            parts = zip(sums, overall, inside, strict=True)
            sums = [s + drawn * whole - weight * seen for s, whole, seen in parts]
        yield params, loglik
        params = model.m_step(tuple(s / total for s in sums))
