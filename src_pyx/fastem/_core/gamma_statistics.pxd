# The gamma's sufficient statistics, in one pass. About a centre c they are the sums of
# x / c - 1 and of the deviance x / c - 1 - log(x / c), which keep their digits at any spread.

from libc.math cimport NAN, log
from libc.stdint cimport uint64_t

from fastem._core.elementary cimport (
    LOG_2, MANTISSA_BITS, ONE_BITS, Binary, binary, deviance, from_bits, greater, lesser,
    log_ratio, logarithm, to_bits,
)
from fastem._core.family cimport Exact
from fastem._core.rows cimport BLOCK
from fastem._core.stripes cimport (
    STEP, STRIPE, Extent, Stripes, add_stripes, clear_stripes, count_absent, join_stripes,
    or_else, sum_where, survey, widen_stripe,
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


cdef inline Extent sum_quickly(
    Exact* part, const double* x, int padded, bint has_gaps, bint in_pairs,
) noexcept nogil:
    """Unweighted sums without a logarithm per value: multiply mantissas, add exponents.

    The values must be normal doubles; in pairs, so must the product of any two.
    """
    cdef Stripes stripes
    cdef double totals[STRIPE]
    cdef double products[STRIPE]
    cdef uint64_t exponents[STRIPE]
    cdef double first, second, product = 1.0
    cdef uint64_t pair, exponent = 0
    cdef Extent extent
    cdef Binary centre
    cdef int j
    clear_stripes(&stripes)
    for j in range(STRIPE):
        totals[j] = 0.0
        products[j] = 1.0
        exponents[j] = 0
    for _ in range(padded // STEP):
        for j in range(STRIPE):
            first, second = x[j], x[j + STRIPE]
            widen_stripe(&stripes, j, first, second)
            if has_gaps:
                count_absent(&stripes, j, first, second)
                totals[j] += or_else(first, 0.0) + or_else(second, 0.0)
                first, second = or_else(first, 1.0), or_else(second, 1.0)
            else:
                totals[j] += first + second
            if not in_pairs:
                exponents[j] += (to_bits(second) >> 52) - 1023
                second = from_bits(to_bits(second) & MANTISSA_BITS | ONE_BITS)
            pair = to_bits(first * second)
            products[j] *= from_bits(pair & MANTISSA_BITS | ONE_BITS)
            exponents[j] += pair >> 52
        x += STEP
    for j in range(STRIPE):
        product *= products[j]  # below 2**(BLOCK / 2)
        exponent += exponents[j]
    extent = join_stripes(&stripes, padded)
    part.weight = extent.weight
    part.centre = add_stripes(totals) / extent.weight
    centre = binary(part.centre)
    part.shift = 0.0
    part.spread = extent.weight * log(centre.mantissa) - log(product) - LOG_2 * (
        <double><int>exponent - 1023.0 * (padded // 2) - extent.weight * centre.exponent)
    return extent


cdef inline void sum_closely(Exact* part, const double* x, int padded) noexcept nogil:
    """Unweighted sums for values near `part.centre`, with no cancellation.

    The product of the 1 + e is kept as 1 + first + rest, where `first` is the sum of the e.
    """
    cdef double firsts[STEP]
    cdef double rests[STEP]
    cdef double centre = part.centre, inverse = 1.0 / centre, excess
    cdef int j
    for j in range(STEP):
        firsts[j] = rests[j] = 0.0
    for _ in range(padded // STEP):
        for j in range(STEP):
            excess = (or_else(x[j], centre) - centre) * inverse
            rests[j] += (firsts[j] + rests[j]) * excess
            firsts[j] += excess
        x += STEP
    for j in range(STEP):
        excess = firsts[j] + rests[j]
        rests[j] = deviance(excess, logarithm(1.0 + excess)) - rests[j]
    part.shift = add_stripes(firsts) + add_stripes(firsts + STRIPE)
    part.spread = add_stripes(rests) + add_stripes(rests + STRIPE)


cdef inline void sum_carefully(
    Exact* part, const double* x, const double* weights, int padded, Extent extent,
) noexcept nogil:
    cdef double shares[BLOCK]
    cdef double shifts[BLOCK]
    cdef double spreads[BLOCK]
    cdef double centre, excess
    cdef int i
    for i in range(padded):
        shares[i] = (1.0 if weights == NULL else weights[i]) / extent.weight
        shifts[i] = x[i] * shares[i]
    centre = greater(lesser(sum_where(shifts, x, padded), extent.high), extent.low)
    for i in range(padded):
        excess = (x[i] - centre) / centre
        shifts[i] = shares[i] * excess
        spreads[i] = shares[i] * deviance(excess, log_ratio(x[i], centre))
    part[0] = Exact(extent.weight, centre, extent.weight * sum_where(shifts, x, padded),
                    extent.weight * sum_where(spreads, x, padded), 0.0)


cdef inline Extent absorb(
    Exact* total, const double* x, const double* weights, int padded,
) noexcept nogil:
    cdef Exact part = Exact(0.0, NAN, 0.0, 0.0, 0.0)
    cdef Extent extent
    cdef double probe
    cdef bint is_summed = False
    if weights != NULL:
        extent = survey(x, weights, padded)
    else:
        # Speed: a block that begins and ends without gaps probably has none.
        probe = add_stripes(x) + add_stripes(x + padded - STRIPE)
        if probe == probe:
            extent = sum_quickly(&part, x, padded, False, True)
        if part.centre != part.centre:
            extent = sum_quickly(&part, x, padded, True, True)
        is_summed = extent.low > 1e-305 and extent.high < 1e305
        if is_summed and not (extent.low > 1e-153 and extent.high < 1e153):
            if extent.weight < padded:  # speed: each call is compiled for its own constants
                sum_quickly(&part, x, padded, True, False)
            else:
                sum_quickly(&part, x, padded, False, False)
    if not extent.weight > 0.0:
        return extent
    if not is_summed:
        sum_carefully(&part, x, weights, padded, extent)
    elif not part.spread > TINY_SPREAD * extent.weight:
        part.centre = greater(lesser(part.centre, extent.high), extent.low)
        sum_closely(&part, x, padded)
    merge(total, part)
    return extent


cdef inline double sum_of_y(const Exact* exact) noexcept nogil:
    return exact.weight * exact.y + exact.shift - exact.spread
