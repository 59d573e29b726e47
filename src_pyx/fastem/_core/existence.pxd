# Samples whose likelihood has no maximum, recognised before any iteration.
# Under truncation there are more, which only the iteration finds.

from libc.math cimport fabs

from fastem._core.family cimport Condensed, Model, Points, Verdict
from fastem._core.rows cimport EXACT, INTERVAL, LEFT, RIGHT


cdef inline bint is_one_sided(const Condensed* data) noexcept nogil:
    return data.weight[<int>EXACT] == 0.0 and data.weight[<int>INTERVAL] == 0.0


cdef inline bint has_common_point(const Condensed* data) noexcept nogil:
    """Whether an ever sharper spike fits ever better."""
    if data.highest_lower == data.lowest_upper:
        # Ranges that only touch split the spike, and windows may then favour a wider fit.
        return not data.truncated or data.weight[<int>EXACT] > 0.0
    return data.highest_lower < data.lowest_upper


cdef inline double mean_y(const Condensed* data, int kind) noexcept nogil:
    cdef const Points* points = &data.points[kind]
    cdef double total = 0.0, weight = 0.0
    cdef Py_ssize_t i
    for i in range(points.count):
        total += points.weight[i] * points.y[i]
        weight += points.weight[i]
    return total / weight if points.count else 0.0


cdef inline Verdict judge_position(const Model* model) noexcept nogil:
    """When one parameter is free, and moves the whole distribution up and down."""
    cdef const Condensed* data = model.data
    if is_one_sided(data) and data.weight[<int>LEFT] == 0.0:
        return Verdict("all_right_censored", False)
    if is_one_sided(data) and data.weight[<int>RIGHT] == 0.0:
        return Verdict("all_left_censored", False)
    return Verdict(NULL, False)


cdef inline Verdict judge_position_and_shape(const Model* model) noexcept nogil:
    cdef const Condensed* data = model.data
    cdef Verdict verdict = judge_position(model)
    cdef double right, left
    if verdict.cause != NULL or model.given.fixed:
        return verdict
    if has_common_point(data):
        verdict.cause = "common_point"
    elif is_one_sided(data) and not data.truncated:
        right, left = mean_y(data, RIGHT), mean_y(data, LEFT)
        if left - right <= 1e-14 * (fabs(left) + fabs(right)):
            verdict.cause = "no_trend"
    return verdict
