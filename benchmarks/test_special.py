"""The incomplete gamma function on 100,000 draws from the distribution, per value."""

from functools import partial

import numpy as np
import scipy.special
from race import Race, Runner, as_benchmark

from fastem import reference
from fastem.special import log_gammaincc


def log_tail(shape: float, derivatives: int) -> dict[str, Runner]:
    x = np.random.default_rng(0).gamma(shape, size=100_000)
    few = x[:200].tolist()
    return {
        "fastem": Runner(lambda: log_gammaincc(shape, x, derivatives), units=x.size),
        "SciPy": Runner(lambda: np.log(scipy.special.gammaincc(shape, x)), units=x.size),
        "reference": Runner(lambda: [reference.log_gammaincc(shape, z)[0] for z in few], units=200),
    }


test_special = as_benchmark(
    [
        Race(
            f"log_gammaincc, shape {shape}" + ", two derivatives" * bool(derivatives),
            partial(log_tail, shape, derivatives),
            ("SciPy", "reference"),
            target,
            1e-10,
        )
        for derivatives, target in ((0, 2), (2, 1))
        for shape in (0.3, 1, 2.5, 100)
    ]
)
