"""What the plots share."""

from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from fastem._inference.intervals import Options
from fastem._job import Job
from fastem._sample import INTERVALS

BAND = Options.checked(0.95, "profile", "both", 1, 0)
DARK: dict[str, Any] = {"color": "0.2", "linewidth": 1.0}


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # which chooses a backend, so only on demand

        ax = pyplot.subplots(layout="constrained")[1]
    return ax


def literal(text: Any) -> str:
    """A user's text, which matplotlib would read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def is_costly(job: Job) -> bool:
    """Whether the likelihood takes so long that smooth curves should be interpolated."""
    *_, below, above = job.sample._columns
    has_intervals = job.sample._encoding == INTERVALS or not (below is None or above is None)
    return job.sample.shape[0] > 2000 and (has_intervals or job.family.code < 0)


def label_plainly(axis: Axis) -> None:
    """Give a log axis of few decades ticks like 0.5, 1 and 2, which do not run together."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 2000 * low:
        narrow = high < 5 * low
        axis.set_major_locator(ticker.MaxNLocator(5) if narrow else ticker.LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:.10g}")
        axis.set_minor_formatter(ticker.NullFormatter())
