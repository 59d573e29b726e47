"""The likelihood around its maximum, and the way there."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from scipy import interpolate, special

from fastem._arrays import Floats
from fastem._families import is_positive
from fastem._inference import intervals
from fastem._job import Job
from fastem._plots.common import BAND, DARK, axes, is_costly, label_plainly, literal
from fastem._table import LOGLIK, PARAMS, Topic

_LEVELS = np.array([0.5, 0.9, 0.95, 0.99])


def plot_likelihood(job: Job, results: Floats, path: Floats | None, ax: Axes | None) -> Axes:
    """Over the first two free parameters of the family, with any others at their estimates."""
    names = job.family.parameters
    free = [j for j, name in enumerate(names) if name not in job.fixed][:2]
    if not free:
        raise ValueError("The family's parameters are all fixed, so there is nothing to plot.")
    method = "wald" if job.request.fit_location else "profile"  # which would let `loc` move
    limits = intervals.of_parameters(job, results, BAND._replace(z=3.3, method=method))
    grids = [_grid(job, results, j, limits[names[j]], path) for j in free]
    drops = _drops(job, results, free, grids)
    scales = ["log" if 0 < 8 * grid[0] < grid[-1] else "linear" for grid in grids]
    cuts = 0.5 * special.chdtri(len(free), 1 - _LEVELS)
    peak, route = results[PARAMS:, 0][free], None if path is None else path[free]

    ax = axes(ax)
    if len(free) == 1:
        ax.plot(grids[0], -drops, label="log-likelihood")
        ax.axhline(-cuts[2], linestyle="--", label="95% limits", **DARK)
        ax.set(ylabel="log-likelihood below its maximum", ylim=(-6, 0.4))
        peak = np.append(peak, 0)
        route = None if path is None else np.array([path[free[0]], path[-1] - path[-1, -1:]])
    else:
        ax.set(ylabel=literal(names[free[1]]), yscale=scales[1], ylim=grids[1][[0, -1]])
    ax.set(xlabel=literal(names[free[0]]), xscale=scales[0], xlim=grids[0][[0, -1]])
    if len(free) == 2:
        labels = {cut: f"{level:.0%}" for cut, level in zip(cuts, _LEVELS, strict=True)}
        ax.clabel(ax.contour(*grids, drops.T, cuts, colors="C0"), fmt=labels)
    if route is not None:
        ax.plot(*route, ".-", color="C1", label="iterates")
    ax.plot(*peak, "k+", markersize=10, label="estimate")
    held = ", ".join(literal(name) for j, name in enumerate(job.names) if j not in free)
    ax.set_title(f"{job.family.name} likelihood" + f", holding {held}" * bool(held))
    label_plainly(ax.xaxis)
    label_plainly(ax.yaxis)
    ax.legend()
    return ax


def _grid(
    job: Job, results: Floats, j: int, limits: tuple[float, float], path: Floats | None
) -> Floats:
    """Values of one parameter that span its limits and, if that is not too far, the path."""
    best, error = results[PARAMS + j, 0], results[PARAMS + len(job.names) + j, 0]
    in_logs = job.family.code >= 0 and is_positive(job.names[j]) and best > 0
    marks = np.concatenate(([best], limits, [] if path is None else path[j]))
    with np.errstate(divide="ignore"):
        marks = np.log(marks) if in_logs else marks
    reach = 7.0 if in_logs else 10 * error if error > 0 else 10 * (abs(best) + 1)
    low, high = np.clip(marks[1:3], marks[0] - reach, marks[0] + reach)
    seen = np.clip(
        np.append(marks[3:], (low, high)), 1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low
    )
    grid = np.linspace(seen.min(), seen.max(), 60 if job.family.code < 0 else 150)
    return np.exp(grid) if in_logs else grid


def _drops(job: Job, results: Floats, free: list[int], grids: list[Floats]) -> Floats:
    """How far the log-likelihood lies below its maximum, on the grid."""
    p = len(job.family.parameters)
    kept = np.linspace(0, len(grids[0]) - 1, 12 if is_costly(job) else len(grids[0])).round()
    points = np.tile(results[PARAMS : PARAMS + p, 0], (len(kept),) * len(free) + (1,))
    mesh = np.meshgrid(*(grid[kept.astype(int)] for grid in grids), indexing="ij")
    points[..., free] = np.stack(mesh, axis=-1)
    asked = np.append(results[PARAMS : PARAMS + p, 0], points)[None]
    values = job.ask(results, Topic.LIKELIHOOD, asked, 0.0, (False, False))[0, ::p, 0]
    top = values[0] if np.isfinite(values[0]) else results[LOGLIK, 0]
    drops: Floats = np.fmin(top - values[1:].reshape(points.shape[:-1]), 1e6)
    if is_costly(job):
        order = 5 if drops.max() < 1e6 else 1  # a spline would ring at the end of the domain
        for axis in range(len(free)):
            spline = interpolate.make_interp_spline(kept, drops, order, axis=axis)
            drops = spline(np.arange(len(grids[0])))
    return drops


def plot_trace(job: Job, path: Floats, ax: Axes | None) -> Axes:
    """Distances from the last iterate, on a log scale, so that the rate of convergence shows."""
    ax, lines, labels = axes(ax), [], []
    for name, values in zip((*job.names, None), path, strict=True):
        size = 1.0 if name is None else np.abs(values[-1:]) + (values[-1:] == 0)
        with np.errstate(invalid="ignore"):
            distance = np.abs(values[:-1] - values[-1:]) / size
        if (distance > 0).any():
            marker = "." if len(distance) < 100 else ""
            lines += ax.plot(np.where(distance > 0, distance, np.nan), marker=marker)
            labels.append("log-likelihood" if name is None else f"{literal(name)} (relative)")
    ax.set(xlabel="iteration", ylabel="distance from the last iterate")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if lines:
        ax.set_yscale("log")
        ax.legend(lines, labels)
    else:
        ax.text(0.5, 0.5, "The start was the estimate.", ha="center", transform=ax.transAxes)
    return ax
