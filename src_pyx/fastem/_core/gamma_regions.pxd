# One tail of the regularised incomplete gamma function in each of four regions.
#
# Every function fills the logarithm L of the tail that suits its region, with the
# derivatives of L in the shape a and in t = log x, for a group of points at once.

from libc.math cimport sqrt
from libc.string cimport memset

from fastem._core.elementary cimport (
    HALF_LOG_2_PI, deviance, exponential, greater, lesser, logarithm, poly24, poly32,
)
from fastem._core.log_gamma cimport LogGamma
from fastem._core.tables cimport (
    MEAN_EXCESS_TABLE, MILLS_PIVOT, TEMME_ORDERS, TEMME_TABLE, TEMME_TERMS,
)

cdef extern from *:
    const double NEGLIGIBLE "1e-17"  # a term this small, relative to its sum, ends a series

cdef enum:
    LANES = 16

cdef struct OneLane:
    double at[1]

cdef struct ManyLanes:
    double at[LANES]

# Each loop is compiled twice: as scalar code for one point, as vector code for many.
ctypedef fused Lanes:
    OneLane
    ManyLanes

# The lanes share one shape or, for values alone, each has its own.
cdef struct OwnShapes:
    double a[LANES]
    double log_a[LANES]
    double inverse[LANES]
    double offset[LANES]

ctypedef fused Shapes:
    LogGamma
    OwnShapes

cdef struct Tails:
    double x[LANES]
    double log_x[LANES]   # log(x / pivot), which stays finite where x underflows
    double excess[LANES]  # x / a - 1, to full precision
    # The tail is exp(value) * factor, until the caller has decided which tail it wants.
    double value[LANES]
    double factor[LANES]
    double d_a[LANES]
    double d_t[LANES]
    double d_aa[LANES]
    double d_at[LANES]
    double d_tt[LANES]
    double tail_aa[LANES]  # d_aa + d_a**2, which the other tail needs without cancellation

cdef struct TemmeSeries:  # the sum of c_k(eta) / a**k over k >= 1, and its derivatives in log a
    double value[TEMME_TERMS]
    double first[TEMME_TERMS]
    double second[TEMME_TERMS]


cdef inline int width(Lanes* _lanes) noexcept nogil:
    return sizeof(Lanes) // sizeof(double)


cdef inline LogGamma shape_at(const Shapes* shapes, int i) noexcept nogil:
    cdef LogGamma gamma
    if Shapes is LogGamma:
        return shapes[0]
    else:
        memset(&gamma, 0, sizeof(LogGamma))
        gamma.a, gamma.log_a = shapes.a[i], shapes.log_a[i]
        gamma.inverse, gamma.offset = shapes.inverse[i], shapes.offset[i]
        return gamma


cdef inline double log_kernel(LogGamma gamma, const Tails* t, int i) noexcept nogil:
    """log(x**a exp(-x) / Gamma(1 + a))."""
    cdef double small = gamma.a * t.log_x[i] - t.x[i]
    cdef double large = -gamma.a * deviance(t.excess[i], t.log_x[i])
    return gamma.offset + (small if gamma.a < 1.0 else large)


cdef inline double largest_of(const double* x, int count) noexcept nogil:
    cdef double largest = x[0]
    cdef int i
    for i in range(1, count):
        largest = greater(x[i], largest)
    return largest


cdef inline void alternating_series(Lanes* lanes, Shapes shapes, Tails* t) noexcept nogil:
    """log P for a < 1 and x <= 1: P = x**a (1 + a S) / Gamma(1 + a), from DLMF 8.7.3."""
    cdef Lanes term, total, first, second
    cdef double largest = largest_of(t.x, width(lanes)), bound = 1.0, n = 0.0
    cdef double a, step, inverse, rounded, d_a
    cdef LogGamma gamma
    cdef int i
    for i in range(width(lanes)):
        term.at[i] = 1.0
        total.at[i] = first.at[i] = second.at[i] = 0.0
    while bound > NEGLIGIBLE:
        n += 1.0
        step = -1.0 / n
        bound *= -step * largest
        for i in range(width(lanes)):
            inverse = 1.0 / (shape_at(&shapes, i).a + n)
            term.at[i] *= t.x[i] * step
            total.at[i] += term.at[i] * inverse
            first.at[i] += term.at[i] * (n * inverse * inverse)
            second.at[i] -= term.at[i] * (2.0 * n * inverse * inverse * inverse)
    for i in range(width(lanes)):
        gamma = shape_at(&shapes, i)
        a = gamma.a
        rounded = 1.0 + a * total.at[i]
        inverse = 1.0 / rounded
        d_a = first.at[i] * inverse
        t.value[i] = (a * t.log_x[i] + gamma.offset
                      + (logarithm(rounded) + (a * total.at[i] - (rounded - 1.0)) * inverse))
        t.factor[i] = 1.0
        t.d_a[i] = t.log_x[i] - gamma.digamma_1p + d_a
        t.d_aa[i] = second.at[i] * inverse - d_a * d_a - gamma.trigamma_1p
        t.tail_aa[i] = t.d_aa[i] + t.d_a[i] * t.d_a[i]
        t.d_t[i] = a * exponential(-t.x[i]).value * inverse
        t.d_at[i] = t.d_t[i] * (gamma.inverse - d_a)
        t.d_tt[i] = t.d_t[i] * (a - t.x[i] - t.d_t[i])


