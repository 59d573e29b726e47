"""`fastem.fit`: checks the request, runs the kernel, and reports what failed."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NoReturn

from numpy.typing import ArrayLike

from fastem._errors import DataError
from fastem._explain import explain, report_failure
from fastem._families import Family, get_family
from fastem._groups import align_to_batch, find_groups
from fastem._job import Job
from fastem._request import MAX_ITER, METHODS, Request, make_request
from fastem._result import Fit
from fastem._sample import Sample, as_sample, split_axes
from fastem._threads import positive_integer


def fit(
    data: Sample | ArrayLike | Any,
    family: str = "gamma",
    *,
    axis: int | str | None = None,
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
    axis : int or str, optional
        The axis that holds each sample; the other axes are the batch. Required for data of two
        or more dimensions. An xarray dimension may be given by its name.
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
    ragged = None
    shape: tuple[int, ...] = ()
    if axis is None and (groups is not None or sample._columns[0].ndim == 1):
        axis = 0
    else:
        axis, shape = split_axes(sample, axis)
    if groups is not None:
        if not sample._keeps_order:
            raise DataError("CensoredData reorders its rows, so `groups` needs a fastem.Sample.")
        ragged = find_groups(groups, sample.shape, nan_policy == "omit")
        shape = ragged.labels.shape
    if shape and (ragged or sample._axes):
        align = partial(align_to_batch, sample=sample, axis=axis, groups=ragged)
        fixed, start, loc = _for_each(align, fixed), _for_each(align, start), align(loc)
    request = make_request(
        model, shape, method, fixed, start, loc, zeros, nan_policy, tol, max_iter, trace
    )
    if zeros == "separate" and sample._is_truncated:
        raise DataError("zeros='separate' cannot be combined with truncation.")

    job = Job(model, sample, request, axis, shape, ragged, workers)
    batch = job.batch(request)
    failure = job.run(batch) if shape else batch.run(0, 1)
    result = Fit(job, batch.results, batch.traces)
    if failure is not None:
        report_failure(result, failure[0], explain(result, *failure), failure[2] != "missing_row")
    return result


def _for_each(align: Callable[[Any], Any], given: Any) -> Any:
    return {name: align(given[name]) for name in given} if hasattr(given, "items") else given


def raise_failure(sample: Sample, family: Family, request: Request) -> NoReturn:
    """Raise the error that says why this 1-D sample cannot be fitted."""
    job = Job(family, sample, request, 0, ())
    batch = job.batch(request)
    failure = batch.run(0, 1)
    assert failure is not None
    raise explain(Fit(job, batch.results), *failure)


def fit_each_row(sample: Sample, family: Family, method: str) -> Fit:
    """Fit the rows of a 2-D sample on this thread. Failures show only in the status."""
    request = Request(
        family.code, METHODS.index(method), max_iter=MAX_ITER[method], omit_missing=True
    )
    job = Job(family, sample, request, 1, sample.shape[:1], workers=1)
    batch = job.batch(request)
    job.run(batch)
    return Fit(job, batch.results)
