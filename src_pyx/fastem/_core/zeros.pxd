# A point mass at zero. Its likelihood is binomial, and independent of the positive part's.

from libc.math cimport NAN, exp, expm1, log, log1p, sqrt

from fastem._core.condense cimport Condenser, total_count
from fastem._core.line cimport Edge, Line, Reading, find_edge

cdef struct Binomial:
    double zeros
    double others
    double fraction  # as estimated, or as fixed
    bint is_fixed


cdef inline Binomial count_zeros(const Condenser* condenser, double fixed) noexcept nogil:
    """`fixed` is 0 if the fraction is free."""
    cdef double total = total_count(condenser)
    # Weights can be so unequal that the others are lost in the total's rounding.
    return Binomial(condenser.zeros, max(total - condenser.zeros, condenser.data.total_weight),
                    fixed or min(condenser.zeros / total, 1.0 - 1e-16), fixed > 0.0)


cdef inline double zero_loglik(const Binomial* self, double fraction) noexcept nogil:
    return (self.zeros * log(fraction) if self.zeros else 0.0) + self.others * log1p(-fraction)


cdef inline double zero_error(const Binomial* self) noexcept nogil:
    if self.is_fixed:
        return 0.0
    return sqrt(self.fraction * self.others) / (self.zeros + self.others) if self.zeros else NAN


cdef inline double from_logit(double logit) noexcept nogil:
    return 1.0 / (1.0 + exp(-logit))


cdef inline Reading probe_logit(void* context, double logit) noexcept nogil:
    cdef const Binomial* self = <const Binomial*>context
    cdef double fraction = from_logit(logit), rest = from_logit(-logit)
    return Reading(zero_loglik(self, fraction), self.zeros * rest - self.others * fraction,
                   -(self.zeros + self.others) * fraction * rest)


cdef inline Edge zero_edge(Binomial* self, double side, double drop) noexcept nogil:
    """The profile limit of the fraction on one side (1 or -1)."""
    cdef Edge edge = Edge(self.fraction, NAN, False)
    cdef double origin = log(self.zeros / self.others)
    if self.is_fixed or not drop > 1e-13:
        return edge
    if self.zeros == 0.0:
        edge.x = -expm1(-drop / self.others) if side > 0.0 else 0.0
        return edge
    edge.x = from_logit(find_edge(
        Line(probe_logit, self, 1e-5 * min(drop, 1.0), 2.0, 2.0, 750.0), side,
        zero_loglik(self, self.fraction) - drop, origin, origin).x)
    return edge
