# The mean, quantiles and survival probabilities of a family at a point, and of the whole
# distribution once a location and a mass at zero are added.
# A survival probability, and a parameter that is positive, are given by their logs.

from libc.math cimport INFINITY, NAN, exp, fabs, floor, log, log1p, sqrt

from fastem._core.family cimport (
    CHUNK, MAX_JET, MAX_PARAMS, Bend, Family, Model, hessian_at, position_parameter,
)
from fastem._core.frame cimport COUNTS, Frame, floor_of, from_y, to_y
from fastem._core.inquiry cimport MEAN, PARAMETER, QUANTILE, SURVIVAL, Topic
from fastem._core.line cimport Edge, Line, Reading, find_edge

cdef struct Question:
    Topic topic
    double argument  # the parameter's index, the probability or the limit
    double rest      # 1 less the probability

cdef struct Gauge:
    const Family* family
    Model* model
    bint upper   # the tail in which a quantile is sought
    double hint  # where the last one lay, in widths of the bend

# Answers for the family alone, in the data's units.
ctypedef double (*Part)(void* context, Question question) noexcept nogil


cdef inline double log_tail_at(Gauge* self, bint upper, double y) noexcept nogil:
    cdef double terms[MAX_JET * CHUNK]
    self.family.log_tail(self.model, upper, &y, 1, terms)
    return terms[0]


cdef inline Reading probe_tail(void* context, double y) noexcept nogil:
    cdef Gauge* self = <Gauge*>context
    cdef double terms[MAX_JET * CHUNK]
    cdef double log_density, slope, ratio, curvature
    self.family.log_density(self.model, &y, 1, terms)
    log_density = terms[0]
    self.family.log_tail(self.model, self.upper, &y, 1, terms)
    slope = exp(log_density - terms[0]) * (-1.0 if self.upper else 1.0)
    ratio = slope / terms[CHUNK]  # a change of y is one of position, the other way
    curvature = terms[hessian_at(self.family.n_params, 0, 0) * CHUNK] * ratio * ratio
    return Reading(terms[0], slope, curvature if fabs(curvature) < INFINITY else 0.0)


cdef inline double count_quantile(Gauge* self, double mean, double level) noexcept nogil:
    """The least count at which the tail has reached its level, by bisection."""
    cdef double reach = sqrt(-2.0 * level * mean) - level + 1.0, middle, tail  # Bernstein's bound
    cdef double low = max(floor(mean - reach), 0.0) - 1.0, high = floor(mean + reach)
    while True:
        middle = floor(0.5 * (low + high))
        if not low < middle < high:
            return high
        tail = log_tail_at(self, self.upper, middle)
        low, high = (low, middle) if (tail <= level) == self.upper else (middle, high)


cdef inline double quantile_in_y(
    Gauge* self, const double* point, Question question,
) noexcept nogil:
    cdef Bend bend = self.family.bend(self.model, point)
    cdef double level = log(min(question.argument, question.rest))
    cdef Edge edge
    self.upper = question.rest < question.argument
    if self.family.support == COUNTS:
        return count_quantile(self, self.family.mean(self.model, point), level)
    if not bend.width > 1e-18 * (fabs(bend.centre) + (1.0 if self.family.logs_shape else 0.0)):
        return bend.centre  # the distribution is all but a point
    edge = find_edge(Line(probe_tail, self, 1e-5, 4.0 * bend.width, 4.0, 1e30),
                     1.0 if self.upper else -1.0, level, NAN, bend.centre + self.hint * bend.width)
    self.hint = (edge.x - bend.centre) / bend.width if fabs(edge.x) < INFINITY else 0.0
    self.hint = self.hint if fabs(self.hint) < 10.0 else 0.0
    return edge.x


cdef inline double measure(Gauge* self, const double* point, Question question) noexcept nogil:
    """The answer, with a mean or a quantile as a y. It rises with the first coordinate."""
    cdef double params[MAX_PARAMS]
    cdef double sizes[MAX_PARAMS]
    cdef int j
    if question.topic == MEAN:
        return self.family.mean(self.model, point)
    if question.topic == PARAMETER:
        j = <int>question.argument
        self.family.to_params(self.model, point, params, sizes)
        return params[j] if is_signed(self.family, j) else log(params[j])
    self.family.move_to(self.model, point)
    if question.topic == QUANTILE:
        return quantile_in_y(self, point, question)
    return log_tail_at(self, True, to_y(self.model.data.frame, question.argument))


cdef inline bint is_signed(const Family* family, int parameter) noexcept nogil:
    return family.has_mu and parameter == position_parameter(family)


cdef inline double in_units(Frame frame, Question question, double measured) noexcept nogil:
    if question.topic == MEAN or question.topic == QUANTILE:
        return from_y(frame, measured)
    return min(measured, 0.0) if question.topic == SURVIVAL else measured


cdef inline double quantile_of(
    Part part, void* context, const Family* family, double below, double above,
) noexcept nogil:
    if below <= 0.0:
        return 0.0 if family.support == COUNTS else floor_of(family.support)
    return part(context, Question(QUANTILE, below, above)) if above > 0.0 else INFINITY


cdef inline double own_limit(const Family* family, double t, double loc) noexcept nogil:
    """Where the family's own tail gives the chance of a value above t."""
    return floor(t) if family.support == COUNTS else t - loc


cdef inline double compose(
    Part part, void* context, const Family* family, Question question, double loc, double zero,
) noexcept nogil:
    """The answer for a variable that is 0 with probability `zero`, and else shifted by `loc`."""
    cdef double t = question.argument, p = question.argument, rest = 1.0 - zero, value
    if question.topic == PARAMETER:
        return part(context, question)
    if question.topic == MEAN:
        return rest * (loc + part(context, question))
    if question.topic == SURVIVAL:
        question.argument = own_limit(family, t, loc)
        value = 0.0 if question.argument <= floor_of(family.support) else (
            part(context, question) if t < INFINITY else -INFINITY)
        if zero == 0.0:
            return value
        return log(rest * exp(value) + zero) if t < 0.0 else value + log1p(-zero)
    value = loc + quantile_of(part, context, family, (p - zero) / rest, question.rest / rest)
    if zero == 0.0 or (p > zero and not value <= 0.0):
        return value
    if loc >= 0.0:
        return 0.0
    return min(
        0.0, loc + quantile_of(part, context, family, p / rest, (question.rest - zero) / rest))
