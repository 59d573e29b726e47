"""The fitted distribution function and its band, over the nonparametric estimate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from fastem._arrays import Floats
from fastem._inference import intervals, nonparametric
from fastem._inference.nonparametric import Steps
from fastem._inference.rows import as_ranges, present_rows
from fastem._inference.summaries import summarise
from fastem._job import Job
from fastem._plots.common import BAND, DARK, axes, is_costly, label_plainly
from fastem._table import PARAMS, Topic

_POINTS = 120
_MOST_STEPS = 2000  # no screen shows more
# Ticks, in the order in which they get room.
_PERCENTS = (50, 10, 90, 1, 99, 0.1, 99.9, 0.01, 99.99, 1e-3, 99.999, 1e-4, 25, 75, 5, 95, 2, 0.5)


def plot_distribution(job: Job, results: Floats, on_paper: bool, ax: Axes | None) -> Axes:
    steps, ends = _estimate_beside(job, results)
    counts, positive = job.family.support == "counts", job.family.support == "positive"
    loc = job.locs(results)[0]
    if ends.min() == ends.max():
        ends = np.append(ends, summarise(job, results, Topic.QUANTILE, np.array([[0.05, 0.95]])))
    low, high = ends.min(), ends.max()
    shift = loc if positive and on_paper else 0.0
    above = ends[ends > loc] - loc if positive else ends[:0]
    in_logs = above.size > 0 and (
        on_paper or (low > loc == 0 and np.median(above) < 0.03 * high and high > 100 * low)
    )
    if in_logs:
        margin = (above.max() / above.min()) ** 0.05
        x = shift + np.geomspace(above.min() / margin, above.max() * margin, _POINTS)
    elif counts:
        x = np.unique(np.linspace(max(low - 1, 0), high + 1, _POINTS).round())
    else:
        margin = 0.05 * high - 0.05 * low
        first = max(low - margin, min(loc, low)) if positive else low - margin
        x = np.linspace(first, high + margin, _POINTS)
    fitted, least, most = _band(job, results, x)

    ax = axes(ax)
    drawstyle = "steps-post" if counts else "default"
    (line,) = ax.plot(x - shift, fitted, drawstyle=drawstyle, label=f"{job.family.name} fit")
    shading: Any = {"color": line.get_color(), "step": "post" if counts else None}
    ax.fill_between(x - shift, least, most, alpha=0.2, lw=0, label="95% pointwise band", **shading)
    ax.set_xscale("log" if in_logs else "linear")
    if on_paper:
        shown = _draw_positions(ax, steps, shift, in_logs, counts)
        _set_paper(ax, job.family.name, results[PARAMS, 0], shown if shown.size else fitted)
    else:
        _draw_steps(ax, steps, x[0], x[-1], high)
    ax.set_xlim(x[0] - shift, x[-1] - shift)
    ax.set(xlabel="value - loc" if shift else "value", ylabel="cumulative probability")
    label_plainly(ax.xaxis)
    ax.legend(loc="lower right" if on_paper else "best")
    return ax


def _estimate_beside(job: Job, results: Floats) -> tuple[Steps, Floats]:
    """Return the estimate, with the level before its first step, and the rows' finite ends."""
    job.check_data(results)
    rows = as_ranges(job, present_rows(job))
    steps = nonparametric.estimate(rows, job.family.support != "counts")
    # Truncated data says nothing of the mass outside its windows, so that is the fit's.
    span = np.array([[rows.below.min(), rows.above.max()]])
    first, last = -np.expm1(summarise(job, results, Topic.SURVIVAL, span)[:, 0])
    cdf = np.append(first, first + (last - first) * steps.cdf)
    ends = np.concatenate((rows.lower, rows.upper, span[0]))
    return steps._replace(cdf=cdf), ends[np.isfinite(ends)]


def _band(job: Job, results: Floats, x: Floats) -> Floats:
    """The fitted distribution function, and its lower and upper limits."""
    if not is_costly(job):
        band = intervals.of_summary(job, results, Topic.SURVIVAL, x, BAND)
        return np.asarray(1 - np.array([band.value, band.high, band.low]))
    # Across a narrow band, profile limits are Wald's with a correction that changes slowly.
    few = np.linspace(0, len(x) - 1, 8).astype(int)
    wald = intervals.of_summary(job, results, Topic.SURVIVAL, x, BAND._replace(method="wald"))
    profile = intervals.of_summary(job, results, Topic.SURVIVAL, x[few], BAND)
    curves = [wald.value]
    for rough, fine in ((wald.high, profile.high), (wald.low, profile.low)):
        with np.errstate(all="ignore"):
            power = np.nan_to_num(np.log(fine) / np.log(rough[few]), nan=1, posinf=1)
        curves.append(rough ** np.interp(np.arange(len(x)), few, power))
    return np.asarray(1 - np.array(curves))


