"""Limits from standard errors. Arrays of limits have the lower and the upper on a first axis."""

import numpy as np

from fastem._arrays import Floats
from fastem._core import summaries
from fastem._inference.summaries import summarise
from fastem._job import Job
from fastem._table import PARAMS, Topic

_SIGNS = np.array([-1.0, 1.0])[:, None, None]


def parameter_ranges(job: Job, results: Floats) -> Floats:
    ranges, fixed = np.empty((2, len(job.names), results.shape[1])), job.fixed
    for j, name in enumerate(job.names):
        ranges[0, j], ranges[1, j] = job.valid_range(j, results)
        if name in fixed:
            ranges[:, j] = results[PARAMS + j]
    return ranges


def summary_ranges(job: Job, topic: Topic, shape: tuple[int, ...]) -> Floats:
    ranges = np.empty((2, *shape))
    if topic == Topic.SURVIVAL:
        ranges[0], ranges[1] = 0, 1
    elif job.family.support == "real" or job.request.fit_location:
        ranges[0], ranges[1] = -np.inf, np.inf
    else:
        ceiling = 0 if "zero_fraction" in job.names else np.inf
        ranges[0], ranges[1] = np.minimum(job.known_locs, ceiling), np.inf
    return ranges


def of_parameters(results: Floats, ranges: Floats, z: float) -> Floats:
    middle = PARAMS + ranges.shape[1]
    return summaries.wald_limits(
        results[PARAMS:middle], results[middle : 2 * middle - PARAMS], ranges, z
    )


def of_summary(
    job: Job, results: Floats, topic: Topic, arguments: Floats, z: float
) -> tuple[Floats, Floats, Floats]:
    """Return the values, their errors by the delta method, and their limits."""
    both = summarise(job, results, topic, arguments, True, job.workers)
    values, errors = both[: len(both) // 2], both[len(both) // 2 :]
    if topic == Topic.SURVIVAL:
        return _of_survival(values, errors, arguments.T, z)
    limits = summaries.wald_limits(values, errors, summary_ranges(job, topic, values.shape), z)
    if topic == Topic.QUANTILE and job.family.support == "counts":  # which has no slope
        table = results.copy()
        for side, mean in enumerate(
            of_parameters(results, parameter_ranges(job, results), z)[:, 0]
        ):
            table[PARAMS] = np.minimum(mean, 1e250)
            limits[side] = np.where(mean > 1e250, np.inf, summarise(job, table, topic, arguments))
    elif topic == Topic.QUANTILE and "zero_fraction" in job.names:  # ... nor has it at zero
        (low, high), p = (
            of_parameters(results, parameter_ranges(job, results), z)[:, -1],
            arguments.T,
        )
        limits[0] = np.where((p <= high) & (high < 1), np.minimum(limits[0], 0), limits[0])
        limits[1] = np.where((values == 0) & (low < p), np.inf, limits[1])
    return values, errors, limits


def _of_survival(
    logs: Floats, errors: Floats, t: Floats, z: float
) -> tuple[Floats, Floats, Floats]:
    """From log S and the error of log(-log S)."""
    errors = np.where((logs == 0) | ((t == np.inf) & (logs == logs)), 0.0, errors)
    with np.errstate(all="ignore"):
        values, limits = np.exp(logs), np.exp(logs * np.exp(-_SIGNS * z * errors))
        errors = np.where(errors == 0, 0.0, -values * logs * errors)
    return values, errors, np.where(np.isnan(limits), _SIGNS > 0, limits)
