# What the gamma function contributes at one shape a, in forms that do not cancel.

from fastem._core.elementary cimport HALF_LOG_2_PI, poly24, poly32
from fastem._core.tables cimport (
    DIGAMMA_1P_TABLE, LOG_GAMMA_1P_TABLE, STIRLING_FIRST_TABLE, STIRLING_SECOND_TABLE,
    STIRLING_TABLE, TRIGAMMA_1P_TABLE,
)

cdef struct LogGamma:
    double a
    double log_a
    double inverse
    # The kernel x**a exp(-x) / Gamma(1 + a) is measured from a pivot, max(a, 1). Its log is
    #     a log x - x + offset          for a < 1,
    #     -a deviance(x / a) + offset   for a >= 1.
    double log_pivot
    double offset
    double digamma_1p      # psi(1 + a) - log(pivot)
    double trigamma_1p     # psi'(1 + a)
    # log(a**a exp(-a) / Gamma(a)), and its derivatives in log a.
    double norm
    double norm_first
    double norm_second
    double stirling        # Stirling's remainder s(a), for a >= 1
    double stirling_first  # a s'(a)


cdef inline double stirling_remainder(double inverse) noexcept nogil:
    return inverse * poly32(STIRLING_TABLE, inverse - 0.5)


cdef inline double kernel_offset(double a, double log_a, double inverse) noexcept nogil:
    return (-a * poly24(LOG_GAMMA_1P_TABLE, a - 0.5) if a < 1.0
            else -0.5 * log_a - HALF_LOG_2_PI - stirling_remainder(inverse))


cdef inline void set_log_gamma(LogGamma* out, double a, double log_a) noexcept nogil:
    cdef double inverse = 1.0 / a
    cdef double second
    out.a = a
    out.log_a = log_a
    out.inverse = inverse
    if a < 1.0:
        out.log_pivot = out.stirling = out.stirling_first = 0.0
        out.offset = kernel_offset(a, log_a, inverse)
        out.digamma_1p = poly24(DIGAMMA_1P_TABLE, a - 0.5)
        out.trigamma_1p = poly24(TRIGAMMA_1P_TABLE, a - 0.5)
        out.norm = a * (log_a - 1.0) + log_a + out.offset
        out.norm_first = 1.0 + a * (log_a - out.digamma_1p)
        out.norm_second = a * (log_a - out.digamma_1p + 1.0 - a * out.trigamma_1p)
    else:
        out.stirling = stirling_remainder(inverse)
        out.stirling_first = inverse * poly32(STIRLING_FIRST_TABLE, inverse - 0.5)
        second = inverse * poly32(STIRLING_SECOND_TABLE, inverse - 0.5)
        out.log_pivot = log_a
        out.offset = kernel_offset(a, log_a, inverse)
        out.digamma_1p = inverse * (0.5 + out.stirling_first)
        out.trigamma_1p = inverse * (1.0 + inverse * (second - 0.5))
        out.norm = out.offset + log_a
        out.norm_first = 0.5 - out.stirling_first
        out.norm_second = -out.stirling_first - second