def _thinned(cdf: Floats) -> Any:
    """The places of enough steps to draw the curve, in its tails too."""
    if len(cdf) <= _MOST_STEPS:
        return slice(None)
    levels = np.append(special.expit(np.linspace(-20, 20, 800)), np.linspace(0, 1, 1200))
    return np.unique(np.minimum(np.searchsorted(cdf, levels), len(cdf) - 1))


def _is_jump(steps: Steps) -> Any:
    return (steps.ends <= np.nextafter(steps.starts, np.inf)) & np.isfinite(steps.ends)


def _draw_steps(ax: Axes, steps: Steps, left: float, right: float, last: float) -> None:
    """Within a cell the estimate is undetermined: a box shows where it may run."""
    kept = _thinned(steps.cdf[1:])
    wide, tops = ~_is_jump(steps)[kept], steps.cdf[1:][kept]
    starts, ends = (np.clip(x[kept], left, right) for x in (steps.starts, steps.ends))
    bottoms = np.append(steps.cdf[0], tops)[:-1]
    x = np.column_stack((starts, np.where(wide, np.nan, starts), ends)).ravel()
    y = np.column_stack((bottoms, bottoms, tops)).ravel()
    last = right if steps.cdf[-1] > 1 - 1e-9 else last
    ax.plot([left, *x, last], [steps.cdf[0], *y, steps.cdf[-1]], label=steps.name, **DARK)
    if wide.any():
        x = np.column_stack((starts, ends, np.nan * ends))[wide].ravel()
        ax.fill_between(x, bottoms[wide].repeat(3), tops[wide].repeat(3), alpha=0.25, **DARK)
    ax.set_ylim(0, min(1.02, 1.03 * ax.dataLim.y1))


def _draw_positions(ax: Axes, steps: Steps, shift: float, in_logs: bool, counts: bool) -> Floats:
    """A point lies halfway up a jump, or at the level after a wide cell. Return the levels."""
    rise = np.diff(steps.cdf)
    x, y = steps.ends - shift, steps.cdf[1:] - 0.5 * rise * (_is_jump(steps) & (not counts))
    shown = np.isfinite(x) & (y < 1 - 1e-9) & (rise > 1e-9) & ((x > 0) | (not in_logs))
    x, y = x[shown], y[shown]
    ax.plot(x[_thinned(y)], y[_thinned(y)], "o", markersize=3.5, label=steps.name, **DARK)
    return np.asarray(y)


def _set_paper(ax: Axes, family: str, shape: float, levels: Floats) -> None:
    """Use the scale of probability on which the family is straight."""
    forward: Any
    inverse: Any
    if family == "loglogistic":
        forward, inverse = special.logit, special.expit
    elif family in ("gamma", "weibull", "exponential"):
        a = max(shape, 0.05) if family == "gamma" else 1.0  # below that, quantiles underflow

        def forward(p: Any) -> Any:
            return np.log(special.gammaincinv(a, p))

        def inverse(z: Any) -> Any:
            return special.gammainc(a, np.exp(np.minimum(z, 700)))
    else:
        forward, inverse = special.ndtri, special.ndtr

    def straighten(p: Any) -> Any:
        return forward(np.clip(p, 1e-12, 1 - 1e-12))

    ax.set_yscale("function", functions=(straighten, inverse))
    low, high = levels.min(), levels.max()
    ax.set_ylim(max(0.6 * low, 1e-12), min(1.5 * high, 1 - 0.6 * (1 - high), 1 - 1e-12))
    room, ticks = np.ptp(straighten(np.array(ax.get_ylim()))) / 20, list[float]()
    for p in np.array(_PERCENTS) / 100:
        if all(abs(straighten(p) - straighten(other)) > room for other in ticks):
            ticks += [p] if ax.get_ylim()[0] <= p <= ax.get_ylim()[1] else []
    ax.set_yticks(ticks, [f"{100 * p:g}%" for p in ticks])
    ax.grid(alpha=0.3)
