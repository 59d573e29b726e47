# Yields blocks of rows as a family needs them, for the first pass and for any later one.

from libc.math cimport INFINITY

from fastem._core.adjust cimport is_truncated, round_counts, set_aside, shift, truncate
from fastem._core.chebyshev cimport Chebyshev
from fastem._core.family cimport Family
from fastem._core.frame cimport COUNTS, floor_of
from fastem._core.pulse cimport Pulse
from fastem._core.rows cimport (
    BLOCK, EXACT, INTERVAL, INTERVALS, LEFT, Block, Rows, kind_of, read_block, writable,
)

cdef enum Zeros:  # what an exact 0 is to a positive family; as in fastem/_request.py
    ZEROS_INVALID
    ZEROS_SEPARATE
    ZEROS_KEPT  # for a density that is finite at 0

cdef struct Reader:  # what every pass of one thread shares
    const Family* family
    const Chebyshev* chebyshev
    Pulse* pulse
    bint omit_missing
    Zeros zeros

cdef struct Gathered:  # a block's rows of one list, side by side
    int count
    double ends[BLOCK]
    double uppers[BLOCK]  # of intervals
    double weights[BLOCK]


cdef inline void read(
    const Reader* reader, const Rows* rows, Py_ssize_t start, Block* block,
) noexcept nogil:
    read_block(block, rows, start,
               -INFINITY if rows.has_location else floor_of(reader.family.support))


cdef inline bint needs_adjusting(const Reader* reader, const Rows* rows) noexcept nogil:
    """Whether `adjust` can remove rows or change their kind."""
    return (reader.zeros == ZEROS_SEPARATE or rows.dropped == rows.dropped or is_truncated(rows)
            or reader.family.support == COUNTS
            or (rows.has_location and rows.encoding == INTERVALS))


cdef inline double remove_zeros(const Reader* reader, Block* block) noexcept nogil:
    """Return their weight. A left-censored row may be a zero, so it is condemned."""
    cdef const double* left = block.ends[<int>LEFT]
    cdef double* exact
    cdef int i
    if reader.zeros != ZEROS_SEPARATE:
        return 0.0
    if left != NULL:
        exact = writable(block, EXACT)
        for i in range(block.padded):
            exact[i] = INFINITY if left[i] == left[i] else exact[i]
    return set_aside(block, 0.0)


cdef inline void remove_dropped(const Rows* rows, Block* block) noexcept nogil:
    if rows.dropped == rows.dropped:
        set_aside(block, rows.dropped)


cdef inline void adjust(
    const Reader* reader, const Rows* rows, Py_ssize_t start, Block* block,
) noexcept nogil:
    remove_dropped(rows, block)
    if rows.has_location:
        shift(block, rows)
    if reader.family.support == COUNTS:
        round_counts(block, rows)
    if is_truncated(rows):
        truncate(block, rows, start, reader.family.support)


cdef inline void gather(const Block* block, int which, double least, Gathered* out) noexcept nogil:
    """Take the rows of one list that lie above `least`."""
    cdef const double* ends = block.ends[which]
    cdef const double* uppers = block.upper if which == INTERVAL else block.window_upper
    cdef bint bounded = kind_of(which) == INTERVAL
    cdef int count = 0, i
    if block.weights == NULL and not bounded:
        for i in range(block.count):
            out.ends[count] = ends[i]
            count += ends[i] > least
        for i in range(count):
            out.weights[i] = 1.0
    else:
        for i in range(block.count):
            out.ends[count] = ends[i]
            out.weights[count] = 1.0 if block.weights == NULL else block.weights[i]
            out.uppers[count] = uppers[i] if bounded else 0.0
            count += ends[i] > least
    out.count = count
