# Reads the caller's arrays a block at a time, and sorts the rows by kind of censoring.

from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from fastem._core.elementary cimport TWO_TO_52, from_bits, lesser, to_bits

cdef enum:
    BLOCK = 1024  # rows: a block's buffers stay in the first-level cache
    PADDING = 16  # a block is padded with missing rows to a multiple of this

cdef enum Encoding:  # as in fastem/_sample.py
    MASKS
    LIMITS
    INTERVALS

cdef enum ColumnName:
    VALUES       # or the lower ends of intervals
    UPPER_ENDS
    RIGHT_MARKS  # masks (bytes) or limits (doubles), by the encoding
    LEFT_MARKS
    WEIGHTS
    BELOW        # truncation
    ABOVE
    COLUMNS

cdef enum Kind:
    EXACT
    RIGHT
    LEFT
    INTERVAL
    KINDS

# Rows are sorted into a list for each kind. The windows through which truncated rows were seen
# have the censored kinds too: theirs is list WINDOW + kind.
cdef enum:
    WINDOW = 3
    LISTS = 7

cdef enum Number:  # the types that are read where they lie
    FLOAT64
    INT64
    FLOAT32
    INT32
    BYTE

cdef struct Column:
    const char* data  # NULL if absent
    Py_ssize_t stride
    Number type

cdef struct Rows:  # one sample
    Encoding encoding
    Py_ssize_t count
    Column columns[<int>COLUMNS]
    # A family with a location sees x as (x - loc) + gap.
    bint has_location
    double loc
    double gap
    double dropped  # exact values that equal this are left out; NaN for none

cdef struct Block:
    int count
    int padded
    # ends[list][i] is row i's value, limit or lower end if it is in that list, else NaN.
    # A missing row is in no list, and a contradictory one is exact at infinity.
    # ends[list] is NULL if no row can be in that list.
    const double* ends[LISTS]
    const double* upper    # the upper ends of intervals
    const double* weights  # NULL if all are 1
    double window_upper[BLOCK]
    # Room for the above, where they cannot be the caller's own arrays.
    double new_upper[BLOCK]
    double sorted[LISTS][BLOCK]
    double copied[<int>COLUMNS][BLOCK]


cdef inline int kind_of(int which) noexcept nogil:
    """The kind of the ranges in a list."""
    return which if which < KINDS else which - WINDOW


cdef inline double* writable(Block* block, int which) noexcept nogil:
    """Move a list into the block's own room."""
    cdef double* own = block.sorted[which]
    cdef int i
    if block.ends[which] == NULL:
        for i in range(block.padded):
            own[i] = NAN
    elif block.ends[which] != own:
        memcpy(own, block.ends[which], block.padded * sizeof(double))
    block.ends[which] = own
    return own


cdef inline int size_of(Number type) noexcept nogil:
    return 8 if type <= INT64 else 1 if type == BYTE else 4


cdef inline bint convert_small_integers(const char* first, int count, double* out) noexcept nogil:
    """By their bits, which vectorises as a cast does not. False if any is beyond 2**51."""
    cdef uint64_t whole, beyond = 0
    cdef int i
    for i in range(count):
        memcpy(&whole, first + 8 * i, 8)
        beyond |= (whole + (1ULL << 51)) >> 52
        out[i] = from_bits(whole + to_bits(1.5 * TWO_TO_52)) - 1.5 * TWO_TO_52
    return beyond == 0


cdef inline void convert(
    const char* first, Py_ssize_t stride, Number type, int count, double* out,
) noexcept nogil:
    """Through memcpy, since NumPy's arrays need not be aligned."""
    cdef float single
    cdef int32_t narrow
    cdef int64_t wide
    cdef int i
    if type == FLOAT64:
        for i in range(count):
            memcpy(&out[i], first + i * stride, 8)
    elif type == FLOAT32:
        for i in range(count):
            memcpy(&single, first + i * stride, 4)
            out[i] = single
    elif type == INT32:
        for i in range(count):
            memcpy(&narrow, first + i * stride, 4)
            out[i] = narrow
    else:
        for i in range(count):
            memcpy(&wide, first + i * stride, 8)
            out[i] = wide


