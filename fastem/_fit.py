"""`fastem.fit`: checks the request, runs the kernel, and reports what failed."""

from collections.abc import Mapping
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastem._core import fitting
from fastem._errors import DataError
from fastem._explain import explain, warn_of_failures
from fastem._families import Family, get_family
from fastem._groups import Groups, find_groups
from fastem._request import MAX_ITER, METHODS, Request, make_request
from fastem._result import Fit
from fastem._sample import INTERVALS, Sample, as_sample, split_axes
from fastem._threads import Failure, positive_integer, run_batch
from fastem._zeros import as_zero_fraction


def fit(
    data: Sample | ArrayLike | Any,
    family: str = "gamma",
    *,
    axis: int | None = None,
    groups: ArrayLike | None = None,
    method: Literal["auto", "em", "gradient"] = "auto",
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
    loc: ArrayLike | Literal["fit"] = 0.0,
    zeros: Literal["raise", "separate"] = "raise",
    nan_policy: Literal["raise", "omit"] = "raise",
    tol: float | None = None,
    max_iter: int | None = None,
    trace: bool = False,
    workers: int | None = None,
) -> Fit:
    """Fit a distribution to one sample, or to a batch, by maximum likelihood.

    Parameters
    ----------
    data : Sample, array_like or scipy.stats.CensoredData
    family : str
        "gamma", "weibull" or "loglogistic" (with parameters `shape` and `scale`); "normal" or
        "lognormal" (`mu`, `sigma`); "exponential" (`scale`); or "poisson" (`mean`).
    axis : int, optional
        The axis that holds each sample; the other axes are the batch. Required for data of two
        or more dimensions.
    groups : array_like, optional
        A label for each row of 1-D data, which makes a batch with a sample for each label, in
        the sorted order of ``fit.groups``.
    method : {"auto", "em", "gradient"}
        "auto" takes safeguarded Newton steps, with EM steps where they help. "em" is the plain
        iteration, for all but the Weibull and log-logistic, and "gradient" is gradient ascent
        with a line search. They head for the same maximum, but can need very many steps.
    fixed, start : dict, optional
        Values by parameter name, to hold or to start from. They broadcast over the batch.
    loc : array_like or "fit"
        A known shift of a positive family; "fit" adds it as the parameter `loc`.
    zeros : {"raise", "separate"}
        What exact zeros are to a positive family: an error, or a point mass, which adds the
        parameter `zero_fraction`.
    nan_policy : {"raise", "omit"}
        What to do with missing rows.
    tol : float, optional
        The estimated relative error at which to stop. The default is 1e-10.
    max_iter : int, optional
        The most steps to take: by default 1,000 for "auto" and 100,000 for the others.
    trace : bool
        Keep every iterate in ``fit.trace``.
    workers : int, optional
        The most threads to use on a batch. The default is the usable cores, capped by
        ``OMP_NUM_THREADS``. Results never depend on it.

    Returns
    -------
    Fit

    Raises
    ------
    DataError, NoMLEError, ConvergenceError
        If one sample cannot be fitted. In a batch such a sample gets NaN and its status
        instead, and there is one `FitWarning`. Missing rows raise in both cases.

    Examples
    --------
    >>> import fastem
    >>> hours = [1.3, 2.2, 2.9, 3.4, 4.6, 5.1, 6.8, 8.3, 4.0, 7.0, 9.0, 9.0]
    >>> still_running = [False] * 8 + [True] * 4
    >>> fit = fastem.fit(fastem.Sample(hours, right_censored=still_running))
    >>> print(f"{fit.params['shape']:.4f} +- {fit.se['shape']:.4f}")
    2.3204 +- 1.0762
    """
    sample = data if type(data) is Sample else as_sample(data)
    model = get_family(family)
    if workers is not None:
        workers = positive_integer(workers, "workers")
    columns = sample._columns
    values, ragged = columns[0], None
    axis, shape = split_axes(values.shape, 0 if axis is None and groups is not None else axis)
    if groups is not None:
        if not sample._keeps_order:
            raise DataError("CensoredData reorders its rows, so `groups` needs a fastem.Sample.")
        ragged = find_groups(groups, values.shape, nan_policy == "omit")
        shape = ragged.labels.shape
        fixed, start = (ragged.align_each(given) for given in (fixed, start))
        loc = ragged.align(loc)

    request = make_request(
        model, shape, method, fixed, start, loc, zeros, nan_policy, tol, max_iter, trace
    )
    zero_fraction = None
    if zeros == "separate":
        if columns[-2] is not None or columns[-1] is not None:
            raise DataError("zeros='separate' cannot be combined with truncation.")
        if fixed is not None and "zero_fraction" in fixed:
            zero_fraction = as_zero_fraction(fixed["zero_fraction"], shape)

    if ragged is None:
        batch = fitting.Batch(sample._encoding, columns, axis, None, request)
    else:
        batch = fitting.Batch(sample._encoding, ragged.arrange(columns), 0, ragged.offsets, request)
    if shape:
        failure = run_batch(batch, workers, _seconds(sample, batch.size, request))
    else:
        failure = batch.run(0, 1)
    labels = None if ragged is None else ragged.labels
    result = Fit(model, sample, request, shape, batch.results, batch.traces, labels, zero_fraction)
    if failure is not None:
        _report_failure(result, axis, ragged, failure)
    return result


def raise_failure(sample: Sample, family: Family, request: Request) -> NoReturn:
    """Raise the error that says why this 1-D sample cannot be fitted."""
    batch = fitting.Batch(sample._encoding, sample._columns, 0, None, request)
    failure = batch.run(0, 1)
    assert failure is not None
    _, row, cause = failure
    raise explain(Fit(family, sample, request, (), batch.results), cause, (row,), 0)


def fit_each_row(sample: Sample, family: Family, method: str) -> Fit:
    """Fit the rows of a 2-D sample on this thread. Failures show only in the status."""
    request = Request(
        family.code, METHODS.index(method), max_iter=MAX_ITER[method], omit_missing=True
    )
    batch = fitting.Batch(sample._encoding, sample._columns, 1, None, request)
    batch.run(0, batch.size)
    return Fit(family, sample, request, (batch.size,), batch.results)


def _seconds(sample: Sample, size: int, request: Request) -> float:
    """A rough guess at the time that a batch takes on one thread."""
    per_row = 5e-8 if sample._encoding == INTERVALS else 2e-9
    seconds = size * 1e-6 + sample._columns[0].size * per_row
    return seconds * (10 if request.method else 1) * (50 if request.fit_location else 1)


def _report_failure(result: Fit, axis: int, ragged: Groups | None, failure: Failure) -> None:
    number, row, cause = failure
    where = tuple(int(i) for i in np.unravel_index(number, result._shape))
    if ragged is None:
        index = (*where[:axis], row, *where[axis:])
        name = f"sample {where[0] if len(where) == 1 else where}"
    else:
        index = (ragged.position(number, max(row, 0)),)
        name = f"group {ragged.labels[number]}"
    error = explain(result, cause, index, number)
    if not where or cause == "missing_row":
        raise error
    warn_of_failures(result, name, error)
