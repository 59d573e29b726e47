"""Confidence limits by each method, for parameters and for summaries of the distribution."""

import math
from collections.abc import Callable
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from fastem._arrays import Floats, as_floats
from fastem._errors import ConvergenceError, warn
from fastem._groups import align_to_batch
from fastem._inference import bootstrap, edges, wald
from fastem._inference.summaries import require_estimate, require_family, values_of
from fastem._job import Job
from fastem._table import COUNTS, LOGLIK, PARAMS, STATUS, Status, Topic

Method: TypeAlias = Literal["profile", "wald", "bootstrap"]
Side: TypeAlias = Literal["both", "lower", "upper"]
_METHODS, _SIDES = get_args(Method), get_args(Side)

# Above this, a log-likelihood's rounding moves a profile limit more than it differs from Wald's.
_ROUNDED_LOGLIK = 1e11


class Estimate(NamedTuple):
    """A quantity with its standard error and its confidence limits: floats, or arrays."""

    value: Any
    se: Any
    low: Any
    high: Any


class Options(NamedTuple):
    z: float  # the normal quantile of each limit
    method: str
    wants: tuple[bool, bool]  # the lower limit, and the upper
    resamples: int
    seed: Any

    @classmethod
    def checked(cls, level: Any, method: str, side: str, resamples: int, seed: Any) -> Self:
        if method not in _METHODS:
            raise ValueError(f"method must be one of {_METHODS}, not {method!r}.")
        if side not in _SIDES:
            raise ValueError(f"side must be one of {_SIDES}, not {side!r}.")
        least = 0 if side == "both" else 0.5
        if not (isinstance(level, float | Real) and least < float(level) < 1):
            raise ValueError(f"level must lie between {least} and 1, as 0.95 does; not {level!r}.")
        z = _upper_quantile((1 - float(level)) / (2 if side == "both" else 1))
        return cls(z, method, (side != "upper", side != "lower"), resamples, seed)


@lru_cache
def _upper_quantile(tail: float) -> float:
    from statistics import NormalDist  # slow to import

    return -NormalDist().inv_cdf(tail)


def of_parameters(job: Job, results: Floats, options: Options) -> dict[str, tuple[Any, Any]]:
    require_estimate(job, results)
    p, size, z = len(job.names), results.shape[1], options.z
    values, ranges = results[PARAMS : PARAMS + p], wald.parameter_ranges(job, results)
    if options.method == "bootstrap":
        resampled = _resample(job, results, lambda table: table[PARAMS : PARAMS + p], options)
        limits = bootstrap.percentile_limits(resampled, values, z)
        at_edge = np.isnan(results[PARAMS + p : PARAMS + 2 * p])  # where every resample is too
        limits = np.where(at_edge, ranges, limits)
    elif options.method == "wald":
        limits = wald.of_parameters(results, ranges, z)
    else:
        indices = np.arange(float(p))[None].repeat(size, axis=0)
        limits = _profile(job, results, Topic.PARAMETER, indices, options)
        if (rounded := _is_rounded(results)).any():
            limits = np.where(rounded, wald.of_parameters(results, ranges, z), limits)
    if p > len(job.family.parameters):
        edges.bound_parameters(job, results, limits, z, options.method)
    limits = _within(limits, values, ranges, results, options).reshape(2, p, *job.shape)
    low, high = limits if job.shape else limits.tolist()
    return dict(zip(job.names, zip(low, high, strict=True), strict=True))


