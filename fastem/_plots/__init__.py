"""Plots. This is the one package that needs matplotlib."""

try:
    from matplotlib.axes import Axes
except ModuleNotFoundError as error:
    raise ImportError("fastem's plots need matplotlib: `pip install matplotlib`.") from error

from fastem._arrays import Floats
from fastem._inference.summaries import require_family, require_one
from fastem._job import Job, unpack_traces
from fastem._plots.climb import plot_likelihood, plot_trace
from fastem._plots.distribution import plot_distribution
from fastem._plots.study import plot_study

__all__ = ["plot_fit", "plot_study"]

_KINDS = ("cdf", "probability", "likelihood", "trace")


def plot_fit(
    job: Job, results: Floats, traces: dict[int, bytes] | None, kind: str, ax: Axes | None
) -> Axes:
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {_KINDS}, not {kind!r}.")
    if kind != "trace" or job.shape:  # a failed fit's trace shows what went wrong
        require_one(job, results, "A plot")
    if kind in ("cdf", "probability"):
        require_family(job, f"The {kind} plot")
        return plot_distribution(job, results, kind == "probability", ax)
    traces = traces or job.retrace(results)
    path = None if traces is None else unpack_traces(job, results, traces)
    if kind == "likelihood":
        return plot_likelihood(job, results, path, ax)
    if path is None:
        raise ValueError("Pass trace=True to fastem.maximize to plot its trace.")
    return plot_trace(job, path, ax)
