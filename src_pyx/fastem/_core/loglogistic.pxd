# The log-logistic family: its logarithm is logistic.

from libc.math cimport INFINITY, M_PI, fabs, log, sin

from fastem._core.elementary cimport exponential, greater, logarithm
from fastem._core.family cimport Curve, Family
from fastem._core.frame cimport POSITIVE
from fastem._core.location_scale cimport Standard, location_scale_family

cdef struct Split:  # of the logistic distribution at z
    double smaller  # tail
    double larger
    double log_larger


cdef inline Split split_at(double z) noexcept nogil:
    cdef double odds = exponential(-fabs(z)).value
    cdef double rounded = 1.0 + odds
    cdef double larger = 1.0 / rounded
    return Split(odds * larger, larger, ((rounded - 1.0) - odds) * larger - logarithm(rounded))


cdef inline void logistic_log_density(const double* z, int count, Curve* out) noexcept nogil:
    cdef Split split
    cdef int i
    for i in range(count):
        split = split_at(z[i])
        out.value[i] = 2.0 * split.log_larger - fabs(z[i])
        out.first[i] = (split.larger - split.smaller) * (1.0 if z[i] < 0.0 else -1.0)
        out.second[i] = -2.0 * split.smaller * split.larger


cdef inline void logistic_log_tail(
    bint upper, const double* z, int count, Curve* out,
) noexcept nogil:
    cdef double sign = 1.0 if upper else -1.0
    cdef Split split
    cdef int i
    for i in range(count):
        split = split_at(z[i])
        out.value[i] = split.log_larger - greater(sign * z[i], 0.0)
        out.first[i] = -sign * (split.larger if sign * z[i] > 0.0 else split.smaller)
        out.second[i] = -split.smaller * split.larger


cdef inline void logistic_log_moment(double t, double* out) noexcept nogil:
    out[0] = log(M_PI * t / sin(M_PI * min(t, 1.0 - t))) if t < 1.0 else INFINITY


cdef inline Family loglogistic_family(Standard* standard) noexcept nogil:
    standard[0] = Standard(
        log_density=logistic_log_density, log_tail=logistic_log_tail,
        log_moment=logistic_log_moment, mean=0.0, deviation=1.8138, width=1.2, steep=False,
        has_shape=True)
    return location_scale_family(standard, POSITIVE)
