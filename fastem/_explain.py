"""Puts the kernel's reasons for a failure into words. The kernel alone decides what fails."""

import math

import numpy as np

from fastem._arrays import describe_position
from fastem._errors import ConvergenceError, DataError, NoMLEError, warn
from fastem._report import count_statuses
from fastem._request import ZEROS_SEPARATE
from fastem._result import Fit
from fastem._sample import INTERVALS, LIMITS, MASKS

_CHECK_FLAGS = "It takes at least one observed value; check that True marks the censored rows"
_CONSTRAIN = "Add data, or hold a parameter with `fixed=`"
_NO_MAXIMUM = {
    "all_right_censored": (
        f"every row is right-censored, so larger values fit ever better. {_CHECK_FLAGS}"
    ),
    "all_left_censored": (
        f"every row is left-censored, so smaller values fit ever better. {_CHECK_FLAGS}"
    ),
    "common_point": (
        "one value agrees with every row (all values are equal, say, or the only failure is the "
        f"largest value), so the data shows no spread. {_CONSTRAIN}"
    ),
    "no_trend": (
        "all rows are left- or right-censored, and the left-censored ones do not have the later "
        f"limits on average, so a flatter distribution fits ever better. {_CONSTRAIN}"
    ),
    "ever_wider": (
        "around the fixed parameter, a wider distribution fits these censored rows ever better. "
        "Check the fixed value, or add observed values"
    ),
    "ever_narrower": (
        "the fixed parameter agrees with every row, so a narrower distribution fits ever better. "
        "Check the fixed value, or add data"
    ),
    "runs_away": (
        "it keeps rising towards an edge of the parameter space, as it can under truncation or "
        f"with a free location. {_CONSTRAIN}, or try another family"
    ),
    "location_runs_away": (
        "it keeps rising as the location runs to -inf, as it does for data that is less skewed to "
        "the right than the family. Give a known `loc`, or try another family"
    ),
    "tied_minimum": (
        "it is unbounded as the location nears the smallest value, and too little of the data "
        "lies above that value. Give a known `loc`; describe rounded values as intervals"
    ),
    "only_zeros": "nothing is known of the positive values, since there are only zeros",
    "flat": (
        "a whole range of parameters fits equally well, to within rounding. "
        "Check any fixed value, or add data"
    ),
    "out_of_range": (
        "the best parameters lie outside the range of floating-point numbers. Check any fixed "
        "value, and the data's units and outliers"
    ),
}


def explain(fit: Fit, number: int, row: int, cause: str) -> Exception:
    """Return the error for a cause in sample `number`. `row` is the offending one, if any."""
    index = fit._job.index_of(number, max(row, 0)) if cause.endswith("_row") else ()
    if cause == "empty":
        return DataError("The sample is empty: it has no rows, or only missing or weightless ones.")
    if cause == "missing_row":
        return DataError(
            f"The value or weight at {describe_position(index)} is missing (NaN or masked). "
            "Pass nan_policy='omit' to leave such rows out."
        )
    if cause == "bad_row":
        culprit = f"The row at {describe_position(index)}"
        if not fit.sample._keeps_order:
            culprit = "A row of the CensoredData"
        return DataError(f"{culprit} {_fault(fit, index, number)}.")
    if cause in ("out_of_iterations", "stalled"):
        problem = "found no way uphill" if cause == "stalled" else "reached max_iter"
        remedies = ["a larger max_iter"] * (cause == "out_of_iterations")
        remedies += ["method='auto'"] * bool(fit._job.request.method)
        remedies += ["another start"] * (fit._job.request.known != fit._job.request.fixed)
        advice = f" Try {' or '.join(remedies)}." if remedies else ""
        return ConvergenceError(
            f"The {fit.family} fit {problem} short of the maximum.{advice}", fit
        )
    within = " that can be computed" if cause in ("flat", "out_of_range") else ""
    error = NoMLEError(f"The {fit.family} likelihood has no maximum{within}: {_NO_MAXIMUM[cause]}.")
    error.cause = cause
    return error


