"""Limits for a location at the smallest value, or a zero fraction of 0, which have no errors.

Either edge says that no row fell in the distribution's lowest part. Of n rows, none falls in a
share p with chance (1 - p)**n, and that bounds how large a share may have gone unseen.
"""

import math
from collections.abc import Iterator

import numpy as np

from fastem._arrays import Floats
from fastem._inference.summaries import summarise, values_of
from fastem._job import Job
from fastem._table import CEILING, COUNTS, PARAMS, Topic


def _far_values(job: Job, results: Floats, z: float, method: str) -> Iterator[tuple[int, Floats]]:
    """Yield such a parameter's index, and its far limit: NaN for a sample not at its edge."""
    names = job.names[len(job.family.parameters) :]
    if not names:
        return
    j, zeros = len(job.names) - 1, results[PARAMS + len(job.names) - 1] * ("zero_fraction" in names)
    with np.errstate(all="ignore"):
        rate = math.log(0.5 * math.erfc(z / math.sqrt(2))) / results[COUNTS:PARAMS].sum(axis=0)
        unseen = np.clip(-np.expm1(rate / (1 - zeros)), 1e-300, 1 - 1e-16)
    if "zero_fraction" in names and method != "profile" and (zeros == 0).any():
        yield j, np.where(zeros == 0, unseen, np.nan)
    j = len(job.family.parameters)
    if (
        "loc" in names
        and (at_edge := np.nextafter(results[PARAMS + j], np.inf) >= results[CEILING]).any()
    ):
        alone = results.copy()  # the positive part, at a location of 0
        alone[PARAMS + j : PARAMS + len(job.names)] = 0
        alone[PARAMS + len(job.names) + j : PARAMS + 2 * len(job.names)] = 0
        gap, error = summarise(job, alone, Topic.QUANTILE, unseen[:, None], True)
        # Under truncation, fewer rows than n could have fallen so low.
        gap = np.nan_to_num(gap + z * error, nan=np.inf) + (
            np.inf if job.sample._is_truncated else 0
        )
        yield j, np.where(at_edge, results[PARAMS + j] - gap, np.nan)


def bound_parameters(job: Job, results: Floats, limits: Floats, z: float, method: str) -> None:
    for j, far in _far_values(job, results, z, method):
        side = int(job.names[j] == "zero_fraction")
        limits[side, j] = np.where(np.isnan(far), limits[side, j], far)


def lower_summaries(
    job: Job,
    results: Floats,
    question: tuple[Topic, Floats],
    values: Floats,
    limits: Floats,
    z: float,
    method: str,
) -> None:
    """Add the move to the far limit to each lower limit's distance, as independent errors add."""
    for j, far in _far_values(job, results, z, method):
        moved = results.copy()
        moved[PARAMS + j] = np.where(np.isnan(far), results[PARAMS + j], far)
        with np.errstate(all="ignore"):
            there = values_of(job, moved, *question)
            lowered = values - np.hypot(values - limits[0], values - there)
        limits[0] = np.where(np.isnan(far), limits[0], np.fmin(lowered, limits[0]))
