# How a family sees the data: each number x becomes a y that is measured from inside the
# sample. So no result depends on the data's units, and nothing overflows because of them.

from libc.math cimport INFINITY, exp, log

from fastem._core.elementary cimport greater, lesser, log_ratio, logarithms

cdef enum Support:
    POSITIVE  # y = log(x / unit)
    REAL      # y = (x - unit) / span
    COUNTS    # y = x

cdef struct Frame:
    Support support
    double unit
    double span  # 1 unless the support is REAL


cdef inline double floor_of(Support support) noexcept nogil:
    """The greatest number that every value exceeds."""
    return 0.0 if support == POSITIVE else -1.0 if support == COUNTS else -INFINITY


cdef inline double to_y(Frame frame, double x) noexcept nogil:
    if frame.support == POSITIVE:
        return log_ratio(x, frame.unit)
    if frame.support == COUNTS:
        return x
    # Halves cannot overflow. Beyond the clip, every tail is 0 or 1.
    return lesser(1e100, greater(-1e100, (0.5 * x - 0.5 * frame.unit) / (0.5 * frame.span)))


cdef inline double from_y(Frame frame, double y) noexcept nogil:
    cdef double root
    if frame.support == POSITIVE:
        root = exp(0.5 * y)  # exp(y) could overflow where the product does not
        return frame.unit * root * root
    return max(y, 0.0) if frame.support == COUNTS else frame.unit + frame.span * y


cdef inline void all_to_y(Frame frame, const double* x, double* y, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if frame.support == POSITIVE:  # a loop of its own, which is sure to vectorise
        for i in range(count):
            y[i] = log_ratio(x[i], frame.unit)
    else:
        for i in range(count):
            y[i] = to_y(frame, x[i])


cdef inline void nearly_to_y(Frame frame, const double* x, double* y, int count) noexcept nogil:
    """Quicker, for values within 1e300 of a positive frame's unit. Good to 2e-16, absolutely."""
    logarithms(x, 1.0 / frame.unit, y, count)


cdef inline double width_in_y(Frame frame, double lower, double upper) noexcept nogil:
    """The difference of two y, to full precision."""
    frame.unit = lower
    return to_y(frame, upper)


cdef inline double log_unit(Frame frame) noexcept nogil:
    """What a log density loses by going from the frame to the data's units."""
    return 0.0 if frame.support == COUNTS else log(
        frame.unit if frame.support == POSITIVE else frame.span)
