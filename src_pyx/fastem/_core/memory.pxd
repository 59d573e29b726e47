# Arrays that grow, and keep their memory from one sample to the next.

from libc.stdlib cimport free, realloc

cdef struct Buffer:  # all zeros is an empty buffer
    void* data
    size_t size


cdef inline void* reserve(Buffer* buffer, size_t size) noexcept nogil:
    """At least `size` bytes, which begin with the old contents; NULL if memory has run out."""
    cdef void* larger
    if size > buffer.size or buffer.data == NULL:
        size = max(size, 2 * buffer.size, <size_t>256)
        larger = realloc(buffer.data, size)
        if larger == NULL:
            return NULL
        buffer.data = larger
        buffer.size = size
    return buffer.data


cdef inline void release(Buffer* buffer) noexcept nogil:
    if buffer.data != NULL:
        free(buffer.data)
    buffer.data = NULL
    buffer.size = 0