cdef inline const double* read_numbers(
    Block* block, const Rows* rows, ColumnName name, Py_ssize_t start, double absent,
) noexcept nogil:
    """The column's part of the block, in place if its type and layout allow."""
    cdef Column column = rows.columns[<int>name]
    cdef double* copy = block.copied[<int>name]
    cdef const char* first
    cdef int i
    if column.data == NULL or column.stride == 0:
        if column.data != NULL:
            convert(column.data, 0, column.type, 1, &absent)
        for i in range(block.padded if start == 0 else 0):  # later blocks find it there
            copy[i] = absent
    else:
        first = column.data + start * column.stride
        if column.type == FLOAT64 and column.stride == 8:
            if block.count == block.padded and <size_t>first % 8 == 0:
                return <const double*>first
            memcpy(copy, first, block.count * sizeof(double))
        elif column.stride == 4:  # speed: a constant stride lets the loops vectorise
            convert(first, 4, column.type, block.count, copy)
        elif not (column.type == INT64 and column.stride == 8
                  and convert_small_integers(first, block.count, copy)):
            convert(first, column.stride, column.type, block.count, copy)
    for i in range(block.count, block.padded):
        copy[i] = NAN
    return copy


cdef inline const char* read_mask(
    Block* block, const Rows* rows, ColumnName name, Py_ssize_t start,
) noexcept nogil:
    cdef Column column = rows.columns[<int>name]
    cdef char* copy = <char*>block.copied[<int>name]
    cdef const char* first = column.data + start * column.stride
    cdef int i
    if column.stride == 1 and block.count == block.padded:
        return first
    memset(copy + block.padded - PADDING, 0, PADDING)
    if column.stride == 1:
        memcpy(copy, first, block.count)
    else:
        for i in range(block.count):
            copy[i] = first[i * column.stride]
    return copy


cdef inline void split_by_mask(
    int count, const double* values, const char* mask, double* exact, double* censored,
) noexcept nogil:
    cdef double x
    cdef long long flag
    cdef int i
    for i in range(count):
        x = values[i]
        flag = mask[i]
        exact[i] = NAN if flag else x
        censored[i] = x if flag else NAN


cdef inline void split_by_limit(
    int count, const double* values, const double* limits, double sign,
    double* exact, double* censored,
) noexcept nogil:
    """`sign` is 1 for right censoring and -1 for left."""
    cdef double x, limit, kept
    cdef bint beyond
    cdef int i
    for i in range(count):
        x = values[i]
        limit = limits[i]
        beyond = sign * x >= sign * limit
        kept = x if limit == limit else fabs(x) + INFINITY  # a missing row stays so
        exact[i] = NAN if beyond else kept
        censored[i] = limit if beyond else NAN


cdef inline void split_one_sided(Block* block, const Rows* rows, Py_ssize_t start) noexcept nogil:
    cdef const double* values = read_numbers(block, rows, VALUES, start, NAN)
    cdef const double* limits[<int>KINDS]
    cdef double* exact = block.sorted[<int>EXACT]
    cdef const double* right = block.sorted[<int>RIGHT]
    cdef const char* mask = NULL
    cdef ColumnName name
    cdef int kind, i
    block.ends[<int>EXACT] = values
    for kind in range(<int>RIGHT, <int>LEFT + 1):
        name = RIGHT_MARKS if kind == RIGHT else LEFT_MARKS
        limits[kind] = NULL
        if rows.columns[<int>name].data == NULL:
            continue
        if rows.encoding == MASKS:
            mask = read_mask(block, rows, name, start)
            split_by_mask(block.padded, block.ends[<int>EXACT], mask, exact, block.sorted[kind])
        else:
            limits[kind] = read_numbers(block, rows, name, start, NAN)
            split_by_limit(block.padded, block.ends[<int>EXACT], limits[kind],
                           1.0 if kind == RIGHT else -1.0, exact, block.sorted[kind])
        block.ends[<int>EXACT] = exact
        block.ends[kind] = block.sorted[kind]
    if block.ends[<int>RIGHT] == NULL or block.ends[<int>LEFT] == NULL:
        return
    if rows.encoding == MASKS:
        for i in range(block.padded):
            exact[i] = INFINITY if (mask[i] != 0) & (right[i] == right[i]) else exact[i]
    else:
        for i in range(block.padded):
            exact[i] = exact[i] if (
                (limits[<int>LEFT][i] < limits[<int>RIGHT][i]) | (values[i] != values[i])
            ) else INFINITY


