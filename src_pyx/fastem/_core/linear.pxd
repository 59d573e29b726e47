# Linear algebra for a handful of parameters, where a LAPACK call would cost more than the work.
# Matrices are stored by rows.

from libc.math cimport fabs


cdef inline bint factor(int n, double* matrix, double least) noexcept nogil:
    """Factor the lower triangle in place as L D L', leaving 1 / D on the diagonal.

    Returns whether every pivot is above `least`. One that is not is replaced by its size, or
    by `least`, so that solving still turns a gradient into a direction of ascent.
    """
    cdef bint definite = True
    cdef double pivot, entry
    cdef int i, j, k
    for j in range(n):
        pivot = matrix[j * n + j]
        if not pivot > least:
            definite = False
            pivot = max(-pivot, least)
        matrix[j * n + j] = 1.0 / pivot
        for i in range(n - 1, j, -1):
            entry = matrix[i * n + j] * matrix[j * n + j]
            for k in range(j + 1, i + 1):
                matrix[i * n + k] -= entry * matrix[k * n + j]
            matrix[i * n + j] = entry
    return definite


cdef inline void solve(int n, const double* factors, double* vector) noexcept nogil:
    cdef int i, j
    for i in range(n):
        for j in range(i):
            vector[i] -= factors[i * n + j] * vector[j]
    for i in range(n - 1, -1, -1):
        vector[i] *= factors[i * n + i]
        for j in range(i + 1, n):
            vector[i] -= factors[j * n + i] * vector[j]


cdef inline double dot(int n, const double* x, const double* y) noexcept nogil:
    cdef double total = 0.0
    cdef int i
    for i in range(n):
        total += x[i] * y[i]
    return total


cdef inline int restrict_basis(int n, int size, double* basis, const double* row) noexcept nogil:
    """Cut `size` basis vectors down to those combinations that are orthogonal to `row`."""
    cdef int best = 0, i, j
    cdef double ratio
    for i in range(1, size):
        if fabs(dot(n, row, basis + i * n)) > fabs(dot(n, row, basis + best * n)):
            best = i
    for i in range(size):
        if i != best:
            ratio = dot(n, row, basis + i * n) / dot(n, row, basis + best * n)
            for j in range(n):
                basis[i * n + j] -= ratio * basis[best * n + j]
    for j in range(best * n, (size - 1) * n):
        basis[j] = basis[j + n]
    return size - 1