cdef inline void positive_series(
    Lanes* lanes, Shapes shapes, bint derivatives, Tails* t,
) noexcept nogil:
    """log P from the kernel times the sum of x**n / ((a + 1) ... (a + n)), DLMF 8.7.1."""
    cdef Lanes term, total, first, second, slope
    cdef double largest = largest_of(t.x, width(lanes)), bound = 1.0, n = 0.0
    cdef double harmonic = 0.0, squares = 0.0, inverse, d_a
    cdef LogGamma gamma
    cdef int i
    for i in range(width(lanes)):
        term.at[i] = total.at[i] = 1.0
        first.at[i] = second.at[i] = slope.at[i] = 0.0
    while bound > NEGLIGIBLE:
        n += 1.0
        if Shapes is OwnShapes:
            for i in range(width(lanes)):
                term.at[i] *= t.x[i] / (shapes.a[i] + n)
                total.at[i] += term.at[i]
            if <int>n % 4 == 0:
                bound = largest_of(term.at, width(lanes))
        else:
            inverse = 1.0 / (shapes.a + n)
            harmonic += inverse
            squares += inverse * inverse
            bound *= largest * inverse
            for i in range(width(lanes)):
                term.at[i] *= t.x[i] * inverse
                total.at[i] += term.at[i]
                if derivatives:
                    first.at[i] -= term.at[i] * harmonic
                    second.at[i] += term.at[i] * (harmonic * harmonic + squares)
                    slope.at[i] += term.at[i] * n
    for i in range(width(lanes)):
        gamma = shape_at(&shapes, i)
        inverse = 1.0 / total.at[i]
        d_a = first.at[i] * inverse
        t.value[i] = log_kernel(gamma, t, i)
        t.factor[i] = total.at[i]
        t.d_a[i] = t.log_x[i] - gamma.digamma_1p + d_a
        t.d_aa[i] = second.at[i] * inverse - d_a * d_a - gamma.trigamma_1p
        t.tail_aa[i] = t.d_aa[i] + t.d_a[i] * t.d_a[i]
        t.d_t[i] = gamma.a * inverse
        t.d_at[i] = t.d_t[i] * (gamma.inverse - d_a)
        t.d_tt[i] = -t.d_t[i] * slope.at[i] * inverse


cdef inline void continued_fraction(
    Lanes* lanes, Shapes shapes, bint derivatives, Tails* t,
) noexcept nogil:
    """log Q for x >= max(a, 1), from the even part of Legendre's fraction, DLMF 8.9.2.

    The fraction is summed backwards: T_n = n (n - a) / (x - a + 2 n + 1 - T_{n+1}).
    """
    cdef Lanes rest, first, second
    cdef double a = shape_at(&shapes, 0).a, smallest = t.x[0], ratio = 0.0
    cdef double n, inverse, bottom, bottom_a, d_a, d_aa
    cdef LogGamma gamma
    cdef int i
    for i in range(width(lanes)):
        rest.at[i] = first.at[i] = second.at[i] = 0.0
    for i in range(1, width(lanes)):
        smallest = lesser(t.x[i], smallest)
    for i in range(width(lanes) if Shapes is OwnShapes else 0):
        ratio = greater(shape_at(&shapes, i).a / t.x[i], ratio)
    # A depth, found by experiment, at which the derivatives too have converged.
    n = <int>greater(4.0 + 70.0 / smallest + 28.0 / sqrt(smallest),
                     7.0 + 19.0 * (ratio if Shapes is OwnShapes else a / smallest))
    if Shapes is LogGamma and not derivatives and a < n and a == <int>a:
        n = a  # the value's fraction ends there
    while n > 0.0:
        for i in range(width(lanes)):
            a = shape_at(&shapes, i).a
            inverse = 1.0 / ((t.x[i] - a + (2.0 * n + 1.0)) - rest.at[i])
            rest.at[i] = (n - a) * inverse * n
            if derivatives:
                bottom_a = 1.0 + first.at[i]
                first.at[i] = (rest.at[i] * bottom_a - n) * inverse
                second.at[i] = (2.0 * first.at[i] * bottom_a + rest.at[i] * second.at[i]) * inverse
        n -= 1.0
    for i in range(width(lanes)):
        gamma = shape_at(&shapes, i)
        bottom = t.x[i] - gamma.a + 1.0 - rest.at[i]
        inverse = 1.0 / bottom
        bottom_a = 1.0 + first.at[i]
        # Q = a exp(G): these are the derivatives of G, which has no pole at a = 0.
        d_a = t.log_x[i] - gamma.digamma_1p + bottom_a * inverse
        d_aa = (second.at[i] + bottom_a * bottom_a * inverse) * inverse - gamma.trigamma_1p
        t.value[i] = log_kernel(gamma, t, i) + gamma.log_a
        t.factor[i] = inverse
        t.d_a[i] = d_a + gamma.inverse
        t.d_aa[i] = d_aa - gamma.inverse * gamma.inverse
        t.tail_aa[i] = d_aa + d_a * (d_a + 2.0 * gamma.inverse)
        t.d_t[i] = -bottom
        t.d_at[i] = bottom_a
        t.d_tt[i] = -bottom * (1.0 - rest.at[i])


