# What is done to a block of sorted rows before it is condensed: values set aside, a known
# location, the rounding of limits on counts, and truncation.

from libc.math cimport INFINITY, NAN, ceil, floor

from fastem._core.elementary cimport greater, lesser
from fastem._core.frame cimport COUNTS, Support, floor_of
from fastem._core.rows cimport (
    ABOVE, BELOW, BLOCK, EXACT, INTERVAL, KINDS, LEFT, LIMITS, RIGHT, WINDOW, Block, Rows,
    read_numbers, writable,
)
from fastem._core.stripes cimport survey


cdef inline bint is_truncated(const Rows* rows) noexcept nogil:
    return rows.columns[<int>BELOW].data != NULL or rows.columns[<int>ABOVE].data != NULL


cdef inline double set_aside(Block* block, double value) noexcept nogil:
    """Remove the exact values that equal `value`, and return their weight."""
    cdef double* exact = writable(block, EXACT)
    cdef double equal[BLOCK]
    cdef double x
    cdef int i
    for i in range(block.padded):
        x = exact[i]
        equal[i] = x if x == value else NAN
        exact[i] = NAN if x == value else x
    return survey(equal, block.weights, block.padded).weight


cdef inline void open_lower_ends(Block* block, double least) noexcept nogil:
    """An interval that reaches below the support is left-censored; an empty one is condemned."""
    cdef double* exact = writable(block, EXACT)
    cdef double* left = writable(block, LEFT)
    cdef double* lower = writable(block, INTERVAL)
    cdef double low, high
    cdef int i
    for i in range(block.padded):
        low, high = lower[i], block.upper[i]
        exact[i] = INFINITY if (low >= high) & (low > least) else exact[i]
        left[i] = high if low <= least else left[i]
        lower[i] = NAN if low <= least else low


cdef inline void shift(Block* block, const Rows* rows) noexcept nogil:
    cdef const double* ends
    cdef double* shifted
    cdef double loc = rows.loc, gap = rows.gap, x
    cdef int kind, i
    for kind in range(<int>KINDS):
        ends = block.ends[kind]
        if ends == NULL:
            continue
        shifted = block.sorted[kind]
        for i in range(block.padded):
            shifted[i] = (ends[i] - loc) + gap
        block.ends[kind] = shifted
    if block.ends[<int>RIGHT] != NULL:
        shifted = block.sorted[<int>RIGHT]
        for i in range(block.padded):
            x = shifted[i]
            shifted[i] = 0.0 if x < 0.0 else x
    if block.ends[<int>INTERVAL] != NULL:
        for i in range(block.padded):
            block.new_upper[i] = (block.upper[i] - loc) + gap
        block.upper = block.new_upper
        open_lower_ends(block, 0.0)


cdef inline void round_counts(Block* block, const Rows* rows) noexcept nogil:
    """Make every end whole, with right censoring as X > end. Condemn fractional values."""
    cdef double* ends
    cdef double x
    cdef int kind, i
    for kind in range(<int>KINDS):
        if block.ends[kind] == NULL:
            continue
        ends = writable(block, kind)
        if kind == EXACT:
            for i in range(block.padded):
                x = ends[i]
                ends[i] = INFINITY if (floor(x) < x) | (x > 2.0 ** 53) else x
        elif kind == RIGHT and rows.encoding == LIMITS:  # which include the limit itself
            for i in range(block.padded):
                ends[i] = ceil(ends[i]) - 1.0
        else:
            for i in range(block.padded):
                ends[i] = floor(ends[i])
    if block.ends[<int>INTERVAL] != NULL:
        for i in range(block.padded):
            block.new_upper[i] = floor(block.upper[i])
        block.upper = block.new_upper
        open_lower_ends(block, -1.0)


cdef inline void truncate(
    Block* block, const Rows* rows, Py_ssize_t start, Support support,
) noexcept nogil:
    """Cut each row down to its window, and sort the windows by kind as well."""
    cdef const double* belows = read_numbers(block, rows, BELOW, start, -INFINITY)
    cdef const double* aboves = read_numbers(block, rows, ABOVE, start, INFINITY)
    cdef const double* uppers = block.upper if block.ends[<int>INTERVAL] != NULL else belows
    cdef double least = floor_of(support), loc = rows.loc, gap = rows.gap
    cdef double below[BLOCK]
    cdef double above[BLOCK]
    cdef double lower[BLOCK]
    cdef double upper[BLOCK]
    cdef double x, right, left, inner, low, high, first, last, step = support == COUNTS
    cdef bint censored, valid, informative
    cdef int kind, i
    for kind in range(<int>KINDS):
        writable(block, kind)
    for i in range(block.padded):
        below[i] = greater(least, (belows[i] - loc) + gap)  # NaN stays, and condemns the row
        above[i] = (aboves[i] - loc) + gap
    if support == COUNTS:
        for i in range(block.padded):
            below[i], above[i] = floor(below[i]), floor(above[i])
    for i in range(block.padded):
        x, right = block.sorted[<int>EXACT][i], block.sorted[<int>RIGHT][i]
        left, inner = block.sorted[<int>LEFT][i], block.sorted[<int>INTERVAL][i]
        first, last, high = below[i], above[i], uppers[i]
        censored = (right == right) | (left == left) | (inner == inner)
        low = greater(right, greater(inner, first))
        high = lesser(left, lesser(high if inner == inner else NAN, last))
        valid = (first < last) & (not right < least) & (not left == INFINITY) & (
            (censored & (low < high)) | ((x >= first + step) & (x <= last)))
        informative = valid & ((x == x) | (low > first) | (high < last))
        block.sorted[<int>EXACT][i] = INFINITY if (not valid) & (censored | (x == x)) else x
        lower[i] = low if informative & censored else NAN
        upper[i] = high
        below[i] = first if informative else NAN
    sort_ranges(block, 0, lower, upper, block.new_upper, least)
    sort_ranges(block, WINDOW, below, above, block.window_upper, least)
    block.upper = block.new_upper


cdef inline void sort_ranges(
    Block* block, int offset, const double* lower, const double* upper, double* kept_upper,
    double least,
) noexcept nogil:
    """Sort the ranges (lower, upper] into the censored kinds. A NaN lower end means no range."""
    cdef double* right = block.sorted[offset + <int>RIGHT]
    cdef double* left = block.sorted[offset + <int>LEFT]
    cdef double* inner = block.sorted[offset + <int>INTERVAL]
    cdef double low, high
    cdef int i
    for i in range(block.padded):
        low, high = lower[i], upper[i]
        right[i] = low if (low > least) & (high == INFINITY) else NAN
        left[i] = high if (low == least) & (high < INFINITY) else NAN
        inner[i] = low if (low > least) & (high < INFINITY) else NAN
        kept_upper[i] = high
    for i in range(<int>RIGHT, <int>KINDS):
        block.ends[offset + i] = block.sorted[offset + i]
