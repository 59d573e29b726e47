"""Confidence limits by each method, for parameters and for summaries of the distribution."""

import math
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from fastem._arrays import Floats, as_floats
from fastem._errors import ConvergenceError, warn
from fastem._inference import bootstrap
from fastem._inference.summaries import require_estimate, require_family, summarise
from fastem._job import Job
from fastem._table import COUNTS, LOGLIK, PARAMS, STATUS, Status, Topic

Method: TypeAlias = Literal["profile", "wald", "bootstrap"]
Side: TypeAlias = Literal["both", "lower", "upper"]

# Above this, a log-likelihood's rounding moves a profile limit more than it differs from Wald's.
_ROUNDED_LOGLIK = 1e11
_SIGNS = np.array([-1.0, 1.0])[:, None, None]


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
        from statistics import NormalDist  # slow to import

        if method not in get_args(Method):
            raise ValueError(f"method must be one of {get_args(Method)}, not {method!r}.")
        if side not in get_args(Side):
            raise ValueError(f"side must be one of {get_args(Side)}, not {side!r}.")
        least = 0 if side == "both" else 0.5
        if not (isinstance(level, Real) and least < float(level) < 1):
            raise ValueError(f"level must lie between {least} and 1, as 0.95 does; not {level!r}.")
        z = -NormalDist().inv_cdf((1 - float(level)) / (2 if side == "both" else 1))
        return cls(z, method, (side != "upper", side != "lower"), resamples, seed)


def of_parameters(job: Job, results: Floats, options: Options) -> dict[str, tuple[Any, Any]]:
    require_estimate(job, results)
    p, size = len(job.names), results.shape[1]
    values, errors = results[PARAMS : PARAMS + p], results[PARAMS + p : PARAMS + 2 * p]
    ranges = np.empty((2, p, size))
    for j, name in enumerate(job.names):
        ranges[0, j], ranges[1, j] = job.valid_range(j, results)
        if name in job.fixed:
            ranges[:, j] = values[j]
    if options.method == "bootstrap":
        resampled = bootstrap.resample(
            job, results, lambda table: table[PARAMS : PARAMS + p], *options[-2:], options.z
        )
        limits = bootstrap.percentile_limits(resampled, values, options.z)
        limits = np.where(np.isnan(errors), ranges, limits)  # resampling fails at an edge
    elif options.method == "wald":
        limits = _wald(values, errors, ranges, options.z)
    else:
        indices = np.arange(float(p))[None].repeat(size, axis=0)
        limits = _profile(job, results, Topic.PARAMETER, indices, options)
        if (rounded := _is_rounded(results)).any():
            limits = np.where(rounded, _wald(values, errors, ranges, options.z), limits)
    low, high = _within(limits, ranges, results, options).reshape(2, p, *job.shape)
    if not job.shape:
        low, high = low.tolist(), high.tolist()
    return dict(zip(job.names, zip(low, high, strict=True), strict=True))