cdef inline void split_intervals(
    Block* block, const Rows* rows, Py_ssize_t start, double floor,
) noexcept nogil:
    cdef const double* lowers = read_numbers(block, rows, VALUES, start, NAN)
    cdef const double* uppers = read_numbers(block, rows, UPPER_ENDS, start, NAN)
    cdef double lower, upper, low, high, point, bounded
    cdef int kind, i
    for i in range(block.padded):
        lower = lowers[i]
        upper = uppers[i]
        low = lower if lower > -INFINITY else floor
        high = lesser(upper, INFINITY)
        point = lower if lower == upper else INFINITY
        block.sorted[<int>EXACT][i] = NAN if (low < high) & (low >= floor) else point
        bounded = high if (low < high) & (high < INFINITY) else NAN
        block.sorted[<int>LEFT][i] = bounded if low == floor else NAN
        block.sorted[<int>INTERVAL][i] = low if (low > floor) & (bounded == bounded) else NAN
        low = low if (lower == lower) | (upper == upper) else NAN
        block.sorted[<int>RIGHT][i] = low if high == INFINITY else NAN
    block.upper = uppers
    for kind in range(<int>KINDS):
        block.ends[kind] = block.sorted[kind]


cdef inline void apply_weights(Block* block, const double* weights) noexcept nogil:
    """Drop the rows whose weight is zero or missing, and condemn those with a bad one."""
    cdef const double* ends
    cdef double* kept
    cdef double end, weight, other
    cdef int kind, i
    for kind in range(<int>KINDS):
        ends = block.ends[kind]
        if ends == NULL:
            continue
        kept = block.sorted[kind]
        other = INFINITY if kind == EXACT else NAN
        for i in range(block.padded):
            end = ends[i]
            weight = weights[i]
            end = end if weight > 0.0 else NAN
            kept[i] = other if (weight < 0.0) | (weight > 1e200) else end
        block.ends[kind] = kept
    block.weights = weights


cdef inline void read_block(
    Block* block, const Rows* rows, Py_ssize_t start, double floor,
) noexcept nogil:
    """Read from row `start`, in turn from 0. `floor` is the lower end of the support."""
    cdef int kind
    block.count = <int>min(rows.count - start, <Py_ssize_t>BLOCK)
    block.padded = (block.count + PADDING - 1) // PADDING * PADDING
    block.weights = NULL
    for kind in range(LISTS):
        block.ends[kind] = NULL
    if rows.encoding == INTERVALS:
        split_intervals(block, rows, start, floor)
    else:
        split_one_sided(block, rows, start)
    if rows.columns[<int>WEIGHTS].data != NULL:
        apply_weights(block, read_numbers(block, rows, WEIGHTS, start, NAN))


cdef inline int first_missing(const Block* block) noexcept nogil:
    """The first row that is of no kind though its weight is not zero, or -1."""
    cdef double found[BLOCK]
    cdef const double* ends
    cdef int kind, i
    for i in range(block.padded):
        found[i] = 0.0 if block.weights == NULL else <double>(block.weights[i] == 0.0)
    for kind in range(<int>KINDS):
        ends = block.ends[kind]
        if ends != NULL:
            for i in range(block.padded):
                found[i] += 1.0 if ends[i] == ends[i] else 0.0
    for i in range(block.count):
        if found[i] == 0.0:
            return i
    return -1
