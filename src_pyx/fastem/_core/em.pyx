"""The EM driver for a user's steps, and for partly classified counts."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, log
from libc.string cimport memcpy

from fastem._core.driver cimport VECTORS, Iteration, Run, iterate


cdef class Callbacks:
    cdef object step, loglik
    cdef list trace
    cdef Py_ssize_t n

    cdef copy(self, const double* point):
        return np.array(<double[:self.n]><double*>point)


cdef int advance_by_callbacks(
    void* context, const double* point, double* image, double* value, bint risky,
) except -1:
    cdef Callbacks self = <Callbacks>context
    cdef const double[::1] result
    try:
        if value != NULL:
            value[0] = NAN if self.loglik is None else self.loglik(self.copy(point))
        result = self.step(self.copy(point), risky)
    except (ValueError, ArithmeticError):
        if risky:
            return False
        raise
    if result.shape[0] != self.n:
        raise ValueError("the step has changed the number of parameters")
    memcpy(image, &result[0], self.n * sizeof(double))
    return True


cdef int observe_callbacks(void* context, const double* point, double value) except -1:
    cdef Callbacks self = <Callbacks>context
    self.trace.append((self.copy(point), value))
    return 0


def run_callbacks(
    step, loglik, double[::1] point, bint accelerate, double tol, Py_ssize_t max_iter, list trace,
):
    """Iterate `point` in place. Return the Outcome, the log-likelihood and the E-steps taken."""
    cdef Callbacks callbacks = Callbacks()
    cdef Iteration model = Iteration(
        point.shape[0], <void*>callbacks, advance_by_callbacks, NULL, False, 0.0)
    cdef Run run = Run(accelerate, tol, max_iter, 0, NAN)
    cdef double[::1] room = np.empty(VECTORS * model.n)
    callbacks.step, callbacks.loglik, callbacks.trace, callbacks.n = step, loglik, trace, model.n
    if trace is not None:
        model.observe = observe_callbacks
    return iterate(&model, &run, &point[0], &room[0]), run.value, run.n_iter


cdef struct Cells:  # in compressed sparse rows
    Py_ssize_t rows
    Py_ssize_t categories
    const Py_ssize_t* starts
    const Py_ssize_t* members
    const double* counts
    double total


cdef int advance_multinomial(
    void* context, const double* point, double* image, double* value, bint _risky,
) except -1:
    """Share each count among its categories in proportion to their probabilities."""
    cdef Cells cells = (<Cells*>context)[0]
    cdef double loglik = 0.0, mass, share
    cdef Py_ssize_t row, j
    PyErr_CheckSignals()
    for j in range(cells.categories):
        image[j] = 0.0
        if point[j] < 0.0:
            return False
    with nogil:
        for row in range(cells.rows):
            mass = 0.0
            for j in range(cells.starts[row], cells.starts[row + 1]):
                mass += point[cells.members[j]]
            share = cells.counts[row] / mass
            for j in range(cells.starts[row], cells.starts[row + 1]):
                image[cells.members[j]] += share
            if value != NULL:
                loglik += cells.counts[row] * log(mass)
        for j in range(cells.categories):
            image[j] *= point[j] / cells.total
    if value != NULL:
        value[0] = loglik
    return True


def run_multinomial(
    const double[::1] counts, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] members,
    double[::1] point, double tol, Py_ssize_t max_iter,
):
    """As `run_callbacks`, for the index arrays of a checked CSR matrix."""
    cdef Cells cells = Cells(
        counts.shape[0], point.shape[0], &starts[0], &members[0], &counts[0], np.sum(counts))
    cdef Iteration model = Iteration(point.shape[0], &cells, advance_multinomial, NULL, False, 0.0)
    cdef Run run = Run(True, tol, max_iter, 0, NAN)
    cdef double[::1] room = np.empty(VECTORS * model.n)
    return iterate(&model, &run, &point[0], &room[0]), run.value, run.n_iter
