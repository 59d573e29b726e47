"""`fastem.stats` beside `scipy.stats`, called in the same way."""

from functools import partial
from typing import Any

import numpy as np
import scipy.stats
from race import Race, Runner, as_benchmark

import fastem.stats

SHAPES = {
    "gamma": (2.5,),
    "weibull_min": (2.5,),
    "fisk": (4,),
    "lognorm": (0.6,),
    "expon": (),
    "norm": (),
}
CLOSED_FORMS = [
    ("gamma", {"floc": 0, "f0": 2}),
    ("lognorm", {"floc": 0}),
    ("norm", {}),
    ("norm", {"fscale": 1}),
    ("expon", {}),
    ("expon", {"fscale": 1}),
]


def runners(name: str, size: int, censored: bool, options: dict[str, Any]) -> dict[str, Runner]:
    data, limits = getattr(scipy.stats, name).rvs(
        *SHAPES[name], 1, 2, size=(2, size), random_state=0
    )
    if censored:
        data = scipy.stats.CensoredData.right_censored(np.minimum(data, limits), data > limits)
    return {
        "fastem": Runner(partial(getattr(fastem.stats, name).fit, data, **options)),
        "SciPy": Runner(partial(getattr(scipy.stats, name).fit, data, **options)),
    }


def race(name: str, size: int, censored: bool, options: dict[str, Any], target: float) -> Race:
    call = ", ".join(["censored" if censored else "x", *(f"{k}={v}" for k, v in options.items())])
    work = partial(runners, name, size, censored, options)
    return Race(f"{name}.fit({call}), n = {size:,}", work, ("SciPy",), target)


test_drop_in = as_benchmark(
    [
        *(race(name, size, True, {"floc": 0}, 200) for name in SHAPES for size in (100, 10**4)),
        race("gamma", 1000, False, {}, 50),
        *(race(name, 1000, False, {}, 2) for name in ("weibull_min", "fisk", "lognorm")),
        *(
            race(name, size, False, options, 1)
            for name, options in CLOSED_FORMS
            for size in (100, 10**6)
        ),
    ]
)
