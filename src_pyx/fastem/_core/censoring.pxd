# Turns buffers of log densities and log tails into the terms of interval-censored rows.
# Nothing here knows the family, or whoever else filled the buffers.

from fastem._core.elementary cimport Complement, complement, exponential, log_ratio
from fastem._core.family cimport CHUNK, hessian_at, jet_size
from fastem._core.stripes cimport weighted_sum

cdef enum:
    GAUSS_NODES = 4
    NARROW = CHUNK // GAUSS_NODES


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


cdef inline void integrate_terms(
    int n_params, const double* terms, const double* widths, int count, double* out,
) noexcept nogil:
    """The terms of up to NARROW intervals, from the log density's at their Gauss nodes.

    Those of interval i at a node are at node * count + i. `out` is laid out as `terms` is.
    """
    cdef double shares[CHUNK]
    cdef double totals[NARROW]
    cdef double weight
    cdef const double* by_j
    cdef const double* by_k
    cdef const double* mean_j
    cdef const double* mean_k
    cdef int node, at, r, j, k, i
    for i in range(count):
        totals[i] = 0.0
    for node in range(GAUSS_NODES):
        at, weight = node * count, 0.32607257743127305 if node < 2 else 0.17392742256872692
        for i in range(count):
            shares[at + i] = weight * exponential(terms[at + i] - terms[i]).value
            totals[i] += shares[at + i]
    for i in range(count):
        out[i] = terms[i] + log_ratio(totals[i] * widths[i], 1.0) + 0.0 * totals[i]  # keeps NaN
        totals[i] = 1.0 / totals[i]
    for r in range(1, jet_size(n_params)):
        for i in range(count):
            out[r * CHUNK + i] = 0.0
        for node in range(GAUSS_NODES):
            at = node * count
            for i in range(count):
                out[r * CHUNK + i] += shares[at + i] * totals[i] * terms[r * CHUNK + at + i]
    for j in range(n_params):  # the second derivatives gain the covariance of the first
        for k in range(j + 1):
            mean_j, mean_k = out + (1 + j) * CHUNK, out + (1 + k) * CHUNK
            r = hessian_at(n_params, j, k) * CHUNK
            for node in range(GAUSS_NODES):
                at = node * count
                by_j, by_k = terms + (1 + j) * CHUNK + at, terms + (1 + k) * CHUNK + at
                for i in range(count):
                    out[r + i] += (shares[at + i] * totals[i]
                                   * (by_j[i] - mean_j[i]) * (by_k[i] - mean_k[i]))
