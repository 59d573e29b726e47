# Turns buffers of log densities and log tails into the terms of interval-censored rows.
# Nothing here knows the family, or whoever else filled the buffers.

from libc.math cimport exp, log

from fastem._core.elementary cimport Complement, complement
from fastem._core.family cimport CHUNK, hessian_at, jet_size
from fastem._core.stripes cimport weighted_sum

cdef enum:
    GAUSS_NODES = 4


cdef inline void add_terms(
    int n_params, const double* terms, const double* weights, int count, double* jet,
) noexcept nogil:
    cdef int r
    for r in range(jet_size(n_params)):
        jet[r] += weighted_sum(count, weights, terms + r * CHUNK)


cdef inline void subtract_tails(
    int n_params, double* outer, double* inner, int count,
) noexcept nogil:
    """Make `outer` the terms of log(exp(outer) - exp(inner)). Spoils `inner`."""
    cdef double odds[CHUNK]
    cdef Complement rest
    cdef const double* by_j
    cdef const double* by_k
    cdef int r, j, k, i
    for r in range(jet_size(n_params)):
        for i in range(r * CHUNK, r * CHUNK + count):
            inner[i] -= outer[i]
    for i in range(count):
        rest = complement(inner[i])
        outer[i] += rest.log_value
        odds[i] = rest.odds
    for j in range(n_params):
        by_j = inner + (1 + j) * CHUNK
        for i in range(count):
            outer[(1 + j) * CHUNK + i] -= odds[i] * by_j[i]
        for k in range(j + 1):
            by_k = inner + (1 + k) * CHUNK
            r = hessian_at(n_params, j, k) * CHUNK
            for i in range(count):
                outer[r + i] -= (odds[i] * inner[r + i]
                                 + (odds[i] * by_j[i]) * (1.0 + odds[i]) * by_k[i])


cdef inline double gauss_node(int node) noexcept nogil:
    """Of the four-point Gauss-Legendre rule on (0, 1)."""
    cdef double offset = 0.16999052179242813 if node < 2 else 0.4305681557970263
    return 0.5 + offset if node & 1 else 0.5 - offset


cdef inline double add_narrow_interval(
    int n_params, const double* terms, double width, double weight, double* jet,
) noexcept nogil:
    """Add the log of an integral, from the log density's terms at its Gauss nodes; return it."""
    cdef double share[GAUSS_NODES]
    cdef double total = 0.0, value, mean_j, mean_k, moment
    cdef const double* by_j
    cdef const double* by_k
    cdef int node, r, j, k
    for node in range(GAUSS_NODES):
        share[node] = (exp(terms[node] - terms[0])
                       * (0.32607257743127305 if node < 2 else 0.17392742256872692))
        total += share[node]
    value = terms[0] + log(total * width)
    jet[0] += weight * value
    for node in range(GAUSS_NODES):
        share[node] /= total
    for j in range(n_params):
        by_j = terms + (1 + j) * CHUNK
        mean_j = average(share, by_j)
        jet[1 + j] += weight * mean_j
        for k in range(j + 1):
            by_k = terms + (1 + k) * CHUNK
            mean_k = average(share, by_k)
            r = hessian_at(n_params, j, k)
            moment = average(share, terms + r * CHUNK)
            for node in range(GAUSS_NODES):
                moment += share[node] * (by_j[node] - mean_j) * (by_k[node] - mean_k)
            jet[r] += weight * moment
    return value


cdef inline double average(const double* share, const double* f) noexcept nogil:
    return (share[0] * f[0] + share[1] * f[1]) + (share[2] * f[2] + share[3] * f[3])
