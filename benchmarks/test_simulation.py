"""The standard study, per replicate: one replicate is three draws and 18 fits."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import scipy.stats
from race import Race, Runner, as_benchmark

import fastem
from fastem import reference

SIZES, SIDES, FRACTIONS = [100, 1000, 10_000], ["right", "left"], [0.1, 0.5, 0.8]
CELLS = list(product(SIZES, SIDES, FRACTIONS))
REPLICATES = 10_000


def study(scheme: str, workers: int, replicates: int = REPLICATES) -> fastem.Study:
    return fastem.simulate(
        "gamma",
        {"shape": 2.5, "scale": 2.0},
        n=SIZES,
        side=SIDES,
        fraction=FRACTIONS,
        scheme=scheme,
        replicates=replicates,
        workers=workers,
        progress=False,
    )


def first_replicates(result: fastem.Study) -> Any:
    return [[x[i] for x in result.estimates(*cell).values()] for i in (0, 1) for cell in CELLS]


def draw_only() -> float:
    rng = np.random.default_rng(0)
    for n in SIZES:
        room = np.empty(100_000)
        for _ in range(n * REPLICATES // room.size):
            rng.standard_gamma(2.5, out=room)
    return float(room[0])


def runners(scheme: str, workers: int) -> dict[str, Runner]:
    few, samples = study(scheme, 1, 2), []
    for i, (n, side, fraction) in product((0, 1), CELLS):
        sample = few.sample(n, side, fraction, i)
        x, marks = sample._columns[0], sample._columns[2 if side == "right" else 3]
        if marks is not None and marks.dtype == bool:
            mask = marks
        else:
            mask = x >= marks if side == "right" else x <= marks
            x = np.where(mask, marks, x)
        lower = np.where(mask & (side == "left"), 0, x)
        samples.append((side, x, mask, lower, np.where(mask & (side == "right"), np.inf, x)))

    def scipy_loop() -> Any:
        data = (
            scipy.stats.CensoredData(x[~mask], **{side: x[mask]}) for side, x, mask, *_ in samples
        )
        return [scipy.stats.gamma.fit(each, floc=0)[::2] for each in data]

    def reference_loop() -> Any:
        rows = (map(reference.Row, low.tolist(), high.tolist()) for *_, low, high in samples)
        return [reference.fit("gamma", each, (1.0, 1.0))[0] for each in rows]

    return {
        "fastem": Runner(partial(study, scheme, workers), first_replicates, REPLICATES),
        "one thread": Runner(partial(study, scheme, 1), first_replicates, REPLICATES),
        "the draws alone": Runner(draw_only, units=REPLICATES),
        "SciPy loop": Runner(scipy_loop, units=2),
        "reference": Runner(reference_loop, units=2),
    }


type1, percentile = partial(runners, "type1", 1), partial(runners, "percentile", 1)
test_simulation = as_benchmark(
    [
        Race("study, type1", type1, ("the draws alone",), 1 / 1.6, None),
        Race("study, percentile", percentile, ("the draws alone",), 1 / 2.2, None),
        Race("study, two threads", partial(runners, "type1", 2), ("one thread",), 1.7, 0),
        Race("study, against a loop", percentile, ("SciPy loop",), 2),
        Race("study, against plain Python", percentile, ("reference",), 2, 1e-8),
    ]
)
