# The gamma's sufficient statistics, in one pass. About a centre c they are the sums of
# x / c - 1 and of the deviance x / c - 1 - log(x / c), which keep their digits at any spread.

from libc.math cimport log
from libc.stdint cimport uint64_t

from fastem._core.elementary cimport (
    LOG_2, MANTISSA_BITS, ONE_BITS, Binary, binary, deviance, from_bits, greater, lesser,
    log_ratio, to_bits,
)
from fastem._core.family cimport Exact
from fastem._core.rows cimport (
    BLOCK, STRIPE, Extent, Stripes, add_to_stripe, clear_stripes, join_stripes, survey,
)

cdef extern from *:
    # Accuracy: below this mean deviance, log(mean) - mean(log) loses over three digits.
    const double TINY_SPREAD "1e-3"


cdef inline Exact recentred(Exact old, double excess, double log_of_ratio) noexcept nogil:
    """The sums about a new centre, given r - 1 and log r for r = old centre / new centre."""
    old.spread += old.weight * deviance(excess, log_of_ratio) + excess * old.shift
    old.shift += excess * (old.shift + old.weight)
    return old


cdef inline void merge(Exact* total, Exact part) noexcept nogil:
    cdef double weight = total.weight + part.weight, centre
    if total.weight == 0.0:
        total[0] = part
        return
    centre = total.centre * (total.weight / weight) + part.centre * (part.weight / weight)
    centre = greater(lesser(centre, max(total.centre, part.centre)), min(total.centre, part.centre))
    total[0] = recentred(total[0], (total.centre - centre) / centre,
                         log_ratio(total.centre, centre))
    part = recentred(part, (part.centre - centre) / centre, log_ratio(part.centre, centre))
    total[0] = Exact(weight, centre, total.shift + part.shift, total.spread + part.spread, 0.0)


cdef inline Extent sum_quickly(Exact* part, const double* x, int padded) noexcept nogil:
    """Unweighted sums without a logarithm per value: multiply mantissas, add exponents."""
    cdef Stripes stripes
    cdef double totals[STRIPE]
    cdef double products[STRIPE]
    cdef uint64_t exponents[STRIPE]
    cdef double value, total = 0.0, product = 1.0
    cdef uint64_t exponent = 0
    cdef Extent extent
    cdef Binary centre
    cdef Py_ssize_t i
    cdef int j
    clear_stripes(&stripes)
    for j in range(STRIPE):
        totals[j] = 0.0
        products[j] = 1.0
        exponents[j] = 0
    for i in range(padded // STRIPE):
        for j in range(STRIPE):
            value = x[i * STRIPE + j]
            add_to_stripe(&stripes, j, value, 1.0)
            value = greater(value, 0.0)  # 0 has mantissa 1 and adds no exponent
            totals[j] += value
            products[j] *= from_bits(to_bits(value) & MANTISSA_BITS | ONE_BITS)
            exponents[j] += to_bits(value) >> 52
    for j in range(STRIPE):
        total += totals[j]
        product *= products[j]  # below 2**BLOCK
        exponent += exponents[j]
    extent = join_stripes(&stripes)
    part.weight = extent.weight
    part.centre = total / extent.weight
    centre = binary(part.centre)
    part.shift = 0.0
    part.spread = (extent.weight * log(centre.mantissa) - log(product)
                   - LOG_2 * (<double>exponent - extent.weight * (centre.exponent + 1023.0)))
    return extent


cdef inline void sum_carefully(
    Exact* part, const double* x, const double* weights, int padded, Extent extent,
) noexcept nogil:
    cdef double shares[BLOCK]
    cdef double shifts[BLOCK]
    cdef double spreads[BLOCK]
    cdef double centre, value, weight, excess
    cdef int i
    for i in range(padded):
        weight = (1.0 if weights == NULL else weights[i]) / extent.weight
        shares[i] = weight if x[i] == x[i] else 0.0
        shifts[i] = x[i] * weight if x[i] == x[i] else 0.0
    centre = greater(lesser(striped_sum(shifts, padded), extent.high), extent.low)
    for i in range(padded):
        value = x[i] if x[i] == x[i] else centre
        excess = (value - centre) / centre
        shifts[i] = shares[i] * excess
        spreads[i] = shares[i] * deviance(excess, log_ratio(value, centre))
    part[0] = Exact(extent.weight, centre, extent.weight * striped_sum(shifts, padded),
                    extent.weight * striped_sum(spreads, padded), 0.0)


cdef inline double striped_sum(const double* x, int padded) noexcept nogil:
    cdef double totals[STRIPE]
    cdef Py_ssize_t i
    cdef int j
    for j in range(STRIPE):
        totals[j] = 0.0
    for i in range(padded // STRIPE):
        for j in range(STRIPE):
            totals[j] += x[i * STRIPE + j]
    for j in range(1, STRIPE):
        totals[0] += totals[j]
    return totals[0]


cdef inline Extent absorb(
    Exact* total, const double* x, const double* weights, int padded,
) noexcept nogil:
    cdef Exact part = Exact(0.0, 0.0, 0.0, 0.0, 0.0)
    cdef Extent extent
    if weights == NULL:
        extent = sum_quickly(&part, x, padded)
    else:
        extent = survey(x, weights, padded)
    if extent.weight > 0.0:
        # The quick sums also fail on subnormals, and where the total overflows.
        if not (part.spread > TINY_SPREAD * extent.weight
                and extent.low > 1e-307 and extent.high < 1e305):
            sum_carefully(&part, x, weights, padded, extent)
        merge(total, part)
    return extent


cdef inline double sum_of_logs(const Exact* exact) noexcept nogil:
    return exact.weight * log(exact.centre) + exact.shift - exact.spread
