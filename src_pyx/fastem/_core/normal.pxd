# The normal and lognormal families. Their sufficient statistics are the mean (`shift`) and the
# standard deviation (`spread`) of x - centre, or of log(x / centre).

from libc.math cimport NAN, fabs, log, sqrt

from fastem._core.elementary cimport (
    HALF_LOG_2_PI, Complement, complement, from_bits, log_ratio, logarithm, logarithms, to_bits,
)
from fastem._core.family cimport Curve, Exact, Family, Jet, Model
from fastem._core.frame cimport POSITIVE, REAL, Support
from fastem._core.gamma_regions cimport normal_mean_excess
from fastem._core.location_scale cimport OFFSET, SHARPNESS, Standard, location_scale_family
from fastem._core.rows cimport BLOCK
from fastem._core.stripes cimport (
    STEP, STRIPE, Extent, Moments, absence, add_stripes, moments_about, sum_where, survey,
)

cdef enum:  # the parameters
    MU
    SIGMA


cdef inline void normal_log_density(const double* z, int count, Curve* out) noexcept nogil:
    cdef int i
    for i in range(count):
        out.value[i] = -0.5 * z[i] * z[i] - HALF_LOG_2_PI
        out.first[i] = -z[i]
        out.second[i] = -1.0


cdef inline void normal_log_tail(bint upper, const double* z, int count, Curve* out) noexcept nogil:
    cdef double sign = 1.0 if upper else -1.0, far, excess, hazard, smaller
    cdef Complement larger
    cdef bint beyond
    cdef int i
    for i in range(count):
        far = fabs(z[i])
        excess = normal_mean_excess(far)
        hazard = far + excess
        smaller = -0.5 * far * far - HALF_LOG_2_PI - logarithm(hazard)
        larger = complement(smaller)
        beyond = sign * z[i] > 0.0
        hazard *= 1.0 if beyond else larger.odds
        out.value[i] = smaller if beyond else larger.log_value
        out.first[i] = -sign * hazard
        out.second[i] = -hazard * (excess if beyond else hazard + far)


cdef inline void normal_log_moment(double t, double* out) noexcept nogil:
    out[0] = 0.5 * t * t


cdef inline void merge_moments(Exact* total, Exact part, bint in_logs) noexcept nogil:
    cdef double weight = total.weight + part.weight
    cdef double old = total.weight / weight, new = part.weight / weight, gap, size
    if total.weight == 0.0:
        total[0] = part
        return
    gap = log_ratio(part.centre, total.centre) if in_logs else part.centre - total.centre
    gap += part.shift - total.shift
    size = max(total.spread, part.spread, fabs(gap))  # keeps the squares in range
    if size > 0.0:
        total.spread = size * sqrt(old * (total.spread / size) ** 2 + new * (
            (part.spread / size) ** 2 + old * (gap / size) ** 2))
    total.shift += new * gap
    total.weight = weight


