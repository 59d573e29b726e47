"""The multivariate normal with 10% missing, beside EM in NumPy that groups by pattern."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from race import Race, Runner, as_benchmark

import fastem


def numpy_em(X: Any, tol: float = 1e-10) -> tuple[Any, Any]:
    """The stated baseline: the patterns are found once, and each is one solve and one product."""
    n, d = X.shape
    missing = np.isnan(X)
    _, labels = np.unique(np.packbits(missing, axis=1), axis=0, return_inverse=True)
    order = np.argsort(labels.ravel(), kind="stable")
    X, missing = X[order], missing[order]
    cuts = np.flatnonzero(np.diff(labels.ravel()[order], prepend=-1, append=-1))
    patterns = []
    for low, high in pairwise(cuts):
        m, o = np.flatnonzero(missing[low]), np.flatnonzero(~missing[low])
        if len(m):
            blocks = np.ix_(o, o), np.ix_(o, m), np.ix_(m, m)
            patterns.append((slice(low, high), m, o, X[low:high, o], *blocks))
    mean, cov = np.nanmean(X, axis=0), np.diag(np.nanvar(X, axis=0))
    while True:
        extra = np.zeros((d, d))
        for rows, m, o, seen, oo, om, mm in patterns:
            slopes = np.linalg.solve(cov[oo], cov[om])
            X[rows, m] = mean[m] + (seen - mean[o]) @ slopes
            extra[mm] += len(seen) * (cov[mm] - cov[om].T @ slopes)
        old, mean = cov, np.ones(n) @ X / n
        cov = (X.T @ X + extra) / n - np.outer(mean, mean)
        if np.abs(cov - old).max() < tol * cov.max():
            return mean, cov


def runners(rows: int, columns: int) -> dict[str, Runner]:
    rng = np.random.default_rng(0)
    X = 1 + rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 3)) @ rng.random((3, columns))
    X[rng.random(X.shape) < 0.1] = np.nan
    return {
        "fastem": Runner(
            partial(fastem.fit_multivariate_normal, X), lambda f: np.append(f.mean, f.cov)
        ),
        "NumPy": Runner(partial(numpy_em, X), lambda result: np.append(*result)),
    }


test_multivariate = as_benchmark(
    [
        Race(f"multivariate normal, {n:,} x {d}", partial(runners, n, d), ("NumPy",), 10, 1e-6)
        for n, d in ((100_000, 10), (2000, 50))
    ]
)
