# log P and log Q with first and second derivatives, for many points at a time.
# Points are sorted into regions, and each region runs in vector lanes.

from libc.math cimport sqrt
from libc.string cimport memset

from fastem._core.elementary cimport Complement, complement_of_product, log_ratio, logarithm
from fastem._core.gamma_regions cimport (
    LANES, Lanes, ManyLanes, OneLane, OwnShapes, Tails, TemmeSeries, alternating_series,
    continued_fraction, positive_series, set_temme_series, uniform_expansion, uniform_values, width,
)
from fastem._core.log_gamma cimport LogGamma, kernel_offset, set_log_gamma

cdef extern from *:
    # Accuracy: the tables of the uniform expansion hold within these limits.
    const double UNIFORM_SHAPE "20.0"
    const double UNIFORM_BELOW "(-0.5)"
    const double UNIFORM_ABOVE "0.7"

cdef enum:
    POINTS = 160  # the most that one call takes

cdef enum Region:
    ALTERNATING
    SERIES
    UNIFORM_LOWER
    UNIFORM_UPPER  # this region and the next yield Q; the others, P
    FRACTION
    REGIONS

cdef enum Purpose:
    VALUE_ONLY
    AT_FIXED_X
    FOR_FIT  # derivatives in a hold x / a fixed, and the last two digits may be spared

cdef struct IncompleteGamma:
    LogGamma gamma
    Purpose purpose
    double series_limit
    bint has_temme
    TemmeSeries temme

cdef struct Arguments:  # as in Tails
    double x[POINTS]
    double log_x[POINTS]
    double excess[POINTS]

cdef struct LogTails:  # t is log x
    double value[POINTS]
    double d_t[POINTS]
    double d_a[POINTS]
    double d_tt[POINTS]
    double d_at[POINTS]
    double d_aa[POINTS]


cdef inline void set_shape(
    IncompleteGamma* function, double a, double log_a, Purpose purpose,
) noexcept nogil:
    set_log_gamma(&function.gamma, a, log_a)
    function.purpose = purpose
    function.has_temme = False
    function.series_limit = a
    if purpose == FOR_FIT and 1.0 <= a < UNIFORM_SHAPE:
        # Speed: the series is the quicker, and up to here Q is above 0.02.
        function.series_limit = a + 2.0 * sqrt(a) + 0.5


cdef inline int region_of(double a, double series_limit, double x, double excess) noexcept nogil:
    """Written without branches on the point, which would not be predictable."""
    cdef int above = x >= series_limit
    if a < 1.0:
        return <int>FRACTION * (x > 1.0)
    if a < UNIFORM_SHAPE:
        return <int>SERIES + (<int>FRACTION - <int>SERIES) * above
    return <int>SERIES + (excess >= UNIFORM_BELOW) + (excess >= 0.0) + (excess > UNIFORM_ABOVE)


cdef inline void to_other_tail(Lanes* lanes, Tails* t) noexcept nogil:
    cdef Complement other
    cdef double d_a, d_t, d_aa, d_at, d_tt
    cdef int i
    for i in range(width(lanes)):
        other = complement_of_product(t.value[i], t.factor[i])
        d_a = -other.odds * t.d_a[i]
        d_t = -other.odds * t.d_t[i]
        d_aa = -other.odds * t.tail_aa[i] - d_a * d_a
        d_at = -other.odds * t.d_at[i] + d_a * (t.d_t[i] - d_t)
        d_tt = -other.odds * t.d_tt[i] + d_t * (t.d_t[i] - d_t)
        t.value[i] = other.log_value
        t.d_a[i] = d_a
        t.d_t[i] = d_t
        t.d_aa[i] = d_aa
        t.d_at[i] = d_at
        t.d_tt[i] = d_tt


cdef inline void to_wanted_tail(Lanes* lanes, int region, bint upper, Tails* t) noexcept nogil:
    cdef int i
    if upper != (region >= UNIFORM_UPPER):
        to_other_tail(lanes, t)
    elif region != ALTERNATING:
        for i in range(width(lanes)):
            t.value[i] += logarithm(t.factor[i])


cdef inline void shear(Lanes* lanes, Tails* t, double inverse_shape, double sign) noexcept nogil:
    """Turn derivatives in a at fixed x into those at fixed x / a (sign 1), or back (-1)."""
    cdef double rate = sign * inverse_shape
    cdef int i
    for i in range(width(lanes)):
        t.d_aa[i] += rate * (2.0 * t.d_at[i] + rate * t.d_tt[i] - inverse_shape * t.d_t[i])
        t.d_at[i] += rate * t.d_tt[i]
        t.d_a[i] += rate * t.d_t[i]


