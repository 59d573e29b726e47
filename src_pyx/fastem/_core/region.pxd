# Profile limits at a known location: the extremes of a summary over the region in which the
# log-likelihood is within a given drop of its maximum.
#
# At any one shape, every summary rises with the position. So a limit is the greatest, over the
# shapes that the region admits, of the summary at the region's edge in position. The shape is
# searched in its logarithm.

from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.string cimport memcpy

from fastem._core.family cimport MAX_JET, MAX_PARAMS, Family, hessian_at, position_parameter
from fastem._core.fitter cimport Fitter, evaluate_for_solver
from fastem._core.inquiry cimport PARAMETER
from fastem._core.line cimport Edge, Line, Reading, Span, find_edge, highest, step_to_level
from fastem._core.maximise cimport set_basis
from fastem._core.summary cimport Gauge, Question, measure

cdef extern from *:
    # Accuracy: the searches converge cubically, so the step after this one would be 1e-12.
    const double LAST_STEP "1e-4"
    const double LIMIT_PANEL_TOLERANCE "1e-10"
    const double SHAPE_RANGE "30.0"  # in logs; a shape that is not bounded within it never is

cdef struct Site:
    double point[MAX_PARAMS]
    double jet[MAX_JET]

cdef struct Region:
    Fitter* fitter
    Gauge gauge
    Site peak
    Site last
    bint moves    # whether the position is free
    bint bends    # ... and the shape
    double slant  # of the first coordinate against the second, at a fixed position
    double drop
    Edge shapes[2]  # its edges at that drop, the lower first
    Question question
    double side
    bint too_coarse  # the panels, somewhere near the region


cdef inline void visit(Region* self, Site* site) noexcept nogil:
    if not evaluate_for_solver(self.fitter, site.point, 0.0, site.jet):
        site.jet[0] = NAN
    if site.jet[0] > self.peak.jet[0] - self.drop - 1.0:
        self.too_coarse |= not self.fitter.panel_error <= LIMIT_PANEL_TOLERANCE


cdef inline void set_region(Region* self, Fitter* fitter, const double* point) noexcept nogil:
    """Around the maximum that `fitter` has just found."""
    cdef const Family* family = fitter.reader.family
    cdef int position = position_parameter(family), fixed = fitter.model.given.fixed
    cdef double basis[MAX_PARAMS * MAX_PARAMS]
    self.fitter = fitter
    self.gauge = Gauge(family, &fitter.model, False, 0.0)
    self.moves = not fixed >> position & 1
    self.bends = family.n_params == 2 and not fixed >> (1 - position) & 1
    if self.bends and not self.moves:
        set_basis(fitter, point, basis)
        self.slant = basis[0] / basis[1]
    memcpy(self.peak.point, point, sizeof(self.peak.point))
    self.drop = NAN
    self.too_coarse = False
    visit(self, &self.peak)


cdef inline double log_shape_of(const Region* self, const Site* site) noexcept nogil:
    return site.point[1] if self.gauge.family.logs_shape else log(site.point[1])


cdef inline double shape_coordinate(const Region* self, double log_shape) noexcept nogil:
    return log_shape if self.gauge.family.logs_shape else exp(log_shape)


cdef inline Reading probe_position(void* context, double position) noexcept nogil:
    cdef Region* self = <Region*>context
    self.last.point[0] = position
    visit(self, &self.last)
    return Reading(self.last.jet[0], self.last.jet[1],
                   self.last.jet[hessian_at(self.gauge.family.n_params, 0, 0)])


cdef inline Edge position_edge(
    Region* self, double log_shape, double side, double level,
) noexcept nogil:
    """The search begins where the jet at the last site, or at a nearer peak, puts the edge."""
    cdef Line line = Line(probe_position, self, LAST_STEP * min(self.drop, 1.0), 2.0, 4.0, 1e18)
    cdef const double* jet = &self.last.jet[0]
    cdef double change = 0.0, distance = 0.0, gap, slope, step
    cdef Edge edge
    if self.bends:
        distance = fabs(log_shape - log_shape_of(self, &self.last))
        if not distance < fabs(log_shape - log_shape_of(self, &self.peak)):
            self.last = self.peak
            distance = fabs(log_shape - log_shape_of(self, &self.peak))
        change = shape_coordinate(self, log_shape) - self.last.point[1]
        self.last.point[1] = shape_coordinate(self, log_shape)
    gap, slope = jet[0] - level, jet[1]
    if change:
        gap += change * (jet[2] + 0.5 * change * jet[5])
        slope += change * jet[4]
    step = side * step_to_level(
        gap, side * slope, jet[hessian_at(self.gauge.family.n_params, 0, 0)])
    if not (distance < 2.5 and fabs(step) < 4.0 + 10.0 * fabs(self.last.point[0])):
        step = 0.0
    line.stride += 0.1 * fabs(self.last.point[0])
    edge = find_edge(line, side, level, NAN, self.last.point[0] + step)
    if edge.x != edge.x:  # the guess was beyond a wall
        edge = find_edge(line, side, level, NAN, self.peak.point[0])
    if edge.is_open or edge.x != edge.x:
        self.last = self.peak
    return edge


