# Chebyshev series on [-1, 1], from values at the nodes of the first kind.

from libc.math cimport M_PI, cos

cdef enum:
    NODES = 20

cdef struct Chebyshev:
    double at_node[NODES][NODES]  # [k][j] is T_k at node j; so row 1 holds the nodes

cdef struct Series:
    double at[NODES]  # the coefficient of each T_k


cdef inline void set_chebyshev(Chebyshev* table) noexcept nogil:
    cdef int k, j
    for k in range(NODES):
        for j in range(NODES):
            table.at_node[k][j] = cos(M_PI * (k * (2 * j + 1) % (4 * NODES)) / (2 * NODES))


cdef inline double coefficient(const Chebyshev* table, const double* values, int k) noexcept nogil:
    """For k > 0. A constant is taken out first, so that it leaves no rounding behind."""
    cdef double total = 0.0
    cdef int j
    for j in range(NODES):
        total += (values[j] - values[0]) * table.at_node[k][j]
    return total * (2.0 / <double>NODES)


cdef inline void interpolate(
    const Chebyshev* table, const double* values, Series* out,
) noexcept nogil:
    cdef int k
    out.at[0] = values[0] + 0.5 * coefficient(table, values, 0)
    for k in range(1, NODES):
        out.at[k] = coefficient(table, values, k)


cdef inline void differentiate(const Series* series, Series* out) noexcept nogil:
    cdef int k
    out.at[NODES - 1] = 0.0
    for k in range(NODES - 2, -1, -1):
        out.at[k] = 2.0 * (k + 1) * series.at[k + 1] + (out.at[k + 2] if k + 2 < NODES else 0.0)
    out.at[0] *= 0.5


cdef inline double value_at(const Series* series, double x) noexcept nogil:
    """By Clenshaw's recurrence."""
    cdef double last = 0.0, before = 0.0
    cdef int k
    for k in range(NODES - 1, 0, -1):
        last, before = (series.at[k] - before) + 2.0 * x * last, last
    return series.at[0] + x * last - before
