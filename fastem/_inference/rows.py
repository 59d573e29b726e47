"""One sample's rows in a single form, for what does not go through the kernel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastem._arrays import Floats
from fastem._errors import DataError
from fastem._job import Job
from fastem._sample import INTERVALS, LIMITS, Sample


class Ranges(NamedTuple):
    """Each row lies in (lower, upper], or is exact if they are equal, and in (below, above]."""

    lower: Floats
    upper: Floats
    weights: Floats
    below: Floats
    above: Floats


def present_rows(job: Job) -> Sample:
    """Without the missing and weightless rows, and with every column at full length."""
    sample = job.rows
    columns = [None if c is None else np.broadcast_to(c, sample.shape) for c in sample._columns]
    values = columns[0] = np.asarray(sample._columns[0], np.float64)
    upper, weights = columns[1], columns[4]
    kept = ~np.isnan(values) if upper is None else ~(np.isnan(values) & np.isnan(upper))
    if weights is not None:
        kept &= weights > 0
    if not kept.all():
        columns = [None if column is None else column[kept] for column in columns]
    return sample._with_columns(*columns)


def frequencies(sample: Sample, what: str) -> NDArray[np.int64]:
    weights = sample._columns[4]
    if weights is None:
        return np.ones(sample.shape, np.int64)
    if (fractional := weights[weights != np.floor(weights)]).size:
        raise DataError(
            f"{what} takes weights as numbers of rows, so they must be whole, and {fractional[0]} "
            "is not."
        )
    if weights.sum() > 2.0**53:
        raise DataError(f"{what} takes weights as numbers of rows, at most 2**53 in all.")
    return weights.astype(np.int64)


def as_ranges(job: Job, sample: Sample) -> Ranges:
    """`sample` comes from `present_rows`. For counts, all ends become whole."""
    columns: Any = sample._columns
    lower, upper, right, left, weights, below, above = columns
    counts = job.family.support == "counts"
    if sample._encoding == INTERVALS:
        lower, upper = np.fmax(lower, -np.inf), np.fmin(upper, np.inf)
    elif sample._encoding == LIMITS:
        right, left = np.inf if right is None else right, -np.inf if left is None else left
        x, beyond = lower, np.ceil(right) - 1 if counts else right
        lower = np.where(x >= right, beyond, np.where(x <= left, -np.inf, x))
        upper = np.where(x >= right, np.inf, np.maximum(x, left))
    else:
        upper = lower if right is None else np.where(right, np.inf, lower)
        lower = lower if left is None else np.where(left, -np.inf, lower)
    if job.family.support == "positive" and not job.request.fit_location:
        lower = np.where((lower <= job.known_locs[0]) & (lower < upper), -np.inf, lower)
    below = np.full(lower.shape, -np.inf) if below is None else below
    above = np.full(lower.shape, np.inf) if above is None else above
    if counts:
        lower, upper, below, above = map(np.floor, (lower, upper, below, above))
    weights = np.ones(lower.shape) if weights is None else weights
    return Ranges(np.maximum(lower, below), np.minimum(upper, above), weights, below, above)
