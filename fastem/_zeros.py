"""A point mass at zero. Its likelihood is binomial, and independent of the positive part's."""

from typing import Any

import numpy as np

from fastem._arrays import Floats, as_floats
from fastem._table import COUNTS, LOGLIK, PARAMS, STATUS, ZEROS, Status


def as_zero_fraction(value: Any, shape: tuple[int, ...]) -> Floats:
    """Check a fixed value, and return one for each sample."""
    fraction = as_floats(value, "fixed['zero_fraction']")
    if not np.all((fraction > 0) & (fraction < 1)):
        raise ValueError("fixed['zero_fraction'] must lie between 0 and 1.")
    return np.broadcast_to(fraction, shape).ravel()


def binomial_loglik(results: Floats, fraction: Floats) -> Floats:
    zeros, total = results[ZEROS], results[COUNTS:PARAMS].sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        at_zero = np.where(zeros > 0, zeros * np.log(fraction), 0)
        return np.asarray(at_zero + (total - zeros) * np.log1p(-fraction))


def with_zero_fraction(results: Floats, p: int, fixed: Floats | None) -> Floats:
    """Return the table of a fit with `p` parameters, with the zero fraction as one more."""
    size, total = results.shape[1], results[COUNTS:PARAMS].sum(axis=0)
    failed = results[STATUS] > Status.BOUNDARY
    head = results[:PARAMS].copy()
    with np.errstate(divide="ignore", invalid="ignore"):
        fraction = np.where(failed, np.nan, results[ZEROS] / total if fixed is None else fixed)
        error = np.sqrt(fraction * (1 - fraction) / total) * (fixed is None)
    error[fraction == 0] = np.nan
    head[STATUS, fraction == 0] = Status.BOUNDARY
    head[LOGLIK] += binomial_loglik(results, fraction)
    params, errors, old = np.split(results[PARAMS:], [p, 2 * p])
    correlation = np.zeros((p + 1, p + 1, size))
    correlation[:p, :p], correlation[p, p] = old.reshape(p, p, size), 1
    return np.vstack([head, params, fraction, errors, error, *correlation])