def of_summary(job: Job, results: Floats, topic: Topic, given: Any, options: Options) -> Estimate:
    require_family(job, "A mean, quantile or survival probability")
    require_estimate(job, results)
    arguments, shape, order = _by_sample(job, topic, given)
    if not arguments.size:
        return Estimate(*np.empty((4, *shape)))
    both = summarise(job, results, topic, arguments, True, job.workers)
    values, errors = both[: len(both) // 2], both[len(both) // 2 :]
    ranges = _range_of(job, topic, values.shape)
    with np.errstate(all="ignore"):
        if topic == Topic.SURVIVAL:
            values, errors, limits = _wald_for_survival(values, errors, arguments.T, options.z)
        else:
            limits = _wald(values, errors, ranges, options.z)
    if topic == Topic.QUANTILE:
        limits = _allow_for_atoms(job, results, arguments, values, limits, options)

    if options.method == "bootstrap":

        def measure(table: Floats) -> Floats:
            found = summarise(job, table, topic, arguments)
            return np.exp(found) if topic == Topic.SURVIVAL else found

        resampled = bootstrap.resample(job, results, measure, *options[-2:], options.z)
        limits = bootstrap.percentile_limits(resampled, values, options.z)
        if np.isnan(results[PARAMS + len(job.names), 0]):  # every resample is at the edge too
            limits = ranges
        else:
            errors = bootstrap.spread(resampled)
    elif options.method == "profile":
        profile = _profile(job, results, topic, arguments, options)
        limits = np.where(_is_rounded(results), limits, profile)
        limits[0], limits[1] = np.minimum(limits[0], values), np.maximum(limits[1], values)

    table = np.array([values, errors, *_within(limits, ranges, results, options)])
    if not shape:
        return Estimate(*table.ravel().tolist())
    arranged = np.empty((4, values.size))
    arranged[:, order] = table.transpose(0, 2, 1).reshape(4, -1)
    return Estimate(*arranged.reshape(4, *shape))


def _by_sample(job: Job, topic: Topic, given: Any) -> tuple[Floats, tuple[int, ...], Any]:
    """Return each sample's arguments as a row, their broadcast shape, and their places in it."""
    name = "p" if topic == Topic.QUANTILE else "t"
    array = as_floats(given if job.groups is None else job.groups.align(given), name)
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


def _range_of(job: Job, topic: Topic, shape: tuple[int, ...]) -> Floats:
    ranges = np.empty((2, *shape))
    if topic == Topic.SURVIVAL:
        ranges[0], ranges[1] = 0, 1
    elif job.family.support == "real" or job.request.fit_location:
        ranges[0], ranges[1] = -np.inf, np.inf
    else:
        ceiling = 0 if "zero_fraction" in job.names else np.inf
        ranges[0], ranges[1] = np.minimum(job.known_locs, ceiling), np.inf
    return ranges


def _wald(values: Floats, errors: Floats, ranges: Floats, z: float) -> Floats:
    """On the scale that stretches the range over all numbers: linear, log or logit."""
    has_floor, has_ceiling = np.isfinite(ranges)
    with np.errstate(all="ignore"):
        step = _SIGNS * z * errors
        below, above = values - ranges[0], ranges[1] - values
        limits = np.where(has_floor, ranges[0] + below * np.exp(step / below), values + step)
        if has_ceiling.any():
            odds = above / below * np.exp(-step * (1 / below + 1 / above))
            within = ranges[0] + (below + above) / (1 + odds)
            under = ranges[1] - above * np.exp(-step / above)
            limits = np.where(has_ceiling, np.where(has_floor, within, under), limits)
    return np.asarray(np.where(errors == 0, values, np.where(np.isnan(limits), ranges, limits)))


def _wald_for_survival(
    logs: Floats, errors: Floats, limits: Floats, z: float
) -> tuple[Floats, Floats, Floats]:
    """From log S and the error of log(-log S): S, its own error, and its limits."""
    errors = np.where((logs == 0) | ((limits == np.inf) & (logs == logs)), 0.0, errors)
    values, ends = np.exp(logs), np.exp(logs * np.exp(-_SIGNS * z * errors))
    errors = np.where(errors == 0, 0.0, -values * logs * errors)
    return values, errors, np.where(np.isnan(ends), _SIGNS > 0, ends)


def _allow_for_atoms(
    job: Job, results: Floats, p: Floats, values: Floats, limits: Floats, options: Options
) -> Floats:
    """Wald limits of a quantile that may sit on a point mass, where it has no slope."""
    if job.family.support != "counts" and "zero_fraction" not in job.names:
        return limits
    ends = of_parameters(job, results, options._replace(method="wald", wants=(True, True)))
    low, high = (np.ravel(end) for end in ends[job.names[-1]])
    if job.family.support != "counts":
        limits[0] = np.where(high >= p.T, np.minimum(limits[0], 0), limits[0])
        limits[1] = np.where((values == 0) & (low < p.T), np.inf, limits[1])
        return limits
    table = results.copy()
    for side, mean in enumerate((low, high)):
        table[PARAMS] = np.minimum(mean, 1e250)
        limits[side] = np.where(mean > 1e250, np.inf, summarise(job, table, Topic.QUANTILE, p))
    return limits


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


def _within(limits: Floats, ranges: Floats, results: Floats, options: Options) -> Floats:
    """Keep the limits in range, open the side that is not wanted, and blank the failed samples."""
    limits = np.minimum(np.maximum(limits, ranges[0]), ranges[1])
    for side in range(2):
        if not options.wants[side]:
            limits[side] = ranges[side]
    limits[..., results[STATUS] > Status.BOUNDARY] = np.nan
    return np.asarray(limits)
