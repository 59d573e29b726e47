"""`fastem.maximize`: maximum likelihood for any log density."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from fastem._arrays import Floats
from fastem._core import ascent
from fastem._density import Finding, Plan, as_function, as_start, make_limits, per_parameter
from fastem._density_fit import DensityFit
from fastem._density_job import DensityJob
from fastem._errors import ConvergenceError, DataError, NoMLEError
from fastem._explain import explain, report_failure
from fastem._request import check_options
from fastem._sample import Sample, as_sample, split_axes
from fastem._starts import explore
from fastem._table import LOGLIK, PARAMS, PASSES, STATUS
from fastem._threads import positive_integer

_DEFAULTS = {"auto": (0.0, 1e-6, 1000), "fixed_step": (1e-3, 1e-4, 300)}  # step, tol, max_iter

_UNFINISHED = {
    Finding.NOT_A_PEAK: (
        "stopped at a point that is not a maximum: a saddle, a plateau, or a ridge along which "
        "the parameters cannot be told apart. Give each its own effect, or try `starts`"
    ),
    Finding.OUT_OF_STEPS: "ran out of iterations before a maximum. Raise max_iter",
    Finding.DIVERGED: "diverged, or left its bounds. Use a smaller step, or method='auto'",
    Finding.STALLED_FAR: "stalled far from a maximum. Use a larger step, or method='auto'",
}
_DATA_FAULTS = {
    Finding.BAD_ROW: "bad_row",
    Finding.MISSING_ROW: "missing_row",
    Finding.EMPTY: "empty",
}
_ALWAYS_RAISED = (
    Finding.WRONG_PARTIAL,
    Finding.WRONG_TAIL,
    Finding.MISSING_ROW,
    Finding.NEEDS_CDF,
    Finding.NEEDS_SF,
)


def maximize(
    logpdf: Any,
    start: Mapping[str, Any] | Sequence[Any] | Floats,
    data: Any,
    *,
    grad: Any = None,
    logcdf: Any = None,
    logsf: Any = None,
    bounds: Any = None,
    vectorized: bool = True,
    method: Literal["auto", "fixed_step"] = "auto",
    step: float | None = None,
    diff_step: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    starts: Any = 1,
    seed: Any = None,
    axis: int | str | None = None,
    nan_policy: Literal["raise", "omit"] = "raise",
    trace: bool = False,
    workers: int | None = None,
) -> DensityFit:
    """Maximise the likelihood of any log density, and find the standard errors.

    Parameters
    ----------
    logpdf : callable
        ``logpdf(x, params)``, where `params` is a tuple of floats and `x` is an array of some
        of the values, in any order. It may be NaN or -inf outside the parameters' domain. Or
        compiled, ``double f(double x, double *params)``: a `scipy.LowLevelCallable`, a Numba
        `cfunc` or a ctypes function.
    start : dict or sequence
        Up to 32 parameters. ``fit.params``, ``fit.se`` and `bounds` take the same form.
    data : Sample, array_like or scipy.stats.CensoredData
    grad : list of callable, optional
        The partial derivative of `logpdf` in each parameter. They are checked against it.
    logcdf, logsf : callable, optional
        The logs of P(X <= x) and P(X > x), for censored or truncated rows.
    bounds : dict or sequence of (low, high), optional
        None is open. No function is called on or beyond a bound by the default method.
    vectorized : bool
        False if the Python functions take one float at a time.
    method : {"auto", "fixed_step"}
        "auto" chooses its own steps. "fixed_step" is the textbook gradient ascent.
    step : float, optional
        For "fixed_step"; the default is 0.001.
    diff_step : float, dict or sequence, optional
        The step of numeric derivatives: automatic, or 1e-4 for "fixed_step".
    tol, max_iter : optional
        For "auto", a bound on the error in each parameter's natural scale (1e-6), and 1,000.
        For "fixed_step", the sum of the parameters' changes at which to stop (1e-4), and 300.
    starts : int or list
        How many starts to try in all, or further starting points. See ``fit.local_maxima``.
    seed : int or numpy.random.Generator, optional
        For the further starts. The default gives the same ones each time.
    axis, nan_policy, trace, workers
        As in `fastem.fit`. Only compiled functions run on threads.

    Examples
    --------
    >>> import numpy as np, fastem
    >>> def rayleigh(x, params):
    ...     return np.log(x / params[0] ** 2) - x**2 / (2 * params[0] ** 2)
    >>> fit = fastem.maximize(rayleigh, {"sigma": 1.0}, [1.0, 3.0, 4.0, 6.0])
    >>> print(f"{fit.params['sigma'] ** 2:.6f}")  # half the mean square
    7.750000
    """
    sample = as_sample(data)
    axis, shape = split_axes(sample, axis)
    by_name = isinstance(start, Mapping)
    if isinstance(start, str | bytes) or not (
        hasattr(start, "__len__") and 0 < len(start) <= ascent.MAX_PARAMS
    ):
        raise ValueError(f"start must be a dict or a sequence of 1 to {ascent.MAX_PARAMS} values.")
    names = tuple(start) if by_name else tuple(f"params[{j}]" for j in range(len(start)))
    if method not in _DEFAULTS:
        raise ValueError(f"method must be one of {tuple(_DEFAULTS)}, not {method!r}.")
    if step is not None and not (
        method != "auto" and isinstance(step, Real) and 0 < step < math.inf
    ):
        raise ValueError("step must be a positive number, and is for method='fixed_step' only.")
    max_iter = check_options(nan_policy, tol, max_iter)
    partials = [] if grad is None else per_parameter(grad, names, "grad", False)
    plan = Plan(
        as_function(logpdf, "logpdf"),
        None if logcdf is None else as_function(logcdf, "logcdf"),
        None if logsf is None else as_function(logsf, "logsf"),
        tuple(as_function(partial, "partial derivative") for partial in partials),
        vectorized,
        make_limits(names, bounds, diff_step),
        step or _DEFAULTS[method][0],
        tol or _DEFAULTS[method][1],
        max_iter or _DEFAULTS[method][2],
        nan_policy == "omit",
        trace,
    )
    workers = None if workers is None else positive_integer(workers, "workers")

    job = DensityJob(names, sample, axis, shape, workers, plan, (logpdf, logcdf, logsf, grad))
    rows = job.rows

    def climb_briefly(part: Sample, points: Floats) -> Floats:
        brief = plan._replace(step=0.0, tol=1e-3, max_iter=40, trace=False, partials=())
        ends = job.climb(part, points, brief).results[PARAMS : PARAMS + len(names)]
        return as_start(list(ends), names, (len(points),), plan.limits)

    first = as_start(start, names, shape, plan.limits)
    climbs = [job.climb(rows, first, plan)]
    with np.errstate(all="ignore"):
        if not isinstance(starts, Integral):
            further: Any = [as_start(point, names, shape, plan.limits) for point in starts]
        elif count := positive_integer(int(starts), "starts") - 1:
            further = explore(rows, axis, first, plan.limits, count, seed, climb_briefly)
        else:
            further = []
        climbs += [job.climb(rows, points, plan) for points in further]

    result = _best(climbs, job, by_name)
    if result._findings.max(initial=0) > Finding.EDGE:
        _explain_failure(result, diff_step is not None)
    return result


def _best(climbs: list[ascent.Ascent], job: DensityJob, by_name: bool) -> DensityFit:
    """Keep each sample's highest maximum, or the first climb's failure."""
    if len(climbs) == 1:
        return DensityFit(job, by_name, climbs[0].results, climbs[0].traces)
    tables = np.array([climb.results for climb in climbs])
    heights = np.where(tables[:, STATUS] <= Finding.EDGE, tables[:, LOGLIK], -np.inf)
    heights[0, np.isin(tables[0, STATUS], _ALWAYS_RAISED)] = np.inf
    winners = heights.argmax(axis=0)
    traces = climbs[0].traces and {i: (climbs[k].traces or {})[i] for i, k in enumerate(winners)}

    distinct: list[int] = []
    if not job.shape:
        p = len(job.names)
        points, errors = (
            tables[:, PARAMS : PARAMS + p, 0],
            tables[:, PARAMS + p : PARAMS + 2 * p, 0],
        )
        for k in np.argsort(-heights[:, 0], kind="stable"):
            # A flat top is one maximum, wherever on it a climb has ended.
            same_height = (
                np.abs(heights[distinct, 0] - heights[k, 0]) < 1e-9 * abs(heights[k, 0]) + 1e-9
            )
            apart = np.abs(points[distinct] - points[k]) > np.nan_to_num(errors[k]) + 1e-6 * np.abs(
                points[k]
            )
            if np.isfinite(heights[k, 0]) and not np.any(same_height & ~apart.any(axis=1)):
                distinct.append(int(k))
    others = tuple(DensityFit(job, by_name, tables[k], climbs[k].traces) for k in distinct[1:])
    results = tables[winners, :, np.arange(len(winners))].T
    return DensityFit(job, by_name, results, traces, others)


def _explain_failure(result: DensityFit, has_steps: bool) -> None:
    raised = np.isin(result._findings, _ALWAYS_RAISED)
    number = int(np.argmax(raised if raised.any() else result._findings > Finding.EDGE))
    finding, detail = Finding(result._findings[number]), int(result._results[PASSES, number])
    names = result._job.names
    last = ", ".join(
        f"{k} = {v:.4g}" for k, v in result._rows(PARAMS, names).items() if not result._job.shape
    )
    remark = f" It ended at {last}." * bool(last)
    remark += " The given diff_step may be too long or too short." * has_steps
    error: Exception
    if finding in _DATA_FAULTS:
        error = explain(result, number, detail, _DATA_FAULTS[finding])
    elif finding in _UNFINISHED:
        error = ConvergenceError(f"The ascent {_UNFINISHED[finding]}.{remark}", result)
    elif finding == Finding.WRONG_PARTIAL:
        error = ValueError(
            f"The grad for {names[detail]} disagrees with the differences of logpdf."
        )
    elif finding == Finding.WRONG_TAIL:
        error = ValueError(
            "logcdf and logsf must be the logs of P(X <= x), which rises with x, and of P(X > x), "
            "which falls. One of them is above 0, or runs the wrong way."
        )
    elif finding == Finding.BAD_START:
        error = DataError(
            "The log-likelihood is not finite at the start. Choose a start at which every row "
            "is possible, and check the data against the density's support."
        )
    elif finding == Finding.RUNS_AWAY:
        error = NoMLEError(
            "The likelihood has no maximum near the start: it keeps rising, or levels off, as a "
            "parameter runs away. Give `bounds`, simplify the model, or try `starts`." + remark
        )
    else:
        missing = "logsf" if finding == Finding.NEEDS_SF else "logcdf"
        error = ValueError(
            f"The sample's censoring or truncation needs {missing}, which is missing."
        )
    report_failure(result, number, error, not raised.any())
