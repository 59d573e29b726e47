# Where each sample of a batch lies in the caller's arrays.

from libc.string cimport memcpy

from fastem._core.rows cimport (
    BLOCK, COLUMNS, LEFT_MARKS, MASKS, RIGHT_MARKS, VALUES, Column, Rows,
)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef enum:
    AHEAD = 12           # rows
    MAX_DIMENSIONS = 64  # NumPy's
    TILE = 32            # neighbouring samples that are read together when their rows interleave
    PITCH = 8 * BLOCK + 64  # bytes between a tile's copies; the 64 spreads them over the cache

cdef struct Layout:
    Rows first  # sample 0
    int dimensions  # of the batch
    Py_ssize_t shape[MAX_DIMENSIONS]
    const Py_ssize_t* offsets  # of ragged samples: sample i has rows offsets[i] to offsets[i + 1]
    Py_ssize_t strides[MAX_DIMENSIONS][<int>COLUMNS]


cdef inline void locate(const Layout* layout, Py_ssize_t sample, Rows* rows) noexcept nogil:
    """Samples are numbered in C order."""
    cdef Py_ssize_t index
    cdef int axis, name
    rows[0] = layout.first
    if layout.offsets != NULL:
        rows.count = layout.offsets[sample + 1] - layout.offsets[sample]
        for name in range(<int>COLUMNS):
            if rows.columns[name].data != NULL:
                rows.columns[name].data += layout.offsets[sample] * rows.columns[name].stride
    for axis in range(layout.dimensions - 1, -1, -1):
        index = sample
        if axis:
            sample, index = sample // layout.shape[axis], sample % layout.shape[axis]
        for name in range(<int>COLUMNS):
            if rows.columns[name].data != NULL:
                rows.columns[name].data += index * layout.strides[axis][name]


cdef inline bint is_interleaved(const Layout* layout) noexcept nogil:
    """Whether a sample's next row lies farther off than the next sample does."""
    cdef Py_ssize_t along = layout.first.columns[<int>VALUES].stride, across
    if layout.dimensions == 0:
        return False
    across = layout.strides[layout.dimensions - 1][<int>VALUES]
    return max(across, -across) < max(along, -along)


cdef inline void transpose(
    const char** sources, int size, Py_ssize_t stride, int count, int item, char* target,
) noexcept nogil:
    """A few rows at a time, while the processor fetches some that come later."""
    cdef const char* source
    cdef int first = 0, s, i
    while first + 4 <= count:
        if first + AHEAD + 4 <= count:
            for s in range((size * item + 63) // 64 + 1):
                source = sources[min(s * 64 // item, size - 1)] + (first + AHEAD) * stride
                for i in range(4):
                    prefetch(source + i * stride)
        for s in range(size):
            source = sources[s] + first * stride
            for i in range(4):
                memcpy(target + s * PITCH + (first + i) * item, source + i * stride, item)
        first += 4
    for i in range(first, count):
        for s in range(size):
            memcpy(target + s * PITCH + i * item, sources[s] + i * stride, item)


cdef inline void copy_tile(
    const Rows* samples, int size, Py_ssize_t start, char* room, Rows* copies,
) noexcept nogil:
    """Copy the block at row `start` of each sample, row by row, so as to read memory in order.

    `room` holds COLUMNS * TILE * PITCH bytes.
    """
    cdef int count = <int>min(samples[0].count - start, <Py_ssize_t>BLOCK), name, s
    cdef const char* sources[TILE]
    cdef char* target
    cdef Py_ssize_t stride, item
    for s in range(size):
        copies[s] = samples[s]
        copies[s].count = count
    for name in range(<int>COLUMNS):
        if samples[0].columns[name].data == NULL:
            continue
        stride = samples[0].columns[name].stride
        item = 1 if samples[0].encoding == MASKS and RIGHT_MARKS <= name <= LEFT_MARKS else 8
        target = room + name * TILE * PITCH
        for s in range(size):
            sources[s] = samples[s].columns[name].data + start * stride
            copies[s].columns[name] = Column(sources[s], stride)
        if stride == 0 or stride == item:
            continue
        for s in range(size):
            copies[s].columns[name] = Column(target + s * PITCH, item)
        if item == 1:
            transpose(sources, size, stride, count, 1, target)
        else:
            transpose(sources, size, stride, count, 8, target)
