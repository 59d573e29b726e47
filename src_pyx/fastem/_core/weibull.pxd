# The Weibull family: its logarithm has the distribution of the smallest extreme value.

from libc.math cimport log

from fastem._core.elementary cimport Complement, complement, exponential, greater, lesser
from fastem._core.family cimport Curve, Family
from fastem._core.frame cimport POSITIVE
from fastem._core.location_scale cimport Standard, location_scale_family
from fastem._core.log_gamma cimport LogGamma, set_log_gamma

cdef extern from *:
    # Speed: the upper log tail is a plain exponential, and keeps its digits far below the bend.
    const double STEEP_REACH "10.0"


cdef inline double hazard(double z) noexcept nogil:
    """exp(z), kept finite: where it is clipped, the upper tail is 0 anyway."""
    return exponential(lesser(z, 600.0)).value


cdef inline void extreme_log_density(const double* z, int count, Curve* out) noexcept nogil:
    cdef double rate
    cdef int i
    for i in range(count):
        rate = hazard(z[i])
        out.value[i], out.first[i], out.second[i] = z[i] - rate, 1.0 - rate, -rate


cdef inline void extreme_log_tail(
    bint upper, const double* z, int count, Curve* out,
) noexcept nogil:
    cdef Complement lower
    cdef double rate, slope
    cdef int i
    if upper:
        for i in range(count):
            out.value[i] = out.first[i] = out.second[i] = -hazard(z[i])
        return
    for i in range(count):
        rate = hazard(greater(z[i], -50.0))  # below that, the log tail is z to the last digit
        lower = complement(-rate)
        slope = rate * lower.odds
        out.value[i] = lower.log_value + lesser(z[i] + 50.0, 0.0)
        out.first[i] = slope
        # The series where the difference would cancel.
        out.second[i] = slope * (-rate * (0.5 + rate / 12.0) if rate < 1e-4 else 1.0 - rate - slope)


cdef inline void extreme_log_moment(double t, double* out) noexcept nogil:
    """log Gamma(1 + t)."""
    cdef LogGamma gamma
    set_log_gamma(&gamma, t, log(t))
    out[0] = (t * (gamma.log_a - 1.0) if t >= 1.0 else 0.0) - gamma.offset


cdef inline Family weibull_family(Standard* standard) noexcept nogil:
    cdef Family family
    standard[0] = Standard(
        log_density=extreme_log_density, log_tail=extreme_log_tail, log_moment=extreme_log_moment,
        mean=-0.5772, deviation=1.2825, width=0.7, steep=True, has_shape=True)
    family = location_scale_family(standard, POSITIVE)
    family.upper_reach = STEEP_REACH
    return family
