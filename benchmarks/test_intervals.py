"""Intervals and the test of fit. The real data sets are used where they are present."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import surpyval
from race import Race, Runner, as_benchmark

import fastem

SETS = Path(__file__).parents[2] / "shared" / "data" / "sets"


def real(name: str) -> tuple[Any, Any]:
    if not SETS.exists():
        pytest.skip("the real data sets are not here")
    table = pd.read_csv(SETS / f"{name}.csv")
    return table.lower.fillna(table.upper).to_numpy(float), table.isna().any(axis=1).to_numpy()


def profile() -> dict[str, Runner]:
    hours, running = real("genfan")

    def ours() -> Any:
        return list(fastem.fit(fastem.Sample(hours, right_censored=running)).confint().values())

    def theirs() -> Any:
        model = surpyval.Gamma.fit(x=hours, c=running.astype(int))
        shape, rate = (model.param_cb(name, method="lr") for name in ("alpha", "beta"))
        return [shape, 1 / rate[::-1]]

    return {"fastem": Runner(ours), "surpyval": Runner(theirs)}


def bootstrap() -> dict[str, Runner]:
    values, undetected = real("nh4")
    fit = fastem.fit(fastem.Sample(values, left_censored=undetected), workers=1)

    def loop() -> Any:
        draws = np.random.default_rng(0).integers(len(values), size=(20, len(values)))
        censored = scipy.stats.CensoredData.left_censored
        return [scipy.stats.gamma.fit(censored(values[i], undetected[i]), floc=0) for i in draws]

    return {
        "fastem": Runner(lambda: fit.confint(method="bootstrap")["shape"], units=10_000),
        "SciPy loop": Runner(loop, units=20),
    }


def goodness(family: str, theirs: Any, known: dict[str, float]) -> dict[str, Runner]:
    x = np.random.default_rng(0).gamma(9, size=100)
    fit = fastem.fit(x, family, workers=1)

    def test() -> Any:
        options = {"known_params": known, "statistic": "ks", "n_mc_samples": 2000}
        return scipy.stats.goodness_of_fit(theirs, x, **options).pvalue

    return {"fastem": Runner(lambda: fit.goodness_of_fit(resamples=2000)), "SciPy": Runner(test)}


def text() -> dict[str, Runner]:
    values = np.random.default_rng(0).gamma(0.5, 1, 100_000).round(3)
    cells = pd.Series([f"<{0.05}" if x < 0.05 else str(x) for x in values], dtype=object)

    def by_pandas() -> Any:
        below = cells.str.startswith("<").to_numpy(bool)
        return fastem.Sample(pd.to_numeric(cells.str.lstrip("<")), left_censored=below)

    def shape(sample: fastem.Sample) -> Any:
        return fastem.fit(sample).params["shape"]

    return {
        "fastem": Runner(lambda: fastem.Sample.from_text(cells), shape),
        "pandas": Runner(by_pandas, shape),
    }


test_intervals = as_benchmark(
    [
        Race("fit and profile intervals, genfan", profile, ("surpyval",), 200),
        Race("bootstrap, nh4, per resample", bootstrap, ("SciPy loop",), 1000, None),
        Race(
            "test of fit, gamma, n = 100",
            lambda: goodness("gamma", scipy.stats.gamma, {"loc": 0}),
            ("SciPy",),
            2,
            None,
        ),
        Race(
            "test of fit, normal, n = 100",
            lambda: goodness("normal", scipy.stats.norm, {}),
            ("SciPy",),
            2,
            None,
        ),
        Race("from_text, 100,000 cells", text, ("pandas",), 2),
    ]
)