def report_failure(fit: Fit, number: int, error: Exception, spares_a_batch: bool) -> None:
    """Raise the error of sample `number`, which is the first to have failed, or warn of all."""
    if not (fit._job.shape and spares_a_batch):
        raise error
    warn(
        f"{np.count_nonzero(~fit.converged):,} of {fit.converged.size:,} samples could not be "
        f"fitted and have NaN estimates ({count_statuses(fit.status)}); see fit.status. "
        f"The first is {fit._job.name_of(number)}. {error}"
    )


def _fault(fit: Fit, index: tuple[int, ...], number: int) -> str:
    """Say what is wrong with a row that the kernel refused."""
    sample = fit._job.rows
    value, upper, right, left, weight, below, above = (
        None if column is None else float(np.broadcast_to(column, sample.shape)[index])
        for column in sample._columns
    )
    assert value is not None
    if weight is not None and not 0 <= weight <= 1e200:
        return f"has weight {weight}; weights are frequencies, from 0 to 1e200"
    for limit in (below, above, *((left, right) if sample._encoding == LIMITS else ())):
        if limit is not None and math.isnan(limit):
            return "has a NaN limit; a row with no limit takes -inf below, and inf above"
    kind = "exact"
    if sample._encoding == MASKS:
        if left and right:
            return "is marked both left- and right-censored; for intervals use from_intervals"
        kind = "left" if left else "right" if right else "exact"
    elif sample._encoding == LIMITS:
        if left is not None and right is not None and left >= right:
            return f"has its left limit, {left}, at or above its right limit, {right}"
        if right is not None and value >= right:
            value, kind = right, "right"
        elif left is not None and value <= left:
            value, kind = left, "left"
    elif sample._encoding == INTERVALS and upper is not None and value != upper:
        if value > upper:
            return f"has its lower end, {value}, above its upper end, {upper}"
        kind = "interval" if upper < math.inf else "right"
        if not value > -math.inf or (value == 0 and fit._job.family.support == "positive"):
            value, kind = upper, "left"
    loc = float(fit._job.known_locs[number])
    fault = _outside_support(fit, kind, value, upper, loc)
    if fault is not None:
        return fault
    window = -math.inf if below is None else below, math.inf if above is None else above
    return (
        f"({value}) cannot have been seen through its truncation window ({window[0]}, {window[1]}]"
    )


def _outside_support(
    fit: Fit, kind: str, value: float, upper: float | None, loc: float
) -> str | None:
    name, support = fit.family, fit._job.family.support
    stands = {"exact": "is", "interval": "has lower end"}.get(kind, f"is {kind}-censored at")
    if math.isinf(value):
        return f"{stands} {value}; values and limits must be finite"
    if kind == "left" and fit._job.request.zeros == ZEROS_SEPARATE:
        return "is left-censored, so it may or may not be a zero; zeros='separate' cannot take it"
    if support == "real" or fit._job.request.fit_location:
        return None
    if loc:
        return f"{stands} {value}, which is not above loc={loc}" if value <= loc else None
    if value < 0:
        return f"{stands} {value}, which is negative and so impossible under the {name}"
    if support == "counts":
        if kind == "exact" and not (value.is_integer() and value <= 2**53):
            return f"is {value}, but a count is a whole number, at most 2**53"
        if kind == "interval" and upper is not None and math.floor(value) == math.floor(upper):
            return f"is the interval ({value}, {upper}], which holds no whole number"
    elif value == 0 and kind == "left":
        return f"is left-censored at 0, which has no probability under the {name}"
    elif value == 0 and kind == "exact":
        return (
            f"is exactly 0, but the {name} distribution is positive. If zeros stand for values "
            "below a detection limit, use Sample.from_limits(values, left=limit); if they are "
            "true zeros, pass zeros='separate'"
        )
    return None
