"""What all work on a batch shares: its table of results, its traces, and how it is stopped."""

import threading

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals

from fastem._core.inquiry cimport Topic

cnp.import_array()

# Only the main thread hears Ctrl-C. Another is stopped through the Event in `this_thread.stop`.
this_thread = threading.local()


def cancelled():
    """Whether this thread has been asked to stop."""
    return hasattr(this_thread, "stop") and this_thread.stop.is_set()


cdef class Work:
    """Any number of threads may share it, each calling a subclass's `run` on its own samples."""

    def __cinit__(self):
        self.errors = []

    def ask(self, int topic, arguments, double drop, wants):
        """Return the array (size, m, 2) in which `run` will answer `arguments` (size, m)."""
        cdef cnp.ndarray table = np.ascontiguousarray(arguments, np.float64)
        if table.ndim != 2 or table.shape[0] != self.size:
            raise ValueError("the arguments do not match the batch")
        answers = np.full((self.size, table.shape[1], 2), np.nan)
        self.asked = table, answers
        self.inquiry.topic, self.inquiry.drop = <Topic>topic, drop
        self.inquiry.wants[0], self.inquiry.wants[1] = wants
        self.inquiry.count = table.shape[1]
        self.inquiry.arguments = <double*>cnp.PyArray_DATA(table)
        self.inquiry.answers = <double*>cnp.PyArray_DATA(answers)
        return answers

    cdef set_results(self, Py_ssize_t rows):
        cdef cnp.npy_intp[2] shape = [rows, self.size]
        self.results = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, False)
        self.out = <double*>cnp.PyArray_DATA(self.results)

    cdef check_range(self, Py_ssize_t start, Py_ssize_t stop):
        if not 0 <= start <= stop <= self.size:
            raise ValueError("no such range of samples")

    cdef Pulse new_pulse(self) noexcept nogil:
        return Pulse(should_stop, <void*>self, 0, False)

    cdef bint store_trace(
        self, Py_ssize_t sample, const void* entries, Py_ssize_t count,
    ) noexcept nogil:
        """Keep `count` doubles. False if memory has run out."""
        with gil:
            try:
                self.traces[sample] = (<char*>entries)[:count * sizeof(double)] if count else b""
            except MemoryError:
                return False
        return True

    cdef raise_stop(self, bint interrupted):
        """Raise whatever ended the work early."""
        if self.errors:
            raise self.errors[0]
        raise KeyboardInterrupt if interrupted else MemoryError("not enough memory for the sample")


cdef bint should_stop(void* owner) noexcept with gil:
    cdef Work work = <Work>owner
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        work.errors.append(error)
    return work.errors or cancelled()