def of_summary(job: Job, results: Floats, topic: Topic, given: Any, options: Options) -> Estimate:
    require_family(job, "A mean, quantile or survival probability")
    require_estimate(job, results)
    arguments, shape, order = _by_sample(job, topic, given)
    if not arguments.size:
        return Estimate(*np.empty((4, *shape)))
    values, errors, limits = wald.of_summary(job, results, topic, arguments, options.z)
    if options.method == "profile":
        profile = _profile(job, results, topic, arguments, options)
        limits = np.where(_is_rounded(results), limits, profile)
    elif options.method == "bootstrap":
        resampled = _resample(
            job, results, lambda table: values_of(job, table, topic, arguments), options
        )
        if not np.isnan(results[PARAMS + len(job.names), 0]):  # else all are on the edge too
            limits = bootstrap.percentile_limits(resampled, values, options.z)
            errors = bootstrap.spread(resampled)
    question = topic, arguments
    edges.lower_summaries(job, results, question, values, limits, options.z, options.method)

    ranges = wald.summary_ranges(job, topic, values.shape)
    table = np.array([values, errors, *_within(limits, values, ranges, results, options)])
    if not shape:
        return Estimate(*table.ravel().tolist())
    arranged = np.empty((4, values.size))
    arranged[:, order] = table.transpose(0, 2, 1).reshape(4, -1)
    return Estimate(*arranged.reshape(4, *shape))


def _by_sample(job: Job, topic: Topic, given: Any) -> tuple[Floats, tuple[int, ...], Any]:
    """Return each sample's arguments as a row, their broadcast shape, and their places in it."""
    name = "p" if topic == Topic.QUANTILE else "t"
    array = as_floats(align_to_batch(given, job.sample, job.axis, job.groups), name)
    if topic == Topic.QUANTILE and not ((array > 0) & (array < 1)).all():
        raise ValueError("p must lie between 0 and 1: the tenth percentile is 0.1.")
    if np.isnan(array).any():
        raise ValueError(f"{name} must not be NaN.")
    if not job.shape:
        return array.reshape(1, -1), array.shape, slice(None)
    size = math.prod(job.shape)
    try:
        array, owners = np.broadcast_arrays(array, np.arange(size).reshape(job.shape))
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}, which does not broadcast with the batch's "
            f"{job.shape}. For several values for each sample, put them on an axis in front."
        ) from None
    order = slice(None) if array.size == size else np.argsort(owners, axis=None, kind="stable")
    return array.ravel()[order].reshape(size, array.size // max(size, 1)), array.shape, order


def _resample(
    job: Job, results: Floats, measure: Callable[[Floats], Floats], options: Options
) -> Floats:
    return bootstrap.resample(job, results, measure, options.resamples, options.seed, options.z)


def _profile(
    job: Job, results: Floats, topic: Topic, arguments: Floats, options: Options
) -> Floats:
    limits: Floats = job.ask(results, topic, arguments, 0.5 * options.z**2, options.wants).T
    lost = np.isnan(limits[list(options.wants)]).any(axis=(0, 1))
    if count := np.count_nonzero(lost & (results[STATUS] <= Status.BOUNDARY)):
        problem = "The profile likelihood could not be followed to a limit"
        if not job.shape:
            raise ConvergenceError(f"{problem}. Try a larger max_iter, or another method.")
        warn(f"{problem} in {count:,} of {lost.size:,} samples; those limits are NaN.")
    return limits


def _is_rounded(results: Floats) -> Any:
    return np.abs(results[LOGLIK]) + results[COUNTS] > _ROUNDED_LOGLIK


def _within(
    limits: Floats, values: Floats, ranges: Floats, results: Floats, options: Options
) -> Floats:
    """Keep the limits in range, open the side that is not wanted, and blank the failed samples."""
    low, high = np.minimum(np.maximum(limits, ranges[0]), ranges[1], out=limits)
    if options.method != "bootstrap":  # which alone can miss the estimate by more than rounding
        np.minimum(low, values, out=low)
        np.maximum(high, values, out=high)
    for side in range(2):
        if not options.wants[side]:
            limits[side] = ranges[side]
    if results.shape[1] != 1 or results.item(STATUS) > Status.BOUNDARY:
        limits[..., results[STATUS] > Status.BOUNDARY] = np.nan
    return limits
