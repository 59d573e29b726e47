# What the families' starts share. Each fits the limits as if they were exact values, and then
# allows roughly for the censoring. The allowance matters only for speed.

from libc.math cimport exp, fabs, log, sqrt

from fastem._core.elementary cimport greater, lesser
from fastem._core.family cimport Condensed, Points
from fastem._core.frame cimport to_y
from fastem._core.rows cimport RIGHT

cdef struct Range:
    double low
    double high

cdef struct Allowance:  # for censoring on one side
    double pull       # -log of the share that is not censored there
    double reach      # the square of how far the mean moves, per pull, in standard deviations
    double inflation  # of the variance


cdef inline Range telling_range(const Condensed* data) noexcept nogil:
    """A limit outside this range of y says next to nothing."""
    if data.lowest_upper < data.highest_lower:
        return Range(to_y(data.frame, data.lowest_upper), to_y(data.frame, data.highest_lower))
    return Range(-1e100, 1e100)


cdef inline double stand_in(const Points* points, Py_ssize_t i, Range range_) noexcept nogil:
    """The exact value that stands for a row."""
    cdef double y = lesser(greater(points.y[i], range_.low), range_.high)
    if points.y_upper == NULL:
        return y
    return 0.5 * (y + lesser(greater(points.y_upper[i], range_.low), range_.high))


cdef inline Allowance allow_for(
    const Condensed* data, int side, double covariance, double deviation,
) noexcept nogil:
    """`covariance` is that of y with being censored on that side; `deviation` is y's.

    This interpolates what is known for the exponential and the normal, between a common
    limit and limits that are mixed with the values.
    """
    cdef double share = data.weight[side] / data.total_weight, apart, pull
    if data.truncated or not 0.0 < share < 1.0:
        return Allowance(0.0, 0.0, 1.0)
    apart = covariance / (0.65 * deviation * sqrt(share * (1.0 - share)))
    apart = lesser(greater(apart if side == RIGHT else -apart, 0.0), 1.0)
    pull = -log(1.0 - share)
    return Allowance(pull, 0.66 - 0.33 * apart,
                     exp((0.25 + 0.75 * apart) * pull) / (1.0 - 0.6 * share * apart))


cdef inline double growing_reach(double coordinate, double step) noexcept nogil:
    """The reach of a step in a position: far from the data, longer steps are as safe."""
    return fabs(step) / (1.0 + 0.25 * fabs(coordinate))