cdef inline bint absorb_quickly(
    Exact* total, const double* x, int padded, bint in_logs, Extent* extent,
) noexcept nogil:
    """Unweighted values in one sweep about the first. False where that would lose digits."""
    cdef double logs[BLOCK]
    cdef double totals[STEP]
    cdef double squares[STEP]
    cdef double pivot = NAN, value, mean, variance
    cdef Moments sums
    cdef int i = 0, j
    while i < padded and pivot != pivot:
        pivot = x[i]
        i += 1
    if in_logs:
        extent[0] = survey(x, NULL, padded)
        if not (1e-150 < extent.low < 0.9 * extent.high < 1e150):
            return False
        logarithms(x, 1.0 / pivot, logs, padded)
        for j in range(STEP):
            totals[j] = squares[j] = 0.0
        for i in range(padded // STEP):
            for j in range(STEP):
                value = from_bits(to_bits(logs[i * STEP + j]) & ~absence(x[i * STEP + j]))
                totals[j] += value
                squares[j] += value * value
        sums.total = add_stripes(totals) + add_stripes(totals + STRIPE)
        sums.squares = add_stripes(squares) + add_stripes(squares + STRIPE)
    else:
        sums = moments_about(x, padded, pivot)
        extent[0] = sums.extent
    mean = sums.total / extent.weight
    variance = sums.squares / extent.weight - mean * mean
    if not 1e-290 + 0.01 * mean * mean < variance < 1e300:
        return False
    merge_moments(total, Exact(extent.weight, pivot, mean, sqrt(variance), 0.0), in_logs)
    return True


cdef inline Extent absorb_moments(
    Exact* total, const double* x, const double* weights, int padded, bint in_logs,
) noexcept nogil:
    cdef Extent extent
    cdef double departures[BLOCK]
    cdef double products[BLOCK]
    cdef double centre, size = 1.0, scale, mean, variance
    cdef int i
    if weights == NULL and absorb_quickly(total, x, padded, in_logs, &extent):
        return extent
    extent = survey(x, weights, padded)
    if not extent.weight > 0.0:
        return extent
    if in_logs:
        centre = extent.low if extent.low == extent.high else sqrt(extent.low) * sqrt(extent.high)
        for i in range(padded):
            departures[i] = log_ratio(x[i], centre)
    else:
        centre = 0.5 * extent.low + 0.5 * extent.high
        size = max(extent.high - centre, 1e-300)
        scale = 1.0 / size
        for i in range(padded):
            departures[i] = (x[i] - centre) * scale
    if weights != NULL:
        for i in range(padded):
            products[i] = departures[i] * weights[i]
    mean = sum_where(&departures[0] if weights == NULL else &products[0], x, padded) / extent.weight
    for i in range(padded):
        products[i] = (departures[i] - mean) * (departures[i] - mean) * (
            1.0 if weights == NULL else weights[i])
    variance = sum_where(products, x, padded) / extent.weight
    merge_moments(
        total, Exact(extent.weight, centre, mean * size, sqrt(variance) * size, 0.0), in_logs)
    return extent


cdef inline Extent absorb_values(
    Exact* total, const double* x, const double* weights, int padded,
) noexcept nogil:
    return absorb_moments(total, x, weights, padded, False)


cdef inline Extent absorb_logs(
    Exact* total, const double* x, const double* weights, int padded,
) noexcept nogil:
    return absorb_moments(total, x, weights, padded, True)


cdef inline void exact_jet(Model* model, double* out) noexcept nogil:
    cdef const Exact* exact = &model.data.exact
    cdef double k = model.state[SHARPNESS], span = model.data.frame.span, weight = exact.weight
    cdef double mean = exact.y + exact.shift / span, variance = (exact.spread / span) ** 2
    cdef double z = k * mean - model.state[OFFSET]
    (<Jet*>out)[0] = Jet(
        value=weight * (log(k) - HALF_LOG_2_PI - 0.5 * (z * z + k * k * variance)
                        - (mean if model.data.frame.support == POSITIVE else 0.0)),
        by_position=weight * z,
        by_shape=weight * (1.0 / k - z * mean - k * variance),
        by_position_position=-weight,
        by_shape_position=weight * mean,
        by_shape_shape=-weight * (1.0 / (k * k) + mean * mean + variance),
    )


cdef inline void em_step(
    const Model* model, const double* point, const double* score, double weight,
    double* next_point,
) noexcept nogil:
    # E-step: the completed means of z and of its square.
    cdef double mean = score[OFFSET] / weight
    cdef double square = 1.0 - (
        point[SHARPNESS] * score[SHARPNESS] + point[OFFSET] * score[OFFSET]) / weight
    cdef double move = 0.0 if model.given.fixed & 1 << MU else mean
    cdef double variance = square - move * move, shrink
    # From a start that is far off, rounding leaves nothing of the variance. A part of the
    # step is still uphill.
    if model.given.fixed & 1 << SIGMA or variance < 1e-8 * move * move:
        variance = 1.0
    shrink = sqrt(max(variance, 1e-8))
    next_point[OFFSET] = (point[OFFSET] + move) / shrink
    next_point[SHARPNESS] = point[SHARPNESS] / shrink


cdef inline Family normal_family(Standard* standard, Support support) noexcept nogil:
    """The lognormal, on positive support."""
    cdef Family family
    standard[0] = Standard(
        log_density=normal_log_density, log_tail=normal_log_tail, log_moment=normal_log_moment,
        mean=0.0, deviation=1.0, width=1.0, steep=False, has_shape=False)
    family = location_scale_family(standard, support)
    family.absorb = absorb_values if support == REAL else absorb_logs
    family.exact_jet = exact_jet
    family.em_step = em_step
    return family
