"""The test of fit: a parametric bootstrap of the Kolmogorov distance, under censoring."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from fastem._arrays import Floats
from fastem._errors import DataError
from fastem._inference.bootstrap import repeat
from fastem._inference.nonparametric import product_limit
from fastem._inference.rows import Ranges, as_ranges, frequencies, present_rows
from fastem._inference.summaries import require_family, require_one, summarise
from fastem._job import Job
from fastem._sample import LIMITS, Sample
from fastem._table import PARAMS, STATUS, Topic

_MOST_ROWS = 10**8


class GoodnessOfFit(NamedTuple):
    """The Kolmogorov distance, and the chance of one as large if the family is right."""

    statistic: float
    pvalue: float


class _Limits(NamedTuple):
    """The limits on one side. For the left, they are negated."""

    levels: Floats  # one for all rows, one for each row, or those to draw from
    beyond: Floats | None = None  # if they are drawn: the chance of a limit beyond each

    def draw(self, rng: "np.random.Generator", size: tuple[int, int]) -> Floats:
        if self.beyond is None:
            return self.levels
        return self.levels[np.searchsorted(-self.beyond, -rng.random(size))]


def test(job: Job, results: Floats, resamples: int, seed: Any) -> GoodnessOfFit:
    require_family(job, "The test of fit")
    require_one(job, results, "The test of fit")
    job.check_data(results)
    sample = present_rows(job)
    counts = frequencies(sample, "The test of fit")
    if counts.sum() > _MOST_ROWS:
        raise DataError(f"The test of fit draws every row, and takes at most {_MOST_ROWS:,}.")
    sample = sample._with_columns(
        *(None if c is None else c.repeat(counts) for c in sample._columns)
    )
    rows = as_ranges(job, sample)
    right, left = rows.upper == np.inf, rows.lower == -np.inf
    values = np.where(left, rows.upper, rows.lower)
    _check_design(rows, right, left)
    rights, lefts, mirrored = _find_limits(job, sample, values, right, left)
    observed = _distances(job, results, values[None], right[None], left[None], mirrored).item()
    grid = _find_grid(job, values[~(right | left)], len(values))

    def trial(rng: "np.random.Generator", size: int) -> tuple[Floats, Floats]:
        shape = size, len(values)
        x = _draw(job, results, grid, rng, shape)
        high, low = rights.draw(rng, shape), -lefts.draw(rng, shape)
        right, left = x > high, x <= low
        np.clip(x, low, high, out=x)
        masks = {"right_censored": right, "left_censored": left}
        table = job.refit(Sample(x, **{k: m for k, m in masks.items() if m.any()}), results)
        return table[STATUS].copy(), _distances(job, table, x, right, left, mirrored)[None]

    remark = "They are left out, since the sample itself has an estimate."
    distances = repeat(job, trial, len(values), resamples, seed, remark)
    as_far = np.count_nonzero(distances >= observed * (1 - 1e-9))
    return GoodnessOfFit(observed, float((1 + as_far) / (1 + np.sum(distances == distances))))


def _refuse(reason: str) -> NoReturn:
    raise DataError(
        f"The test of fit cannot redraw this sample: {reason}. Compare the fit with "
        "the data in fit.plot(), or with other families in fastem.compare."
    )


def _check_design(rows: Ranges, right: Any, left: Any) -> None:
    exact = rows.lower == rows.upper
    if np.isfinite(rows.below).any() or np.isfinite(rows.above).any():
        _refuse("it is truncated, and the rows that were never seen are unknown")
    if not (exact | right | left).all() or not exact.any():
        _refuse("it is interval-censored, and the times of the other inspections are unknown")


def _find_limits(
    job: Job, sample: Sample, values: Floats, right: Any, left: Any
) -> tuple[_Limits, _Limits, bool]:
    """Return the right limits, the left ones, and whether it is the left ones that vary."""
    counts = job.family.support == "counts"
    highs, lows = sample._columns[2:4] if sample._encoding == LIMITS else (None, None)
    if highs is None:
        rights = _estimate_limits(values, right, False)
    else:
        rights = _Limits(np.ceil(highs) - 1 if counts else highs)
    if lows is None:
        lefts = _estimate_limits(-values, left, counts)
    else:
        lefts = _Limits(-np.floor(lows) if counts else -lows)
    varies = [side.levels.min() < side.levels.max() for side in (rights, lefts)]
    if all(varies) or -lefts.levels.min() > rights.levels.min():
        _refuse("its limits vary on both sides, and how they go together is unknown")
    return rights, lefts, varies[1]


def _estimate_limits(values: Floats, censored: Any, censors_ties: bool) -> _Limits:
    """A limit is seen only if its row is censored: Kaplan-Meier, with the roles swapped.

    What that leaves over goes to the last value. Put at infinity, it would make the resamples'
    tails more erratic than the sample's, and the test conservative.
    """
    if not censored.any():
        return _Limits(np.array([np.inf]))
    ends = np.where(censored | censors_ties, values, np.nextafter(values, -np.inf))
    ones = np.ones(len(ends))
    levels, beyond = product_limit(ends, censored, ones, -np.inf * ones)
    if beyond[-1] > 0:
        levels, beyond = np.append(levels, values.max() + censors_ties), np.append(beyond, 0)
    return _Limits(levels, beyond if len(levels) > 1 else None)


def _find_grid(job: Job, exact: Floats, n: int) -> tuple[float, float] | None:
    """If ties show that the values were rounded: one of them, and the step between levels."""
    levels, ties = np.unique(
        exact[exact != 0] if "zero_fraction" in job.names else exact, return_counts=True
    )
    if job.family.support == "counts" or len(levels) < 2 or ties.max() == 1:
        return None
    with np.errstate(all="ignore"):
        gaps = np.diff(levels)
        for step in gaps.min() / np.arange(1, 11):
            multiples = gaps / step
            if multiples.max() < 1e6 and np.abs(multiples - multiples.round()).max() < 1e-2:
                return levels[0], np.ptp(levels) / multiples.round().sum()
    if ties.max() > 1 + 0.6 * n**0.5:  # half of such a jump is half a typical distance
        _refuse(f"{ties.max():,} of its values tie, and they are not rounded to an even grid")
    return None


def _draw(
    job: Job,
    results: Floats,
    grid: tuple[float, float] | None,
    rng: "np.random.Generator",
    size: tuple[int, int],
) -> Floats:
    params = dict(zip(job.names, results[PARAMS:, 0].tolist(), strict=False))
    own = (params[name] for name in job.family.parameters)
    with np.errstate(over="ignore"):
        x = np.asarray(job.family.draw(rng, size, *own), np.float64)
        loc = job.locs(results)[0]
        x, least = x + loc, np.nextafter(loc, np.inf)
        if grid is not None:
            origin, step = grid
            x = origin + step * np.round((x - origin) / step)
            least = origin - step * np.floor(max((origin - loc) / step - 0.01, 0))
    if job.family.support == "positive":
        rounded_away = (
            grid is not None and loc == 0 and "zero_fraction" in params and x < 0.5 * least
        )
        x = np.where(rounded_away, 0, np.clip(x, least, 1e308))
    if "zero_fraction" in params:
        x[rng.random(size) < params["zero_fraction"]] = 0
    return x


@np.errstate(over="ignore")
def _distances(
    job: Job, results: Floats, x: Floats, right: Any, left: Any, mirrored: bool
) -> Floats:
    """For each row of `x`, the greatest gap between its fit and its product-limit estimate.

    The estimate runs towards the limits that vary. A common limit on the other side is passed
    before any exact value, so the rows there count as tied events.
    """
    n = x.shape[1]
    lost, early = (left, right) if mirrored else (right, left)
    if lost.any() or early.any():
        # A censored row sorts just beyond its limit; but a count on a left limit may equal it.
        beyond = np.inf if mirrored and job.family.support == "counts" else -np.inf
        keys = np.where(right, np.nextafter(x, np.inf), x)
        keys = np.where(left, np.nextafter(x, beyond), keys)
        order = np.argsort(-keys if mirrored else keys, axis=1)
        x, lost, early = (np.take_along_axis(column, order, 1) for column in (x, lost, early))
    else:
        x, lost, early = np.sort(-x if mirrored else x, axis=1), lost[:1], early[:1]
        x = -x if mirrored else x
    after = np.cumprod(1 - ~lost / np.arange(n, 0, -1), axis=1)  # not yet passed
    before = np.concatenate((np.ones((len(after), 1)), after[:, :-1]), axis=1)

    def fitted(at: Floats) -> Floats:
        """The fit's counterpart of `after`; for the mirrored estimate, of `before`."""
        logs = summarise(job, results, Topic.SURVIVAL, at).T
        return np.asarray(-np.expm1(logs) if mirrored else np.exp(logs, out=logs))

    at_x = just_below = fitted(x)
    if job.family.support == "counts" or "zero_fraction" in job.names:
        just_below = fitted(np.nextafter(x, -np.inf))
    # Among ties only the first row's gap before counts, and the last row's gap after. Those
    # between are smaller if the estimate is above the fit in the one, and below it in the other.
    over = before - (at_x if mirrored else just_below)
    under = (just_below if mirrored else at_x) - after
    if lost.any() or early.any():
        gap = after - at_x
        # Nothing is known beyond the common limit, but for its own step.
        is_seen = lost | ~np.roll(early, -1, axis=1)
        over, under = (
            np.where(lost | early, gap * is_seen, over),
            np.where(lost | early, -gap * is_seen, under),
        )
    return np.asarray(np.maximum(over.max(axis=1), under.max(axis=1)))
