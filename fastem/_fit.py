"""`fastem.fit`: checks the request, runs the kernel, and reports what failed."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from fastem._arrays import Floats
from fastem._core import fitting
from fastem._errors import DataError, FitWarning
from fastem._explain import explain
from fastem._families import Family, get_family
from fastem._report import count_statuses
from fastem._result import Fit
from fastem._sample import INTERVALS, Sample, as_sample
from fastem._threads import Failure, positive_integer, run_batch

DEFAULT_TOL = 1e-10
MAX_ITER = {"auto": 1_000, "em": 100_000}


def fit(
    data: Sample | ArrayLike | Any,
    family: str = "gamma",
    *,
    axis: int | None = None,
    method: Literal["auto", "em"] = "auto",
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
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
        "gamma", with parameters `shape` and `scale`.
    axis : int, optional
        The axis that holds each sample; the other axes are the batch. Required for data of two
        or more dimensions.
    method : {"auto", "em"}
        "auto" is EM accelerated by Newton steps. "em" is the plain iteration, which heads for
        the same maximum but can need very many steps under heavy censoring.
    fixed, start : dict, optional
        Values by parameter name, to hold or to start from. They broadcast over the batch.
    nan_policy : {"raise", "omit"}
        What to do with missing rows.
    tol : float, optional
        The estimated relative error at which to stop. The default is 1e-10.
    max_iter : int, optional
        The most steps to take: by default 1,000 for "auto" and 100,000 for "em".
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
    if method != "auto":
        model.check_method(method)
    if nan_policy not in ("raise", "omit"):
        raise ValueError(f"nan_policy must be 'raise' or 'omit', not {nan_policy!r}.")
    if tol is None:
        tol = DEFAULT_TOL
    elif not 0 < tol < 1:
        raise ValueError(f"tol must lie between 0 and 1, not {tol!r}.")
    if max_iter is None:
        max_iter = MAX_ITER[method]
    else:
        max_iter = min(positive_integer(max_iter, "max_iter"), sys.maxsize)
    if workers is not None:
        workers = positive_integer(workers, "workers")

    values = sample._columns[0]
    shape: tuple[int, ...] = ()
    if axis is not None:
        axis = normalize_axis_index(axis, values.ndim)
        shape = values.shape[:axis] + values.shape[axis + 1 :]
    elif values.ndim == 1:
        axis = 0
    else:
        raise DataError(
            f"The data has shape {values.shape}. Say with `axis=` which axis holds each sample, "
            "or flatten the data to fit it as one."
        )

    held, known, given = 0, 0, None
    if fixed is not None or start is not None:
        held, known, given = _given(model, shape, fixed, start)
    batch = fitting.Batch(
        model.code, sample._encoding, sample._columns, axis, method == "em", tol, max_iter,
        nan_policy == "omit", trace, held, known, given,
    )  # fmt: skip
    if shape:
        seconds = batch.size * 1e-6 + values.size * (
            5e-8 if sample._encoding == INTERVALS else 1e-9
        )
        failure = run_batch(batch, workers, seconds * (10 if method == "em" else 1))
    else:
        failure = batch.run(0, 1)
    result = Fit(model, sample, shape, held, batch.results, batch.traces)
    if failure is not None:
        _report_failure(result, shape, axis, failure)
    return result


def fit_each_row(sample: Sample, family: Family, method: str) -> Fit:
    """Fit the rows of a 2-D sample on this thread. Failures show only in the status."""
    batch = fitting.Batch(
        family.code, sample._encoding, sample._columns, 1, method == "em", DEFAULT_TOL,
        MAX_ITER[method], True, False, 0, 0, None,
    )  # fmt: skip
    batch.run(0, batch.size)
    return Fit(family, sample, (batch.size,), 0, batch.results, None)


def _given(
    family: Family,
    shape: tuple[int, ...],
    fixed: Mapping[str, ArrayLike] | None,
    start: Mapping[str, ArrayLike] | None,
) -> tuple[int, int, Floats]:
    """Return the bits of the fixed parameters, those of all given ones, and their values."""
    names = family.parameters
    values = np.empty((*shape, len(names)))
    bits = {"start": 0, "fixed": 0}
    for option, mapping in (("start", start), ("fixed", fixed)):  # so that fixed prevails
        if mapping is None:
            continue
        if not hasattr(mapping, "items"):
            raise TypeError(f"{option} must be a dict with keys among {names}.")
        for name, value in mapping.items():
            array = family.as_parameter(option, name, value)
            try:
                values[..., names.index(name)] = array
            except ValueError:
                raise ValueError(
                    f"{option}[{name!r}] has shape {array.shape}, but the batch has shape {shape}."
                ) from None
            bits[option] |= 1 << names.index(name)
    return bits["fixed"], bits["fixed"] | bits["start"], values


def _report_failure(result: Fit, shape: tuple[int, ...], axis: int, failure: Failure) -> None:
    number, row, cause = failure
    where = tuple(int(i) for i in np.unravel_index(number, shape))
    error = explain(result, cause, (*where[:axis], row, *where[axis:]))
    if not shape or cause == "missing_row":
        raise error
    failed = np.count_nonzero(~result.converged)
    warnings.warn(
        f"{failed:,} of {result.converged.size:,} samples could not be fitted and have NaN "
        f"estimates ({count_statuses(result)}); see fit.status. The first is sample "
        f"{where[0] if len(where) == 1 else where}. {error}",
        FitWarning,
        stacklevel=3,
    )
