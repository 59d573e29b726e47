"""Resampling on the batch fitter. A resample is the sample with other weights."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from fastem._arrays import Floats
from fastem._core.work import cancelled
from fastem._errors import DataError, warn
from fastem._inference.rows import frequencies, present_rows
from fastem._inference.summaries import require_one
from fastem._job import Job
from fastem._report import count_statuses
from fastem._seeds import as_entropy, generator
from fastem._table import PARAMS, STATUS, Status
from fastem._threads import positive_integer, spans, thread_pool, usable_cores

RESAMPLES = 10_000
_MOST_RESAMPLES = 10**7

# From a generator and a number of resamples: their statuses, and a row of figures for each topic.
Trial = Callable[["np.random.Generator", int], tuple[Floats, Floats]]


def repeat(job: Job, trial: Trial, rows: int, resamples: int, seed: Any, remark: str) -> Floats:
    """Return the figures of all resamples, with NaN for those that failed, and warn of those."""
    resamples = positive_integer(resamples, "resamples")
    if resamples > _MOST_RESAMPLES:
        raise ValueError(f"resamples must be at most {_MOST_RESAMPLES:,}.")
    entropy, size = as_entropy(seed), min(max(2**16 // rows, 1), 1024)  # a stream for each block

    def run(first: int) -> tuple[Floats, Floats]:
        if cancelled():
            raise KeyboardInterrupt
        return trial(generator(entropy, first), min(size, resamples - first))

    firsts = range(0, resamples, size)
    workers = min(job.workers or usable_cores(), len(firsts) // 2)
    if workers > 1:
        tasks = (firsts[start:stop] for start, stop in spans(len(firsts), len(firsts), workers))
        with thread_pool(workers) as pool:
            parts = list(chain(*pool.map(lambda task: list(map(run, task)), tasks)))
    else:
        parts = list(map(run, firsts))
    statuses, figures = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    failed = statuses > Status.BOUNDARY
    if failed.any():
        problem = (
            f"{np.count_nonzero(failed):,} of {resamples:,} resamples could not be fitted "
            f"({count_statuses(statuses[failed])})"
        )
        if failed.all():
            raise DataError(f"{problem}: the sample is too small to resample.")
        warn(f"{problem}. {remark}")
        figures[:, failed] = np.nan
    return figures


def resample(
    job: Job,
    results: Floats,
    measure: Callable[[Floats], Floats],
    resamples: int,
    seed: Any,
    z: float | None = None,
) -> Floats:
    """Return what `measure` reads from the resamples' results; `z` is that of limits, if any."""
    require_one(job, results, "The bootstrap")
    if z is not None and positive_integer(resamples, "resamples") < (least := _fewest(z)):
        raise ValueError(f"A limit at this level takes at least {least:,} resamples.")
    job.check_data(results)
    sample = present_rows(job)
    counts = frequencies(sample, "The bootstrap")
    rows, total = len(counts), int(counts.sum())
    if total < 2:
        raise DataError("One row cannot be resampled.")
    by_draws = total < 10 * rows  # speed: a binomial for each row costs ten draws
    owners = np.repeat(np.arange(rows), counts) if by_draws and total > rows else None
    values, *others, _, below, above = sample._columns

    def trial(rng: "np.random.Generator", size: int) -> tuple[Floats, Floats]:
        if by_draws:
            drawn = rng.integers(total, size=(size, total))
            drawn = drawn if owners is None else owners[drawn]
            drawn += rows * np.arange(size)[:, None]
            weights = np.bincount(drawn.ravel(), minlength=size * rows).reshape(size, rows)
        else:
            weights = rng.multinomial(total, counts / total, size)
        stack = np.broadcast_to(values, weights.shape)
        batch = sample._with_columns(stack, *others, weights.astype(np.float64), below, above)
        table = job.refit(batch, results)
        return table[STATUS].copy(), measure(table).copy()

    remark = "They count as lying beyond both limits." if z else "They are left out."
    return repeat(job, trial, rows, resamples, seed, remark)


def _fewest(z: float) -> int:
    return math.ceil(2 / math.erfc(z / math.sqrt(2)) - 1.001)


def percentile_limits(resampled: Floats, estimates: Floats, z: float) -> Floats:
    """The bias-corrected percentile limits (Efron 1981), with shape (2, topics, 1).

    A resample that has no estimate has usually run to an edge, so it is counted beyond each
    limit in turn: if more failed than a tail holds, that limit is infinite.
    """
    from statistics import NormalDist  # slow to import

    normal, total = NormalDist(), resampled.shape[1]
    limits = np.empty((2, len(resampled), 1))
    for j, (row, estimate) in enumerate(zip(np.sort(resampled), estimates[:, 0], strict=True)):
        fitted = row[: np.count_nonzero(row == row)]
        slack = 1e-9 * abs(estimate) if abs(estimate) < math.inf else 0  # a tie, but for rounding
        below = np.searchsorted(fitted, estimate - slack) + np.searchsorted(
            fitted, estimate + slack, "right"
        )
        bias = normal.inv_cdf((0.5 * int(below) + 0.5) / (len(fitted) + 1))
        for side, sign in enumerate((-1, 1)):
            rank = max(int(normal.cdf(-z - 2 * sign * bias) * (total + 1)), 1)  # from that end
            rank = min(rank, total) - (total - len(fitted))
            limits[side, j] = fitted[-rank if side else rank - 1] if rank > 0 else sign * math.inf
    return limits


def spread(resampled: Floats) -> Floats:
    """The standard deviation of each row, as a column."""
    fitted = resampled[:, ~np.isnan(resampled[0])]
    with np.errstate(all="ignore"):
        unit = np.abs(fitted).max(axis=1, keepdims=True) + 1e-300  # keeps the squares in range
        return np.asarray(unit * np.std(fitted / unit, axis=1, keepdims=True))


def bias_corrected(job: Job, results: Floats, resamples: int, seed: Any) -> dict[str, float]:
    p = len(job.names)
    resampled = resample(job, results, lambda table: table[PARAMS : PARAMS + p], resamples, seed)
    corrected = {}
    for j, name in enumerate(job.names):
        value, error = results[PARAMS + j].item(), results[PARAMS + p + j].item()
        low, high = (np.asarray(end).item() for end in job.valid_range(j, results))
        with np.errstate(over="ignore"):
            moves = (resampled[j] - value) / np.count_nonzero(~np.isnan(resampled[j]))
            bias = float(np.nansum(moves)) if error != 0 else 0.0
        by_factor = low == 0 < value and high == math.inf and value + bias > 0
        better = value * (value / (value + bias)) if by_factor else value - bias
        if abs(bias) > 3 * error or not math.isfinite(bias + better):
            raise DataError(
                f"The resamples of {name} are too wild to give its bias: their mean is "
                f"{value + bias:.4g}, for an estimate of {value:.4g} ± {error:.4g}. "
                "The sample is too small for this correction."
            )
        corrected[name] = min(max(better, low), high)
    return corrected
