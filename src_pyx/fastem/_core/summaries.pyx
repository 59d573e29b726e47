"""Means, quantiles and survival probabilities of fitted distributions, without the GIL."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN

from fastem._core.delta cimport (
    Distribution, delta_error, set_distribution, set_params, summarise, survivals, wald_limit,
)
from fastem._core.families cimport Families, family_of, set_families
from fastem._core.family cimport CHUNK, Family
from fastem._core.fitter cimport BOUNDARY, MAX_REPORTED, Estimate
from fastem._core.inquiry cimport SURVIVAL, Topic
from fastem._core.pulse cimport Pulse, interrupted
from fastem._core.rows cimport KINDS
from fastem._core.summary cimport Question
from fastem._core.table cimport CEILING, COUNTS, PARAMS, STATUS
from fastem._core.work cimport Work

cnp.import_array()

cdef Families families
set_families(&families)


def wald_limits(values, errors, ranges, double z):
    """On a linear, log or logit scale; the ends of the range where there is no error.

    `ranges` is like the result: the lower and then the upper ends, for each value.
    """
    cdef cnp.ndarray limits = np.array(ranges, np.float64, order="C")
    cdef cnp.ndarray centres = cnp.PyArray_FROMANY(
        values, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray steps = cnp.PyArray_FROMANY(
        errors, cnp.NPY_DOUBLE, 0, 0, cnp.NPY_ARRAY_IN_ARRAY)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(centres), i
    cdef double* ends = <double*>cnp.PyArray_DATA(limits)
    cdef double value, step, low, high
    if not (cnp.PyArray_SIZE(steps) == size and cnp.PyArray_SIZE(limits) == 2 * size):
        raise ValueError("the errors and the ranges do not match the values")
    for i in range(size):
        value = (<double*>cnp.PyArray_DATA(centres))[i]
        step = z * (<double*>cnp.PyArray_DATA(steps))[i]
        low = wald_limit(value, -step, ends[i], ends[size + i])
        high = wald_limit(value, step, ends[i], ends[size + i])
        ends[i] = low if low == low else ends[i]
        ends[size + i] = high if high == high else ends[size + i]
    return limits


cdef class Summaries(Work):
    """For m arguments, `results` has m rows of values and then, if asked for, m of errors.

    A survival probability S is given as log S, and its error is that of log(-log S).
    """

    cdef const Family* family
    cdef bint has_location, has_zeros, with_errors
    cdef int n
    cdef Topic topic
    cdef const double[:, :] table
    cdef const double[:, :] arguments
    cdef const double[:] locs

    def __cinit__(self, int family, bint has_location, bint has_zeros, table, locs, int topic,
                  arguments, bint with_errors):
        """`table` is a Batch's results; `locs` and `arguments` have an entry and a row for each."""
        self.family = family_of(&families, family)
        self.has_location, self.has_zeros, self.with_errors = has_location, has_zeros, with_errors
        self.n = self.family.n_params + has_location + has_zeros
        self.table, self.locs, self.topic, self.arguments = table, locs, <Topic>topic, arguments
        self.size = self.table.shape[1]
        if not (self.table.shape[0] == PARAMS + self.n * (2 + self.n)
                and self.size == self.locs.shape[0] == self.arguments.shape[0]):
            raise ValueError("the table and the arguments do not describe one batch")
        self.set_results(self.arguments.shape[1] * (1 + with_errors))

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Pulse pulse = self.new_pulse()
        cdef Distribution distribution
        cdef Py_ssize_t sample
        self.check_range(start, stop)
        with nogil:
            set_distribution(&distribution, self.family, self.has_location, self.has_zeros)
            for sample in range(start, stop):
                self.describe(&distribution, sample, &pulse)
        if pulse.stopped:
            self.raise_stop(True)

    cdef double load(self, Py_ssize_t sample, Estimate* fit) noexcept nogil:
        """Return the sample's total weight."""
        cdef double weight = 0.0
        cdef int n = self.n, j, k
        fit.ceiling = self.table[<int>CEILING, sample]
        for j in range(n):
            fit.params[j] = self.table[PARAMS + j, sample]
            fit.se[j] = self.table[PARAMS + n + j, sample]
            for k in range(n):
                fit.correlation[j * MAX_REPORTED + k] = self.table[PARAMS + (2 + j) * n + k, sample]
        for j in range(<int>KINDS):
            weight += self.table[COUNTS + j, sample]
        return weight

    cdef void describe(self, Distribution* of, Py_ssize_t sample, Pulse* pulse) noexcept nogil:
        cdef Estimate fit
        cdef double values[CHUNK]
        cdef double weight = self.load(sample, &fit), loc = self.locs[sample], x
        cdef double* out = self.out + sample
        cdef Py_ssize_t count = self.arguments.shape[1], first = 0, i
        cdef int size
        if not self.table[<int>STATUS, sample] <= <int>BOUNDARY:
            for i in range(count * (1 + self.with_errors)):
                out[i * self.size] = NAN
            return
        set_params(of, fit.params, loc)
        while first < count:
            size = <int>min(count - first, <Py_ssize_t>CHUNK)
            if interrupted(pulse, 100 * size):
                return
            for i in range(size):
                x = values[i] = self.arguments[sample, first + i]
                if self.topic != SURVIVAL:
                    of.gauge.hint = 0.0
                    values[i] = summarise(of, Question(self.topic, x, 1.0 - x))
            if self.topic == SURVIVAL:
                survivals(of, values, size)
            for i in range(size):
                out[(first + i) * self.size] = values[i]
            first += size
        for i in range(count if self.with_errors else 0):
            if interrupted(pulse, 1000):
                return
            x, of.gauge.hint = self.arguments[sample, i], 0.0
            out[(count + i) * self.size] = delta_error(
                of, &fit, self.n, loc, weight, Question(self.topic, x, 1.0 - x))