cdef inline void evaluate_group(
    Lanes* lanes, IncompleteGamma* function, int region, bint upper,
    const Arguments* arguments, const unsigned char* members, int count, LogTails* out,
) noexcept nogil:
    cdef Tails t
    cdef bint uniform = region == UNIFORM_LOWER or region == UNIFORM_UPPER
    cdef bint derivatives = function.purpose != VALUE_ONLY
    cdef int i, point
    for i in range(width(lanes)):
        point = members[i if i < count else 0]
        t.x[i] = arguments.x[point]
        t.log_x[i] = arguments.log_x[point]
        t.excess[i] = arguments.excess[point]
    if region == ALTERNATING:
        alternating_series(lanes, function.gamma, &t)
    elif region == SERIES:
        positive_series(lanes, function.gamma, derivatives, &t)
    elif region == FRACTION:
        continued_fraction(lanes, function.gamma, derivatives, &t)
    else:
        if not function.has_temme:
            set_temme_series(&function.temme, function.gamma.inverse)
            function.has_temme = True
        uniform_expansion(
            lanes, function.gamma, function.temme, 1.0 if region == UNIFORM_UPPER else -1.0, &t)
    to_wanted_tail(lanes, region, upper, &t)
    if derivatives and uniform != (function.purpose == FOR_FIT):
        shear(lanes, &t, function.gamma.inverse, -1.0 if uniform else 1.0)
    for i in range(min(count, width(lanes))):
        point = members[i]
        out.value[point] = t.value[i]
        if derivatives:
            out.d_a[point] = t.d_a[i]
            out.d_t[point] = t.d_t[i]
            out.d_aa[point] = t.d_aa[i]
            out.d_at[point] = t.d_at[i]
            out.d_tt[point] = t.d_tt[i]


cdef inline void log_tails(
    IncompleteGamma* function, bint upper, Arguments* arguments, int count, LogTails* out,
) noexcept nogil:
    """log Q if `upper`, else log P, at `count` points with finite x and log x."""
    cdef unsigned char members[REGIONS][POINTS]
    cdef unsigned long long sizes = 0  # a byte for each region, so that they stay in a register
    cdef double a = function.gamma.a, limit = function.series_limit
    cdef int i, region, size, done
    if count == 1:  # speed: a common limit
        members[0][0] = 0
        region = region_of(a, limit, arguments.x[0], arguments.excess[0])
        evaluate_group(<OneLane*>NULL, function, region, upper, arguments, members[0], 1, out)
        return
    for i in range(count):
        region = region_of(a, limit, arguments.x[i], arguments.excess[i])
        members[region][(sizes >> 8 * region) & 0xFF] = i
        sizes += 1ULL << 8 * region
    for region in range(<int>REGIONS):
        size = (sizes >> 8 * region) & 0xFF
        done = 0
        while size - done > 2:  # speed: the lanes cost about as much as three single points
            evaluate_group(<ManyLanes*>NULL, function, region, upper, arguments,
                           &members[region][done], size - done, out)
            done += LANES
        for i in range(done, size):
            evaluate_group(<OneLane*>NULL, function, region, upper, arguments,
                           &members[region][i], 1, out)


cdef inline void log_tails_at_shapes(
    const double* a, bint upper, const Arguments* arguments, int count, double* out,
) noexcept nogil:
    """As `log_tails`, for the values alone, where each point has a shape of its own."""
    cdef ManyLanes* lanes = NULL
    cdef unsigned char members[REGIONS][POINTS]
    cdef int sizes[<int>REGIONS]
    cdef OwnShapes shapes
    cdef Tails t
    cdef int region, group, size, point, i
    memset(sizes, 0, sizeof(sizes))
    memset(&t, 0, sizeof(Tails))
    for i in range(count):
        region = region_of(a[i], a[i], arguments.x[i], arguments.excess[i])
        members[region][sizes[region]] = i
        sizes[region] += 1
    for region in range(<int>REGIONS):
        for group in range((sizes[region] + LANES - 1) // LANES):
            size = min(sizes[region] - group * LANES, LANES)
            for i in range(LANES):
                point = members[region][group * LANES + (i if i < size else 0)]
                shapes.a[i], t.x[i] = a[point], arguments.x[point]
                t.log_x[i], t.excess[i] = arguments.log_x[point], arguments.excess[point]
            for i in range(LANES):
                shapes.log_a[i], shapes.inverse[i] = log_ratio(shapes.a[i], 1.0), 1.0 / shapes.a[i]
            for i in range(0 if UNIFORM_LOWER <= region <= UNIFORM_UPPER else LANES):
                shapes.offset[i] = kernel_offset(shapes.a[i], shapes.log_a[i], shapes.inverse[i])
            if region == ALTERNATING:
                alternating_series(lanes, shapes, &t)
            elif region == SERIES:
                positive_series(lanes, shapes, False, &t)
            elif region == FRACTION:
                continued_fraction(lanes, shapes, False, &t)
            else:
                uniform_values(shapes, 1.0 if region == UNIFORM_UPPER else -1.0, &t)
            to_wanted_tail(lanes, region, upper, &t)
            for i in range(size):
                out[members[region][group * LANES + i]] = t.value[i]
