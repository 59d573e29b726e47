# The log-likelihood of a condensed sample, with its gradient and Hessian.

from libc.math cimport fabs

from fastem._core.censoring cimport (
    GAUSS_NODES, add_narrow_interval, add_terms, gauss_node, subtract_tails,
)
from fastem._core.family cimport (
    CHUNK, MAX_JET, MAX_PARAMS, Bend, Condensed, Family, Points, State, hessian_at, jet_size,
)
from fastem._core.panels cimport NODES, Chebyshev, panel_error
from fastem._core.pulse cimport Pulse, interrupted
from fastem._core.rows cimport INTERVAL, LEFT, RIGHT

cdef extern from *:
    # Accuracy: how far the panels' estimated error may move a working coordinate.
    # The estimate is pessimistic by two digits or more.
    const double PANEL_TOLERANCE "2e-12"

cdef enum:
    WORK_PER_TERM = 40

cdef struct Likelihood:
    const Family* family
    const Condensed* data
    const Chebyshev* chebyshev
    Pulse* pulse
    State state
    bint resolved  # whether the panels were fine enough at the last point


cdef inline void add_one_sided(
    Likelihood* self, const Points* points, bint upper, double* jet, double* errors,
) noexcept nogil:
    cdef double terms[MAX_JET * CHUNK]
    cdef int n_params = self.family.n_params, count, panel, first, j
    cdef Py_ssize_t start = 0
    while start < points.count:
        count = <int>min(points.count - start, <Py_ssize_t>CHUNK)
        if interrupted(self.pulse, WORK_PER_TERM * count):
            return
        self.family.log_tail(&self.state, upper, points.y + start, count, terms)
        add_terms(n_params, terms, points.weight + start, count, jet)
        for panel in range(min(points.nodes - start, count) // NODES):  # NODES divides CHUNK
            first = panel * NODES
            for j in range(n_params):
                errors[j] += panel_error(self.chebyshev, terms + (1 + j) * CHUNK + first,
                                         points.weight + start + first)
        start += count


cdef inline void add_by_quadrature(
    Likelihood* self, const Points* points, const Py_ssize_t* rows, int count, double* jet,
) noexcept nogil:
    cdef double terms[MAX_JET * CHUNK]
    cdef double y[CHUNK]
    cdef Py_ssize_t row
    cdef int first = 0, size, node, i
    while first < count:
        size = min(count - first, CHUNK // GAUSS_NODES)
        for i in range(size):
            row = rows[first + i]
            for node in range(GAUSS_NODES):
                y[GAUSS_NODES * i + node] = points.y[row] + points.width[row] * gauss_node(node)
        self.family.log_density(&self.state, y, GAUSS_NODES * size, terms)
        for i in range(size):
            row = rows[first + i]
            add_narrow_interval(self.family.n_params, terms + GAUSS_NODES * i,
                                points.width[row], points.weight[row], jet)
        first += size


cdef inline void add_intervals(
    Likelihood* self, const Points* points, Bend bend, bint upper, double* jet,
) noexcept nogil:
    """Add the intervals on one side of the bend, as differences of the tail on that side."""
    cdef double outer[MAX_JET * CHUNK]
    cdef double inner[MAX_JET * CHUNK]
    cdef double outer_y[CHUNK]
    cdef double inner_y[CHUNK]
    cdef double weights[CHUNK]
    cdef Py_ssize_t rows[CHUNK]
    cdef Py_ssize_t row = 0
    cdef int count, narrow, i
    while row < points.count:
        count = narrow = 0
        while row < points.count and count < CHUNK:
            rows[count] = row
            count += (points.y[row] > bend.centre) == upper
            row += 1
        if count == 0 or interrupted(self.pulse, 3 * WORK_PER_TERM * count):
            return
        for i in range(count):
            outer_y[i] = points.y[rows[i]] if upper else points.y_upper[rows[i]]
            inner_y[i] = points.y_upper[rows[i]] if upper else points.y[rows[i]]
            weights[i] = points.weight[rows[i]]
        self.family.log_tail(&self.state, upper, outer_y, count, outer)
        self.family.log_tail(&self.state, upper, inner_y, count, inner)
        for i in range(count):
            # Accuracy: the difference would cancel, and the density hardly changes.
            if points.width[rows[i]] < 0.05 * bend.width and outer[i] - inner[i] < 0.1:
                rows[narrow] = rows[i]
                narrow += 1
                weights[i] = 0.0
                inner[i] = outer[i] - 1.0
        subtract_tails(self.family.n_params, outer, inner, count)
        add_terms(self.family.n_params, outer, weights, count, jet)
        add_by_quadrature(self, points, rows, narrow, jet)


cdef inline void evaluate(Likelihood* self, const double* point, double* jet) noexcept nogil:
    """The value leaves out `family.exact_constant`. After an interrupt the jet is partial."""
    cdef const Family* family = self.family
    cdef const Points* points = &self.data.points[0]
    cdef double errors[MAX_PARAMS]
    cdef Bend bend
    cdef int n_params = family.n_params, j
    family.move_to(&self.state, point)
    if self.data.exact.weight > 0.0:
        family.exact_jet(&self.state, &self.data.exact, jet)
    else:
        for j in range(jet_size(n_params)):
            jet[j] = 0.0
    for j in range(MAX_PARAMS):
        errors[j] = 0.0
    if points[<int>RIGHT].count:
        add_one_sided(self, &points[<int>RIGHT], True, jet, errors)
    if points[<int>LEFT].count:
        add_one_sided(self, &points[<int>LEFT], False, jet, errors)
    if points[<int>INTERVAL].count:
        bend = family.bend(point)
        add_intervals(self, &points[<int>INTERVAL], bend, False, jet)
        add_intervals(self, &points[<int>INTERVAL], bend, True, jet)
    self.resolved = True
    if points[<int>RIGHT].nodes or points[<int>LEFT].nodes:
        for j in range(n_params):
            self.resolved &= errors[j] <= PANEL_TOLERANCE * fabs(jet[hessian_at(n_params, j, j)])