cdef inline double normal_mean_excess(double z) noexcept nogil:
    """E[Z - z | Z > z] for a standard normal Z and z >= 0: the hazard, less z."""
    cdef double inverse = 1.0 / (z + <double>MILLS_PIVOT)
    return poly32(MEAN_EXCESS_TABLE, (z - <double>MILLS_PIVOT) * inverse) * inverse


cdef inline void set_temme_series(TemmeSeries* out, double inverse_shape) noexcept nogil:
    cdef double power = 1.0, term
    cdef int k, j
    for j in range(TEMME_TERMS):
        out.value[j] = out.first[j] = out.second[j] = 0.0
    for k in range(1, TEMME_ORDERS):
        power *= inverse_shape
        if power < NEGLIGIBLE * inverse_shape:
            break
        for j in range(TEMME_TERMS):
            term = TEMME_TABLE[k * TEMME_TERMS + j] * power
            out.value[j] += term
            out.first[j] -= k * term
            out.second[j] += k * k * term


cdef inline void uniform_expansion(
    Lanes* lanes, LogGamma gamma, TemmeSeries series, double sign, Tails* t,
) noexcept nogil:
    """log Q (sign 1, x >= a) or log P (sign -1) for a large a, by DLMF 8.12.3 and 8.12.4.

    With z = |eta| sqrt(a), the tail is the normal density at z times `bracket`, which is
    Mills' ratio plus Temme's series. Derivatives in a hold x / a fixed, not x.
    """
    cdef double root = sqrt(gamma.a), scale = sign / root
    cdef double correction = exponential(gamma.stirling).minus_one
    cdef double half_square, eta, z, excess, mills, shortfall, leading, rest, rest_first
    cdef double bracket, inverse, first, second, slope
    cdef int i
    for i in range(width(lanes)):
        half_square = deviance(t.excess[i], t.log_x[i])
        eta = sign * sqrt(2.0 * half_square)
        z = sign * eta * root
        excess = normal_mean_excess(z)
        mills = 1.0 / (z + excess)
        shortfall = excess * mills  # 1 - z * mills, which is minus the derivative of mills
        leading = poly24(TEMME_TABLE, eta)
        rest = poly24(series.value, eta)
        rest_first = poly24(series.first, eta)
        bracket = mills + scale * (leading + rest)
        inverse = 1.0 / bracket
        # The bracket's derivatives in log a, over the bracket.
        first = (scale * (rest_first - 0.5 * (leading + rest)) - 0.5 * z * shortfall) * inverse
        second = inverse * (
            0.25 * z * (z * (mills - z * shortfall) - shortfall)
            + scale * (0.25 * (leading + rest) - rest_first + poly24(series.second, eta)))
        slope = (-sign * root / (1.0 + correction)) * inverse
        t.value[i] = -HALF_LOG_2_PI - gamma.a * half_square
        t.factor[i] = bracket
        t.d_a[i] = first * gamma.inverse - half_square
        t.d_aa[i] = (second - first - first * first) * gamma.inverse * gamma.inverse
        t.tail_aa[i] = t.d_aa[i] + t.d_a[i] * t.d_a[i]
        t.d_t[i] = slope
        t.d_at[i] = slope * gamma.inverse * (0.5 - gamma.stirling_first - first)
        # slope * (a - x - slope), with the parts that cancel taken out on paper.
        t.d_tt[i] = -slope * (slope * (
            (1.0 + correction) * (shortfall / (1.0 + eta * leading) - t.excess[i] * rest)
            - correction))


cdef inline void uniform_values(OwnShapes shapes, double sign, Tails* t) noexcept nogil:
    """The value of `uniform_expansion`, with Temme's series summed anew in each lane."""
    cdef double eta[LANES]
    cdef double series[LANES]
    cdef double largest = largest_of(shapes.inverse, LANES), power = largest, root, z
    cdef int orders = 1, k, i
    while orders < TEMME_ORDERS and power >= NEGLIGIBLE:
        orders, power = orders + 1, power * largest
    for i in range(LANES):
        t.value[i] = deviance(t.excess[i], t.log_x[i])
        eta[i], series[i] = sign * sqrt(2.0 * t.value[i]), 0.0
    for k in range(orders - 1, -1, -1):
        for i in range(LANES):
            series[i] = series[i] * shapes.inverse[i] + poly24(
                TEMME_TABLE + k * TEMME_TERMS, eta[i])
    for i in range(LANES):
        root = sqrt(shapes.a[i])
        z = sign * eta[i] * root
        t.value[i] = -HALF_LOG_2_PI - shapes.a[i] * t.value[i]
        t.factor[i] = 1.0 / (z + normal_mean_excess(z)) + sign * series[i] / root