cdef inline void slide_to(Region* self, double log_shape) noexcept nogil:
    """At the fixed position."""
    self.last.point[1] = shape_coordinate(self, log_shape)
    self.last.point[0] = self.peak.point[0] + self.slant * (self.last.point[1] - self.peak.point[1])


cdef inline Reading probe_shape(void* context, double log_shape) noexcept nogil:
    """The profile log-likelihood of the shape."""
    cdef Region* self = <Region*>context
    cdef const double* jet = &self.last.jet[0]
    cdef double slant, value, slope, curvature, k
    cdef Edge top
    if self.moves:
        top = position_edge(self, log_shape, 1.0, INFINITY)
        value = NAN if top.is_open else top.value
        slant = -jet[4] / jet[3] if jet[3] < 0.0 else 0.0
    else:
        slide_to(self, log_shape)
        visit(self, &self.last)
        value, slant = jet[0], self.slant
    slope = jet[2] + slant * jet[1]
    curvature = jet[5] + slant * (2.0 * jet[4] + slant * jet[3])
    if self.gauge.family.logs_shape:
        return Reading(value, slope, curvature)
    k = self.last.point[1]
    return Reading(value, k * slope, k * (k * curvature + slope))


cdef inline void set_drop(Region* self, double drop) noexcept nogil:
    cdef Line line = Line(probe_shape, self, LAST_STEP * min(drop, 1.0), 2.0, 1.0, SHAPE_RANGE)
    cdef const double* jet = &self.peak.jet[0]
    cdef double origin, slant, error, side
    cdef int i
    if drop == self.drop:
        return
    self.drop = drop
    if not self.bends:
        return
    origin = log_shape_of(self, &self.peak)
    slant = -jet[4] / jet[3] if self.moves else self.slant
    error = sqrt(-2.0 * drop / (jet[5] + slant * (2.0 * jet[4] + slant * jet[3])))
    error /= 1.0 if self.gauge.family.logs_shape else self.peak.point[1]
    for i in range(2):
        side = 2.0 * i - 1.0
        self.last = self.peak
        self.shapes[i] = find_edge(
            line, side, jet[0] - drop, origin, origin + side * (error if error < 1.0 else 1.0))


cdef inline double summary_at_edge(void* context, double log_shape) noexcept nogil:
    """Times the side, so that either limit is a greatest value."""
    cdef Region* self = <Region*>context
    cdef double point[MAX_PARAMS]
    cdef Edge edge
    if self.bends and not self.moves:
        slide_to(self, log_shape)
    if self.moves:
        edge = position_edge(self, log_shape, self.side, self.peak.jet[0] - self.drop)
        if edge.is_open or edge.x != edge.x:
            return INFINITY if edge.value >= self.peak.jet[0] - self.drop else NAN
    memcpy(point, self.last.point, sizeof(point))
    if self.moves:
        point[0] = edge.x
    return self.side * measure(&self.gauge, point, self.question)


cdef inline double shape_limit(Region* self) noexcept nogil:
    """Of the parameter that is not the position. A sigma falls as the shape rises."""
    cdef double point[MAX_PARAMS]
    cdef bint upper = (self.side > 0.0) != self.gauge.family.has_mu
    if self.shapes[upper].is_open:
        return self.side * INFINITY
    point[0], point[1] = 0.0, shape_coordinate(self, self.shapes[upper].x)
    return measure(&self.gauge, point, self.question)


cdef inline double extreme(
    Region* self, Question question, double side, double drop,
) noexcept nogil:
    """The limit on one side (1 or -1), as `measure` gives it."""
    cdef double limit
    cdef bint of_shape = (
        question.topic == PARAMETER and question.argument != position_parameter(self.gauge.family))
    cdef bint is_free = question.topic != PARAMETER or (self.bends if of_shape else self.moves)
    self.gauge.hint = 0.0
    if not (is_free and drop > 1e-13):
        return measure(&self.gauge, self.peak.point, question)
    set_drop(self, drop)
    self.question, self.side, self.last = question, side, self.peak
    if of_shape:
        return shape_limit(self)
    if self.bends:
        limit = highest(
            Span(summary_at_edge, self, &self.shapes[0]), log_shape_of(self, &self.peak))
    else:
        limit = summary_at_edge(self, 0.0)
    return side * (limit if limit == limit else INFINITY)
