"""Puts the kernel's reasons for a failure into words. The kernel alone decides what fails."""

import math

import numpy as np

from fastem._arrays import describe_position
from fastem._errors import ConvergenceError, DataError, NoMLEError
from fastem._result import Fit
from fastem._sample import INTERVALS, LIMITS, MASKS, Sample

_NO_MAXIMUM = {
    "all_right_censored": (
        "every row is right-censored, so ever larger values fit ever better. It takes at least "
        "one observed value; check that True marks the censored rows, not the observed ones"
    ),
    "all_left_censored": (
        "every row is left-censored, so ever smaller values fit ever better. It takes at least "
        "one observed value; check that True marks the censored rows, not the observed ones"
    ),
    "common_point": (
        "one value agrees with every row (all values are equal, say, or the only failure is the "
        "largest value), so the data shows no spread. Add data, or hold a parameter with `fixed=`"
    ),
    "no_trend": (
        "all rows are left- or right-censored, and the left-censored ones do not have the later "
        "limits on average, so an ever flatter distribution fits ever better. Add data, or hold "
        "a parameter with `fixed=`"
    ),
    "out_of_range": (
        "the best parameters lie outside the range of floating-point numbers. Change the data's "
        "units, or hold a parameter with `fixed=`"
    ),
}


def explain(fit: Fit, cause: str, index: tuple[int, ...]) -> Exception:
    """Return the error for a cause. `index` is that of the offending row, if there is one."""
    if cause in _NO_MAXIMUM:
        return NoMLEError(f"The {fit.family} likelihood has no maximum: {_NO_MAXIMUM[cause]}.")
    if cause == "empty":
        return DataError("The sample is empty: it has no rows, or only missing or weightless ones.")
    if cause == "missing_row":
        return DataError(
            f"The value or weight at {describe_position(index)} is missing (NaN or masked). "
            "Pass nan_policy='omit' to leave such rows out."
        )
    if cause == "bad_row":
        return DataError(f"The row at {describe_position(index)} {_fault(fit, index)}.")
    if cause == "out_of_iterations":
        problem = "reached max_iter short of the maximum. Raise max_iter, or use method='auto'"
    else:
        problem = "found no way uphill. Try another `start`, or none, with method='auto'"
    return ConvergenceError(f"The {fit.family} fit {problem}.", fit)


def _row(sample: Sample, index: tuple[int, ...]) -> list[float | None]:
    return [
        None if column is None else float(np.broadcast_to(column, sample.shape)[index])
        for column in sample._columns
    ]


def _fault(fit: Fit, index: tuple[int, ...]) -> str:
    """Say what is wrong with a row that the kernel refused."""
    value, upper, right, left, weight = _row(fit.sample, index)
    assert value is not None
    encoding = fit.sample._encoding
    if weight is not None and not 0 <= weight <= 1e200:
        return f"has weight {weight}; weights are frequencies, from 0 to 1e200"
    left_censored = encoding == MASKS and bool(left)
    if left_censored and right:
        return "is marked both left- and right-censored; use Sample.from_intervals for intervals"
    if encoding == LIMITS:
        if any(limit is not None and math.isnan(limit) for limit in (left, right)):
            return "has a NaN limit; a row with no limit takes -inf on the left, inf on the right"
        if left is not None and right is not None and left >= right:
            return f"has its left limit, {left}, at or above its right limit, {right}"
        if right is not None and value >= right:
            value = right
        elif left is not None and value <= left:
            value, left_censored = left, True
    if encoding == INTERVALS and upper is not None and value != upper:
        if value > upper:
            return f"has its lower end, {value}, above its upper end, {upper}"
        if not value > -math.inf:
            value, left_censored = upper, True
    if math.isinf(value):
        return f"is {value}; values must be finite, and one beyond a limit is censored there"
    if value < 0:
        return f"is negative ({value}), but the {fit.family} distribution is positive"
    if left_censored:
        return f"is left-censored at 0, which has no probability under the {fit.family}"
    return (
        f"is exactly 0, but the {fit.family} distribution is positive. If it stands for a value "
        "below a detection limit, say so with Sample.from_limits(values, left=limit)"
    )
