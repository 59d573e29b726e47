"""Prints the figures of docs/methods.md: errors against exact answers, and error rates."""

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import DATA, GAMMA, HARD_CASES, SHARED, as_sample, censor, real_sample

import fastem


def special_functions() -> None:
    table = np.genfromtxt(DATA / "incomplete_gamma.csv", delimiter=",", skip_header=1).T
    a, x, lower, upper = table[1], table[2], table[3::2], table[4::2]
    errors = []
    for function, exact, other in (
        (fastem.special.log_gammainc, lower, upper),
        (fastem.special.log_gammaincc, upper, lower),
    ):
        unit = 2.0**-52 * np.clip(-other[0], 1, 750) * np.maximum(np.abs(exact), 2.2e-308)
        errors.append(np.max(np.abs(function(a, x, 2) - exact) / unit, axis=1))
    print("incomplete gamma, worst errors in last places:", np.max(errors, axis=0).round(1))


def worst(title: str, pairs: list[tuple[Any, dict[str, Any]]]) -> None:
    for key in ("params", "se", "loglik", "profile95"):
        errors = [
            pd.DataFrame([fit.confint() if key == "profile95" else getattr(fit, key), exact[key]])
            for fit, exact in pairs
            if key in exact
        ]
        ratios = [np.divide(*np.array(both.to_numpy().tolist())) for both in errors]
        if ratios:
            print(f"{title} ({len(ratios)}), {key}: {max(np.abs(r - 1).max() for r in ratios):.0e}")


def fits() -> None:
    columns = ("lower", "upper", "weights", "truncated_below")
    cases = [case for case in HARD_CASES if "expect" in case]
    samples = [as_sample(*map(case.get, columns)) for case in cases]
    pairs = zip(samples, cases, strict=True)
    worst("hard cases", [(fastem.fit(s, case["family"]), case["expect"]) for s, case in pairs])
    if SHARED.exists():
        real = json.loads((SHARED / "expected_fits.json").read_text())
        worst("real data", [(fastem.fit(real_sample(r["set"]), r["family"]), r) for r in real])


def coverage() -> None:
    def summaries(fit: Any, method: str) -> list[Any]:
        how = {"method": method, "resamples": 999}
        others = fit.mean(**how), fit.quantile(0.1, **how), fit.sf(8, **how)
        return [*fit.confint(**how).values(), *(estimate[2:] for estimate in others)]

    truth = np.array([*GAMMA.truth.values(), 5, GAMMA.dist.ppf(0.1), GAMMA.dist.sf(8)])[:, None]
    x, limit = GAMMA.draw((100_000, 50)), GAMMA.dist.median()
    batch = fastem.fit(fastem.Sample.from_limits(x, right=limit), axis=1)
    singles = [fastem.fit(fastem.Sample.from_limits(row, right=limit)) for row in x[:4000]]
    found = {method: np.array(summaries(batch, method)) for method in ("profile", "wald")}
    found["bootstrap"] = np.stack([summaries(fit, "bootstrap") for fit in singles], axis=-1)
    for method, limits in found.items():
        covered = (limits[:, 0] < truth) & (truth < limits[:, 1])
        print(
            f"{method} coverage of shape, scale, mean, B10, sf(8):", covered.mean(axis=1).round(3)
        )


def size() -> None:
    for design in ("none", "one limit", "known limits", "right", "left", "both"):
        fits = (fastem.fit(censor(GAMMA, design, 50, seed)) for seed in range(4000))
        p = np.array([fit.goodness_of_fit(resamples=99, seed=i)[1] for i, fit in enumerate(fits)])
        print(f"test of fit at 5%, censoring {design}: {np.mean(p <= 0.05):.3f}")


warnings.simplefilter("ignore", fastem.FitWarning)
for part in (special_functions, fits, coverage, size):
    part()
