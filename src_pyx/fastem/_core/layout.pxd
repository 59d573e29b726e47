# Where each sample of a batch lies in the caller's arrays.

cimport numpy as cnp
from libc.math cimport NAN
from libc.string cimport memcpy

from fastem._core.rows cimport (
    BLOCK, BYTE, COLUMNS, FLOAT32, FLOAT64, INT32, INT64, LEFT_MARKS, MASKS, RIGHT_MARKS, VALUES,
    Column, Encoding, Number, Rows, size_of,
)

cdef extern from * nogil:
    """
    #ifdef __GNUC__
    #define fastem_prefetch __builtin_prefetch
    #else
    #define fastem_prefetch(address) ((void)(address))
    #endif
    """
    void prefetch "fastem_prefetch"(const void* address)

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


cdef inline int number_type(cnp.ndarray column) noexcept:
    """A Number, or -1."""
    cdef int code = cnp.PyArray_TYPE(column)
    if code == cnp.NPY_DOUBLE or code == cnp.NPY_FLOAT:
        return FLOAT64 if code == cnp.NPY_DOUBLE else FLOAT32
    if cnp.PyTypeNum_ISSIGNED(code) and cnp.PyArray_ITEMSIZE(column) >= 4:
        return INT64 if cnp.PyArray_ITEMSIZE(column) == 8 else INT32
    return BYTE if code == cnp.NPY_BOOL else -1


cdef inline Py_ssize_t set_layout(
    Layout* layout, Encoding encoding, tuple columns, int axis,
) except -1:
    """Fill a zeroed layout, broadcasting the columns to the first. Return the batch's size."""
    cdef cnp.ndarray values = <cnp.ndarray?>columns[0], column
    cdef Py_ssize_t size = 1, stride
    cdef int name, missing, dimension, type
    cdef bint is_mask
    if len(columns) != COLUMNS or not 0 <= axis < values.ndim:
        raise ValueError("the columns and the axis do not describe a batch")
    layout.first.encoding = encoding
    layout.first.count = values.shape[axis]
    layout.first.dropped = NAN
    layout.dimensions = values.ndim - 1
    for dimension in range(values.ndim):
        if dimension != axis:
            layout.shape[dimension - (dimension > axis)] = values.shape[dimension]
            size *= values.shape[dimension]
    for name in range(<int>COLUMNS):
        if columns[name] is None:
            continue
        column = <cnp.ndarray?>columns[name]
        is_mask = encoding == MASKS and RIGHT_MARKS <= name <= LEFT_MARKS
        missing = values.ndim - column.ndim
        type = number_type(column)
        if type < 0 or is_mask != (type == BYTE) or missing < 0:
            raise ValueError("an array of the sample has changed its type or shape")
        for dimension in range(values.ndim):
            stride = 0
            if dimension >= missing and column.shape[dimension - missing] != 1:
                if column.shape[dimension - missing] != values.shape[dimension]:
                    raise ValueError("an array of the sample has changed its shape")
                stride = column.strides[dimension - missing]
            if dimension == axis:
                layout.first.columns[name] = Column(cnp.PyArray_BYTES(column), stride, <Number>type)
            else:
                layout.strides[dimension - (dimension > axis)][name] = stride
    return size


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
        item = size_of(samples[0].columns[name].type)
        target = room + name * TILE * PITCH
        for s in range(size):
            sources[s] = samples[s].columns[name].data + start * stride
            copies[s].columns[name].data = sources[s]
        if stride == 0 or stride == item:
            continue
        for s in range(size):
            copies[s].columns[name].data, copies[s].columns[name].stride = target + s * PITCH, item
        if item == 1:
            transpose(sources, size, stride, count, 1, target)
        elif item == 4:
            transpose(sources, size, stride, count, 4, target)
        else:
            transpose(sources, size, stride, count, 8, target)
