"""The EM driver for a user's steps, and for partly classified counts."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, fabs, log
from libc.string cimport memcpy, memset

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


cdef struct Runs:  # rows that each cover a run of neighbouring categories
    Py_ssize_t rows
    Py_ssize_t categories
    const Py_ssize_t* firsts
    const Py_ssize_t* stops
    const double* counts  # negative for the window through which rows were seen
    double* sums          # room for 3 (categories + 1) values


cdef int advance_runs(
    void* context, const double* point, double* image, double* value, bint _risky,
) except -1:
    """The multinomial's step by running sums; a category is scaled by its chance of being seen."""
    cdef Runs runs = (<Runs*>context)[0]
    cdef Py_ssize_t m = runs.categories, row, j
    cdef double* below = runs.sums
    cdef double* changes
    cdef double loglik = 0.0, gain = 0.0, exposure = 0.0, total = 0.0, mass, share
    PyErr_CheckSignals()
    memset(runs.sums, 0, 3 * (m + 1) * sizeof(double))
    for j in range(m):
        if point[j] < 0.0:
            return False
        below[j + 1] = below[j] + point[j]
    with nogil:
        for row in range(runs.rows):
            mass = max(below[runs.stops[row]] - below[runs.firsts[row]], 1e-14)
            share = fabs(runs.counts[row]) / mass
            changes = runs.sums + (m + 1) * (1 + (runs.counts[row] < 0.0))
            changes[runs.firsts[row]] += share
            changes[runs.stops[row]] -= share
            if value != NULL:
                loglik += runs.counts[row] * log(mass)
        for j in range(m):
            gain += runs.sums[m + 1 + j]
            exposure += runs.sums[2 * (m + 1) + j]
            image[j] = max(point[j] * gain / exposure, 1e-100)
            total += image[j]
        for j in range(m):
            image[j] /= total
    if value != NULL:
        value[0] = loglik
    return True


def run_on_runs(
    const double[::1] counts, const Py_ssize_t[::1] firsts, const Py_ssize_t[::1] stops,
    double[::1] point, double tol, Py_ssize_t max_iter,
):
    """As `run_callbacks`. Row i covers the categories from `firsts[i]` to before `stops[i]`."""
    cdef Py_ssize_t m = point.shape[0]
    cdef double[::1] room = np.empty(VECTORS * m + 3 * (m + 1))
    cdef Runs runs = Runs(
        counts.shape[0], m, &firsts[0], &stops[0], &counts[0], &room[VECTORS * m])
    cdef Iteration model = Iteration(m, &runs, advance_runs, NULL, False, 0.0)
    cdef Run run = Run(True, tol, max_iter, 0, NAN)
    return iterate(&model, &run, &point[0], &room[0]), run.value, run.n_iter
