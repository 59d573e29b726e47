"""The E and M steps of a multivariate normal with missing values.

With the precision matrix K, the missing part m of a row has covariance inv(K[m, m]) and mean
-inv(K[m, m]) K[m, o] x[o]. So a pattern costs little if few of its values are missing.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, log
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotrf, dpotri

from fastem._core.driver cimport VECTORS, Iteration, Run, iterate
from fastem._core.elementary cimport HALF_LOG_2_PI
from fastem._core.linear cimport factor, solve
from fastem._core.stripes cimport or_else, weighted_sum


def standardise(
    const double[:, :] values, const Py_ssize_t[::1] order, const double[::1] centre,
    const double[::1] scale,
):
    """Return the rows in that order as `Patterns` takes them, with 0 where a value is missing."""
    cdef Py_ssize_t d = values.shape[1], i, j
    cdef double[:, ::1] rows = np.empty((order.shape[0], d + 1))
    cdef double x
    if not (centre.shape[0] == scale.shape[0] == d and order.shape[0] == values.shape[0]):
        raise ValueError("the arrays do not match the values")
    with nogil:
        for i in range(order.shape[0]):
            for j in range(d):
                x = values[order[i], j]
                rows[i, j] = or_else((x - centre[j]) / scale[j], 0.0)
            rows[i, d] = 1.0
    return rows.base


cdef class Patterns:
    """Rows sorted by pattern. A point is the mean, then the covariance.

    Each row has d values and then an intercept: 1, unless the row stands for several by
    their cross products. An E-step fills in the missing values in place.
    """

    cdef double[:, ::1] rows
    cdef const Py_ssize_t[::1] starts
    cdef const unsigned char[:, ::1] missing
    cdef const double[::1] counts  # of the data's rows in each pattern
    cdef double[:, ::1] precision, sums
    cdef double[::1] block, vector, pull
    cdef int[::1] gaps
    cdef int d
    cdef Iteration model

    def __init__(self, rows, starts, missing, counts):
        self.rows, self.starts, self.missing, self.counts = rows, starts, missing, counts
        d = self.d = self.missing.shape[1]
        if not (self.rows.shape[1] == d + 1 and len(starts) == len(missing) + 1 == len(counts) + 1
                and starts[len(missing)] == len(rows) < 2**31):
            raise ValueError("the patterns do not match the rows")
        self.precision, self.sums = np.empty((d, d)), np.empty((d + 1, d + 1))
        self.block, self.vector, self.pull = np.empty(d * d), np.empty(d), np.empty(d)
        self.gaps = np.empty(d, np.intc)

    cdef double set_precision(self, const double* point) noexcept nogil:
        """Return the log determinant of the covariance, or NaN if that is singular."""
        cdef double* precision = &self.precision[0, 0]
        cdef double log_determinant = 0.0
        cdef int d = self.d, failed, j, k
        memcpy(precision, point + d, d * d * sizeof(double))
        dpotrf("U", &d, precision, &d, &failed)
        for j in range(d):
            if failed or not precision[j * d + j] > 1e-6:  # the data is standardised
                return NAN
            log_determinant += 2.0 * log(precision[j * d + j])
        dpotri("U", &d, precision, &d, &failed)
        for j in range(d):
            for k in range(j):
                precision[k * d + j] = precision[j * d + k]
        for j in range(d):
            self.pull[j] = weighted_sum(d, precision + j * d, point)
        return log_determinant

    cdef double fill_pattern(self, Py_ssize_t pattern) noexcept nogil:
        """Fill its rows and add their covariance to the sums. Return log det K[m, m]."""
        cdef double* block = &self.block[0]
        cdef double* vector = &self.vector[0]
        cdef int* gaps = &self.gaps[0]
        cdef double* row
        cdef double log_determinant = 0.0
        cdef Py_ssize_t i
        cdef int d = self.d, m = 0, j, k
        for j in range(d):
            if self.missing[pattern, j]:
                gaps[m] = j
                m += 1
        for j in range(m):
            for k in range(j + 1):
                block[j * m + k] = self.precision[gaps[j], gaps[k]]
        factor(m, block, 1e-300)
        for j in range(m):
            log_determinant -= log(block[j * m + j])
            for k in range(m):
                vector[k] = j == k
            solve(m, block, vector)
            for k in range(j + 1):
                self.sums[gaps[j], gaps[k]] += self.counts[pattern] * vector[k]
        for i in range(self.starts[pattern], self.starts[pattern + 1] if m else 0):
            row = &self.rows[i, 0]
            for j in range(m):
                row[gaps[j]] = 0.0
            for j in range(m):
                vector[j] = row[d] * self.pull[gaps[j]] - weighted_sum(
                    d, &self.precision[gaps[j], 0], row)
            solve(m, block, vector)
            for j in range(m):
                row[gaps[j]] = vector[j]
        return log_determinant

    cdef double step(self, const double* point, double* image) noexcept nogil:
        """Return the log-likelihood at `point`, or NaN if there is no step from there."""
        cdef double log_determinant = self.set_precision(point), one = 1.0, total = 0.0
        cdef double deviance = 0.0, scatter
        cdef int d = self.d, width = self.d + 1, count = self.rows.shape[0], j, k
        cdef Py_ssize_t pattern
        if log_determinant != log_determinant:
            return NAN
        memset(&self.sums[0, 0], 0, width * width * sizeof(double))
        for pattern in range(self.missing.shape[0]):
            deviance += self.counts[pattern] * (log_determinant + self.fill_pattern(pattern))
            total += self.counts[pattern]
            # The constant of each observed value; and for each missing one, the 1 that its
            # conditional covariance adds to the trace below.
            for j in range(d):
                deviance += self.counts[pattern] * (
                    -1.0 if self.missing[pattern, j] else 2.0 * HALF_LOG_2_PI)
        dsyrk("U", "N", &width, &count, &one, &self.rows[0, 0], &width, &one, &self.sums[0, 0],
              &width)
        self.model.noise = 0.0
        for j in range(d):
            self.model.noise += 1e-14 * self.precision[j, j] * self.sums[j, j]
            image[j] = self.sums[d, j] / total
            for k in range(j + 1):
                scatter = self.sums[j, k] / total - image[j] * image[k]
                image[d + j * d + k] = image[d + k * d + j] = scatter
                deviance += total * (1.0 if j == k else 2.0) * self.precision[j, k] * (
                    scatter + (image[j] - point[j]) * (image[k] - point[k]))
        return -0.5 * deviance

    def fill(self, const double[::1] point):
        """Fill in the rows' conditional means."""
        cdef Py_ssize_t pattern
        if point.shape[0] != self.d * (self.d + 1) or not self.set_precision(&point[0]) < 1e300:
            raise ValueError("the covariance is singular")
        for pattern in range(self.missing.shape[0]):
            self.fill_pattern(pattern)

    def run(self, double[::1] point, double tol, Py_ssize_t max_iter):
        """Iterate `point` in place. Return the Outcome, the log-likelihood and the E-steps."""
        cdef Run run = Run(True, tol, max_iter, 0, NAN)
        cdef double[::1] room = np.empty(VECTORS * point.shape[0])
        self.model = Iteration(point.shape[0], <void*>self, advance, NULL, True, 0.0)
        if point.shape[0] != self.d * (self.d + 1):
            raise ValueError("the point does not match the rows")
        return iterate(&self.model, &run, &point[0], &room[0]), run.value, run.n_iter


cdef int advance(
    void* context, const double* point, double* image, double* value, bint _risky,
) except -1:
    cdef Patterns patterns = <Patterns>context
    cdef double loglik
    PyErr_CheckSignals()
    with nogil:
        loglik = patterns.step(point, image)
    if value != NULL:
        value[0] = loglik
    return loglik == loglik
