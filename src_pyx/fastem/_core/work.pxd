cimport numpy as cnp

from fastem._core.inquiry cimport Inquiry
from fastem._core.pulse cimport Pulse


cdef class Work:
    cdef readonly cnp.ndarray results
    cdef readonly Py_ssize_t size
    cdef readonly dict traces
    cdef list errors  # raised where the GIL was only borrowed, and waiting for `raise_stop`
    cdef double* out
    cdef Inquiry inquiry
    cdef tuple asked  # keeps the inquiry's arrays alive

    cdef set_results(self, Py_ssize_t rows)
    cdef check_range(self, Py_ssize_t start, Py_ssize_t stop)
    cdef Pulse new_pulse(self) noexcept nogil
    cdef bint store_trace(
        self, Py_ssize_t sample, const void* entries, Py_ssize_t count,
    ) noexcept nogil
    cdef raise_stop(self, bint interrupted)
