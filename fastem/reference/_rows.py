"""The data, as the reference takes it."""

import math
from typing import NamedTuple

Params = tuple[float, ...]  # in the order in which `fastem.fit` reports them


class Row(NamedTuple):
    """A value in (lower, upper], seen through the window (below, above]. Equal ends are exact."""

    lower: float
    upper: float
    weight: float = 1.0
    below: float = -math.inf
    above: float = math.inf


def log_or_minus_inf(x: float) -> float:
    return math.log(x) if x > 0 else -math.inf
