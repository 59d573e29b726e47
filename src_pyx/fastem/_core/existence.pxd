# Samples whose likelihood has no maximum, recognised before any iteration.

from libc.math cimport fabs

from fastem._core.family cimport Condensed, Points
from fastem._core.rows cimport EXACT, INTERVAL, LEFT, RIGHT


cdef inline double mean_y(const Condensed* data, int kind) noexcept nogil:
    cdef const Points* points = &data.points[kind]
    cdef double total = 0.0
    cdef Py_ssize_t i
    for i in range(points.count):
        total += points.weight[i] * points.y[i]
    return total / data.weight[kind]


cdef inline const char* why_no_maximum(const Condensed* data, int n_free) noexcept nogil:
    """The name of the cause, as fastem/_errors.py knows it, or NULL."""
    cdef bint one_sided = data.weight[<int>EXACT] == 0.0 and data.weight[<int>INTERVAL] == 0.0
    cdef double right, left
    if n_free == 0:
        return NULL
    if one_sided and data.weight[<int>LEFT] == 0.0:
        return "all_right_censored"
    if one_sided and data.weight[<int>RIGHT] == 0.0:
        return "all_left_censored"
    if n_free == 1:
        return NULL
    if data.highest_lower <= data.lowest_upper:
        return "common_point"
    if one_sided:
        right, left = mean_y(data, RIGHT), mean_y(data, LEFT)
        if left - right <= 1e-14 * (fabs(left) + fabs(right)):
            return "no_trend"
    return NULL
