"""Means, quantiles and survival probabilities, from a table of results."""

import numpy as np

from fastem._arrays import Floats
from fastem._core import summaries
from fastem._job import Job
from fastem._request import ZEROS_SEPARATE
from fastem._table import STATUS, Status, Topic
from fastem._threads import run_batch


def require_estimate(job: Job, results: Floats) -> None:
    if not job.shape and results[STATUS, 0] > Status.BOUNDARY:
        raise ValueError("This is the last iterate of a fit that failed, and not an estimate.")


def require_one(job: Job, results: Floats, what: str) -> None:
    if job.shape:
        raise ValueError(
            f"{what} is for one sample, and this is a batch of shape {job.shape}. Fit the sample "
            "that you want on its own."
        )
    require_estimate(job, results)


def require_family(job: Job, what: str) -> None:
    if job.family.code < 0:
        raise ValueError(f"{what} needs a built-in family; fastem knows only your log density.")


def summarise(
    job: Job,
    results: Floats,
    topic: Topic,
    arguments: Floats,
    with_errors: bool = False,
    workers: int | None = 1,
) -> Floats:
    """Return a row for each argument, as `Summaries` does.

    `results` is the job's own table, or one of resamples. `arguments` has a row for each column
    of it, or one for all.
    """
    size, request = results.shape[1], job.request
    batch = summaries.Summaries(
        request.family,
        request.fit_location,
        request.zeros == ZEROS_SEPARATE,
        results,
        job.known_locs if job.shape else np.full(size, job.known_locs[0]),
        topic,
        arguments if len(arguments) == size else arguments.repeat(size, axis=0),
        with_errors,
    )
    run_batch(batch, workers, 3e-7 * batch.results.size)
    return batch.results


def values_of(job: Job, results: Floats, topic: Topic, arguments: Floats) -> Floats:
    """As `summarise`, with a survival probability itself rather than its log."""
    found = summarise(job, results, topic, arguments)
    return np.exp(found) if topic == Topic.SURVIVAL else found
