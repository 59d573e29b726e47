# Sums and extremes over a padded block, in independent accumulators so that they vectorise.
# Each step takes two rows for each accumulator. NaN rows are passed over.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastem._core.elementary cimport from_bits, greater, lesser, to_bits

cdef enum:
    STRIPE = 8
    STEP = 2 * STRIPE  # divides PADDING

cdef struct Extent:  # of the rows of one kind in a block
    double weight
    double low
    double high

cdef struct Moments:
    Extent extent
    double total
    double squares

cdef struct Stripes:
    int64_t absent[STRIPE]
    double low[STRIPE]
    double high[STRIPE]


cdef inline void clear_stripes(Stripes* stripes) noexcept nogil:
    cdef int j
    for j in range(STRIPE):
        stripes.absent[j] = 0
        stripes.low[j] = INFINITY
        stripes.high[j] = -INFINITY


cdef inline void widen_stripe(Stripes* stripes, int j, double first, double second) noexcept nogil:
    stripes.low[j] = lesser(second, lesser(first, stripes.low[j]))
    stripes.high[j] = greater(second, greater(first, stripes.high[j]))


cdef inline int64_t absence(double x) noexcept nogil:
    """All bits set if x is NaN, else none."""
    return -<int64_t>(x != x)


cdef inline double or_else(double x, double other) noexcept nogil:
    """`other` if x is NaN. In bits, since a compiler would turn a choice into a branch."""
    return from_bits(to_bits(x) & ~absence(x) | to_bits(other) & absence(x))


cdef inline void count_absent(Stripes* stripes, int j, double first, double second) noexcept nogil:
    stripes.absent[j] -= absence(first) + absence(second)


cdef inline Extent join_stripes(const Stripes* stripes, int padded) noexcept nogil:
    cdef int64_t count = padded
    cdef double low = INFINITY, high = -INFINITY
    cdef int j
    for j in range(STRIPE // 2):
        count -= stripes.absent[j] + stripes.absent[j + STRIPE // 2]
        low = lesser(lesser(stripes.low[j], stripes.low[j + STRIPE // 2]), low)
        high = greater(greater(stripes.high[j], stripes.high[j + STRIPE // 2]), high)
    return Extent(count, low, high)


cdef inline double add_stripes(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline double weighted_sum(int count, const double* weights, const double* x) noexcept nogil:
    """Of any number of values, with no padding."""
    cdef double totals[STRIPE]
    cdef double total = 0.0
    cdef int whole = count // STRIPE, i, j
    if whole:
        for j in range(STRIPE):
            totals[j] = 0.0
        for i in range(whole):
            for j in range(STRIPE):
                totals[j] += weights[i * STRIPE + j] * x[i * STRIPE + j]
        total = add_stripes(totals)
    for i in range(count % STRIPE):
        total += weights[whole * STRIPE + i] * x[whole * STRIPE + i]
    return total


cdef inline double sum_where(const double* x, const double* present, int padded) noexcept nogil:
    """The sum of x over the rows where `present` is not NaN."""
    cdef double totals[STRIPE]
    cdef int j
    for j in range(STRIPE):
        totals[j] = 0.0
    for _ in range(padded // STEP):
        for j in range(STRIPE):
            totals[j] += (from_bits(to_bits(x[j]) & ~absence(present[j]))
                          + from_bits(to_bits(x[j + STRIPE]) & ~absence(present[j + STRIPE])))
        x += STEP
        present += STEP
    return add_stripes(totals)


cdef inline Extent survey(const double* ends, const double* weights, int padded) noexcept nogil:
    cdef const double* x = ends
    cdef Stripes stripes
    cdef Extent extent
    cdef int j
    clear_stripes(&stripes)
    for _ in range(padded // STEP):
        for j in range(STRIPE):
            widen_stripe(&stripes, j, x[j], x[j + STRIPE])
            count_absent(&stripes, j, x[j], x[j + STRIPE])
        x += STEP
    extent = join_stripes(&stripes, padded)
    if weights != NULL and extent.weight > 0.0:
        extent.weight = sum_where(weights, ends, padded)
    return extent


cdef inline Moments moments_about(const double* x, int padded, double pivot) noexcept nogil:
    """An unweighted survey, with the sums of x - pivot and of its square."""
    cdef Stripes stripes
    cdef double totals[STRIPE]
    cdef double squares[STRIPE]
    cdef double first, second
    cdef Moments result
    cdef int j
    clear_stripes(&stripes)
    for j in range(STRIPE):
        totals[j] = squares[j] = 0.0
    for _ in range(padded // STEP):
        for j in range(STRIPE):
            first, second = x[j], x[j + STRIPE]
            widen_stripe(&stripes, j, first, second)
            count_absent(&stripes, j, first, second)
            first = from_bits(to_bits(first - pivot) & ~absence(first))
            second = from_bits(to_bits(second - pivot) & ~absence(second))
            totals[j] += first + second
            squares[j] += first * first + second * second
        x += STEP
    result.extent = join_stripes(&stripes, padded)
    result.total = add_stripes(totals)
    result.squares = add_stripes(squares)
    return result
