"""The censored gamma fit: the whole public call, with standard errors, on one thread."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.stats
import surpyval
from race import Race, Runner, as_benchmark

import fastem
from fastem import Sample, reference

TRUTH = scipy.stats.gamma(2.5, scale=2.0)
PEERS = ("SciPy", "surpyval")
START = {"shape": 1.0, "scale": 1.0}


def draw(size: Any, design: str) -> tuple[Any, Any]:
    """Return values, and limits that censor half of them."""
    rng = np.random.default_rng(0)
    x = rng.gamma(2.5, 2.0, size)
    return x, TRUTH.median() if design == "one limit" else rng.gamma(2.5, 2.0, size)


def ours(build: Callable[[], Any], units: int = 1, **options: Any) -> Runner:
    def work() -> Any:
        fit = fastem.fit(build(), **options)
        return fit.params, fit.se

    return Runner(work, lambda result: np.transpose(list(result[0].values())), units)


def peers(x: Any, limits: Any) -> dict[str, Runner]:
    values, mask = np.minimum(x, limits), x > limits
    flags = mask.astype(int)
    censored = scipy.stats.CensoredData.right_censored
    return {
        "SciPy": Runner(lambda: scipy.stats.gamma.fit(censored(values, mask), floc=0)[::2]),
        "surpyval": Runner(
            lambda: surpyval.Gamma.fit(x=values, c=flags),
            lambda model: (model.params[0], 1 / model.params[1]),
        ),
    }


def single(size: int, design: str) -> dict[str, Runner]:
    x, limits = draw(size, design)
    values, mask = np.minimum(x, limits), x > limits
    rows = [
        reference.Row(value, np.inf if flag else value)
        for value, flag in zip(values[:10_000].tolist(), mask[:10_000], strict=True)
    ]
    return {
        "fastem": ours(lambda: Sample(values, right_censored=mask)),
        "from_limits": ours(lambda: Sample.from_limits(x, right=limits)),
        "em": ours(lambda: Sample(values, right_censored=mask), method="em", start=START),
        "reference": Runner(lambda: reference.fit("gamma", rows, (1.0, 1.0))[0]),
        **peers(x, limits),
    }


def plain_em(design: str) -> dict[str, Runner]:
    runners = single(10_000, design)
    return runners | {"fastem": runners["em"]}


def left_side(size: int, design: str) -> dict[str, Runner]:
    x, limits = draw(size, design)
    return {
        "fastem": ours(lambda: Sample.from_limits(x, left=limits)),
        "right-censored": ours(lambda: Sample.from_limits(x, right=limits)),
    }


def uncensored(size: int) -> dict[str, Runner]:
    x, _ = draw(size, "one limit")
    return {
        "fastem": ours(lambda: x),
        "SciPy": Runner(lambda: scipy.stats.gamma.fit(x, floc=0)[::2]),
        "surpyval": peers(x, np.inf)["surpyval"],
    }


def batch(samples: int, size: int, role: str = "last axis") -> dict[str, Runner]:
    x, limit = draw((samples, size), "one limit")
    columns = x.T.copy()
    rows = partial(Sample.from_limits, x, right=limit)
    runners = {
        "last axis": ours(rows, samples, axis=1, workers=1),
        "axis 0": ours(
            lambda: Sample.from_limits(columns, right=limit), samples, axis=0, workers=1
        ),
        "two threads": ours(rows, samples, axis=1, workers=2),
    }
    return (
        runners | {"fastem": runners[role], "one thread": runners["last axis"]} | peers(x[0], limit)
    )


RACES = [
    *(
        Race(f"{design}, n = {size:,}", partial(single, size, design), PEERS, target)
        for design, targets in (("one limit", (1500, 1000, 500)), ("many limits", (500, 250, 300)))
        for size, target in zip((100, 10**4, 10**6), targets, strict=True)
    ),
    *(
        Race(f"no censoring, n = {size:,}", partial(uncensored, size), PEERS, target)
        for size, target in ((100, 2), (10**4, 2), (10**6, 4))
    ),
    Race("batch of 10,000 x 100, per fit", partial(batch, 10_000, 100), PEERS, 10_000),
    *(
        Race(
            f'method="em", {design}, n = 10,000',
            partial(plain_em, design),
            ("reference",),
            100,
            1e-9,
        )
        for design in ("one limit", "many limits")
    ),
    *(
        race
        for design, size in (("one limit", 100), ("one limit", 10**6), ("many limits", 10**4))
        for race in (
            Race(
                f"masks, {design}, n = {size:,}",
                partial(single, size, design),
                ("from_limits",),
                1 / 1.5,
                1e-12,
            ),
            Race(
                f"left, {design}, n = {size:,}",
                partial(left_side, size, design),
                ("right-censored",),
                1 / 1.5,
                None,
            ),
        )
    ),
    *(
        Race(
            f"axis 0, {m:,} x {n:,}, per fit",
            partial(batch, m, n, "axis 0"),
            ("last axis",),
            0.5,
            0,
        )
        for m, n in ((10_000, 100), (1000, 10_000))
    ),
    Race(
        "two threads, 200,000 x 100, per fit",
        partial(batch, 200_000, 100, "two threads"),
        ("one thread",),
        1.7,
        0,
    ),
]

test_gamma = as_benchmark(RACES)
